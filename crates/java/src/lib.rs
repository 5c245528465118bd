//! The methods of `bindings/java/mpi/Native.java`, which documents them: what Java cannot do by itself.
//!
//! Nothing here knows a procedure's parameters. Java checks buffers, turns each argument into a machine word, and
//! names an entry point of `libmpi.so.12`, so it shares handles, state and profiling tools with any C in the process.
//!
//! # Safety
//!
//! Only the package `mpi` can call these methods. It vouches for every address and length that it passes.

/// Calls a function of the JNI's table.
macro_rules! jni {
    ($env:expr, $function:ident $(, $argument:expr)*) => {
        ((**$env).v1_4.$function)($env $(, $argument)*)
    };
}

mod callback;
mod memory;

use std::ffi::{c_char, c_void};

use jni_sys::{JNI_ERR, JNI_VERSION_1_8, JNIEnv, JavaVM, jclass, jobject};

type Env = *mut JNIEnv;

/// Any procedure that returns an error code. On x86-64 and AArch64 each integer or pointer takes one register or one
/// 8-byte stack slot, and the caller clears the stack, so a procedure ignores the words and the bits that it does not
/// declare. `MPI_Rget_accumulate` has the most parameters.
type Procedure = unsafe extern "C" fn(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64) -> i32;

/// `MPI_Recv`, or a send, which ignores the status.
type Transfer = unsafe extern "C" fn(*mut c_void, i32, i32, i32, i32, i32, *mut c_void) -> i32;

#[unsafe(no_mangle)]
unsafe extern "system" fn JNI_OnLoad(machine: *mut JavaVM, _: *mut c_void) -> i32 {
    // Java has loaded the library privately. In the global scope its symbols come after those of a preloaded tool.
    // SAFETY: the name is a C string, and the machine is the one that is loading us.
    let is_ready = unsafe {
        let library = libc::dlopen(c"libmpi.so.12".as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD | libc::RTLD_GLOBAL);
        !library.is_null() && memory::prepare().and_then(|()| callback::prepare(machine)).is_some()
    };
    if is_ready { JNI_VERSION_1_8 } else { JNI_ERR }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_mpi_Native_lookUp(_: Env, _: jclass, name: *const c_char) -> *mut c_void {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name) }
}

#[unsafe(no_mangle)]
#[rustfmt::skip]
unsafe extern "system" fn Java_mpi_Native_invoke(
    _: Env, _: jclass, procedure: Procedure,
    a: i64, b: i64, c: i64, d: i64, e: i64, f: i64, g: i64, h: i64, i: i64, j: i64, k: i64, l: i64, m: i64,
) -> i32 {
    // SAFETY: the words start with the procedure's arguments.
    unsafe { procedure(a, b, c, d, e, f, g, h, i, j, k, l, m) }
}

#[unsafe(no_mangle)]
#[rustfmt::skip]
unsafe extern "system" fn Java_mpi_Native_transfer(
    env: Env, _: jclass, procedure: Transfer,
    buffer: jobject, count: i32, datatype: i32, peer: i32, tag: i32, comm: i32, status: *mut c_void,
) -> i32 {
    // SAFETY: the buffer is direct and long enough, and as an argument it stays reachable.
    unsafe { procedure(jni!(env, GetDirectBufferAddress, buffer), count, datatype, peer, tag, comm, status) }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_mpi_Native_seconds(_: Env, _: jclass, clock: unsafe extern "C" fn() -> f64) -> f64 {
    // SAFETY: this is `MPI_Wtime` or `MPI_Wtick`.
    unsafe { clock() }
}
