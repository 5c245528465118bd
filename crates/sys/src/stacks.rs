//! Many stacks in one mapping, each above a guard that faults.

use std::cell::Cell;
use std::io;
use std::ops::Range;

use rustix::mm::{MprotectFlags, mprotect};

use crate::memory;

/// Wide, since a function that was built without `-fstack-clash-protection` can step over a narrow one.
const GUARD_BYTES: usize = 256 << 10;
/// Makes pages fault without splitting their mapping. It came with Linux 6.13.
const MADV_GUARD_INSTALL: i32 = 102;

pub struct Stacks {
    base: *mut u8,
    stride: usize,
    /// Whether every stack has its guard for good. An older kernel would need two mappings for each, and allows a process
    /// 65,530, so there one guard moves to the stack that is in use.
    are_guarded: bool,
    guarded: Cell<Option<usize>>,
}

impl Stacks {
    /// `count` stacks of at least `bytes` each, which last as long as the process.
    pub fn new(count: usize, bytes: usize) -> io::Result<Self> {
        let stacks = Self::unguarded(count, bytes)?;
        // SAFETY: nothing uses a guard's pages.
        let install = |index| unsafe { libc::madvise(stacks.guard(index).cast(), GUARD_BYTES, MADV_GUARD_INSTALL) };
        Ok(Self { are_guarded: (0..count).all(|index| install(index) == 0), ..stacks })
    }

    fn unguarded(count: usize, bytes: usize) -> io::Result<Self> {
        let stride = bytes.next_multiple_of(rustix::param::page_size()).saturating_add(GUARD_BYTES);
        let base = memory::sparse(stride.saturating_mul(count))?;
        Ok(Self { base, stride, are_guarded: false, guarded: Cell::new(None) })
    }

    fn guard(&self, index: usize) -> *mut u8 {
        self.base.wrapping_add(index * self.stride)
    }

    /// The addresses of a stack, with the guard at their start.
    pub fn span(&self, index: usize) -> Range<usize> {
        self.guard(index).addr()..self.guard(index + 1).addr()
    }

    /// How much a stack holds.
    pub fn bytes(&self) -> usize {
        self.stride - GUARD_BYTES
    }

    /// Call this before running on a stack.
    #[inline]
    pub fn prepare(&self, index: usize) -> io::Result<()> {
        if self.are_guarded || self.guarded.get() == Some(index) {
            return Ok(());
        }
        // SAFETY: nothing uses a guard's pages.
        let allow = |index, access| unsafe { mprotect(self.guard(index).cast(), GUARD_BYTES, access) };
        if let Some(previous) = self.guarded.replace(Some(index)) {
            allow(previous, MprotectFlags::READ | MprotectFlags::WRITE)?;
        }
        Ok(allow(index, MprotectFlags::empty())?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The kernel reports a fault in a system call as an error.
    fn is_readable(address: usize) -> bool {
        let (_reader, writer) = rustix::pipe::pipe().unwrap();
        // SAFETY: only the kernel reads the byte.
        unsafe { libc::write(std::os::fd::AsRawFd::as_raw_fd(&writer), address as _, 1) == 1 }
    }

    #[test]
    fn the_stack_in_use_has_a_guard_on_any_kernel() {
        const COUNT: usize = 40_000;
        for stacks in [Stacks::new(COUNT, 10_000).unwrap(), Stacks::unguarded(COUNT, 10_000).unwrap()] {
            for index in 0..COUNT {
                stacks.prepare(index).unwrap();
                let Range { start, end } = stacks.span(index);
                if index % 1000 == 999 {
                    let bottom = end - stacks.bytes();
                    assert_eq!([start, bottom - 1, bottom, end - 1].map(is_readable), [false, false, true, true]);
                }
            }
        }
    }
}
