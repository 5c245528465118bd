//! Who waited for whom.
//!
//! A call waits for another rank from its own start until that rank does its part, if that happens while the call
//! lasts: sends the message, starts the call that receives it, or is the last to join the collective.

use std::collections::{BTreeMap, HashMap, VecDeque};

use tutti_trace::{Arrow, Collective, Item, Point, State, Track};

/// How many of a track's calls are kept for receives that end after their sends. One that held its send up ends soon.
const RECENT: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Send,
    Receive,
    Collective,
}

/// Nanoseconds, by who waited, for whom, and for what.
pub type Totals = BTreeMap<(u32, u32, Reason), u64>;

/// The call that was under way at `time` could not end before `other` acted.
#[derive(Clone, Copy)]
struct Claim {
    time: u64,
    other: Point,
    reason: Reason,
}

#[derive(Clone, Copy)]
struct Call {
    track: Track,
    start: u64,
    end: u64,
    /// The time up to here has been put down to some wait.
    explained: u64,
}

#[derive(Default)]
struct Lane {
    /// In the order of their ends.
    recent: VecDeque<Call>,
    /// Those on calls that have not ended.
    claims: Vec<Claim>,
}

#[derive(Default)]
pub struct Waits {
    lanes: HashMap<Track, Lane>,
    /// The members that have left each collective, until all have.
    collectives: HashMap<Collective, Vec<Call>>,
    totals: Totals,
}

impl Call {
    fn settle(&mut self, other: Point, reason: Reason, totals: &mut Totals) {
        if self.explained < other.time && other.time < self.end && other.track != self.track {
            let total = totals.entry((self.track.process, other.track.process, reason)).or_default();
            *total = total.saturating_add(other.time - std::mem::replace(&mut self.explained, other.time));
        }
    }
}

impl Waits {
    pub fn take(&mut self, item: &Item) {
        match item {
            &Item::Arrow(Arrow { tail, head, .. }) => {
                let claim = Claim { time: head.time, other: tail, reason: Reason::Send };
                self.lanes.entry(head.track).or_default().claims.push(claim);
            }
            Item::State(state) if !state.is_phase => self.end_call(state),
            _ => {}
        }
    }

    fn end_call(&mut self, &State { track, start, end, collective, .. }: &State) {
        let (mut call, lane) = (Call { track, start, end, explained: start }, self.lanes.entry(track).or_default());
        let mut claims: Vec<_> = lane.claims.extract_if(.., |claim| claim.time >= start).collect();
        if let Some(collective) = collective {
            // Its own messages say less than the order in which the members came.
            let members = self.collectives.entry(collective).or_default();
            members.push(call);
            if members.len() == collective.members as usize {
                self.collectives.remove(&collective).into_iter().for_each(|calls| self.end_collective(calls));
            }
            call.explained = end;
            claims.clear();
        }
        claims.sort_by_key(|claim| claim.other.time);
        claims.iter().for_each(|claim| call.settle(claim.other, claim.reason, &mut self.totals));
        let recent = &mut self.lanes.entry(track).or_default().recent;
        recent.drain(..recent.len().saturating_sub(RECENT));
        recent.push_back(call);

        let other = Point { track, time: start };
        for Claim { other: send, .. } in claims.into_iter().filter(|claim| claim.reason == Reason::Send) {
            let lane = self.lanes.entry(send.track).or_default();
            let ended_since = lane.recent.iter_mut().rev().take_while(|call| call.end >= send.time);
            match ended_since.last() {
                Some(call) if call.start <= send.time => call.settle(other, Reason::Receive, &mut self.totals),
                Some(_) => {}
                None => lane.claims.push(Claim { time: send.time, other, reason: Reason::Receive }),
            }
        }
    }

    /// Each member has waited for the last that came before it left.
    fn end_collective(&mut self, mut calls: Vec<Call>) {
        calls.sort_by_key(|call| call.start);
        for mut call in calls.iter().copied() {
            if let Some(last) = calls[..calls.partition_point(|other| other.start < call.end)].last() {
                call.settle(Point { track: last.track, time: last.start }, Reason::Collective, &mut self.totals);
            }
        }
    }

    pub fn finish(mut self) -> Totals {
        std::mem::take(&mut self.collectives).into_values().for_each(|calls| self.end_collective(calls));
        self.totals
    }
}
