//! Finds out from the environment who started this process.

use std::env;
use std::net::TcpStream;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::str::FromStr;

use rustix::fs::FileType;
use rustix::io::FdFlags;

use crate::callback::Claim;
use crate::pmix::Pmix;
use crate::{Error, Result};

/// What `PMI_FD`, `PMI_PORT` or `PMIX_RANK` holds once a process has taken the connection. The programs that it starts
/// inherit this and become jobs of one, while any launcher among them writes over it for its own ranks.
const TAKEN: &str = "-1";

/// The way to the launcher.
pub enum Launcher {
    /// There is none: this is a job of one.
    Absent,
    /// It handed down a connection and said who we are.
    Inherited { socket: OwnedFd, rank: u32, size: u32 },
    /// It listens on a port, and will say who we are when given `id`.
    Dialled { socket: OwnedFd, id: u32 },
    /// It is reached through `libpmix`.
    Pmix(Box<Pmix>),
}

/// Takes this process's connection to its launcher, which no later call and no child will find again.
pub fn take_launcher() -> Result<Launcher> {
    let offered = |name| env::var(name).is_ok_and(|value| value != TAKEN);
    if offered("PMI_FD") {
        let (rank, size) = (variable("PMI_RANK")?, variable("PMI_SIZE")?);
        let claim = Claim::of(rank);
        let launcher = match adopt(variable("PMI_FD")?).or_else(|error| claim.call_back().ok_or(error)) {
            Err(_) if matches!(claim, Claim::Taken) => Launcher::Absent,
            socket => Launcher::Inherited { socket: socket?, rank, size },
        };
        claim.keep();
        mark_taken("PMI_FD");
        Ok(launcher)
    } else if offered("PMI_PORT") {
        let id = variable("PMI_ID")?;
        let stream = TcpStream::connect(variable::<String>("PMI_PORT")?)?;
        stream.set_nodelay(true)?;
        mark_taken("PMI_PORT");
        Ok(Launcher::Dialled { socket: stream.into(), id })
    } else if offered("PMIX_RANK") {
        let pmix = Pmix::connect()?;
        mark_taken("PMIX_RANK");
        Ok(Launcher::Pmix(Box::new(pmix)))
    } else {
        foreign_launcher().map_or(Ok(Launcher::Absent), Err)
    }
}

fn variable<T: FromStr>(name: &'static str) -> Result<T> {
    env::var(name).ok().and_then(|value| value.parse().ok()).ok_or(Error::Variable(name))
}

fn mark_taken(name: &str) {
    // SAFETY: the variable exists, so libc swaps one pointer in `environ` and frees nothing: a `getenv` in
    // another thread sees the old string or the new one.
    unsafe { env::set_var(name, TAKEN) };
}

/// Takes over an inherited descriptor, unless it was closed on the way or is now something else.
fn adopt(number: RawFd) -> Result<OwnedFd> {
    // SAFETY: asking for a descriptor's flags is harmless whatever the number.
    if unsafe { libc::fcntl(number, libc::F_GETFD) } < 0 {
        return Err(Error::LostDescriptor(number));
    }
    // SAFETY: it is open, as just seen.
    let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
    let is_socket = rustix::fs::fstat(descriptor).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_socket());
    // A descriptor that came through `exec` cannot be close-on-exec, so such a one was opened by this program.
    let inherited = rustix::io::fcntl_getfd(descriptor).is_ok_and(|flags| !flags.contains(FdFlags::CLOEXEC));
    if !(is_socket && inherited) {
        return Err(Error::LostDescriptor(number));
    }
    rustix::io::fcntl_setfd(descriptor, FdFlags::CLOEXEC).map_err(std::io::Error::from)?;
    // SAFETY: the launcher gave it to the MPI library alone, and the check above fails for a second taker.
    Ok(unsafe { OwnedFd::from_raw_fd(number) })
}

/// Recognises launchers under which carrying on alone would make every process rank 0.
fn foreign_launcher() -> Option<Error> {
    const USE_OURS: &str = "start it with Tutti's mpiexec instead";
    let is_set = |name| env::var_os(name).is_some();
    let count = |name| variable::<u32>(name).ok();
    let (launcher, remedy) = if ["PMIX_RANK", "PMI_FD", "PMI_PORT"].into_iter().any(is_set) {
        return None; // A rank took the connection, and started us.
    } else if let Some(size) = count("OMPI_COMM_WORLD_SIZE") {
        (size > 1).then_some(("Open MPI's mpiexec", USE_OURS))?
    } else if is_set("PALS_RANKID") || is_set("ALPS_APP_PE") {
        // Neither need say how many ranks there are.
        let launcher = if is_set("PALS_RANKID") { "HPE's PALS" } else { "Cray's aprun" };
        (count("PMI_SIZE") != Some(1)).then_some((launcher, USE_OURS))?
    } else if let Some(tasks) = count("SLURM_STEP_NUM_TASKS") {
        (tasks > 1).then_some(("Slurm's srun", "give srun the flag --mpi=pmi2 or --mpi=pmix"))?
    } else {
        (count("PMI_SIZE")? > 1).then_some(("an unknown launcher (it sets PMI_SIZE)", USE_OURS))?
    };
    Some(Error::ForeignLauncher { launcher, remedy })
}
