//! Whether a waiting rank should yield its core, or sleep at once.
//!
//! Among ranks that wait for each other, a yield comes back in microseconds and beats a sleep. But a process that
//! computes keeps the core for a whole time slice, while a sleeper would have got it back on being woken: beside
//! two such processes, a bare barrier took 14 ms by yielding and 0.4 ms by sleeping.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// A yield that takes this long has met a process that computes.
const SLOW: Duration = Duration::from_micros(700);
const LONGEST_BAN: Duration = Duration::from_millis(200);

/// A slow yield bans yielding for as long again, and each that follows soon after for four times as long.
#[derive(Default)]
pub(crate) struct Courtesy {
    /// The end and the length of the latest ban.
    ban: Cell<Option<(Instant, Duration)>>,
}

impl Courtesy {
    pub fn allows_yield(&self, now: Instant) -> bool {
        self.ban.get().is_none_or(|(end, _)| now >= end)
    }

    pub fn note_yield(&self, start: Instant, end: Instant) {
        if end - start >= SLOW {
            let recent = self.ban.get().filter(|&(last_end, length)| start < last_end + length.min(4 * SLOW));
            let length = recent.map_or((end - start).min(4 * SLOW), |(_, length)| 4 * length).min(LONGEST_BAN);
            self.ban.set(Some((end + length, length)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_yield_is_soon_forgotten_and_many_are_not() {
        let (courtesy, slice, mut now) = (Courtesy::default(), Duration::from_millis(3), Instant::now());
        let mut bans = Vec::new();
        for pause in [0, 0, 0, 0, 0, 1000].map(Duration::from_millis) {
            courtesy.note_yield(now + pause, now + pause + slice);
            now += pause + slice;
            let banned = (0..).take_while(|&ms| !courtesy.allows_yield(now + Duration::from_millis(ms))).count();
            now += Duration::from_millis(banned as u64);
            bans.push(banned);
        }
        assert_eq!(bans, [3, 12, 45, 180, 200, 3]);
    }
}
