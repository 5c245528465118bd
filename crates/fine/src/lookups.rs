//! Functions that keep a position, a table or a result between calls. Each rank gets their reentrant twins.

use std::cell::UnsafeCell;
use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;

use libc::{gid_t, group, hostent, passwd, uid_t};

use crate::Pointer;
use crate::ranks::{PerRank, lock};

/// The C library's `ENTRY`.
#[repr(C)]
struct Entry {
    key: Pointer,
    data: Pointer,
}

/// Its `struct hsearch_data`, which starts as zeros.
type HashTable = [usize; 2];

/// The last record that a function found, and the text which that points into.
struct Found<T> {
    record: UnsafeCell<MaybeUninit<T>>,
    text: Mutex<Vec<c_char>>,
}

// SAFETY: a record is written under the lock of its text, and read only by the program, as the C library's would be.
unsafe impl<T> Sync for Found<T> {}
// SAFETY: as above.
unsafe impl<T> Send for Found<T> {}

impl<T> Default for Found<T> {
    fn default() -> Self {
        Self { record: UnsafeCell::new(MaybeUninit::uninit()), text: Mutex::new(vec![0; 256]) }
    }
}

impl<T> Found<T> {
    /// Calls `look_up` with more room until it has enough.
    fn fill(&self, look_up: impl Fn(*mut T, *mut c_char, usize, *mut *mut T) -> c_int) -> *mut T {
        let (text, mut result) = (&mut *lock(&self.text), ptr::null_mut());
        while look_up(self.record.get().cast(), text.as_mut_ptr(), text.len(), &mut result) == libc::ERANGE {
            text.resize(2 * text.len(), 0);
        }
        result
    }
}

static TOKENS: PerRank<AtomicPtr<c_char>> = PerRank::new();
static TABLES: PerRank<Mutex<HashTable>> = PerRank::new();
static HOSTS: PerRank<Found<hostent>> = PerRank::new();

unsafe extern "C" {
    fn hcreate_r(count: usize, table: *mut HashTable) -> c_int;
    fn hsearch_r(item: Entry, action: c_int, found: *mut *mut Entry, table: *mut HashTable) -> c_int;
    fn hdestroy_r(table: *mut HashTable);
    fn __h_errno_location() -> *mut c_int;
    fn gethostbyname_r(
        name: *const c_char,
        record: *mut hostent,
        text: *mut c_char,
        bytes: usize,
        result: *mut *mut hostent,
        error: *mut c_int,
    ) -> c_int;
}

interpose! {
    fn strtok(text: *mut c_char, separators: *const c_char) -> *mut c_char
        = |rank, _| libc::strtok_r(text, separators, TOKENS.of(rank).as_ptr());

    fn hcreate(count: usize) -> c_int = |rank, _| hcreate_r(count, &mut *lock(TABLES.of(rank)));
    fn hdestroy() = |rank, _| hdestroy_r(&mut *lock(TABLES.of(rank)));
    fn hsearch(item: Entry, action: c_int) -> *mut Entry = |rank, _| {
        let mut found = ptr::null_mut();
        hsearch_r(item, action, &mut found, &mut *lock(TABLES.of(rank)));
        found
    };

    fn gethostbyname(name: *const c_char) -> *mut hostent = |rank, _| {
        let error = __h_errno_location();
        HOSTS.of(rank).fill(|record, text, bytes, result| gethostbyname_r(name, record, text, bytes, result, error))
    };
}

macro_rules! accounts {
    ($($name:ident($key:ty) -> $record:ty = $reentrant:ident;)*) => {$(interpose! {
        fn $name(key: $key) -> *mut $record = |rank, _| {
            static FOUND: PerRank<Found<$record>> = PerRank::new();
            FOUND.of(rank).fill(|record, text, bytes, result| libc::$reentrant(key, record, text, bytes, result))
        };
    })*};
}

accounts! {
    getpwuid(uid_t) -> passwd = getpwuid_r;
    getpwnam(*const c_char) -> passwd = getpwnam_r;
    getgrgid(gid_t) -> group = getgrgid_r;
    getgrnam(*const c_char) -> group = getgrnam_r;
}
