//! Each rank's own signal handlers.
//!
//! The kernel calls [`dispatch`], which works out whose signal it is. A rank that is not running takes its signal at the
//! start of its next turn, when its variables are in place.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr};

use libc::{SA_NOCLDWAIT, SA_NODEFER, SA_RESETHAND, SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN, siginfo_t, sigset_t};

use crate::ranks::{self, PerRank, lock};
use crate::{Pointer, settings, timers};

const SIGNALS: usize = 64;
/// These cannot be caught, or are the C library's own, or have handlers of Tutti's that call the program's.
const OF_THE_PROCESS: [c_int; 6] = [libc::SIGKILL, libc::SIGSTOP, 32, 33, libc::SIGSEGV, libc::SIGBUS];
const HARMLESS: [c_int; 4] = [libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH];
/// The kernel sends these because of what the running rank does.
const CAUSED: [c_int; 6] = [libc::SIGILL, libc::SIGTRAP, libc::SIGFPE, libc::SIGSYS, libc::SIGPROF, libc::SIGVTALRM];

type Handler = extern "C-unwind" fn(c_int, *mut siginfo_t, Pointer);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Action {
    handler: usize,
    flags: c_int,
    mask: u64,
}

/// It never changes, so a handler can read it. Ranks with the same actions share one.
type Table = [Option<Action>; SIGNALS];

#[derive(Default)]
struct Signals {
    table: AtomicPtr<Table>,
    /// Those that are back at their default, which handlers ask for where they cannot allocate.
    reset: AtomicU64,
    pending: AtomicU64,
    /// How often a handler has run.
    handled: AtomicU64,
}

static RANKS: PerRank<Signals> = PerRank::new();
/// The actions that the ranks start with, for the signals that any has changed.
static INHERITED: [OnceLock<Action>; SIGNALS] = [const { OnceLock::new() }; SIGNALS];

fn index(signal: c_int) -> usize {
    signal as usize - 1
}

fn bit(signal: c_int) -> u64 {
    1 << index(signal)
}

pub fn bits_of(set: &sigset_t) -> u64 {
    // SAFETY: a set starts with a bit for each signal.
    unsafe { *ptr::from_ref(set).cast() }
}

pub fn set_of(bits: u64) -> sigset_t {
    // SAFETY: as above, and the rest is padding.
    unsafe { mem::transmute::<[u64; 16], sigset_t>(std::array::from_fn(|at| if at == 0 { bits } else { 0 })) }
}

impl Action {
    fn from_c(action: &libc::sigaction) -> Self {
        Self { handler: action.sa_sigaction, flags: action.sa_flags, mask: bits_of(&action.sa_mask) }
    }

    fn to_c(self) -> libc::sigaction {
        let Self { handler, flags, mask } = self;
        libc::sigaction { sa_sigaction: handler, sa_flags: flags, sa_mask: set_of(mask), sa_restorer: None }
    }

    fn is_handler(self) -> bool {
        ![SIG_DFL, SIG_IGN].contains(&self.handler)
    }
}

/// Reads the kernel's action for the process, and sets it if there is a `new` one.
fn replace_in_kernel(signal: c_int, new: Option<Action>) -> Action {
    let real = hidden!("sigaction", fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int);
    let (new, mut old) = (new.map(Action::to_c), Action::default().to_c());
    // SAFETY: a handler is ours or the default.
    unsafe { real(signal, new.as_ref().map_or(ptr::null(), ptr::from_ref), &mut old) };
    Action::from_c(&old)
}

fn table_of(signals: &Signals) -> Option<&'static Table> {
    // SAFETY: tables are never freed.
    unsafe { signals.table.load(Relaxed).as_ref() }
}

fn action_of(rank: Option<usize>, signal: c_int) -> Action {
    let signals = rank.and_then(|rank| RANKS.get(rank));
    if signals.is_some_and(|signals| signals.reset.load(Relaxed) & bit(signal) != 0) {
        return Action::default();
    }
    let own = signals.and_then(table_of).and_then(|table| table[index(signal)]);
    own.unwrap_or_else(|| *INHERITED[index(signal)].get_or_init(|| replace_in_kernel(signal, None)))
}

/// Makes the kernel pass a signal to [`dispatch`], unless it does.
fn route(signal: c_int) {
    let inherited = action_of(None, signal);
    if replace_in_kernel(signal, None).handler != dispatch as Handler as usize {
        route_for(signal, inherited);
    }
}

fn route_for(signal: c_int, action: Action) {
    let reaps = if signal == libc::SIGCHLD && action.handler == SIG_IGN { SA_NOCLDWAIT } else { 0 };
    let flags = if action.is_handler() { action.flags & !SA_RESETHAND } else { SA_RESTART | reaps };
    let ours = Action { handler: dispatch as Handler as usize, flags: flags | SA_SIGINFO, mask: action.mask };
    replace_in_kernel(signal, Some(ours));
}

/// Returns the rank's previous action.
fn replace(rank: usize, signal: c_int, new: Action) -> Action {
    static TABLES: Mutex<BTreeSet<&Table>> = Mutex::new(BTreeSet::new());
    let (old, signals) = (action_of(Some(rank), signal), RANKS.of(rank));
    if new.handler == SIG_DFL {
        signals.reset.fetch_or(bit(signal), Relaxed);
        if old.handler != SIG_DFL {
            route(signal);
        }
        return old;
    }
    let mut table = table_of(signals).copied().unwrap_or([None; SIGNALS]);
    if table[index(signal)].replace(new) != Some(new) {
        let mut tables = lock(&TABLES);
        let kept = tables.get(&table).copied().unwrap_or_else(|| Box::leak(Box::new(table)));
        tables.insert(kept);
        signals.table.store(ptr::from_ref(kept).cast_mut(), Relaxed);
    }
    signals.reset.fetch_and(!bit(signal), Relaxed);
    // Ignoring a signal must not change the flags of another rank's handler.
    if new.is_handler() || signal == libc::SIGCHLD {
        route_for(signal, new)
    } else {
        route(signal)
    }
    old
}

extern "C-unwind" fn dispatch(signal: c_int, info: *mut siginfo_t, context: Pointer) {
    // SAFETY: the kernel describes the signal.
    let (details, sender) = unsafe { (&*info, (*info).si_pid()) };
    let current = ranks::current();
    let is_from_outside = match details.si_code {
        libc::SI_USER | libc::SI_QUEUE => sender as u32 != std::process::id(),
        code => code > 0 && !CAUSED.contains(&signal),
    };
    let owners = match details.si_code {
        _ if ranks::is_child() => 0..0,
        libc::SI_TIMER => timers::owner(details).map(|rank| rank..rank + 1).unwrap_or_else(|why| ranks::refuse(why)),
        _ if is_from_outside => 0..ranks::count(),
        _ => 0..0,
    };
    // If some of its owners catch or ignore the signal, the others do not die of it.
    let mut action = if owners.is_empty() { action_of(current, signal) } else { Action::default() };
    let mut is_deferred = false;
    for rank in owners {
        let own = action_of(Some(rank), signal);
        if own.is_handler() && current == Some(rank) {
            action = own;
        } else if own.handler != SIG_DFL && action.handler == SIG_DFL {
            action.handler = SIG_IGN;
        }
        if own.is_handler() && current != Some(rank) {
            match RANKS.get(rank).filter(|signals| table_of(signals).is_some_and(|own| own[index(signal)].is_some())) {
                Some(signals) => is_deferred |= signals.pending.fetch_or(bit(signal), Relaxed) & bit(signal) == 0,
                // A library set this handler for the process before the ranks started, so it runs once.
                None if !action.is_handler() => action = own,
                None => {}
            }
        }
    }
    // SAFETY: it only sets a flag.
    hook!("tutti_fine_wake", fn()).filter(|_| is_deferred).inspect(|wake| unsafe { wake() });
    take(current, action, signal, info, context);
}

/// Does what the kernel would for this action.
fn take(rank: Option<usize>, action: Action, signal: c_int, info: *mut siginfo_t, context: Pointer) {
    if action.is_handler() {
        if let Some(signals) = rank.and_then(|rank| RANKS.get(rank)) {
            signals.handled.fetch_add(1, Relaxed);
            signals.reset.fetch_or(if action.flags & SA_RESETHAND == 0 { 0 } else { bit(signal) }, Relaxed);
        }
        // SAFETY: the program gave this handler. One that takes one argument ignores the others.
        unsafe { mem::transmute::<usize, Handler>(action.handler)(signal, info, context) };
    } else if action.handler == SIG_DFL && !HARMLESS.contains(&signal) {
        replace_in_kernel(signal, Some(Action::default()));
        // SAFETY: it takes any signal.
        unsafe { libc::raise(signal) };
    }
}

fn is_pending(rank: usize) -> bool {
    RANKS.get(rank).is_some_and(|signals| signals.pending.load(Relaxed) != 0)
}

/// Gives the current rank the signals that came for it while others ran, unless it blocks them.
pub fn deliver() {
    let Some(rank) = ranks::last().filter(|&rank| is_pending(rank)) else { return };
    let blocked = settings::signal_mask();
    let due = RANKS.of(rank).pending.fetch_and(blocked, Relaxed) & !blocked;
    for signal in (1..=SIGNALS as c_int).filter(|&signal| due & bit(signal) != 0) {
        // SAFETY: it takes any signal.
        unsafe { libc::raise(signal) };
    }
}

/// A number that changes whenever one of the current rank's handlers runs.
pub extern "C" fn handled() -> u64 {
    ranks::current().and_then(|rank| RANKS.get(rank)).map_or(0, |signals| signals.handled.load(Relaxed))
}

pub fn end(rank: usize) {
    RANKS.get(rank).inspect(|signals| signals.reset.store(u64::MAX, Relaxed));
}

/// The calling rank, if its action for this signal is its own. A child of `fork` may go on to pass `SIG_IGN` to a program.
fn owner_of(signal: c_int) -> Option<usize> {
    ranks::private()
        .filter(|_| (1..=SIGNALS as c_int).contains(&signal) && !OF_THE_PROCESS.contains(&signal) && !ranks::is_child())
}

/// The kernel's answer may be our handler, which the program must not get to call.
fn disguise(handler: usize, signal: c_int) -> usize {
    if handler == dispatch as Handler as usize { action_of(ranks::current(), signal).handler } else { handler }
}

interpose! {
    fn sigaction(signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int = |_, real| {
        let Some(rank) = owner_of(signal) else {
            let outcome = real(signal, new, old);
            if let Some(old) = old.as_mut().filter(|_| outcome == 0) {
                old.sa_sigaction = disguise(old.sa_sigaction, signal);
            }
            return outcome;
        };
        let new = new.as_ref().map(Action::from_c);
        let previous = new.map_or_else(|| action_of(Some(rank), signal), |new| replace(rank, signal, new));
        if !old.is_null() {
            old.write(previous.to_c());
        }
        0
    };
}

macro_rules! sets_handler {
    ($($name:ident: $flags:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(signal: c_int, handler: usize) -> usize {
            if let Some(rank) = owner_of(signal) {
                return replace(rank, signal, Action { handler, flags: $flags, mask: 0 }).handler;
            }
            // SAFETY: the arguments are the caller's, for a function of the same signature.
            unsafe {
                let previous = hidden!(stringify!($name), fn(c_int, usize) -> usize)(signal, handler);
                // Each Fortran program sets a handler that could not run on a full stack. That handler ends by setting
                // the default one, to die of the signal.
                if signal == libc::SIGSEGV && handler != SIG_DFL {
                    hook!("tutti_fine_guard", fn()).inspect(|guard| guard());
                }
                disguise(previous, signal)
            }
        }
    )*};
}

sets_handler! {
    signal: SA_RESTART;
    bsd_signal: SA_RESTART;
    sysv_signal: SA_RESETHAND | SA_NODEFER;
    __sysv_signal: SA_RESETHAND | SA_NODEFER;
}
