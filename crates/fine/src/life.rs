//! The start and the end of a rank.

use std::ffi::{c_char, c_int};
use std::ptr;
use std::sync::{Mutex, OnceLock};

use tutti_sys::runtime::Runtime;

use crate::ranks::{PerRank, lock};
use crate::{Pointer, Words, descriptors, fortran, keys, ranks, settings, signals, streams, timers, variables};

type Main = unsafe extern "C" fn(c_int, Words, Words) -> c_int;
type Host = unsafe extern "C-unwind" fn(Main, c_int, Words, &'static Runtime) -> c_int;
type ExitFunction = unsafe extern "C" fn(c_int, Pointer);

/// The program's `main`, and the function of `libmpi` that runs it.
static HOSTED: OnceLock<(Main, Host)> = OnceLock::new();

static RUNTIME: Runtime =
    Runtime { variables, start, turn_to, begin: fortran::begin, deliver: signals::deliver, end, finish };

pub fn is_hosted() -> bool {
    HOSTED.get().is_some()
}

fn variables(is_private: bool) -> Vec<std::ops::Range<usize>> {
    let mut ranges = fortran::make_blank();
    if is_private {
        ranges.extend(variables::in_use().unwrap_or_else(|why| ranks::refuse(why)));
    }
    ranges
}

fn start(count: usize, is_private: bool) {
    ranks::start(count, is_private);
    descriptors::start();
    settings::start();
    streams::start(is_private);
}

fn turn_to(next: usize) {
    if let Some(last) = ranks::replace_last(next).filter(|&last| last != next) {
        streams::leave(last);
        descriptors::switch(last, next);
        settings::switch(last, next);
        keys::switch(last, next);
        streams::enter(next);
    }
}

fn end(rank: usize) {
    fortran::end();
    timers::end(rank);
    signals::end(rank);
    streams::flush();
    descriptors::end(rank);
}

fn finish() {
    fortran::make_blank();
    fortran::begin();
}

unsafe extern "C" fn hosted_main(argc: c_int, argv: Words, _: Words) -> c_int {
    let (main, host) = *HOSTED.get().expect("it was set before this was chosen");
    fortran::prepare();
    // SAFETY: these are the program's own.
    unsafe { host(main, argc, argv, &RUNTIME) }
}

/// Given this, the C library leaves the program's constructors alone.
extern "C" fn no_constructors() {}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn __libc_start_main(
    mut main: Main,
    argc: c_int,
    argv: Words,
    mut init: Pointer,
    fini: Pointer,
    loader_fini: Pointer,
    stack_end: Pointer,
) -> c_int {
    let is_wanted = std::env::var_os("TUTTI_NFG").is_some_and(|count| !count.is_empty() && count != "0");
    let host = function!(RTLD_DEFAULT, "tutti_fine_main", fn(Main, c_int, Words, &'static Runtime) -> c_int);
    if let Some(host) = host.filter(|_| is_wanted) {
        HOSTED.get_or_init(|| (main, host));
        (main, init) = (hosted_main, no_constructors as Pointer);
    }
    let start = hidden!("__libc_start_main", fn(Main, c_int, Words, Pointer, Pointer, Pointer, Pointer) -> c_int);
    // SAFETY: here and below, the arguments are the caller's, for a function of the same signature.
    unsafe { start(main, argc, argv, init, fini, loader_fini, stack_end) }
}

macro_rules! exits {
    ($($name:ident: $hook:literal),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(status: c_int) -> ! {
            // SAFETY: as above.
            unsafe {
                hook!($hook, fn(c_int)).inspect(|end| end(status));
                hidden!(stringify!($name), fn(c_int) -> !)(status)
            }
        }
    )*};
}
exits!(exit: "tutti_fine_exit", _exit: "tutti_fine_exit_now", _Exit: "tutti_fine_exit_now");

/// Returns false if the destructor is left to the C library.
fn is_kept(destructor: Pointer, argument: Pointer, owner: Pointer) -> bool {
    let keep = hook!("tutti_fine_at_exit", fn(Pointer, Pointer, Pointer) -> bool);
    // SAFETY: as above.
    keep.is_some_and(|keep| !destructor.is_null() && unsafe { keep(destructor, argument, owner) })
}

macro_rules! registers_destructor {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(destructor: Pointer, argument: Pointer, owner: Pointer) -> c_int {
            let real = hidden!(stringify!($name), fn(Pointer, Pointer, Pointer) -> c_int);
            // SAFETY: as above.
            if is_kept(destructor, argument, owner) { 0 } else { unsafe { real(destructor, argument, owner) } }
        }
    )*};
}
registers_destructor!(__cxa_atexit, __cxa_thread_atexit_impl);

/// A function that was given to `on_exit` takes the two arguments of a destructor the other way round.
unsafe extern "C" fn call_on_exit(call: *mut (ExitFunction, Pointer), status: c_int) {
    // SAFETY: `on_exit` made the box, for this one call.
    unsafe {
        let (function, argument) = *Box::from_raw(call);
        function(status, argument);
    }
}

/// What each rank has given to `at_quick_exit`.
static QUICK_EXITS: PerRank<Mutex<Vec<unsafe extern "C" fn()>>> = PerRank::new();

interpose! {
    fn on_exit(function: ExitFunction, argument: Pointer) -> c_int = |_, real| {
        let call = Box::into_raw(Box::new((function, argument))).cast();
        if is_kept(call_on_exit as Pointer, call, ptr::null_mut()) { 0 } else { real(function, argument) }
    };
    fn __cxa_at_quick_exit(function: unsafe extern "C" fn(), _owner: Pointer) -> c_int = |rank, _| {
        lock(QUICK_EXITS.of(rank)).push(function);
        0
    };
    fn quick_exit(status: c_int) -> ! = |rank, _| {
        std::iter::from_fn(|| lock(QUICK_EXITS.of(rank)).pop()).for_each(|function| function());
        _exit(status)
    };
}

macro_rules! replaces_process {
    ($($name:ident($($argument:ident),*)),*) => {$(interpose! {
        fn $name($($argument: Pointer),*) -> c_int = |_, real| {
            if ranks::count() > 1 && !ranks::is_child() {
                ranks::refuse("a fine-grain rank cannot replace the process that it shares: fork first, or leave out -nfg");
            }
            real($($argument),*)
        };
    })*};
}
replaces_process!(execv(path, words), execvp(name, words), execve(path, words, variables));

macro_rules! changes_folder {
    ($($name:ident($folder:ty)),*) => {$(interpose! {
        fn $name(folder: $folder) -> c_int = |_, real| {
            let outcome = real(folder);
            hook!("tutti_fine_moved", fn()).filter(|_| outcome == 0).inspect(|note| note());
            outcome
        };
    })*};
}
changes_folder!(chdir(*const c_char), fchdir(c_int));
