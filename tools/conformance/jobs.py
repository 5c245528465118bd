"""What both runners share: starting a job safely, and proving which library it loads."""

import ctypes
import fcntl
import hashlib
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from ..outside import LOOPBACK
from ..workspace import refuse

Env = dict[str, str]
PR_SET_CHILD_SUBREAPER = 36


def prefix_env(prefix: Path, settings: list[str]) -> Env:
    """The settings that put `prefix` first, keep traffic on this machine, and add the caller's own."""
    libraries = ":".join(filter(None, [str(prefix / "lib"), os.environ.get("LD_LIBRARY_PATH")]))
    return LOOPBACK | {"LD_LIBRARY_PATH": libraries} | dict(item.split("=", 1) for item in settings)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def step(command: list[str], folder: Path, log: Path, env: Env | None = None, check: bool = True) -> None:
    """One step of a download or a build."""
    with log.open("a") as out:
        status = subprocess.call(command, cwd=folder, env=os.environ | (env or {}), stdout=out, stderr=out)
    if status and check:
        refuse(f"{shlex.join(command[:3])} failed; see {log}")


@dataclass
class Job:
    status: int | None  # None: it ran out of time
    output: str


def run_job(command: list[str], folder: Path, env: Env, limit: float, log: Path) -> Job:
    """Runs `command` and leaves none of its processes behind. The log starts with the exact command."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    header = f"# cd {shlex.quote(str(folder))} && {shlex.join(['env', *map('='.join, env.items()), *command])}\n"
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text(header)
    with log.open("a") as out:
        try:
            process = subprocess.Popen(
                command, cwd=folder, env=os.environ | env, stdin=subprocess.DEVNULL, stdout=out, stderr=out,
                start_new_session=True,
            )  # fmt: skip
        except OSError as error:
            refuse(f"can't start {command[0]}: {error}")
    try:
        status = process.wait(limit)
    except subprocess.TimeoutExpired:
        status = None
    finally:
        end(process)
    return Job(status, log.read_text(errors="replace").removeprefix(header))


def end(process: subprocess.Popen[bytes]) -> None:
    """Ends the job's process group, then the ranks that left it, which this process has inherited."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(2)
    while orphans := children():
        for pid in orphans:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def children() -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(stat.parent.name))
    return found


def foreign_library(paths: list[str], prefix: Path) -> str | None:
    """Why the loaded MPI libraries `paths` aren't `prefix`'s own, or None if they are."""
    own = {path.resolve() for path in (prefix / "lib").glob("libmpi*")}
    if not paths:
        return "no MPI library is loaded"
    return next(
        (f"{path} is loaded, and isn't in {prefix}/lib" for path in paths if Path(path).resolve() not in own), None
    )


def conclude(passed: int, failed: int, skipped: int, acceptable: bool = True) -> NoReturn:
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    sys.exit(0 if acceptable and not failed else 1)
