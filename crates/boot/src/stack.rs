//! Telling our own `mpiexec` where in its code a rank has stalled, aborted or crashed.
//!
//! A rank sends only files and addresses, and allocates nothing to do so. The launcher finds the lines if it needs them.

use std::ffi::{CStr, c_int, c_void};
use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize};
use std::{mem, ptr};

use tutti_sys::unwind::{self, Frame, Step};

use crate::wire::{LINE_MAX, Message, escaped};

const FATAL: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];
const MOST_FRAMES: usize = 48;
/// A rank that has only stalled looks no further above the library, since a bad frame there would crash the unwinder.
const CALLERS_OF_STALL: usize = 4;
const HANDLER_STACK_BYTES: usize = 64 << 10;
const UNWIND_SECONDS: u32 = 3;

/// The process that sends its stacks, or 0. A forked child is another.
static SENDER: AtomicU32 = AtomicU32::new(0);
/// The signal of a crash, and its frames so far, which are sent even if the unwinder crashes too.
static CRASH: AtomicI32 = AtomicI32::new(0);
static CRASH_FRAMES: Frames = Frames::new();

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum Occasion {
    Stall,
    Abort,
    Crash,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stack {
    pub occasion: Occasion,
    pub pid: u32,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

impl Stack {
    /// After the first three fields, each `file` and `size` hold for the `at`s that follow.
    pub fn from_message(message: &Message) -> Option<Self> {
        let (mut frames, mut next) = (Vec::new(), Frame { file: PathBuf::new(), size: 0, address: 0 });
        for field in message.to_string().split(' ').map(|field| Message::from_line(field.as_bytes())) {
            next.file = field.unescaped("file").map_or(next.file, PathBuf::from);
            next.size = field.parsed("size").unwrap_or(next.size);
            frames.extend(field.parsed("at").map(|address| Frame { address, ..next.clone() }));
        }
        Some(Self { occasion: message.parsed("occasion")?, pid: message.parsed("pid")?, frames })
    }
}

struct Frames {
    addresses: [AtomicUsize; MOST_FRAMES],
    len: AtomicUsize,
}

impl Frames {
    const fn new() -> Self {
        Self { addresses: [const { AtomicUsize::new(0) }; MOST_FRAMES], len: AtomicUsize::new(0) }
    }

    fn collect(&self, occasion: Occasion) {
        // SAFETY: the code of a frame is loaded, and the name is used at once.
        let file_of = |address| unsafe { unwind::locate(address) }.map(|(name, _)| (name.as_ptr(), name.is_empty()));
        let (own, mut callers, mut has_begun) = (file_of(send as *const () as usize), 0, occasion != Occasion::Crash);
        unwind::walk(|Step { address, is_struck, .. }| {
            let is_own = file_of(address) == own;
            // The library's own frames tell a user nothing, and a Rust program has them in its own file.
            let is_dull = is_own && occasion != Occasion::Crash && own.is_some_and(|(_, is_program)| !is_program);
            has_begun |= is_struck;
            callers += usize::from(!is_own);
            if has_begun && !is_dull {
                self.addresses[self.len.load(Relaxed)].store(address, Relaxed);
                self.len.fetch_add(1, Relaxed);
            }
            let is_enough =
                self.len.load(Relaxed) == MOST_FRAMES || occasion == Occasion::Stall && callers == CALLERS_OF_STALL;
            if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }

    fn send(&self, occasion: Occasion) {
        let (mut line, mut room, mut last) = ([0; LINE_MAX], [0; LINE_MAX], None);
        let mut len =
            crate::format_into(&mut line, format_args!("cmd=stack occasion={occasion} pid={}", std::process::id()))
                .len();
        // SAFETY: as in `collect`.
        let frames = self.addresses[..self.len.load(Relaxed)]
            .iter()
            .filter_map(|at| unsafe { unwind::locate(at.load(Relaxed)) });
        for (name, address) in frames {
            let mut rest = &mut line[len..LINE_MAX - 1];
            let named = if last.replace(name) == Some(name) { Ok(()) } else { describe(name, &mut room, &mut rest) };
            if named.and_then(|()| write!(rest, " at={address}")).is_err() {
                break;
            }
            len = LINE_MAX - 1 - rest.len();
        }
        line[len] = b'\n';
        crate::abort::tell_launcher(&line[..=len]);
    }
}

fn describe(name: &CStr, room: &mut [u8], line: &mut impl Write) -> std::io::Result<()> {
    let name = if name.is_empty() { c"/proc/self/exe" } else { name };
    let size = rustix::fs::stat(name).map_or(0, |stat| stat.st_size);
    let target = (name == c"/proc/self/exe")
        .then(|| rustix::fs::readlinkat_raw(rustix::fs::CWD, name, &mut *room).ok())
        .flatten();
    write!(line, " file={} size={size}", escaped(target.map_or(name.to_bytes(), |len| &room[..len])))
}

/// Sends the calling thread's stack, if the launcher takes it.
pub fn send(occasion: Occasion) {
    if SENDER.load(Relaxed) == std::process::id() {
        let frames = Frames::new();
        frames.collect(occasion);
        frames.send(occasion);
    }
}

/// Whether the launcher takes stacks.
pub fn is_wanted() -> bool {
    SENDER.load(Relaxed) != 0
}

/// Sends none from now on.
pub fn withhold() {
    SENDER.store(0, Relaxed);
}

pub(crate) fn start() {
    SENDER.store(std::process::id(), Relaxed);
}

/// Sends the stack of a crash too. A signal that the program or its runtime handles is left alone.
pub fn catch_crashes() {
    // SAFETY: all zeros is a valid action and a valid stack, which the calls overwrite. The new stack is never freed.
    unsafe {
        for signal in FATAL {
            let mut action: libc::sigaction = mem::zeroed();
            if libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL {
                (action.sa_sigaction, action.sa_flags) =
                    (on_crash as *const () as usize, libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER);
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
        // A stack that has overflowed has no room for the handler.
        let mut stack: libc::stack_t = mem::zeroed();
        if libc::sigaltstack(ptr::null(), &mut stack) == 0 && stack.ss_flags == libc::SS_DISABLE {
            let ss_sp = libc::malloc(HANDLER_STACK_BYTES);
            libc::sigaltstack(&libc::stack_t { ss_sp, ss_flags: 0, ss_size: HANDLER_STACK_BYTES }, ptr::null_mut());
        }
    }
}

/// It is entered again if the unwinder crashes or hangs, or if another thread crashes.
extern "C" fn on_crash(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let first = CRASH.compare_exchange(0, signal, Relaxed, Relaxed);
    // SAFETY: these calls are safe in a handler, the first signal comes with its description, and all zeros is the empty set.
    unsafe {
        if SENDER.load(Relaxed) == std::process::id() {
            if first.is_ok() {
                libc::signal(libc::SIGALRM, on_crash as *const () as usize);
                libc::alarm(UNWIND_SECONDS);
                CRASH_FRAMES.collect(Occasion::Crash);
            }
            if signal != libc::SIGALRM && SENDER.swap(0, Relaxed) != 0 {
                CRASH_FRAMES.send(Occasion::Crash);
            }
        }
        // A fault comes again, and any other signal is delivered, as the handler returns. So a core file is as ever.
        let (fatal, mut blocked) = (first.err().unwrap_or(signal), mem::zeroed());
        libc::sigaddset(&mut blocked, fatal);
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, ptr::null_mut());
        libc::signal(fatal, libc::SIG_DFL);
        if first.is_err() || (*info).si_code <= 0 {
            libc::raise(fatal);
        }
    }
}
