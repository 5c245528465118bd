//! Which way of moving a long message is faster, found by timing both.
//!
//! No threshold can tell. A direct copy wins when the data is at rest or the sender is busy; frames win,
//! by up to five times, when the sender has just written the data and its core is far away. So a receiver
//! keeps to the way that was faster for this peer and size, and tries the other now and then.

use std::time::Instant;

use crate::Clock;

/// Timings in a trial. The first finds the caches as the other way left them, so only the later ones count.
const TRIAL: u32 = 3;
/// Messages that overlap are timed together, up to this many.
const BATCH: u32 = 64;
/// Timings between two trials of a way that is as fast as the best. A slower one waits longer in proportion.
const REST: f32 = 100.0;
const LONGEST_REST: u32 = 800;
/// A direct copy also leaves half the data in the wrong cache, which its own time does not show.
const COPY_PENALTY: f32 = 0.3;
/// Sizes beyond these count as one.
const MIN_SIZE_BITS: u32 = 14;
const MAX_SIZE_BITS: u32 = 23;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Way {
    Copy,
    #[default]
    Frames,
}

impl Way {
    fn other(self) -> Self {
        if self == Self::Copy { Self::Frames } else { Self::Copy }
    }
}

/// The record for one power of two in size.
#[derive(Clone, Copy, Debug, Default)]
struct Record {
    /// Nanoseconds a byte, by [`Way`]; 0 before the first trial.
    costs: [f32; 2],
    way: Way,
    /// Timings since the way last changed; a batch counts as its messages.
    streak: u32,
    /// Timings so far. The first are made with cold caches and unmapped pages, so early rests are short.
    age: u32,
    /// When the batch under way began.
    since: Option<Instant>,
    unfinished: u32,
    finished: u32,
    bytes: usize,
}

impl Record {
    fn note(&mut self, cost: f32, messages: u32) {
        let [current, other] = [self.way, self.way.other()].map(|way| self.costs[way as usize]);
        let current = match self.streak {
            0 if messages < TRIAL => current,
            0 | 1 => cost,
            // Noise only ever adds time, so believe a fall at once and a rise slowly.
            _ => cost.min(current * 1.1),
        };
        self.costs[self.way as usize] = current;
        self.streak += messages;
        let per_timing = (messages / TRIAL).max(1);
        let rested = self.streak / per_timing;
        self.age = self.age.saturating_add(messages / per_timing);
        // The first way is tried again at once. After that, each rest may be three times all that went before.
        let is_young = self.age < 3 * TRIAL || rested > self.age / 4 * 3;
        // A cost may be zero, and the program may trap a division by that.
        let is_due = current > other || is_young || rested > LONGEST_REST || rested as f32 * current > REST * other;
        if self.streak >= TRIAL && is_due {
            (self.way, self.streak) = (self.way.other(), 0);
        }
    }
}

/// The records for the messages from one peer, by size and by whether their buffers are being rewritten.
#[derive(Default)]
pub struct Timings([[Record; 2]; (MAX_SIZE_BITS - MIN_SIZE_BITS) as usize + 1]);

/// The indices of a record in [`Timings`].
fn place_of(length: usize, rewrite_cost: u16) -> (usize, usize) {
    (
        (length.max(1).ilog2().clamp(MIN_SIZE_BITS, MAX_SIZE_BITS) - MIN_SIZE_BITS) as usize,
        usize::from(rewrite_cost > 0),
    )
}

/// In each method, a direct copy of the `length` bytes would cost their sender `rewrite_cost` nanoseconds a KiB later.
impl Timings {
    fn record(&mut self, length: usize, rewrite_cost: u16) -> &mut Record {
        let (size, rewritten) = place_of(length, rewrite_cost);
        &mut self.0[size][rewritten]
    }

    /// The way that the next such message should take.
    pub fn favourite(&self, length: usize, rewrite_cost: u16) -> Way {
        let (size, rewritten) = place_of(length, rewrite_cost);
        self.0[size][rewritten].way
    }

    /// A message sets out on the favourite way. [`Self::finish`] must hear of its end.
    pub fn start(&mut self, length: usize, rewrite_cost: u16, clock: Clock) {
        let record = self.record(length, rewrite_cost);
        record.since.get_or_insert_with(clock);
        record.unfinished += 1;
    }

    pub fn finish(&mut self, length: usize, rewrite_cost: u16, clock: Clock) {
        let record = self.record(length, rewrite_cost);
        record.unfinished -= 1;
        record.finished += 1;
        record.bytes += length;
        if let Some(since) = record.since.take_if(|_| record.unfinished == 0 || record.finished == BATCH) {
            let now = clock();
            let cost = (now - since).as_nanos() as f32 / record.bytes as f32;
            let unseen =
                if record.way == Way::Copy { f32::from(rewrite_cost) / 1024.0 + cost * COPY_PENALTY } else { 0.0 };
            record.note(cost + unseen, record.finished);
            (record.since, record.finished, record.bytes) = ((record.unfinished > 0).then_some(now), 0, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cold_start_does_not_decide() {
        let mut record = Record::default();
        let by_frames = (0..100).filter(|&message| {
            let way = record.way;
            record.note(if message < 3 { 9.0 } else { [2.0, 1.0][way as usize] }, 1);
            way == Way::Frames
        });
        assert!(by_frames.count() > 90);
    }

    #[test]
    fn the_faster_way_carries_nearly_all_and_a_change_is_noticed() {
        let mut record = Record::default();
        for (costs, best) in
            [([3.0, 1.0], Way::Frames), ([1.0, 3.0], Way::Copy), ([1.0, 0.5], Way::Frames), ([1.0, 2.0], Way::Copy)]
        {
            let by_best = (0..8000).filter(|_| {
                let way = record.way;
                record.note(costs[way as usize], 1);
                way == best
            });
            assert!(by_best.count() > 7200, "{best:?}");
        }
    }
}
