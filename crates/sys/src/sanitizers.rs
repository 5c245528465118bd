//! The tools that may be watching this process's memory. None of them sees into the library's own code.

use std::ffi::{CStr, c_void};
use std::sync::LazyLock;
use std::{env, mem};

type Annotation = unsafe extern "C" fn(usize);
type OnRange<T> = unsafe extern "C" fn(usize, usize) -> T;

struct Tools {
    has_memcheck: bool,
    first_bad_byte: Option<OnRange<usize>>,
    check_load: Option<OnRange<()>>,
    acquire: Option<Annotation>,
    release: Option<Annotation>,
}

// SAFETY: these are the signatures that the sanitizers' interfaces give, and a null pointer is `None`.
static TOOLS: LazyLock<Tools> = LazyLock::new(|| unsafe {
    let find = |name: &CStr| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
    Tools {
        has_memcheck: env::var("LD_PRELOAD").is_ok_and(|list| list.contains("vgpreload_memcheck")),
        first_bad_byte: mem::transmute::<*mut c_void, Option<OnRange<usize>>>(find(c"__asan_region_is_poisoned")),
        check_load: mem::transmute::<*mut c_void, Option<OnRange<()>>>(find(c"__asan_loadN")),
        acquire: mem::transmute::<*mut c_void, Option<Annotation>>(find(c"__tsan_acquire")),
        release: mem::transmute::<*mut c_void, Option<Annotation>>(find(c"__tsan_release")),
    }
});

/// Whether this runs under Valgrind's memcheck, for which bytes that another process writes stay as undefined as they were.
#[inline]
pub fn has_memcheck() -> bool {
    TOOLS.has_memcheck
}

pub fn has_address_sanitizer() -> bool {
    TOOLS.check_load.is_some()
}

/// Has AddressSanitizer report `len` bytes at `address` if the program may not use them all.
pub fn check_range(address: usize, len: usize) {
    let Some((first_bad_byte, check_load)) = TOOLS.first_bad_byte.zip(TOOLS.check_load) else { return };
    // SAFETY: they look only at the sanitizer's own records.
    unsafe {
        // It names the fault by the first byte that it is given.
        if let bad @ 1.. = first_bad_byte(address, len) {
            check_load(bad, address + len - bad);
        }
    }
}

pub fn has_thread_sanitizer() -> bool {
    TOOLS.acquire.is_some()
}

/// Tells ThreadSanitizer that this thread has taken `lock`.
pub fn note_acquire<T>(lock: &T) {
    // SAFETY: the address is only a name to it.
    TOOLS.acquire.inspect(|acquire| unsafe { acquire((&raw const *lock).addr()) });
}

/// Tells it that this thread is about to let go of `lock`.
pub fn note_release<T>(lock: &T) {
    // SAFETY: as above.
    TOOLS.release.inspect(|release| unsafe { release((&raw const *lock).addr()) });
}
