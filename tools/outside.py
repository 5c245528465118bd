"""Where other projects' libraries and tests are kept, and how they are held to this machine."""

import os
import subprocess
import sys
from pathlib import Path

from .workspace import need, refuse

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tutti-yardstick"

# Keeps every library's traffic on this machine.
LOOPBACK = {
    "UCX_NET_DEVICES": "lo",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "HYDRA_IFACE": "lo",
    "I_MPI_HYDRA_IFACE": "lo",
    "OMPI_MCA_btl_tcp_if_include": "lo",
}


def conda_env(name: str, package: str) -> Path:
    """The folder holding `package` from conda-forge, installed on first use."""
    prefix = CACHE / name
    if not (prefix / "conda-meta" / "history").exists():
        need("micromamba")
        print(f"installing {package} in {prefix}", file=sys.stderr)
        create = ["micromamba", "create", "-q", "-y", "-p", str(prefix), "-c", "conda-forge", package]
        if subprocess.call(create, stdout=subprocess.DEVNULL):
            refuse(f"micromamba could not install {package}")
    return prefix
