//! The ranks as processes: starting them cheaply, signalling them, and making sure that none outlives us.
//!
//! They form one process group, so that a signal also reaches a rank behind a wrapper script. They stay in our
//! session, since the kernel schedules sessions apart and `sched_yield` would then not hand a CPU to a peer.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::{io, ptr};

use anyhow::{Context, Result, ensure};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use rustix::thread::CpuSet;

use crate::message::Id;
use crate::ranks::program::Program;
use crate::signals;

/// Output, errors and PMI.
const DESCRIPTORS_PER_RANK: u64 = 3;
/// The launcher's own descriptors, with room for a few inherited ones.
const SPARE_DESCRIPTORS: u64 = 24;
/// Ranks get their PMI socket at this number or above, clear of those that shell scripts redirect.
const LOWEST_PMI_FD: RawFd = 20;
/// The stack on which a child makes its few system calls before `execve`.
const STACK_BYTES: usize = 64 << 10;
/// The `fcntl` command that chooses the signal for `O_ASYNC`, which the libc crate lacks.
const F_SETSIG: c_int = 10;

/// The descriptors that a rank starts with.
pub struct Streams {
    /// `None` stands for `/dev/null`.
    pub input: Option<OwnedFd>,
    pub output: OwnedFd,
    pub errors: OwnedFd,
    pub pmi: OwnedFd,
}

/// The running ranks. Dropping this kills what is left of them and of their children.
pub struct Group {
    leader: Option<Pid>,
    ranks: HashMap<Pid, Id>,
    /// Both ends of a pipe, each set to send SIGKILL to the group when the other closes. The kernel closes them
    /// however we end, so this works even when we are killed ourselves.
    lifeline: [OwnedFd; 2],
    /// `/dev/null`, which also reserves the number at which ranks get their PMI socket.
    null: OwnedFd,
    /// The limit on descriptors before we raised it. Ranks get it back, for the sake of `select`.
    file_limit: Rlimit,
}

impl Group {
    pub fn new() -> Result<Self> {
        let file_limit = process::getrlimit(Resource::Nofile);
        process::setrlimit(Resource::Nofile, Rlimit { current: file_limit.maximum, ..file_limit })
            .context("cannot raise the limit on open files")?;
        let null = File::open("/dev/null").context("cannot open /dev/null")?;
        let null = rustix::io::fcntl_dupfd_cloexec(null, LOWEST_PMI_FD)?;
        Ok(Self {
            leader: None,
            ranks: HashMap::new(),
            lifeline: pipe_with(PipeFlags::CLOEXEC)?.into(),
            null,
            file_limit,
        })
    }

    /// The descriptor on which every rank finds the launcher.
    pub fn pmi_fd(&self) -> RawFd {
        self.null.as_raw_fd()
    }

    /// Checks that there are descriptors for `more` ranks.
    pub fn check_room(&self, more: usize) -> Result<()> {
        let size = (self.ranks.len() + more) as u64;
        let (needed, allowed) =
            (size * DESCRIPTORS_PER_RANK + SPARE_DESCRIPTORS, self.file_limit.maximum.unwrap_or(u64::MAX));
        ensure!(needed <= allowed, "{size} ranks need {needed} open files, but the limit (ulimit -Hn) is {allowed}");
        Ok(())
    }

    /// Starts a rank, and gives its process id. This is `posix_spawn` by hand, since that can neither bind nor set a parent-death signal,
    /// and `fork` would copy our page tables for every rank.
    pub fn start(
        &mut self,
        id: Id,
        program: &Program,
        own_variables: &[CString],
        streams: &Streams,
        cpus: Option<&CpuSet>,
    ) -> Result<u32> {
        let mut child = Child {
            group: self,
            launcher: process::getpid(),
            program,
            arguments: pointers(&program.arguments),
            environment: pointers(program.environment.iter().chain(own_variables)),
            streams,
            cpus,
            leads: false,
            error: None,
        };
        let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: we are suspended until the child execs or exits, so it has `child` and the aligned stack to
        // itself. We have one thread and catch no signal that could run in the shared memory meanwhile.
        let pid =
            unsafe { libc::clone(child_main, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut child).cast()) };
        let pid = checked(pid).with_context(|| format!("cannot start a process for {id}"))?;
        if let Some(error) = child.error {
            return Err(program.cannot_run(error));
        }
        let pid = Pid::from_raw(pid).expect("the parent gets the child's id");
        let leads = child.leads;
        self.ranks.insert(pid, id);
        if leads {
            self.leader = Some(pid);
            self.lifeline
                .iter()
                .try_for_each(|end| kill_group_on_close(end, pid))
                .context("cannot tie the ranks to us")?;
        }
        Ok(pid.as_raw_pid() as u32)
    }

    pub fn pids(&self) -> impl Iterator<Item = (Id, u32)> {
        self.ranks.iter().map(|(pid, &id)| (id, pid.as_raw_pid() as u32))
    }

    pub fn interrupt(&self, rank: Id) {
        // A failure means that the process has just ended.
        self.ranks
            .iter()
            .filter(|&(_, &id)| id == rank)
            .for_each(|(&pid, _)| _ = process::kill_process(pid, Signal::INT));
    }

    /// Signals every rank and its children, once each.
    pub fn signal(&self, signal: Signal) {
        // A failure means that the process has just ended, which we shall hear of.
        let _ = self.leader.map(|leader| process::kill_process_group(leader, signal));
        for &pid in self.ranks.keys() {
            // A wrapper such as `timeout` moves to a group of its own.
            let _ = match process::getpgid(Some(pid)).ok() {
                group if group == self.leader => continue,
                group if group == Some(pid) => process::kill_process_group(pid, signal),
                _ => process::kill_process(pid, signal),
            };
        }
    }

    pub fn kill_world(&self, world: u32) {
        // A failure means that the process has just ended.
        self.ranks
            .iter()
            .filter(|(_, id)| id.world == world)
            .for_each(|(&pid, _)| _ = process::kill_process(pid, Signal::KILL));
    }

    /// Forgets a process that has been reaped, and says which rank it was.
    pub fn remove(&mut self, pid: Pid) -> Option<Id> {
        let id = self.ranks.remove(&pid)?;
        // The number of an empty group may pass to a stranger.
        self.leader.take_if(|leader| self.ranks.is_empty() && process::test_kill_process_group(*leader).is_err());
        Some(id)
    }
}

/// What a new process needs until it execs. It shares our memory, so it must not allocate or unwind.
struct Child<'a> {
    group: &'a Group,
    launcher: Pid,
    program: &'a Program,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    streams: &'a Streams,
    cpus: Option<&'a CpuSet>,
    /// Whether it has founded the group.
    leads: bool,
    error: Option<io::Error>,
}

extern "C" fn child_main(child: *mut c_void) -> c_int {
    // SAFETY: `start` passes its `Child`, and sleeps while we use it.
    let child = unsafe { &mut *child.cast::<Child>() };
    child.error = child.exec().err();
    libc::EXIT_FAILURE
}

impl Child<'_> {
    fn exec(&mut self) -> io::Result<c_int> {
        // The group is gone if all that were in it have ended or left.
        self.leads = self.group.leader.is_none_or(|leader| process::setpgid(None, Some(leader)).is_err());
        if self.leads {
            process::setpgid(None, None)?;
        }
        // The lifeline misses a rank that leaves the group, and the first rank until it is tied.
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if process::getppid() != Some(self.launcher) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let Streams { input, output, errors, pmi } = self.streams;
        let input = input.as_ref().unwrap_or(&self.group.null).as_raw_fd();
        let moves =
            [(input, 0), (output.as_raw_fd(), 1), (errors.as_raw_fd(), 2), (pmi.as_raw_fd(), self.group.pmi_fd())];
        for (from, to) in moves {
            // SAFETY: the child has its own table of descriptors, so no owner in the launcher is affected.
            checked(unsafe { libc::dup2(from, to) })?;
        }
        if let Some(folder) = &self.program.folder {
            process::chdir(folder.as_c_str())?;
        }
        if let Some(cpus) = self.cpus {
            rustix::thread::sched_setaffinity(None, cpus)?;
        }
        process::setrlimit(Resource::Nofile, self.group.file_limit)?;
        signals::reset_for_child();
        // SAFETY: both arrays end in null, and point at strings that `start` keeps alive.
        checked(unsafe { libc::execve(self.program.file.as_ptr(), self.arguments.as_ptr(), self.environment.as_ptr()) })
    }
}

fn kill_group_on_close(pipe_end: &OwnedFd, group: Pid) -> io::Result<()> {
    let settings = [(libc::F_SETOWN, -group.as_raw_pid()), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)];
    for (command, value) in settings {
        // SAFETY: each of these commands takes an integer.
        checked(unsafe { libc::fcntl(pipe_end.as_raw_fd(), command, value) })?;
    }
    Ok(())
}

fn pointers<'a>(strings: impl IntoIterator<Item = &'a CString>) -> Vec<*const c_char> {
    strings.into_iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

/// Turns the result of a libc call into Rust's kind.
pub fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
