//! The C functions that the library calls back, each of which hands over to a static method of `mpi.Native`.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use jni_sys::{_jobject, JNI_OK, JavaVM, jclass, jvalue};

use crate::Env;

static MACHINE: AtomicPtr<JavaVM> = AtomicPtr::new(ptr::null_mut());
/// A global reference to `mpi.Native`, which a thread that C made could not find by name.
static CLASS: AtomicPtr<_jobject> = AtomicPtr::new(ptr::null_mut());

/// # Safety
/// `machine` is in the middle of loading this library for `mpi.Native`.
pub unsafe fn prepare(machine: *mut JavaVM) -> Option<()> {
    MACHINE.store(machine, Relaxed);
    let env = attach();
    // SAFETY: the environment is this thread's.
    let class = unsafe { jni!(env, NewGlobalRef, jni!(env, FindClass, c"mpi/Native".as_ptr())) };
    (!class.is_null()).then(|| CLASS.store(class, Relaxed))
}

/// This thread's environment. Any thread that makes progress may run a reduction, even one that Java has not seen.
fn attach() -> Env {
    let mut env = ptr::null_mut();
    // SAFETY: the machine was stored before any callback could be registered, and lasts as long as the process.
    let code = unsafe { jni!(MACHINE.load(Relaxed), AttachCurrentThreadAsDaemon, &raw mut env, ptr::null_mut()) };
    assert_eq!(code, JNI_OK, "a thread that runs a Java callback cannot join the Java machine");
    env.cast()
}

/// Calls a method that takes `arguments` and returns a `long`, as `signature` says.
fn upcall<const N: usize>(name: &CStr, signature: &CStr, arguments: [i64; N]) -> i64 {
    let (env, class, arguments) = (attach(), CLASS.load(Relaxed), arguments.map(|j| jvalue { j }));
    // SAFETY: the class has such a method for each name that this module uses.
    unsafe {
        let method = jni!(env, GetStaticMethodID, class, name.as_ptr(), signature.as_ptr());
        let result = jni!(env, CallStaticLongMethodA, class, method, arguments.as_ptr());
        // The methods catch what the user's code throws. Going on after anything else would give a wrong result.
        if jni!(env, ExceptionCheck) {
            jni!(env, ExceptionDescribe);
            jni!(env, FatalError, c"an MPI callback failed".as_ptr());
        }
        result
    }
}

extern "C" fn reduce(input: i64, inout: i64, count: &i32, datatype: &i32) {
    upcall(c"reduce", c"(JJJJ)J", [input, inout, (*count).into(), (*datatype).into()]);
}

extern "C" fn copy_attribute(_: i32, _key: i32, _: *mut c_void, value: i64, copy: *mut i64, flag: *mut i32) -> i32 {
    let value = upcall(c"copyAttribute", c"(J)J", [value]);
    // SAFETY: the library passes places for the copy and the flag.
    unsafe { (*copy, *flag) = (value, 1) };
    0
}

extern "C" fn delete_attribute(_: i32, _key: i32, value: i64, _: *mut c_void) -> i32 {
    upcall(c"deleteAttribute", c"(J)J", [value]);
    0
}

#[unsafe(no_mangle)]
extern "system" fn Java_mpi_Native_reduceFunction(_: Env, _: jclass) -> *const () {
    reduce as *const ()
}

#[unsafe(no_mangle)]
extern "system" fn Java_mpi_Native_copyFunction(_: Env, _: jclass) -> *const () {
    copy_attribute as *const ()
}

#[unsafe(no_mangle)]
extern "system" fn Java_mpi_Native_deleteFunction(_: Env, _: jclass) -> *const () {
    delete_attribute as *const ()
}
