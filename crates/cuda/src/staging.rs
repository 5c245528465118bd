//! The pinned slots and the stream through which one context's memory is copied.
//!
//! The stream keeps all copies in order. Writes gather in one open slot, which is sent off before any read is. A slot that has
//! been read into serves later reads, until a write touches its range. So the device copies one slot while the processor
//! copies another, however short the pieces in which a message moves.

use std::ops::Range;
use std::ptr;

use crate::driver::*;

const SLOTS: usize = 16;
const SLOT_BYTES: usize = 512 << 10;
/// A read that continues no other fetches only so much, since many may be taking turns and driving each other out.
const FIRST_FETCH_BYTES: usize = 64 << 10;

/// An address and a length.
pub(crate) type Run = [usize; 2];

struct Slot {
    memory: *mut u8,
    /// It follows the slot's latest copy.
    event: CUevent,
    is_copying: bool,
    /// The device's addresses whose bytes it has, or will have.
    holds: Range<usize>,
    last_use: u64,
}

/// It is never freed, since a program may destroy the context first. Its methods need that to be current.
pub(crate) struct Staging {
    driver: &'static Driver,
    pub context: CUcontext,
    stream: CUstream,
    /// That of the pinned memory, which goes when a device is reset.
    id: u64,
    slots: Vec<Slot>,
    uses: u64,
    /// The slot that is taking writes, how full it is, and where its bytes go.
    open: Option<usize>,
    filled: usize,
    targets: Vec<Run>,
}

// SAFETY: any thread may use the driver's handles.
unsafe impl Send for Staging {}

impl Staging {
    pub fn new(driver: &'static Driver, context: CUcontext) -> Result<Self> {
        let (mut memory, mut stream) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the pointers are to locals.
        unsafe {
            driver.cuMemHostAlloc(&mut memory, SLOTS * SLOT_BYTES, CU_MEMHOSTALLOC_PORTABLE)?;
            // This kind waits for the default stream, on which programs count that never synchronise before a send.
            driver.cuStreamCreate(&mut stream, CU_STREAM_DEFAULT)?;
        }
        let slot = |index| {
            let (memory, mut event) = (memory.cast::<u8>().wrapping_add(index * SLOT_BYTES), ptr::null_mut());
            // SAFETY: as above.
            unsafe { driver.cuEventCreate(&mut event, CU_EVENT_DISABLE_TIMING) }?;
            Ok(Slot { memory, event, is_copying: false, holds: 0..0, last_use: 0 })
        };
        let (slots, id) = ((0..SLOTS).map(slot).collect::<Result<_>>()?, driver.attributes(memory.addr())?.id);
        Ok(Self { driver, context, stream, id, slots, uses: 0, open: None, filled: 0, targets: Vec::new() })
    }

    /// Whether its context has outlived it.
    pub fn is_lost(&self) -> Result<bool> {
        Ok(self.driver.attributes(self.slots[0].memory.addr())?.id != self.id)
    }

    /// Fails if the context has, as after a kernel's fault.
    pub fn check(&self) -> Result<()> {
        // SAFETY: the stream is ours.
        unsafe { self.driver.cuStreamQuery(self.stream) }
            .or_else(|error| if error.code == CUDA_ERROR_NOT_READY { Ok(()) } else { Err(error) })
    }

    fn touch(&mut self, slot: usize) {
        self.uses += 1;
        self.slots[slot].last_use = self.uses;
    }

    fn wait_for(&mut self, slot: usize) -> Result<()> {
        if std::mem::take(&mut self.slots[slot].is_copying) {
            // SAFETY: the event is ours.
            unsafe { self.driver.cuEventSynchronize(self.slots[slot].event) }?;
        }
        Ok(())
    }

    /// Sends off the open slot, and empties the one that has been unused for longest.
    fn take_slot(&mut self) -> Result<usize> {
        self.send_off()?;
        let slot = (0..SLOTS).min_by_key(|&slot| self.slots[slot].last_use).expect("there are slots");
        self.touch(slot);
        self.slots[slot].holds = 0..0;
        self.wait_for(slot).map(|()| slot)
    }

    /// Starts to copy between `runs` of the device and the start of a slot, which has room for them.
    unsafe fn start_copies(&mut self, slot: usize, runs: &[Run], is_write: bool) -> Result<()> {
        let mut pinned = self.slots[slot].memory.addr();
        // SAFETY: the caller vouches for the runs.
        unsafe {
            for &[address, len] in runs {
                let (to, from) = if is_write { (address, pinned) } else { (pinned, address) };
                self.driver.cuMemcpyAsync(to, from, len, self.stream)?;
                pinned += len;
            }
            self.slots[slot].is_copying = true;
            self.driver.cuEventRecord(self.slots[slot].event, self.stream)
        }
    }

    fn send_off(&mut self) -> Result<()> {
        let Some(slot) = self.open.take() else { return Ok(()) };
        let targets = std::mem::take(&mut self.targets);
        self.filled = 0;
        // SAFETY: whoever wrote to the runs vouches for them until they are settled.
        unsafe { self.start_copies(slot, &targets, true) }
    }

    fn holder_of(&self, address: usize) -> Option<usize> {
        self.slots.iter().position(|slot| slot.holds.contains(&address))
    }

    unsafe fn fetch(&mut self, address: usize, len: usize) -> Result<usize> {
        let (slot, len) = (self.take_slot()?, len.min(SLOT_BYTES));
        // SAFETY: passed on to the caller.
        unsafe { self.start_copies(slot, &[[address, len]], false) }?;
        self.slots[slot].holds = address..address + len;
        Ok(slot)
    }

    /// Fills `len` bytes at `out` from the start of `run`, and may read ahead in the rest of that.
    pub unsafe fn read(&mut self, run: Run, mut out: *mut u8, len: usize) -> Result<()> {
        let (mut address, wanted_end, end) = (run[0], run[0] + len, run[0] + run[1]);
        // SAFETY: the caller vouches for the run and for `out`, and each copy lies within what its slot holds.
        unsafe {
            while address < wanted_end {
                let slot = match self.holder_of(address) {
                    Some(slot) => slot,
                    None if self.slots.iter().any(|slot| slot.holds.end == address) => {
                        self.fetch(address, end - address)?
                    }
                    None => self.fetch(address, FIRST_FETCH_BYTES.max(wanted_end - address).min(end - address))?,
                };
                let holds = self.slots[slot].holds.clone();
                self.touch(slot);
                if holds.len() == SLOT_BYTES && holds.end < end && self.holder_of(holds.end).is_none() {
                    self.fetch(holds.end, end - holds.end)?;
                }
                self.wait_for(slot)?;
                let len = holds.end.min(wanted_end) - address;
                ptr::copy_nonoverlapping(self.slots[slot].memory.add(address - holds.start), out, len);
                (address, out) = (address + len, out.add(len));
            }
        }
        Ok(())
    }

    /// Copies all of `runs` to `out`, with one wait for as many as fit a slot.
    pub unsafe fn gather(&mut self, runs: impl Iterator<Item = Run>, mut out: *mut u8) -> Result<()> {
        let pieces = |[address, len]: Run| {
            (0..len).step_by(SLOT_BYTES).map(move |done| [address + done, SLOT_BYTES.min(len - done)])
        };
        let mut pieces = runs.flat_map(pieces).peekable();
        while pieces.peek().is_some() {
            let (slot, mut batch, mut len) = (self.take_slot()?, Vec::new(), 0);
            while let Some(piece) = pieces.next_if(|piece| len + piece[1] <= SLOT_BYTES) {
                len += piece[1];
                batch.push(piece);
            }
            // SAFETY: the caller vouches for the runs, and for as many bytes at `out`.
            unsafe {
                self.start_copies(slot, &batch, false)?;
                self.wait_for(slot)?;
                ptr::copy_nonoverlapping(self.slots[slot].memory, out, len);
                out = out.add(len);
            }
        }
        Ok(())
    }

    /// Has a run filled from `from`, which is free again at once. One copy must not span two allocations, so the run joins the
    /// one before only if it `continues` a buffer.
    pub unsafe fn write(&mut self, [mut address, mut left]: Run, mut from: *const u8, continues: bool) -> Result<()> {
        for slot in self.slots.iter_mut().filter(|slot| slot.holds.start < address + left && address < slot.holds.end) {
            slot.holds = 0..0;
        }
        while left > 0 {
            let slot = match self.open {
                Some(slot) if self.filled < SLOT_BYTES => slot,
                _ => self.take_slot()?,
            };
            let len = left.min(SLOT_BYTES - self.filled);
            // SAFETY: the caller vouches for `from`, and the slot has this room.
            unsafe { ptr::copy_nonoverlapping(from, self.slots[slot].memory.add(self.filled), len) };
            match self.targets.last_mut() {
                Some([start, run_len]) if *start + *run_len == address && continues => *run_len += len,
                _ => self.targets.push([address, len]),
            }
            (self.open, self.filled) = (Some(slot), self.filled + len);
            (address, left, from) = (address + len, left - len, from.wrapping_add(len));
        }
        Ok(())
    }

    /// Completes all copies, and forgets what has been read.
    pub fn settle(&mut self) -> Result<()> {
        let sent = self.send_off();
        self.slots.iter_mut().for_each(|slot| (slot.holds, slot.is_copying) = (0..0, false));
        // SAFETY: the stream is ours.
        sent.and(unsafe { self.driver.cuStreamSynchronize(self.stream) })
    }
}
