//! Deciding that a job is deadlocked. This touches no descriptor and reads no clock.
//!
//! A rank in which nothing moves says so, and takes it back when something does. Once all have said so, they are asked
//! to look again. Whatever was sent before then has arrived, so if each finds nothing, nothing ever will come.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tutti_boot::watch::{Remedy, Stall};

use crate::message::Id;

/// How long a job that something could still set going stands still before the user is warned.
const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// What to do next.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Sweep(u64),
    Deadlock,
    /// It is certain if no rank has a doubt.
    Warning {
        is_certain: bool,
    },
}

#[derive(Default)]
pub struct Detector {
    pub stalls: BTreeMap<Id, Stall>,
    /// The number of the latest sweep.
    sweeps: u64,
    standstill: Option<Standstill>,
    has_warned: bool,
}

/// A time for which every rank has been stalled.
struct Standstill {
    since: Instant,
    /// When the next sweep is, unless one is under way.
    next: Option<Instant>,
    answers: usize,
    /// Whether a rank has had a doubt since this sweep began.
    is_doubted: bool,
}

impl Detector {
    pub fn on_stalled(&mut self, id: Id, stall: Stall) {
        let had_answered = self.stalls.get(&id).is_some_and(|earlier| earlier.sweep == self.sweeps);
        if let Some(standstill) = &mut self.standstill {
            standstill.answers += usize::from(stall.sweep == self.sweeps && !had_answered);
            standstill.is_doubted |= !stall.doubt.is_empty();
        }
        self.stalls.insert(id, stall);
    }

    /// The rank has moved, or ended.
    pub fn on_moving(&mut self, id: Id) {
        self.stalls.remove(&id);
        self.standstill = None;
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.standstill.as_ref()?.next
    }

    /// `running` ranks have not ended.
    pub fn review(&mut self, running: usize, now: Instant) -> Option<Verdict> {
        if self.stalls.len() != running || running == 0 {
            self.standstill = None;
            return None;
        }
        let standstill =
            self.standstill.get_or_insert(Standstill { since: now, next: Some(now), answers: 0, is_doubted: false });
        if standstill.next.take_if(|next| *next <= now).is_some() {
            // A rank that had a doubt may have sent something since it said so.
            (standstill.answers, standstill.is_doubted) =
                (0, self.stalls.values().any(|stall| !stall.doubt.is_empty()));
            self.sweeps += 1;
            return Some(Verdict::Sweep(self.sweeps));
        }
        if standstill.next.is_some() || standstill.answers < running {
            return None;
        }
        let (length, is_certain) = (now - standstill.since, !standstill.is_doubted);
        standstill.next = Some(now + length.min(LONGEST_PAUSE));
        let is_asked = |remedy| self.stalls.values().any(|stall| stall.remedy == remedy);
        if is_asked(Remedy::Off) {
            None
        } else if is_certain && !is_asked(Remedy::Warn) {
            Some(Verdict::Deadlock)
        } else {
            let is_news = (is_certain || length >= PATIENCE) && !std::mem::replace(&mut self.has_warned, true);
            is_news.then_some(Verdict::Warning { is_certain })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAIR: [Id; 2] = [Id::FIRST, Id { world: 0, rank: 1 }];

    /// The verdicts, with their seconds, on two ranks that answer every sweep as `stall` says.
    fn verdicts(stall: impl Fn(Id, u64) -> Stall) -> Vec<(u64, Verdict)> {
        let (mut detector, start, mut found, mut sweep) = (Detector::default(), Instant::now(), Vec::new(), 0);
        for second in 0..200 {
            PAIR.into_iter().for_each(|id| detector.on_stalled(id, Stall { sweep, ..stall(id, second) }));
            match detector.review(2, start + Duration::from_secs(second)) {
                Some(Verdict::Sweep(number)) => sweep = number,
                Some(Verdict::Deadlock) => return found.into_iter().chain([(second, Verdict::Deadlock)]).collect(),
                verdict => found.extend(verdict.map(|verdict| (second, verdict))),
            }
        }
        found
    }

    fn doubting(has_doubt: bool) -> Stall {
        Stall { doubt: if has_doubt { "it polls" } else { "" }.into(), ..Stall::default() }
    }

    #[test]
    fn the_remedy_is_the_user_s() {
        let with = |remedy| verdicts(|_, _| Stall { remedy, ..Stall::default() });
        assert_eq!(with(Remedy::Abort), [(1, Verdict::Deadlock)]);
        assert_eq!(with(Remedy::Warn), [(1, Verdict::Warning { is_certain: true })]);
        assert_eq!(with(Remedy::Off), []);
    }

    #[test]
    fn a_doubt_gets_one_warning_after_a_minute() {
        let found = verdicts(|id, _| doubting(id.rank == 1));
        assert!(matches!(found[..], [(60..=72, Verdict::Warning { is_certain: false })]), "{found:?}");
    }

    #[test]
    fn a_doubt_that_ends_takes_another_sweep() {
        assert_eq!(verdicts(|_, second| doubting(second == 0)), [(3, Verdict::Deadlock)]);
    }

    #[test]
    fn an_answer_from_before_a_movement_does_not_count() {
        let (mut detector, now) = (Detector::default(), Instant::now());
        PAIR.into_iter().for_each(|id| detector.on_stalled(id, Stall::default()));
        assert_eq!(detector.review(2, now), Some(Verdict::Sweep(1)));
        detector.on_moving(PAIR[0]);
        PAIR.into_iter().for_each(|id| detector.on_stalled(id, Stall { sweep: 1, ..Stall::default() }));
        assert_eq!(detector.review(2, now), Some(Verdict::Sweep(2)));
        assert_eq!(detector.review(2, now), None);
    }
}
