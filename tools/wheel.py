"""Packs an installation as the wheel `tutti-mpi`, which pip unpacks into an environment's own bin, lib and include."""

import base64
import csv
import hashlib
import io
import platform
import re
import shlex
import stat
import subprocess
import tempfile
import zipfile
from pathlib import Path

from . import sysroot
from .workspace import refuse

METADATA = """\
Metadata-Version: 2.1
Name: tutti-mpi
Version: {version}
Summary: An MPI 5.0 implementation: the library, mpiexec and the compiler wrappers
License: MIT OR Apache-2.0
"""
WHEEL = """\
Wheel-Version: 1.0
Generator: tutti
Root-Is-Purelib: false
Tag: {tag}
"""


def pack(prefix: Path, version: str, folder: Path) -> Path:
    name, tag = f"tutti_mpi-{version}", f"py3-none-{platform_tag(prefix)}"
    path, rows = folder / f"{name}-{tag}.whl", []
    with zipfile.ZipFile(path, "w") as archive:

        def add(member: str, data: bytes, mode: int = stat.S_IFREG | 0o644) -> None:
            entry = zipfile.ZipInfo(member)
            entry.external_attr = mode << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            rows.append([member, f"sha256={digest}", str(len(data))])

        for file in sorted(file for file in prefix.rglob("*") if not file.is_dir()):
            data = stand_in(file) if file.is_symlink() else file.read_bytes()
            add(f"{name}.data/data/{file.relative_to(prefix)}", data, file.stat().st_mode)
        add(f"{name}.dist-info/METADATA", METADATA.format(version=version).encode())
        add(f"{name}.dist-info/WHEEL", WHEEL.format(tag=tag).encode())
        record, table = f"{name}.dist-info/RECORD", io.StringIO()
        csv.writer(table).writerows([*rows, [record, "", ""]])
        add(record, table.getvalue().encode())
    return path


def platform_tag(prefix: Path) -> str:
    """The tag has the newest glibc that a file asks for, so pip refuses the wheel where the loader would."""
    if platform.libc_ver()[0] != "glibc":
        refuse("a wheel can only be made on Linux with glibc")
    files = (file.read_bytes() for file in prefix.rglob("*") if file.is_file() and not file.is_symlink())
    minors = (int(minor) for data in files for minor in re.findall(rb"\0GLIBC_2\.(\d+)(?=[.\0])", data))
    return f"manylinux_2_{max(sysroot.MINOR, *minors)}_{platform.machine()}"


def stand_in(link: Path) -> bytes:
    """A wheel cannot hold a symbolic link, so this is a file that does the job of one."""
    real = link.resolve()
    if link.parent.name == "bin":
        # A wrapper goes by the name of its file, so a copy would not know its language.
        return f'#!/bin/sh\nexec "$(dirname "$(readlink -f "$0")")"/{shlex.quote(real.name)} "$@"\n'.encode()
    # A process that loaded a library and its copy would have two states of MPI.
    if link.suffix == ".so":
        return f"/* Sends the linker to the library. */\nINPUT({real.name})\n".encode()
    if ".so" in link.suffixes:
        with tempfile.TemporaryDirectory() as scratch:
            empty = Path(scratch, link.name)
            flags = f"-Wl,-soname,{link.name},-rpath,$ORIGIN,--no-as-needed"
            subprocess.run(["cc", "-shared", "-nostdlib", "-o", empty, flags, real], check=True)
            return empty.read_bytes()
    return real.read_bytes()
