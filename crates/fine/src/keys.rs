//! Thread-specific keys. A process can have only 1,024, so ranks take turns with the same keys, each with its own values.

use std::ffi::c_int;
use std::sync::Mutex;
use std::{mem, ptr};

use libc::{pthread_getspecific, pthread_key_t, pthread_setspecific};

use crate::ranks::{self, PerRank, lock};
use crate::{Pointer, fortran};

/// The keys that ranks share, each with its destructor.
static POOL: Mutex<Vec<(pthread_key_t, usize)>> = Mutex::new(Vec::new());
/// Those that a rank has taken, each with its value between turns.
static TAKEN: PerRank<Mutex<Vec<(pthread_key_t, usize)>>> = PerRank::new();

#[inline]
pub fn switch(last: usize, next: usize) {
    for taken in [last, next].into_iter().filter_map(|rank| TAKEN.get(rank)) {
        for (key, value) in &mut *lock(taken) {
            // SAFETY: the keys of the pool are never deleted.
            unsafe { pthread_setspecific(*key, mem::replace(value, pthread_getspecific(*key) as usize) as Pointer) };
        }
    }
}

/// # Safety
/// As for `pthread_key_create`.
unsafe fn create(place: *mut pthread_key_t, destructor: usize) -> c_int {
    // SAFETY: passed on to the caller.
    let error = unsafe { hidden!("pthread_key_create", fn(*mut pthread_key_t, usize) -> c_int)(place, destructor) };
    // Few programs look at the result.
    if error != 0 && ranks::current().is_some() {
        ranks::refuse("the ranks of this process have used up its thread-specific keys: use a smaller -nfg");
    }
    error
}

fn take(rank: usize, destructor: usize) -> pthread_key_t {
    let (mut pool, mut taken) = (lock(&POOL), lock(TAKEN.of(rank)));
    let is_free = |key| taken.iter().all(|&(other, _)| other != key);
    let free = pool.iter().find(|&&(key, other)| other == destructor && is_free(key)).map(|&(key, _)| key);
    let key = free.unwrap_or_else(|| {
        let mut key = 0;
        // SAFETY: the destructor is the program's.
        unsafe { create(&mut key, destructor) };
        pool.push((key, destructor));
        key
    });
    taken.push((key, 0));
    key
}

/// A key is one rank's if it is kept in a variable of which each rank has a copy.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_key_create(place: *mut pthread_key_t, destructor: usize) -> c_int {
    // SAFETY: the caller passes a place for the key, and the hook takes any address.
    unsafe {
        let is_copied = || hook!("tutti_fine_is_copied", fn(usize) -> bool).is_some_and(|ask| ask(place.addr()));
        match ranks::current().filter(|_| fortran::contains(place.addr()) || is_copied()) {
            Some(rank) => {
                *place = take(rank, destructor);
                0
            }
            None => create(place, destructor),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_key_delete(key: pthread_key_t) -> c_int {
    let taken = ranks::current().and_then(|rank| TAKEN.get(rank));
    let is_of_pool = taken.is_some_and(|taken| lock(taken).extract_if(.., |(other, _)| *other == key).count() > 0);
    // SAFETY: the key is the caller's.
    unsafe {
        if is_of_pool {
            pthread_setspecific(key, ptr::null())
        } else {
            hidden!("pthread_key_delete", fn(pthread_key_t) -> c_int)(key)
        }
    }
}
