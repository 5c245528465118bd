//! Moving memory that is in use to huge pages, without changing what it holds.

use std::sync::LazyLock;
use std::{fs, io};

/// The size of a huge page where a small one has 4 KiB.
pub const PAGE_BYTES: usize = 2 << 20;
const SMALL_PAGES: usize = 512;
/// A huge page fills the gaps, which costs memory. This many are nothing to speak of.
const MOST_ABSENT: usize = SMALL_PAGES / 16;
/// Linux has it from 6.1 on.
const MADV_COLLAPSE: i32 = 25;

/// Whether the administrator leaves the choice to programs. With `always`, the kernel does this work itself.
pub fn are_on_request() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        let policy = fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
        rustix::param::page_size() * SMALL_PAGES == PAGE_BYTES && policy.is_ok_and(|it| it.contains("[madvise]"))
    });
    *ANSWER
}

/// Puts the [`PAGE_BYTES`] at `start` on one page, if nearly all are in memory or the `allowance` pays for the rest.
/// Returns whether that was so.
///
/// The kernel refuses a range that is not all one mapping, is pinned for a device, or was marked `MADV_NOHUGEPAGE`.
pub fn collapse(start: usize, allowance: &mut usize) -> io::Result<bool> {
    let (start, mut present) = (std::ptr::without_provenance_mut(start), [0; SMALL_PAGES]);
    let outcome = |code| if code == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    // SAFETY: `present` has a byte for each page, as no page is smaller than 4 KiB.
    outcome(unsafe { libc::mincore(start, PAGE_BYTES, present.as_mut_ptr()) })?;
    let absent = present.iter().filter(|&&page| page & 1 == 0).count();
    let price = if absent > MOST_ABSENT { absent * (PAGE_BYTES / SMALL_PAGES) } else { 0 };
    let Some(left) = allowance.checked_sub(price) else { return Ok(false) };
    // SAFETY: this advice changes no byte, address or protection.
    outcome(unsafe { libc::madvise(start, PAGE_BYTES, MADV_COLLAPSE) })?;
    *allowance = left;
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_bytes_and_leaves_sparse_memory_alone() {
        let mut memory = vec![0u8; 4 * PAGE_BYTES];
        let first = memory.as_ptr().align_offset(PAGE_BYTES);
        let pattern = |at: usize| (at % 251) as u8;
        (first..first + PAGE_BYTES).for_each(|at| memory[at] = pattern(at));
        let start = memory.as_ptr().addr() + first;
        assert!(!matches!(collapse(start, &mut 0), Ok(false)));
        assert!(matches!(collapse(start + PAGE_BYTES, &mut (PAGE_BYTES / 2)), Ok(false)) || !are_on_request());
        let mut allowance = PAGE_BYTES;
        if are_on_request()
            && let Ok(is_moved) = collapse(start + PAGE_BYTES, &mut allowance)
        {
            assert_eq!((is_moved, allowance), (true, 0));
        }
        assert!((first..first + PAGE_BYTES).all(|at| memory[at] == pattern(at)));
    }
}
