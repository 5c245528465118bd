//! How one rank moves its own bytes: run by run, through a mapping, or through a sieve.
//!
//! Only a sieved write touches the bytes between its runs. It does so under a lock that every write then takes.

use std::ops::Range;
use std::slice;

use tutti_core::Result;

use crate::Direction;
use crate::access::Access;
use crate::disk::{Catcher, Disk, HOLE, HUGE_PAGE, Lock, System};
use crate::hints::{Hints, Switch};
use crate::pattern::Pattern;

/// Making a mapping takes about as long as this many system calls.
const RUNS_TO_MAP: usize = 32;
/// A system call takes about as long as mapping or copying this many bytes of a local file.
const LOCAL_SPACING: u64 = 8 << 10;
/// The same for a request to a server.
const REMOTE_SPACING: u64 = 256 << 10;

/// A file's disk, and how the file was set up when a call began. It is all that a thread uses outside the gate.
pub struct Mover<'a> {
    pub disk: &'a Disk,
    pub hints: Hints,
    pub is_atomic: bool,
    /// Whether writes have ever been sieved, since when all of them take locks.
    pub has_sieved: bool,
    pub rank: u32,
    pub ranks: u32,
}

/// Whether `pattern` is best moved through a mapping. This asks the kernel nothing.
pub fn would_map(disk: &Disk, hints: &Hints, pattern: Pattern, direction: Direction) -> bool {
    disk.can_map && hints.of(direction).sieve == Switch::Automatic && pattern.is_dense(RUNS_TO_MAP, LOCAL_SPACING)
}

impl Mover<'_> {
    /// Returns the bytes that were moved, which are fewer than were asked for only if a read meets the end of the file.
    pub fn move_alone(&self, access: Access) -> Result<usize> {
        let Access { direction, pattern, ascends, .. } = access;
        if pattern.len == 0 {
            return Ok(0);
        }
        let span = if ascends { pattern.span() } else { 0..i64::MAX as u64 };
        if direction == Direction::Write && self.disk.may_meet_limit(pattern.len) {
            let furthest = || pattern.runs().fold(0, |end, (offset, len)| end.max(offset + len as u64));
            self.disk.check_limit("write to", if ascends { span.end } else { furthest() })?;
        }
        let has_gaps = ascends && span.end - span.start > pattern.len as u64;
        let sieve = self.hints.of(direction).sieve;
        let sieves_write =
            has_gaps && direction == Direction::Write && sieve == Switch::Enable && self.disk.is_readable;
        let _lock = match (self.is_atomic, sieves_write) {
            (true, _) => Some(self.disk.lock(span, direction)?),
            // The sieve locks one piece at a time.
            (false, true) => None,
            (false, false) => self.guard(span, direction)?,
        };
        if !has_gaps {
            return self.move_runs(&access, pattern);
        }
        let (pattern, maps) = (self.existing_part(&access)?, would_map(self.disk, &self.hints, pattern, direction));
        let maps = maps && pattern.len > 0 && (direction == Direction::Write || !self.disk.grows_when_mapped());
        match (direction, maps.then(Catcher::new).flatten()) {
            (Direction::Read, Some(catcher)) => self.read_mapped(&catcher, &access, pattern),
            (Direction::Write, Some(catcher)) => self.write_mapped(&catcher, &access),
            (Direction::Read, None) if sieve != Switch::Disable => self.read_sieved(&access, pattern),
            (Direction::Write, None) if sieves_write => self.write_sieved(&access),
            (_, None) => self.move_runs(&access, pattern),
        }
    }

    /// The pattern of an ascending access, but for what a read would find past the end of the file.
    pub fn existing_part<'a>(&self, access: &Access<'a>) -> Result<Pattern<'a>> {
        let mut pattern = access.pattern;
        Ok(if access.direction == Direction::Read { pattern.take_before(self.disk.size()?) } else { pattern })
    }

    /// Locks `range` where a plain call would not be safe: beside sieved writes, and on NFS, whose clients otherwise
    /// read stale pages and write whole ones back.
    pub fn guard(&self, range: Range<u64>, direction: Direction) -> Result<Option<Lock<'_>>> {
        let is_needed = self.disk.system == System::Nfs || direction == Direction::Write && self.has_sieved;
        is_needed.then(|| self.disk.lock(range, direction)).transpose()
    }

    /// One system call for each run. Memory that is not contiguous is packed a buffer at a time.
    fn move_runs(&self, access: &Access, pattern: Pattern) -> Result<usize> {
        let memory = access.memory_of(pattern);
        if let Some(base) = memory.contiguous() {
            // SAFETY: the buffer has these bytes.
            return unsafe { self.move_packed(access.direction, pattern, base) };
        }
        let mut stage = vec![0; pattern.len.min(self.hints.of(access.direction).buffer_size as usize)];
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

    fn read_mapped(&self, catcher: &Catcher, access: &Access, pattern: Pattern) -> Result<usize> {
        let len = self.map(catcher, access, pattern)?;
        // If the file has just been truncated, the rest of its last page has read as zeros.
        Ok(len.min(pattern.count_before(self.disk.size()?)))
    }

    fn write_mapped(&self, catcher: &Catcher, access: &Access) -> Result<usize> {
        for cluster in access.pattern.clusters(HOLE) {
            if !cluster.is_dense(RUNS_TO_MAP, LOCAL_SPACING) {
                self.move_runs(access, cluster)?;
                continue;
            }
            self.disk.allocate(cluster.span());
            if self.disk.size()? < cluster.span().end {
                // Setting the size could cut off another writer's bytes.
                self.move_runs(access, cluster.slice(cluster.len - 1, 1))?;
            }
            self.map(catcher, access, cluster)?;
        }
        Ok(access.pattern.len)
    }

    /// Returns how many bytes come before the first that a read did not find.
    fn map(&self, catcher: &Catcher, access: &Access, whole: Pattern) -> Result<usize> {
        // Ranks whose runs interleave start in different places, so as not to wait for the same page. Writers go towards
        // each other in pairs, so that the one that gets new pages faster gets more of them.
        let (rank, ranks) = (self.rank as usize, self.ranks as usize);
        let goes_back = rank % 2 == 1 && access.direction == Direction::Write;
        let turn = whole.offset_of((whole.len / ranks * (rank + usize::from(goes_back))).min(whole.len - 1));
        let (mut tail, mut len) = (whole, whole.len);
        let head = tail.take_before(turn - turn % HUGE_PAGE);
        let mut pieces = tail.pieces(HUGE_PAGE).chain(head.pieces(HUGE_PAGE));
        // Going back, it starts with the piece that holds the turn, and ends with those after it.
        let mut first = goes_back.then(|| pieces.next()).flatten();
        while let Some(piece) = first.take().or_else(|| if goes_back { pieces.next_back() } else { pieces.next() }) {
            // SAFETY: the mapping holds the span.
            let copy = |base, offset| unsafe { access.copy(piece, base, offset) };
            let is_dense = piece.is_dense(RUNS_TO_MAP, LOCAL_SPACING);
            if is_dense && self.disk.copy_mapped(catcher, piece.span(), access.direction, copy) {
                continue;
            }
            let moved = self.move_runs(access, piece)?;
            if moved < piece.len {
                len = len.min(piece.start - whole.start + moved);
            }
        }
        Ok(len)
    }

    /// Whether the bytes between the runs of `piece` cost less than a call for each run.
    fn is_worth_sieving(&self, piece: Pattern) -> bool {
        piece.is_dense(2, if self.disk.system == System::Local { LOCAL_SPACING } else { REMOTE_SPACING })
    }

    /// Reads all the bytes from one run to another in one call.
    fn read_sieved(&self, access: &Access, pattern: Pattern) -> Result<usize> {
        let (mut image, mut done) = (Vec::new(), 0);
        for piece in pattern.pieces(self.hints.of(Direction::Read).buffer_size) {
            let moved = if self.is_worth_sieving(piece) {
                let span = piece.span();
                image.resize((span.end - span.start) as usize, 0);
                let found = piece.count_before(span.start + self.disk.read(span.start, &mut image)? as u64);
                // SAFETY: the image holds the span.
                unsafe { access.copy(piece.slice(0, found), image.as_mut_ptr(), span.start) };
                found
            } else {
                self.move_runs(access, piece)?
            };
            done += moved;
            if moved < piece.len {
                break;
            }
        }
        Ok(done)
    }

    /// Reads all the bytes from one run to another in one call, and puts them back in another.
    fn write_sieved(&self, access: &Access) -> Result<usize> {
        let (size, stripe) = (self.hints.of(Direction::Write).buffer_size, self.hints.striping.unit);
        let clusters = access.pattern.clusters(if self.disk.system == System::Local { HOLE } else { REMOTE_SPACING });
        let stripes = clusters.flat_map(|cluster| cluster.pieces(if stripe > 0 { stripe } else { u64::MAX }));
        let mut image = Vec::new();
        for piece in stripes.flat_map(|stripe| stripe.pieces(size)) {
            let span = piece.span();
            // In atomic mode the whole access is locked.
            let _lock = (!self.is_atomic).then(|| self.disk.lock(span.clone(), Direction::Write)).transpose()?;
            if !self.is_worth_sieving(piece) {
                self.move_runs(access, piece)?;
                continue;
            }
            image.resize((span.end - span.start) as usize, 0);
            self.disk.read_padded(span.start, &mut image)?;
            // SAFETY: the image holds the span.
            unsafe { access.copy(piece, image.as_mut_ptr(), span.start) };
            self.disk.write(span.start, &image)?;
        }
        Ok(access.pattern.len)
    }
}
