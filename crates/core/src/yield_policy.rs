//! Whether a waiting rank should yield its core, or sleep at once.
//!
//! Among ranks that wait for each other, a yield is five to ten times as quick as a sleep. But a process that
//! computes keeps the core for a whole time slice, while a sleeper would have got it back on being woken: beside
//! two such processes, a bare barrier took 14 ms by yielding and 0.4 ms by sleeping.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// A pause that takes this long, beside the turns of the core's other ranks, has met a process that computes.
const SLOW: Duration = Duration::from_micros(700);
/// A rank's turn up to this long goes unrecorded.
pub const TURN: Duration = Duration::from_micros(100);
const LONGEST_BAN: Duration = Duration::from_millis(200);
const FIRST_STREAK: u32 = 32;

/// The ranks of a node.
#[derive(Clone, Copy)]
pub struct Crowd<'a> {
    /// How many others share a core with each.
    pub others_per_cpu: u32,
    pub cores: u32,
    /// Their long turns between two pauses, in microseconds, wrapping.
    pub work: &'a AtomicU32,
}

/// A yield or a sleep.
#[derive(Clone, Copy)]
pub struct Pause {
    start: Instant,
    pub end: Instant,
    is_slow: bool,
}

/// A slow yield bans yielding for as long again, and each that follows soon after for four times as long.
///
/// The job's own ranks compute too, and then stop. So a streak of quick sleeps ends a ban, and if that proves wrong, the
/// next streak must be four times as long.
#[derive(Default)]
pub(crate) struct YieldPolicy {
    /// The end and the length of the latest ban.
    ban: Cell<Option<(Instant, Duration)>>,
    streak: Cell<u32>,
    wanted_streak: Cell<u32>,
    /// The end of the latest pause.
    resumed: Cell<Option<Instant>>,
}

impl YieldPolicy {
    pub fn allows_yield(&self, now: Instant) -> bool {
        self.ban.get().is_none_or(|(end, _)| now >= end)
    }

    /// Runs `pause`, which gives the time at its end.
    pub fn time(&self, crowd: Crowd, start: Instant, pause: impl FnOnce() -> Instant) -> Pause {
        if let Some(turn) = self.resumed.take().map(|resumed| start - resumed).filter(|&turn| turn > TURN) {
            crowd.work.fetch_add(turn.min(LONGEST_BAN).as_micros() as u32, Relaxed);
        }
        let (before, end) = (crowd.work.load(Relaxed), pause());
        // This core may have had more than its share.
        let work = Duration::from_micros(crowd.work.load(Relaxed).wrapping_sub(before).into()) * 2 / crowd.cores;
        self.resumed.set(Some(end));
        Pause { start, end, is_slow: end - start >= SLOW + TURN * crowd.others_per_cpu + work }
    }

    pub fn note_yield(&self, Pause { start, end, is_slow }: Pause) {
        if is_slow {
            let recent = self.ban.get().filter(|&(last_end, length)| start < last_end + length.min(4 * SLOW));
            let length = recent.map_or((end - start).min(4 * SLOW), |(_, length)| 4 * length).min(LONGEST_BAN);
            self.ban.set(Some((end + length, length)));
            self.streak.set(0);
            self.wanted_streak.update(|wanted| if recent.is_some() { wanted } else { FIRST_STREAK });
        }
    }

    pub fn note_sleep(&self, Pause { end, is_slow, .. }: Pause) {
        self.streak.update(|streak| if is_slow || self.allows_yield(end) { 0 } else { streak + 1 });
        if self.streak.get() > self.wanted_streak.get() {
            self.ban.update(|ban| ban.map(|(_, length)| (end, length)));
            self.wanted_streak.update(|wanted| wanted.saturating_mul(4));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLICE: Duration = Duration::from_millis(3);

    /// A pause of a rank that has a core to itself, which moves `now` on.
    fn pause(now: &mut Instant, length: Duration) -> Pause {
        let (crowd, start) = (Crowd { others_per_cpu: 0, cores: 1, work: &AtomicU32::new(0) }, *now);
        *now += length;
        YieldPolicy::default().time(crowd, start, || *now)
    }

    #[test]
    fn one_slow_yield_is_soon_forgotten_and_many_are_not() {
        let (policy, mut now) = (YieldPolicy::default(), Instant::now());
        let bans = [0, 0, 0, 0, 0, 1000].map(|calm| {
            now += Duration::from_millis(calm);
            policy.note_yield(pause(&mut now, SLICE));
            let banned = (0..).take_while(|&ms| !policy.allows_yield(now + Duration::from_millis(ms))).count();
            now += Duration::from_millis(banned as u64);
            banned
        });
        assert_eq!(bans, [3, 12, 45, 180, 200, 3]);
    }

    #[test]
    fn quick_sleeps_end_a_ban_but_ever_later_if_it_returns() {
        let (policy, mut now) = (YieldPolicy::default(), Instant::now());
        let sleeps = [(); 3].map(|()| {
            policy.note_yield(pause(&mut now, SLICE));
            let mut sleeps = 0;
            while !policy.allows_yield(now) {
                policy.note_sleep(pause(&mut now, Duration::from_micros(10)));
                sleeps += 1;
            }
            sleeps
        });
        assert_eq!(sleeps, [33, 129, 513]);
    }

    #[test]
    fn the_turns_of_other_ranks_do_not_make_a_pause_slow() {
        let (start, work) = (Instant::now(), &AtomicU32::new(0));
        let ([waiter, worker], pair) = (<[YieldPolicy; 2]>::default(), Crowd { others_per_cpu: 1, cores: 2, work });
        assert!(waiter.time(pair, start, || start + SLICE).is_slow);
        assert!(!waiter.time(Crowd { others_per_cpu: 31, ..pair }, start, || start + SLICE).is_slow);
        worker.time(pair, start, || start);
        assert!(!waiter.time(pair, start, || worker.time(pair, start + SLICE, || start + SLICE).end).is_slow);
    }
}
