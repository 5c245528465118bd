//! Ending the job from any thread or signal handler. Nothing here takes a lock of Tutti's or allocates.

use std::ffi::c_int;
use std::io::{IoSlice, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64};
use std::{fmt, ptr};

use crate::pmix;
use crate::stack::{self, Occasion};

/// How long C's streams may take to flush. A thread that is blocked on one holds its lock for good.
const FLUSH_SECONDS: u32 = 3;

/// This process's rank, or -1 before it has joined a job.
static RANK: AtomicI64 = AtomicI64::new(-1);
/// Whether the launcher is to be told. It is not once this process has finalized.
static IS_MEMBER: AtomicBool = AtomicBool::new(false);
/// The connection to a PMI-1 server, or -1.
static SOCKET: AtomicI32 = AtomicI32::new(-1);
static PMIX_ABORT: OnceLock<pmix::Abort> = OnceLock::new();
static CODE: AtomicI32 = AtomicI32::new(0);

pub(crate) fn set_rank(rank: u32) {
    RANK.store(rank.into(), Relaxed);
}

pub(crate) fn set_member(is_member: bool) {
    IS_MEMBER.store(is_member, Relaxed);
}

/// The socket must stay open until it is forgotten.
pub(crate) fn set_socket(socket: BorrowedFd) {
    SOCKET.store(socket.as_raw_fd(), Relaxed);
}

pub(crate) fn forget_socket() {
    SOCKET.store(-1, Relaxed);
}

pub(crate) fn set_pmix(function: pmix::Abort) {
    PMIX_ABORT.get_or_init(|| function);
}

/// The exit status for the code given to `MPI_Abort`: its low byte, except that no failure becomes 0.
pub fn abort_status(code: i32) -> u8 {
    (code as u8).max(u8::from(code != 0))
}

/// Writes `text` into `room`, as far as it fits.
pub fn format_into<'a>(room: &'a mut [u8], text: fmt::Arguments) -> &'a [u8] {
    let mut rest = &mut *room;
    let _ = rest.write_fmt(text);
    let unused = rest.len();
    &room[..room.len() - unused]
}

/// Ends the whole job with `code`, keeping what the program has printed through C's streams. Unless `why` is empty, it is
/// printed as the words of `rank`, or else of this process.
pub fn abort(rank: Option<u32>, why: &[u8], code: i32) -> ! {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    CODE.store(code, Relaxed);
    // SAFETY: the handler is safe in any state, and `stdout` is libc's own stream. The signal may be blocked, since
    // this may be the program's own handler for it.
    unsafe {
        let mut alarm: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&mut alarm, libc::SIGALRM);
        libc::signal(libc::SIGALRM, leave as *const () as libc::sighandler_t);
        libc::alarm(FLUSH_SECONDS);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &alarm, ptr::null_mut());
        // What the program printed last is often the clue, so it goes first if it can.
        if ftrylockfile(stdout) == 0 {
            libc::fflush(stdout);
        }
    }
    if !why.is_empty() {
        let mut room = [0; 32];
        let speaker = match rank.or(RANK.load(Relaxed).try_into().ok()) {
            Some(rank) => format_into(&mut room, format_args!("tutti: rank {rank}: ")),
            None => b"tutti: ",
        };
        // One write keeps the line whole, and if it fails there is nobody left to tell.
        let _ = rustix::io::writev(rustix::stdio::stderr(), &[speaker, why, b"\n"].map(IoSlice::new));
    }
    stack::send(Occasion::Abort);
    // SAFETY: none of these runs a handler, and a null stream means all of them.
    unsafe {
        // Only a debugger hears of a signal that is ignored. It stops here, for as long as its user likes.
        libc::alarm(0);
        libc::signal(libc::SIGTRAP, libc::SIG_IGN);
        libc::raise(libc::SIGTRAP);
        libc::alarm(FLUSH_SECONDS);
        libc::fflush(ptr::null_mut());
    }
    if let Some(abort) = PMIX_ABORT.get().filter(|_| IS_MEMBER.load(Relaxed)) {
        // SAFETY: no processes mean the whole job. If it waits for a lock, the alarm ends that.
        unsafe { abort(code, c"MPI_Abort".as_ptr(), ptr::null(), 0) };
    }
    leave(0)
}

unsafe extern "C" {
    fn ftrylockfile(stream: *mut libc::FILE) -> c_int;
}

/// If the launcher cannot be told, the exit status tells it. Exit handlers are skipped, since they may call MPI and hang.
extern "C" fn leave(_signal: c_int) -> ! {
    let (code, mut room) = (CODE.load(Relaxed), [0; 32]);
    if IS_MEMBER.load(Relaxed) {
        tell_launcher(format_into(&mut room, format_args!("cmd=abort exitcode={code}\n")));
    }
    // SAFETY: it has no conditions.
    unsafe { libc::_exit(abort_status(code).into()) }
}

/// Sends a line that has no reply, if there is room for it.
pub(crate) fn tell_launcher(line: &[u8]) {
    if let socket @ 0.. = SOCKET.load(Relaxed) {
        // SAFETY: the line is valid for its length.
        unsafe { libc::send(socket, line.as_ptr().cast(), line.len(), libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT) };
    }
}
