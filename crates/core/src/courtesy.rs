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
const FIRST_STREAK: u32 = 32;

/// A slow yield bans yielding for as long again, and each that follows soon after for four times as long.
///
/// The job's own ranks compute too, and once they have stopped, sleeping is five times as slow as yielding. So a streak of
/// short sleeps ends a ban, and if that proves wrong, the next streak must be four times as long.
#[derive(Default)]
pub(crate) struct Courtesy {
    /// The end and the length of the latest ban.
    ban: Cell<Option<(Instant, Duration)>>,
    streak: Cell<u32>,
    wanted_streak: Cell<u32>,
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
            self.streak.set(0);
            self.wanted_streak.update(|wanted| if recent.is_some() { wanted } else { FIRST_STREAK });
        }
    }

    pub fn note_sleep(&self, start: Instant, end: Instant) {
        self.streak.update(|streak| if end - start < SLOW && !self.allows_yield(end) { streak + 1 } else { 0 });
        if self.streak.get() > self.wanted_streak.get() {
            self.ban.update(|ban| ban.map(|(_, length)| (end, length)));
            self.wanted_streak.update(|wanted| wanted.saturating_mul(4));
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

    #[test]
    fn short_sleeps_end_a_ban_but_ever_later_if_it_returns() {
        let (courtesy, slice, mut now) = (Courtesy::default(), Duration::from_millis(3), Instant::now());
        let sleeps = [(); 3].map(|()| {
            courtesy.note_yield(now, now + slice);
            now += slice;
            let mut sleeps = 0;
            while !courtesy.allows_yield(now) {
                let start = now;
                (now, sleeps) = (now + Duration::from_micros(10), sleeps + 1);
                courtesy.note_sleep(start, now);
            }
            sleeps
        });
        assert_eq!(sleeps, [33, 129, 513]);
    }
}
