"""The MPI libraries that Tutti is measured against, and how each is installed and started."""

from dataclasses import dataclass, field
from pathlib import Path

from ..outside import conda_env

PACKAGES = {"mpich": "mpich=5.0.2", "openmpi": "openmpi=5.0.11", "intel": "impi_rt=2021.17.0", "mvapich": "mvapich=4.1"}
TITLES = {"mpich": "MPICH", "openmpi": "Open MPI", "intel": "Intel MPI", "mvapich": "MVAPICH", "tutti": "Tutti"}


def peer_prefix(name: str) -> Path:
    return conda_env(name, PACKAGES[name])


@dataclass
class Setting:
    """One way to start a job. A library is credited with its best setting, case by case."""

    flags: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)


def settings(library: str, group: str, crowded: bool) -> list[Setting]:
    """The settings that an expert would try. Tutti gets its defaults only."""
    tcp, threads = group.endswith("tcp"), group == "threads"
    on_node = group in ("p2p", "types", "coll", "rma", "programs")
    if library == "tutti":
        return [Setting(env={"TUTTI_TRANSPORT": "tcp"} if tcp else {})]
    if library == "openmpi":
        flags = ["--allow-run-as-root", "--oversubscribe", *(["--bind-to", "none"] if crowded else [])]
        env = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp" if tcp else "self,sm", "OMPI_MCA_osc": "^ucx"}
        polite = {"OMPI_MCA_mpi_yield_when_idle": "1"}
        ucx = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_opal_common_ucx_tls": "any", "OMPI_MCA_opal_common_ucx_devices": "any"}
        extra = [ucx | {"UCX_TLS": "self,sm"}] if on_node else [{"OMPI_MCA_io": "romio341"}] if group == "io" else []
    elif library == "intel":
        flags, extra = [], []
        env = {"I_MPI_ROOT": str(peer_prefix("intel")), "I_MPI_FABRICS": "ofi" if tcp else "shm"}
        # It would still run collectives in shared memory.
        env |= {"I_MPI_COLL_INTRANODE": "pt2pt"} if tcp else {}
        polite = {"I_MPI_THREAD_YIELD": "2", "I_MPI_SPIN_COUNT": "1"}
    else:
        flags = [] if crowded else ["-bind-to", "core"]
        env = {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi"} if tcp else {}
        polite = {"MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1"}
        extra = [{"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "self,sm"}] if on_node and library == "mpich" else []
    variants = [polite] if crowded else [{}, polite] if threads else [{}, *extra]
    return [Setting(flags, env | variant) for variant in variants]
