//! Takes the place of functions of the C, C++ and Fortran runtimes, so that they act on one fine-grain rank.
//!
//! This library keeps each rank's part of the runtimes' state, and `capi/src/fine` runs the ranks. In a process that has
//! no `libmpi`, such as a shell, every call is passed on.

/// The function that a name has in `scope`, if any. It takes no lock, since signal handlers and allocators get here.
macro_rules! function {
    ($scope:ident, $name:expr, fn($($parameter:ty),*) $(-> $output:ty)?) => {{
        use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
        type Function = Option<unsafe extern "C-unwind" fn($($parameter),*) $(-> $output)?>;
        static FOUND: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(std::ptr::null_mut());
        #[allow(unused_unsafe)]
        // SAFETY: each use states the function's own signature, and null is `None`.
        let found = unsafe {
            if FOUND.load(Relaxed).is_null() {
                FOUND.store(libc::dlsym(libc::$scope, concat!($name, "\0").as_ptr().cast()), Relaxed);
            }
            std::mem::transmute::<*mut std::ffi::c_void, Function>(FOUND.load(Relaxed))
        };
        found
    }};
}

/// The function that one of ours hides.
macro_rules! hidden {
    ($($function:tt)*) => { function!(RTLD_NEXT, $($function)*).expect("the caller was linked with it") };
}

/// A function of `libmpi`, if that runs the program.
macro_rules! hook {
    ($($function:tt)*) => { $crate::life::is_hosted().then(|| function!(RTLD_DEFAULT, $($function)*)).flatten() };
}

/// Exports functions that hide those of the same names. A body runs if the caller is a rank with state of its own, and
/// is given that rank and the hidden function. Any other caller gets the hidden function.
macro_rules! interpose {
    ($(
        $(#[$note:meta])*
        fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)?
            = |$rank:pat_param, $real:pat_param| $body:expr;
    )*) => {$(
        $(#[$note])*
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) $(-> $output)? {
            let real = hidden!(stringify!($name), fn($($type),*) $(-> $output)?);
            // SAFETY: the caller keeps the contract of the hidden function, and a body asks no more of the arguments.
            unsafe {
                match ($crate::ranks::private(), real) {
                    (Some($rank), $real) => $body,
                    (None, _) => real($($argument),*),
                }
            }
        }
    )*};
}

mod descriptors;
mod fortran;
mod keys;
mod life;
mod lookups;
mod random;
mod ranks;
mod settings;
mod signals;
mod sleep;
mod streams;
mod timers;
mod variables;

use std::ffi::{c_char, c_void};

type Words = *mut *mut c_char;
type Pointer = *mut c_void;
