//! Takes the place of the functions by which a program starts, sleeps, moves and ends, so that they act on one fine-grain
//! rank. The work is done by `capi/src/fine`. In a process that has no `libmpi`, such as a shell, nothing changes.

/// The function that a name has in `scope`, if any. It is looked up once.
macro_rules! function {
    ($scope:ident, $name:expr, fn($($parameter:ty),*) $(-> $output:ty)?) => {{
        type Function = Option<unsafe extern "C" fn($($parameter),*) $(-> $output)?>;
        static FOUND: std::sync::LazyLock<Function> = std::sync::LazyLock::new(|| {
            let name = concat!($name, "\0").as_ptr().cast();
            // SAFETY: each use states the function's own signature, and null is `None`.
            unsafe { std::mem::transmute::<*mut std::ffi::c_void, Function>(libc::dlsym(libc::$scope, name)) }
        });
        *FOUND
    }};
}

/// The function that one of ours hides.
macro_rules! hidden {
    ($($function:tt)*) => { function!(RTLD_NEXT, $($function)*).expect("the caller was linked with it") };
}

mod units;

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

type Words = *mut *mut c_char;
type Main = unsafe extern "C" fn(c_int, Words, Words) -> c_int;
type Host = unsafe extern "C" fn(Main, c_int, Words) -> c_int;
type Pointer = *mut c_void;

/// The program's `main`, and the library's function that runs it.
static HOSTED: OnceLock<(Main, Host)> = OnceLock::new();

/// A function of `libmpi`, if that runs the program.
macro_rules! hook {
    ($($function:tt)*) => { $crate::HOSTED.get().and_then(|_| function!(RTLD_DEFAULT, $($function)*)) };
}
use hook;

unsafe extern "C" fn hosted_main(argc: c_int, argv: Words, _: Words) -> c_int {
    let (main, host) = *HOSTED.get().expect("it was set before this was chosen");
    // SAFETY: these are the program's own.
    unsafe { host(main, argc, argv) }
}

/// Given this, the C library leaves the program's constructors alone.
extern "C" fn no_constructors() {}

#[unsafe(no_mangle)]
unsafe extern "C" fn __libc_start_main(
    mut main: Main,
    argc: c_int,
    argv: Words,
    mut init: Pointer,
    fini: Pointer,
    loader_fini: Pointer,
    stack_end: Pointer,
) -> c_int {
    let is_wanted = std::env::var_os("TUTTI_NFG").is_some_and(|count| !count.is_empty() && count != "0");
    if let Some(host) =
        function!(RTLD_DEFAULT, "tutti_fine_main", fn(Main, c_int, Words) -> c_int).filter(|_| is_wanted)
    {
        HOSTED.get_or_init(|| (main, host));
        (main, init) = (hosted_main, no_constructors as Pointer);
    }
    let start = hidden!("__libc_start_main", fn(Main, c_int, Words, Pointer, Pointer, Pointer, Pointer) -> c_int);
    // SAFETY: here and below, the arguments are the caller's, for a function of the same signature.
    unsafe { start(main, argc, argv, init, fini, loader_fini, stack_end) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn exit(status: c_int) -> ! {
    // SAFETY: as above.
    unsafe {
        hook!("tutti_fine_exit", fn(c_int)).inspect(|end| end(status));
        hidden!("exit", fn(c_int) -> !)(status)
    }
}

macro_rules! registers_destructor {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(destructor: Pointer, argument: Pointer, owner: Pointer) -> c_int {
            let keep = hook!("tutti_fine_at_exit", fn(Pointer, Pointer, Pointer) -> bool);
            // SAFETY: as above.
            unsafe {
                if keep.is_some_and(|keep| !destructor.is_null() && keep(destructor, argument, owner)) {
                    return 0;
                }
                hidden!(stringify!($name), fn(Pointer, Pointer, Pointer) -> c_int)(destructor, argument, owner)
            }
        }
    )*};
}
registers_destructor!(__cxa_atexit, __cxa_thread_atexit_impl);

macro_rules! changes_folder {
    ($($name:ident($folder:ty)),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(folder: $folder) -> c_int {
            // SAFETY: as above.
            unsafe {
                let outcome = hidden!(stringify!($name), fn($folder) -> c_int)(folder);
                hook!("tutti_fine_moved", fn()).filter(|_| outcome == 0).inspect(|note| note());
                outcome
            }
        }
    )*};
}
changes_folder!(chdir(*const c_char), fchdir(c_int));

fn has_slept(microseconds: u64) -> bool {
    // SAFETY: it takes any time.
    hook!("tutti_fine_sleep", fn(u64) -> bool).is_some_and(|sleep| unsafe { sleep(microseconds) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sleep(seconds: c_uint) -> c_uint {
    let hidden = hidden!("sleep", fn(c_uint) -> c_uint);
    // SAFETY: as above.
    if has_slept(u64::from(seconds) * 1_000_000) { 0 } else { unsafe { hidden(seconds) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn usleep(microseconds: c_uint) -> c_int {
    // SAFETY: as above.
    if has_slept(microseconds.into()) { 0 } else { unsafe { hidden!("usleep", fn(c_uint) -> c_int)(microseconds) } }
}

/// Each Fortran program sets a handler this way that could not run on a full stack.
#[unsafe(no_mangle)]
unsafe extern "C" fn signal(number: c_int, handler: usize) -> usize {
    // SAFETY: as above.
    unsafe {
        let previous = hidden!("signal", fn(c_int, usize) -> usize)(number, handler);
        // That handler ends by setting the default one, to die of the signal.
        if number == libc::SIGSEGV && handler != libc::SIG_DFL {
            hook!("tutti_fine_guard", fn()).inspect(|guard| guard());
        }
        previous
    }
}
