"""The glibc that packages are linked against: that of RHEL 8, which is the oldest that clusters still run."""

import platform
import subprocess
from pathlib import Path

from . import workspace

MINOR = 28


def fetch() -> Path:
    """Unpacks conda-forge's copy under Cargo's folder, once."""
    machine = platform.machine()
    prefix = workspace.target() / f"glibc-2.{MINOR}"
    root = prefix / f"{machine}-conda-linux-gnu/sysroot"
    if not root.exists():
        workspace.need("micromamba")
        package = f"sysroot_linux-{machine.removeprefix('x86_')}=2.{MINOR}"
        flags = ["--quiet", "--yes", "--no-deps", "--channel", "conda-forge", "--prefix", str(prefix)]
        if subprocess.run(["micromamba", "create", *flags, package], stdout=subprocess.DEVNULL, check=False).returncode:
            workspace.refuse(f"cannot fetch {package}")
    return root


if __name__ == "__main__":
    print(fetch())
