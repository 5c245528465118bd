//! Each rank's own descriptors 0, 1 and 2. What a rank has put there is kept aside between its turns.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::{array, io, mem};

use crate::ranks::{self, PerRank};
use crate::streams;

/// A rank's entry for a descriptor is one of these two, or the number of the copy that is kept aside.
const USUAL: c_int = 0;
const CHANGED_IN_THIS_TURN: c_int = -1;

pub struct Common {
    /// Copies of the descriptors that the process started with.
    pub usual: [c_int; 3],
    /// `/dev/null`, once for all the ranks that are silenced.
    pub null: c_int,
    /// The same, as `stdin` for the ranks that get no input.
    pub no_input: c_int,
}

static COMMON: OnceLock<Common> = OnceLock::new();
static ENTRIES: PerRank<[AtomicI32; 3]> = PerRank::new();

pub fn common() -> &'static Common {
    COMMON.get().expect("the ranks have started")
}

pub fn start() {
    // SAFETY: the name is a string.
    let opened = unsafe { libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC) };
    let copy = |descriptor| keep_aside(if status(descriptor).is_some() { descriptor } else { opened });
    COMMON.get_or_init(|| Common {
        usual: array::from_fn(|at| copy(at as c_int)),
        null: copy(opened),
        no_input: copy(opened),
    });
    release(opened);
}

pub fn status(descriptor: c_int) -> Option<libc::stat> {
    // SAFETY: all zeros is a valid record.
    unsafe {
        let mut status = mem::zeroed();
        (libc::fstat(descriptor, &mut status) == 0).then_some(status)
    }
}

fn keep_aside(descriptor: c_int) -> c_int {
    // SAFETY: it only makes a new descriptor.
    match unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3) } {
        -1 => ranks::refuse(format_args!("cannot keep a standard stream: {}", io::Error::last_os_error())),
        copy => copy,
    }
}

fn release(descriptor: c_int) {
    // SAFETY: the descriptor is one of this module's.
    unsafe { hidden!("close", fn(c_int) -> c_int)(descriptor) };
}

fn replace(entry: &AtomicI32, new: c_int) {
    let old = entry.swap(new, Relaxed);
    if ![USUAL, CHANGED_IN_THIS_TURN, common().null].contains(&old) {
        release(old);
    }
}

fn entry(rank: usize, descriptor: usize) -> c_int {
    ENTRIES.get(rank).map_or(USUAL, |entries| entries[descriptor].load(Relaxed))
}

/// Whether the rank's descriptor is still the process's.
pub fn is_usual(rank: usize, descriptor: usize) -> bool {
    entry(rank, descriptor) == USUAL
}

/// Call this before a rank replaces or closes a descriptor. Returns the one that it means.
pub fn claim(rank: usize, descriptor: c_int) -> c_int {
    let descriptor = if descriptor == common().no_input { 0 } else { descriptor };
    if descriptor == 0 {
        streams::claim_input(rank);
    }
    // A child of `fork` has no other rank to make way for, and may have closed the copies.
    if (0..3).contains(&descriptor) && !ranks::is_child() {
        replace(&ENTRIES.of(rank)[descriptor as usize], CHANGED_IN_THIS_TURN);
    }
    descriptor
}

/// The entry for what is at `descriptor` now. Pipes and devices have no position, so one copy serves all ranks.
fn capture(descriptor: usize) -> c_int {
    let Some(found) = status(descriptor as c_int) else { return common().null };
    let is = |other| status(other).is_some_and(|other| (other.st_dev, other.st_ino) == (found.st_dev, found.st_ino));
    if is(common().null) {
        common().null
    } else if found.st_mode & libc::S_IFMT == libc::S_IFIFO && is(common().usual[descriptor]) {
        USUAL
    } else {
        keep_aside(descriptor as c_int)
    }
}

#[inline]
pub fn switch(last: usize, next: usize) {
    if ENTRIES.get(last).is_some() || ENTRIES.get(next).is_some() {
        (0..3).for_each(|descriptor| switch_one(last, next, descriptor));
    }
}

fn switch_one(last: usize, next: usize, descriptor: usize) {
    let (old, new) = (entry(last, descriptor), entry(next, descriptor));
    if old == CHANGED_IN_THIS_TURN {
        ENTRIES.of(last)[descriptor].store(capture(descriptor), Relaxed);
    }
    if old != new {
        put_in_place(if new == USUAL { common().usual[descriptor] } else { new }, descriptor);
    }
}

fn put_in_place(source: c_int, descriptor: usize) {
    // SAFETY: the rank whose turn ends has a copy of what is replaced.
    if unsafe { hidden!("dup2", fn(c_int, c_int) -> c_int)(source, descriptor as c_int) } == -1 {
        ranks::refuse(format_args!("cannot restore a standard stream: {}", io::Error::last_os_error()));
    }
}

/// Closes the rank's own, so that a reader sees their end.
pub fn end(rank: usize) {
    for descriptor in (0..3).filter(|&descriptor| !is_usual(rank, descriptor)) {
        replace(&ENTRIES.of(rank)[descriptor], USUAL);
        put_in_place(common().usual[descriptor], descriptor);
    }
}

interpose! {
    fn close(descriptor: c_int) -> c_int = |rank, real| real(claim(rank, descriptor));
    fn dup2(from: c_int, to: c_int) -> c_int = |rank, real| real(from, claim(rank, to));
    fn dup3(from: c_int, to: c_int, flags: c_int) -> c_int = |rank, real| real(from, claim(rank, to), flags);
}
