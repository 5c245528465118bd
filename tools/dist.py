"""Packs an installation as a tarball that works wherever it is unpacked, and as a wheel."""

import argparse
import os
import platform
import tarfile
import tempfile
from pathlib import Path

from . import sysroot, wheel, workspace


def tarball(prefix: Path, version: str, folder: Path) -> Path:
    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return entry

    path = folder / f"tutti-{version}-linux-{platform.machine()}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(prefix, f"tutti-{version}", filter=without_owner)
    return path


def main() -> None:
    parser = argparse.ArgumentParser("cargo xtask dist", description=__doc__)
    parser.add_argument("--out", metavar="DIR", type=Path, help="where to write them (default: target/dist)")
    parser.add_argument("--own-glibc", action="store_true", help="link against this machine's glibc, and fetch none")
    arguments = parser.parse_args()
    folder = arguments.out or workspace.target() / "dist"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        workspace.refuse(f"cannot make {folder}: {error.strerror}")
    if not arguments.own_glibc and "GLIBC_SYSROOT" not in os.environ:
        os.environ["GLIBC_SYSROOT"] = str(sysroot.fetch())
    # A new folder has no file of an earlier version.
    with tempfile.TemporaryDirectory() as scratch:
        prefix = workspace.install(Path(scratch, "tutti"))
        for pack in (tarball, wheel.pack):
            print(pack(prefix, workspace.version(), folder))


if __name__ == "__main__":
    main()
