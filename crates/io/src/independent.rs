//! How one rank moves its own bytes: run by run, through a mapping, or through a sieve.
//!
//! Only a sieved write touches the bytes between its runs. It does so under a lock that every write then takes.

use std::ops::Range;
use std::slice;

use tutti_core::Result;

use crate::access::Access;
use crate::disk::{HUGE_PAGE, Lock, System};
use crate::hints::Switch;
use crate::pattern::Pattern;
use crate::{Direction, File};

/// Making a mapping takes about as long as this many system calls.
const RUNS_TO_MAP: usize = 32;
/// A system call takes about as long as mapping or copying this many bytes of a local file.
const LOCAL_SPACING: u64 = 8 << 10;
/// The same for a request to a server.
const REMOTE_SPACING: u64 = 256 << 10;

impl File {
    /// Returns the bytes that were moved, which are fewer than were asked for only if a read meets the end of the file.
    pub(crate) fn move_alone(&self, access: Access) -> Result<usize> {
        let Access { direction, pattern, .. } = access;
        if pattern.len == 0 {
            return Ok(0);
        }
        let span = if access.ascends { pattern.span() } else { 0..i64::MAX as u64 };
        let _whole = if self.is_atomic.get() { self.disk.lock(span.clone(), direction)? } else { None };
        if !access.ascends || span.end - span.start == pattern.len as u64 {
            let _lock = self.guard(span, direction)?;
            return self.move_runs(&access, pattern);
        }
        let pattern = self.existing_part(&access)?;
        let sieve = self.hints.get().of(direction).sieve;
        if direction == Direction::Write && sieve == Switch::Enable && self.disk.is_readable {
            self.sieve(&access, pattern)?;
            return Ok(pattern.len);
        }
        let _lock = self.guard(span, direction)?;
        if self.would_map(pattern, direction) {
            self.map(&access, pattern)?;
        } else if direction == Direction::Read && sieve != Switch::Disable {
            self.sieve(&access, pattern)?;
        } else {
            return self.move_runs(&access, pattern);
        }
        Ok(pattern.len)
    }

    /// The pattern of an ascending access, but for what a read would find past the end of the file.
    pub(crate) fn existing_part<'a>(&self, access: &Access<'a>) -> Result<Pattern<'a>> {
        let mut pattern = access.pattern;
        if access.direction == Direction::Write {
            return Ok(pattern);
        }
        let _lock = self.guard(pattern.span(), access.direction)?;
        Ok(pattern.take_before(self.disk.size()?))
    }

    /// Locks `range` where a plain call would not be safe: beside sieved writes, and on NFS, whose clients otherwise
    /// read stale pages and write whole ones back.
    pub(crate) fn guard(&self, range: Range<u64>, direction: Direction) -> Result<Option<Lock<'_>>> {
        let is_needed = self.disk.system == System::Nfs || direction == Direction::Write && self.has_sieved.get();
        if is_needed { self.disk.lock(range, direction) } else { Ok(None) }
    }

    pub(crate) fn would_map(&self, pattern: Pattern, direction: Direction) -> bool {
        let span = pattern.span();
        self.disk.can_map()
            && self.hints.get().of(direction).sieve == Switch::Automatic
            && pattern.is_dense(RUNS_TO_MAP, LOCAL_SPACING)
            && (direction == Direction::Read || self.disk.has_room_for(span.end - span.start))
    }

    /// One system call for each run. Memory that is not contiguous is packed a buffer at a time.
    fn move_runs(&self, access: &Access, pattern: Pattern) -> Result<usize> {
        let memory = access.memory_of(pattern);
        if let Some(base) = memory.contiguous() {
            // SAFETY: the buffer has these bytes.
            return unsafe { self.move_packed(access.direction, pattern, base) };
        }
        let mut stage = vec![0; pattern.len.min(self.hints.get().of(access.direction).buffer_size as usize)];
        let mut done = 0;
        while done < pattern.len {
            let len = stage.len().min(pattern.len - done);
            // SAFETY: the stage has room for `len` bytes.
            let moved = unsafe {
                if access.direction == Direction::Write {
                    memory.read(done, stage.as_mut_ptr(), len);
                }
                self.move_packed(access.direction, pattern.slice(done, len), stage.as_mut_ptr())?
            };
            if access.direction == Direction::Read {
                memory.write(done, &stage[..moved]);
            }
            done += moved;
            if moved < len {
                break;
            }
        }
        Ok(done)
    }

    /// # Safety
    /// `base` must have the bytes of `pattern`, and be writable for a read.
    unsafe fn move_packed(&self, direction: Direction, pattern: Pattern, base: *mut u8) -> Result<usize> {
        let mut done = 0;
        for (offset, len) in pattern.runs() {
            // SAFETY: the runs add up to the bytes that the caller vouches for.
            let moved = unsafe {
                match direction {
                    Direction::Read => self.disk.read(offset, slice::from_raw_parts_mut(base.add(done), len))?,
                    Direction::Write => {
                        self.disk.write(offset, slice::from_raw_parts(base.add(done), len)).map(|()| len)?
                    }
                }
            };
            done += moved;
            if moved < len {
                break;
            }
        }
        Ok(done)
    }

    fn map(&self, access: &Access, mut pattern: Pattern) -> Result<()> {
        if access.direction == Direction::Write {
            self.disk.allocate(pattern.span());
            if self.disk.size()? < pattern.span().end {
                // Setting the size could cut off another writer's bytes.
                self.move_runs(access, pattern.slice(pattern.len - 1, 1))?;
            }
        }
        // Ranks whose runs interleave start in different places, so as not to wait for the same page. Writers go towards
        // each other in pairs, so that the one that gets new pages faster gets more of them.
        let (rank, size) = (self.team.comm.rank() as usize, self.team.comm.size() as usize);
        let goes_back = rank % 2 == 1 && access.direction == Direction::Write;
        let turn = pattern.offset_of((pattern.len / size * (rank + usize::from(goes_back))).min(pattern.len - 1));
        let head = pattern.take_before(turn - turn % HUGE_PAGE);
        let mut pieces = pattern.pieces(HUGE_PAGE).chain(head.pieces(HUGE_PAGE));
        // Going back, it starts with the piece that holds the turn, and ends with those after it.
        let mut first = goes_back.then(|| pieces.next()).flatten();
        while let Some(piece) = first.take().or_else(|| if goes_back { pieces.next_back() } else { pieces.next() }) {
            let is_dense = piece.is_dense(RUNS_TO_MAP, LOCAL_SPACING);
            match is_dense.then(|| self.disk.map(piece.span(), access.direction)).flatten() {
                // SAFETY: the mapping holds the span.
                Some(mapped) => unsafe { access.copy(piece, mapped.base(), mapped.start) },
                None => drop(self.move_runs(access, piece)?),
            }
        }
        Ok(())
    }

    /// Reads all the bytes from one run to another in one call, and for a write puts them back in another.
    fn sieve(&self, access: &Access, pattern: Pattern) -> Result<()> {
        let (hints, direction) = (self.hints.get(), access.direction);
        let (size, stripe) = (hints.of(direction).buffer_size, hints.striping.unit);
        let spacing = if self.disk.system == System::Local { LOCAL_SPACING } else { REMOTE_SPACING };
        let stripes = pattern.pieces(if direction == Direction::Write && stripe > 0 { stripe } else { u64::MAX });
        let mut image = Vec::new();
        for piece in stripes.flat_map(|stripe| stripe.pieces(size)) {
            let span = piece.span();
            let _lock = self.guard(span.clone(), direction)?;
            if !piece.is_dense(2, spacing) {
                self.move_runs(access, piece)?;
                continue;
            }
            image.resize((span.end - span.start) as usize, 0);
            self.disk.read_padded(span.start, &mut image)?;
            // SAFETY: the image holds the span.
            unsafe { access.copy(piece, image.as_mut_ptr(), span.start) };
            if direction == Direction::Write {
                self.disk.write(span.start, &image)?;
            }
        }
        Ok(())
    }
}
