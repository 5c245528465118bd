//! How MPICH's launcher tells of deaths: it updates a key, and sends every rank `SIGUSR1`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub const DEAD_KEY: &str = "PMI_dead_processes";

static HAS_NEWS: AtomicBool = AtomicBool::new(false);

pub fn catch_signal() {
    extern "C" fn note(_: libc::c_int) {
        HAS_NEWS.store(true, Relaxed);
    }
    // SAFETY: the handler only stores to an atomic, and the library is never unloaded.
    unsafe { libc::signal(libc::SIGUSR1, note as extern "C" fn(libc::c_int) as libc::sighandler_t) };
}

pub fn take_news() -> bool {
    HAS_NEWS.swap(false, Relaxed)
}

/// The ranks in a list such as `1,4-6`.
pub fn ranks(list: &str) -> impl Iterator<Item = u32> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.split(',').filter_map(range).flatten()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_list_has_ranks_and_ranges() {
        assert_eq!(Vec::from_iter(super::ranks("1,4-6")), [1, 4, 5, 6]);
        assert_eq!(super::ranks("").count(), 0);
    }
}
