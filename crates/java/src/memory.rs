//! Memory outside the Java heap, and copies between it and arrays. An array is pinned only while it is copied.

use std::ffi::c_void;
use std::mem::transmute;
use std::ptr;
use std::sync::OnceLock;

use jni_sys::{JNI_ABORT, jarray, jclass, jobject};

use crate::Env;

type Pack = unsafe extern "C" fn(*const u8, i64, i32, *mut u8, i64, *mut i64, i32) -> i32;
type Unpack = unsafe extern "C" fn(*const u8, i64, *mut i64, *mut u8, i64, i32, i32) -> i32;

/// These have their profiling names, since a tool should neither see staging nor run while an array is pinned.
static PACKING: OnceLock<(Pack, Unpack)> = OnceLock::new();

pub fn prepare() -> Option<()> {
    // SAFETY: the names are C strings, and the types are those of `mpi.h`, or null.
    let (pack, unpack) = unsafe {
        let [pack, unpack] = [c"PMPI_Pack_c", c"PMPI_Unpack_c"].map(|it| libc::dlsym(libc::RTLD_DEFAULT, it.as_ptr()));
        (transmute::<*mut c_void, Option<Pack>>(pack), transmute::<*mut c_void, Option<Unpack>>(unpack))
    };
    PACKING.set((pack?, unpack?)).ok()
}

/// Runs `work` on the byte at `offset` in `array`, or at that address if the array is null. If the array cannot be
/// had, `work` does not run, and an `OutOfMemoryError` awaits the caller in Java.
///
/// # Safety
/// `array` is null or an array of primitives, and `work` calls nothing of the JNI but this function.
unsafe fn pinned<T>(env: Env, array: jarray, offset: i64, writes: bool, work: impl FnOnce(*mut u8) -> T) -> Option<T> {
    if array.is_null() {
        return Some(work(offset as *mut u8));
    }
    // SAFETY: the caller vouches for the array.
    let start = unsafe { jni!(env, GetPrimitiveArrayCritical, array, ptr::null_mut()) };
    if start.is_null() {
        return None;
    }
    let result = work(start.cast::<u8>().wrapping_offset(offset as isize));
    // SAFETY: this undoes the call above.
    unsafe { jni!(env, ReleasePrimitiveArrayCritical, array, start, if writes { 0 } else { JNI_ABORT }) };
    Some(result)
}

#[unsafe(no_mangle)]
#[rustfmt::skip]
unsafe extern "system" fn Java_mpi_Native_copy(
    env: Env, _: jclass, from: jarray, from_offset: i64, to: jarray, to_offset: i64, bytes: usize,
) {
    // SAFETY: both sides have that many bytes.
    unsafe {
        pinned(env, from, from_offset, false, |from| pinned(env, to, to_offset, true, |to| ptr::copy(from, to, bytes)));
    }
}

#[unsafe(no_mangle)]
#[rustfmt::skip]
unsafe extern "system" fn Java_mpi_Native_repack(
    env: Env, _: jclass, from: jarray, from_offset: i64, to: jarray, to_offset: i64,
    count: i64, datatype: i32, packed: *mut u8, bytes: i64, comm: i32,
) -> i32 {
    let (pack, unpack) = PACKING.get().expect("the library was prepared when it was loaded");
    // SAFETY: both sides hold `count` elements, and `packed` has room for them. Neither procedure waits for a peer.
    let code = unsafe {
        match pinned(env, from, from_offset, false, |from| pack(from, count, datatype, packed, bytes, &mut 0, comm)) {
            Some(0) => pinned(env, to, to_offset, true, |to| unpack(packed, bytes, &mut 0, to, count, datatype, comm)),
            failure => failure,
        }
    };
    code.unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_mpi_Native_address(env: Env, _: jclass, buffer: jobject) -> *mut c_void {
    // SAFETY: the buffer is not null.
    unsafe { jni!(env, GetDirectBufferAddress, buffer) }
}

/// Java code may not call this method of the JDK's direct buffers, but the JNI may.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_mpi_Native_owner(env: Env, _: jclass, buffer: jobject) -> jobject {
    // SAFETY: the buffer is not null, the names are C strings, and the method takes no argument.
    unsafe {
        let class = jni!(env, GetObjectClass, buffer);
        let method = jni!(env, GetMethodID, class, c"attachment".as_ptr(), c"()Ljava/lang/Object;".as_ptr());
        if method.is_null() {
            jni!(env, ExceptionClear);
            return ptr::null_mut();
        }
        jni!(env, CallObjectMethodA, buffer, method, ptr::null())
    }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_mpi_Native_wrap(env: Env, _: jclass, address: *mut c_void, bytes: i32) -> jobject {
    // SAFETY: the memory is there for as long as Java uses the buffer.
    unsafe { jni!(env, NewDirectByteBuffer, address, bytes.into()) }
}

#[unsafe(no_mangle)]
extern "system" fn Java_mpi_Native_allocate(_: Env, _: jclass, bytes: usize) -> *mut c_void {
    // SAFETY: any size may be asked for.
    unsafe { libc::malloc(bytes) }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_mpi_Native_free(_: Env, _: jclass, address: *mut c_void) {
    // SAFETY: the address came from `allocate`, and is not used again.
    unsafe { libc::free(address) }
}
