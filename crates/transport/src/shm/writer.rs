//! Whether to write a payload into the caches or past them.
//!
//! Between two dies or sockets, rewriting lines that the reader has cached takes up to ten times as long as
//! writing to memory; inside one die it is the faster way. Virtual machines hide the topology and move their
//! cores about, so a writer times some of its writes, and now and then one of the other kind.

use std::cell::Cell;
use std::sync::atomic::{Ordering, fence};

use tutti_sys::machine::Machine;

use crate::Room;

/// A shorter payload does not make up for the trip to memory.
const MIN_BYPASS_BYTES: usize = 1024;
/// Lengths are timed apart by factors of four, up to this many.
const SIZES: usize = 3;
/// Writes between two that are timed, once the record has settled.
const REST: u8 = 15;
/// Timed writes between two of the other kind.
const PROBE_EVERY: u32 = 16;
/// The first timed writes alternate in kind.
const SETTLING: u32 = 24;

#[derive(Default)]
struct Record {
    bypass: Cell<bool>,
    /// Writes until the next that is timed.
    rest: Cell<u8>,
    timed: Cell<u32>,
    /// Nanoseconds a KiB for cached writes, and for the others. Single timings differ fivefold, so each of these creeps
    /// towards their median.
    costs: [Cell<u16>; 2],
}

/// What has been learnt about writing for one reader, or one team of them.
#[derive(Default)]
pub struct Writer([Record; SIZES]);

impl Writer {
    /// How long it takes to rewrite what the reader has cached, in nanoseconds a KiB; 0 if that is not known yet.
    pub fn rewrite_cost(&self) -> u16 {
        self.0.iter().map(|record| record.costs[0].get()).rfind(|&cost| cost > 0).unwrap_or(0)
    }

    /// Has `fill` write the `len` bytes at `at`.
    #[inline(always)]
    pub fn write(&self, at: *mut u8, len: usize, machine: &Machine, fill: impl FnOnce(Room)) {
        let (mut room, mut timed) = (Room::plain(at, len), None);
        if len >= MIN_BYPASS_BYTES && tutti_sys::bypass::IS_AVAILABLE {
            let record = &self.0[((len / MIN_BYPASS_BYTES).ilog2() as usize / 2).min(SIZES - 1)];
            room.bypass = record.bypass.get();
            if record.rest.replace(record.rest.get().wrapping_sub(1)) == 0 {
                room.bypass ^= record.is_probe_due();
                timed = Some((record, machine.now()));
            }
            room.has_fast_strings = room.bypass && machine.has_fast_strings();
        }
        fill(room);
        if let Some((record, start)) = timed {
            // Stores count as done when they have left this core.
            fence(Ordering::SeqCst);
            record.note(
                room.bypass,
                ((machine.now() - start).as_nanos() as usize * 1024 / len).try_into().unwrap_or(u16::MAX),
            );
        }
    }
}

impl Record {
    fn is_probe_due(&self) -> bool {
        let timed = self.timed.get();
        timed % if timed < SETTLING { 2 } else { PROBE_EVERY } == 1
    }

    #[inline(never)]
    fn note(&self, bypass: bool, cost: u16) {
        let timed = self.timed.replace(self.timed.get().checked_add(1).unwrap_or(SETTLING));
        self.costs[usize::from(bypass)].update(|known| {
            let step = 1 + known / if bypass == self.bypass.get() && timed >= SETTLING { 24 } else { 8 };
            match known {
                0 => cost,
                // The first writes meet page faults.
                _ if timed < SETTLING / 2 => known.min(cost),
                _ if cost > known => known.saturating_add(step),
                _ => (known - step).max(cost),
            }
        });
        let [cached, past] = self.costs.each_ref().map(|cost| u32::from(cost.get()));
        // Going through memory costs the reader a little too.
        self.bypass.set(timed >= SETTLING && cached > past + past / 3);
        self.rest.set(if timed < SETTLING { 2 } else { REST });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_cheaper_kind_and_ignores_a_stray_timing() {
        let record = Record::default();
        for (costs, expected) in [([500, 60], true), ([60, 60], false), ([400, 90], true)] {
            for timing in 0..1000 {
                let bypass = record.bypass.get() ^ record.is_probe_due();
                record.note(bypass, if timing % 51 == 50 { u16::MAX } else { costs[usize::from(bypass)] });
                assert!(timing < 300 || record.bypass.get() == expected, "{costs:?} at {timing}");
            }
        }
    }
}
