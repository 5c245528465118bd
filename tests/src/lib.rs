//! The harness for tests that use Tutti as a user does: installed, through `mpicc` and `mpiexec`.
//!
//! Trouble in the harness itself is a panic, which fails the test.

pub mod open_mpi;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex};
use std::{env, iter, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use tempfile::TempDir;
pub use tutti_gen::Abi;
use xtask::Scope;

/// The most that one command may take. It is there to end a hang, and says nothing of speed.
const TIME_LIMIT_SECONDS: i64 = 120;

/// The installation under test, which is brought up to date on first use.
pub fn prefix() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| install(Scope::OneAbi));
    &PREFIX
}

/// The same, with the library of `abi`. The other ABIs' are built only for the tests that use them.
pub fn prefix_with(abi: Abi) -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| install(Scope::Whole));
    if abi == Abi::Mpich { prefix() } else { &PREFIX }
}

fn install(scope: Scope) -> PathBuf {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let (_turn, prefix) = (ONE_AT_A_TIME.lock(), xtask::target().join("debug/tutti"));
    xtask::install(&prefix, xtask::Profile::Dev, scope).expect("Tutti installs");
    prefix
}

/// The symbols that the library of `abi` defines.
pub fn exports(abi: Abi) -> BTreeSet<String> {
    defined_in(&prefix_with(abi).join("lib").join(abi.soname())).into_keys().collect()
}

/// The symbols that a library defines, each with its size if it is a variable.
pub fn defined_in(library: &Path) -> BTreeMap<String, Option<usize>> {
    let symbols = run(command("nm").args(["-D", "--defined-only", "--format=posix"]).arg(library)).succeeded().stdout;
    let symbol = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [name, "B" | "D" | "R" | "u", _, size] => (name.into(), usize::from_str_radix(size, 16).ok()),
        ref words => (words[0].into(), None),
    };
    symbols.lines().map(symbol).collect()
}

/// An installation of MPICH 5: the one that `MPICH_PREFIX` names, or else the one that `.ci/run` makes.
pub fn mpich_5() -> Option<PathBuf> {
    let prefix = env::var_os("MPICH_PREFIX").map_or_else(|| xtask::target().join("mpich"), PathBuf::from);
    prefix.join("include/mpi_abi.h").exists().then_some(prefix)
}

/// A command that finds Tutti's programs first on its `PATH`, and no other MPI library.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(iter::once(prefix().join("bin")).chain(env::split_paths(&path))).unwrap();
    let mut command = Command::new(program);
    command.env("PATH", path).env_remove("LD_LIBRARY_PATH");
    command
}

/// Compiles a C file or a folder of them, which may include `check.h`, into a program of the same name under `target`.
pub fn compile(source: &Path) -> PathBuf {
    compile_for(Abi::Mpich, source)
}

pub fn compile_for(abi: Abi, source: &Path) -> PathBuf {
    let wrapper = if abi == Abi::Standard { "mpicc_abi" } else { "mpicc" };
    compile_with(command(prefix_with(abi).join("bin").join(wrapper)), wrapper, source)
}

/// The same with any compiler, whose programs go in a `folder` of their own.
pub fn compile_with(mut mpicc: Command, folder: &str, source: &Path) -> PathBuf {
    let program = xtask::target().join("debug/programs").join(folder).join(source.strip_prefix(xtask::root()).unwrap());
    let program = program.with_extension("");
    std::fs::create_dir_all(program.parent().unwrap()).unwrap();
    mpicc.args(["-Wall", "-Wextra", "-Werror", "-O1", "-g", "-pthread", "-I"]).arg(xtask::root().join("tests/c"));
    if source.is_dir() {
        let files = std::fs::read_dir(source).unwrap().map(|entry| entry.unwrap().path());
        mpicc.args(files.filter(|path| path.extension() == Some("c".as_ref())));
    } else {
        mpicc.arg(source);
    }
    run(mpicc.arg("-o").arg(&program).arg("-lm")).succeeded();
    program
}

/// Runs a command in an empty folder, within the time limit, and then kills what is left of its process group.
pub fn run(command: &mut Command) -> Outcome {
    run_within(TIME_LIMIT_SECONDS, command)
}

/// The same with another limit.
pub fn run_within(seconds: i64, command: &mut Command) -> Outcome {
    let folder = TempDir::new().unwrap();
    let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    command.current_dir(&folder).process_group(0).stdin(Stdio::null());
    command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));

    // The child is reaped last, so that its number cannot pass to another group before the kill.
    let pid = Pid::from_child(&child);
    let ended = pidfd_open(pid, PidfdFlags::empty()).unwrap();
    let wait = || poll(&mut [PollFd::new(&ended, PollFlags::IN)], Some(&Timespec { tv_sec: seconds, tv_nsec: 0 }));
    let in_time = rustix::io::retry_on_intr(wait).unwrap() == 1;
    kill_process_group(pid, Signal::KILL).unwrap();
    let status = child.wait().unwrap();

    let status = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap();
    let outcome = Outcome { status, stdout: contents(stdout), stderr: contents(stderr) };
    assert!(in_time, "still running after {seconds} s: {outcome}");
    outcome
}

/// Whether a program is on the `PATH`. If not, the calling test is recorded as skipped, and should return.
pub fn has_tool(tool: &str) -> bool {
    let found = env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(tool).is_file());
    if !found {
        skip(tool);
    }
    found
}

/// Records that the calling test cannot run without `needed`.
pub fn skip(needed: &str) {
    xtask::skips::record(thread::current().name().unwrap_or("a test"), needed).unwrap();
}

fn contents(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// How a command ended.
pub struct Outcome {
    /// As a shell reports it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Fails the test unless the status is 0.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.status == 0, "{self}");
        self
    }
}

impl Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "status {}\n[stdout]\n{}[stderr]\n{}", self.status, self.stdout, self.stderr)
    }
}
