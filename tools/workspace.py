"""What the tools ask of Cargo."""

import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

ROOT = Path(__file__).resolve().parent.parent


def refuse(reason: str) -> NoReturn:
    """Ends a task that cannot be done. Status 1 is for one that was done and found a fault."""
    print(f"xtask: {reason}", file=sys.stderr)
    sys.exit(2)


def need(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            refuse(f"this needs {program}, which is not on the PATH")


def cargo(*arguments: str) -> str:
    program = os.environ.get("CARGO", "cargo")
    need(program)
    done = subprocess.run([program, *arguments], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        refuse(f"cargo {' '.join(arguments)} failed")
    return done.stdout


@functools.cache
def metadata() -> Any:
    return json.loads(cargo("metadata", "--no-deps", "--format-version=1"))


def target() -> Path:
    return Path(metadata()["target_directory"])


def version() -> str:
    return next(str(package["version"]) for package in metadata()["packages"] if package["name"] == "tutti-mpi")


def install(prefix: Path) -> Path:
    """Builds for release, and installs."""
    cargo("xtask", "install", "--prefix", str(prefix))
    return prefix


def installation(given: Path | None) -> Path:
    """The installation that the user named, or else one of this checkout."""
    prefix = given.resolve() if given else install(target() / "release/tutti")
    for name in ("bin/mpiexec", "lib/libmpi.so.12"):
        if not (prefix / name).exists():
            refuse(f"{prefix} has no {name}")
    return prefix
