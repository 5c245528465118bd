"""Gets MPICH's test suite from Debian's source package and compiles it, one folder at a time."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ..outside import CACHE, conda_env
from ..workspace import need, refuse
from .jobs import Env, digest, locked, prefix_env, step

SUITE = "4.0.2"
DEBIAN_RELEASE = "bookworm"
# The newest MPICH on conda-forge whose Fortran modules Debian's gfortran can read.
REFERENCE = "4.3.2"
HOME = CACHE / "mpich-suite"

CONFIGURE = [
    "--disable-maintainer-mode", "--disable-dependency-tracking", "--disable-shared", "--disable-cxx",
    "--disable-collalgo-tests", "--disable-perftest", "--enable-threads=multiple", "--enable-large-tests",
    # Unused functions are dropped and calls are bound lazily, so a missing symbol fails only its callers.
    "CFLAGS=-O1 -ffunction-sections", "FFLAGS=-O0 -ffunction-sections", "FCFLAGS=-O0 -ffunction-sections",
    "LDFLAGS=-Wl,--gc-sections,-z,lazy",
]  # fmt: skip
# Without these two macros, some tests of standard calls are empty for any library but MPICH.
STANDARD_ONLY = ["--enable-strictmpi", "CPPFLAGS=-DTEST_NEIGHB_COLL=1 -DTEST_HINDEXED_BLOCK=1"]

EDITS = [
    # Turn on folders that are otherwise used only inside an MPICH build.
    ("configure", '"$enable_f08" = "yes" -a "$FROM_MPICH" = "yes"', '"$enable_f08" = "yes"'),
    ("testlist.in", "#@ftdir@", "ft"),
    # MPI 4.1 adopted these calls under another name.
    ("include/mtest_mpix.h", "MPIX_Delete_error", "MPI_Remove_error"),
    # Keep every test on loopback.
    ("errors/spawn/badport.c", '"myhost:27"', '"not a port"'),
    ("spawn/join.c", "INADDR_ANY", "INADDR_LOOPBACK"),
    ("spawn/join.c", "gethostbyname(hostname)", 'gethostbyname("127.0.0.1")'),
]


def source_list() -> str:
    """This machine's own source of Debian packages, as a source of source packages."""
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    query += ["Created-By: Packages", f"Release: {DEBIAN_RELEASE}", "Component: main"]
    places = set(subprocess.check_output(query, text=True).split())
    return "".join(f"deb-src {place} {DEBIAN_RELEASE} main\n" for place in places)


def tarball() -> Path:
    """Downloads through a private apt state, which leaves the machine's own untouched."""
    kept = HOME / f"mpich_{SUITE}.orig.tar.xz"
    if kept.exists():
        return kept
    if not shutil.which("apt-get") or not (sources := source_list()):
        refuse(f"apt doesn't offer Debian {DEBIAN_RELEASE} here; put its {kept.name} in {HOME}")
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        work = Path(folder)
        (work / "lists" / "partial").mkdir(parents=True)
        (work / "sources.list").write_text(sources)
        apt = ["apt-get", "-qq", f"-oDir::Etc::SourceList={work}/sources.list", "-oDir::Etc::SourceParts=-"]
        apt += [f"-oDir::State::Lists={work}/lists", f"-oDir::Cache={work}"]
        step([*apt, "update"], work, HOME / "download.log")
        step([*apt, "source", "--download-only", "mpich"], work, HOME / "download.log")
        return (work / kept.name).rename(kept)


class Build:
    """A configured tree of tests, compiled by `native`'s own wrappers or else for the MPICH ABI."""

    def __init__(self, native: Path | None, settings: list[str]) -> None:
        self.native = native is not None
        self.mpi = native or conda_env(f"mpich-{REFERENCE}", f"mpich={REFERENCE}")
        self.env: Env = prefix_env(self.mpi, settings if native else [])
        header = self.mpi / "include" / "mpi.h"
        if not header.exists():
            refuse(f"{header} is missing")
        self.fortran = not native or (native / "bin" / "mpifort").exists()
        key = digest(self.mpi, header.read_bytes(), self.fortran, CONFIGURE, EDITS)
        self.root = HOME / f"{'native' if native else 'drop-in'}-{key}"
        with locked(HOME / f"{self.root.name}.lock"):
            if not (self.root / "configured").exists():
                self.configure()

    def configure(self) -> None:
        need("gcc", "make", *["gfortran"] * self.fortran)
        print(f"configuring the tests in {self.root}", file=sys.stderr)
        shutil.rmtree(self.root, ignore_errors=True)
        self.root.mkdir()
        log = self.root / "configure.log"
        with locked(HOME / "download.lock"):
            step(["tar", "xf", str(tarball()), "--strip-components=3", f"mpich-{SUITE}/test/mpi"], self.root, log)
        for name, old, new in EDITS:
            (self.root / name).write_text((self.root / name).read_text().replace(old, new))
        if self.native:
            options, c, fortran = [*STANDARD_ONLY], self.mpi / "bin/mpicc", self.mpi / "bin/mpifort"
        else:
            options, c = [], self.wrapper("mpicc", "gcc", ["mpi"])
            fortran = self.wrapper("mpifort", "gfortran -fallow-argument-mismatch", ["mpifort", "mpi"])
        options += [f"MPICC={c}", f"MPIEXEC={self.mpi}/bin/mpiexec"]
        if self.fortran:
            options += ["--enable-fortran=all", f"MPIF77={fortran}", f"MPIFC={fortran}"]
        else:
            options += ["--disable-fortran"]
        step(["./configure", *CONFIGURE, *options], self.root, log, self.env)
        step(["make", "-j2", "-C", "dtpools"], self.root, log, self.env)
        step(["make", "-k", "-j2", "-C", "util"], self.root, log, self.env, check=not self.native)
        (self.root / "configured").touch()

    def wrapper(self, name: str, compiler: str, libraries: list[str]) -> Path:
        """MPICH's own wrappers record where its libraries are; this one records only their names."""
        include = shlex.quote(f"-I{self.mpi}/include")
        link = shlex.join(f"-Wl,{self.mpi}/lib/lib{library}.so" for library in libraries)
        script = self.root / name
        script.write_text(f'#!/bin/sh\nexec {compiler} {include} "$@" {link}\n')
        script.chmod(0o755)
        return script

    def make(self, folder: str, programs: list[str]) -> None:
        """Compiles `programs` and their neighbours, which some spawn. One that doesn't compile fails later."""
        log = self.root / folder / "make.log"
        with locked(log.with_name("folder.lock")):
            if not log.exists():
                print(f"compiling {folder}", file=sys.stderr)
            log.write_text("")
            step(["make", "-k", "-j2", "all-am", *programs], log.parent, log, self.env, check=False)
