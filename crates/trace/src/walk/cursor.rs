//! Steps through one log, and makes states of its records.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use tutti_sys::unwind::Frame;

use super::{Key, Stage};
use crate::format::Record;
use crate::log::Log;
use crate::{Collective, Error, Item, Point, State, Track};

/// The state that is made up for a message that moved outside any call, as on the progress thread.
const BACKGROUND: &str = "progress";
/// No log lasts this many nanoseconds, which is 146 years. Sums of lesser times cannot overflow.
const FOREVER: u64 = 1 << 62;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LaneKey {
    Thread(u32),
    Phases(u64),
}

struct Lane<'a> {
    track: Track,
    open: Vec<Open<'a>>,
}

/// A state that has not ended.
struct Open<'a> {
    state: State<'a>,
    /// Whether its bytes were stated, and so are not those of its messages.
    has_stated_bytes: bool,
    /// Its site, among the places of the stage.
    place: usize,
}

pub struct Cursor<'a> {
    pub log: &'a Log,
    /// The next record to apply, and its time in the trace.
    pub record: Record<'a>,
    pub time: u64,
    /// Records that come before the rest, the next one last.
    inserted: Vec<Record<'a>>,
    rest: &'a [u8],
    local: u64,
    origin: u64,
    /// The least time that the next record can have. No two share one, so that viewers nest them rightly.
    floor: u64,
    thread: u32,
    context: u64,
    names: Vec<&'a str>,
    labels: FxHashMap<u64, &'a str>,
    /// The frames of each site, until its first call gives it a place.
    frames: FxHashMap<u32, Vec<Frame>>,
    places: FxHashMap<u32, usize>,
    lanes: BTreeMap<LaneKey, Lane<'a>>,
}

impl<'a> Cursor<'a> {
    pub fn new(log: &'a Log, origin: u64, stage: &mut Stage) -> Self {
        let header = &log.header;
        let job = if log.process == header.rank { "" } else { " of a spawned job" };
        let name = format!("rank {}{job}: {} on {}", header.rank, header.program, header.host);
        (stage.visit)(Item::Process { id: log.process, name: &name });
        Self {
            log,
            record: Record::Blank,
            time: 0,
            inserted: Vec::new(),
            rest: log.records(),
            local: header.start,
            origin,
            floor: 0,
            thread: 0,
            context: 0,
            names: Vec::new(),
            labels: FxHashMap::default(),
            frames: FxHashMap::default(),
            places: FxHashMap::default(),
            lanes: BTreeMap::new(),
        }
    }

    /// That of the message at which the cursor is.
    pub fn key(&self) -> Key {
        match self.record {
            Record::Send { mark, message } | Record::Receive { mark, message, .. } => {
                (self.context, message.source, mark)
            }
            _ => unreachable!("only messages have keys"),
        }
    }

    pub fn label(&self) -> &'a str {
        self.labels.get(&self.context).copied().unwrap_or_default()
    }

    fn call(&mut self) -> Option<&mut Open<'a>> {
        self.lanes.get_mut(&LaneKey::Thread(self.thread))?.open.last_mut()
    }

    /// Moves to the next record that has a time. Returns false at the end.
    pub fn advance(&mut self, stage: &mut Stage) -> bool {
        let Some(record) = self.inserted.pop().or_else(|| self.decode(stage)) else { return false };
        self.record = record;
        if matches!(record, Record::Send { .. } | Record::Receive { .. }) && self.call().is_none() {
            self.inserted.extend([Record::Leave, record]);
            self.record = Record::Enter(u32::MAX);
        }
        self.time = self.log.align(self.local).saturating_sub(self.origin).min(FOREVER).max(self.floor);
        true
    }

    fn decode(&mut self, stage: &mut Stage) -> Option<Record<'a>> {
        while self.rest.first().is_some_and(|&kind| kind != 0) {
            let Ok(((record, elapsed), rest)) = postcard::take_from_bytes::<(Record, u64)>(self.rest) else {
                let cause = format!("the log is cut short or damaged, {} bytes before its end", self.rest.len());
                stage.flaws.push(Error::new(&self.log.path, cause).to_string());
                return None;
            };
            (self.rest, self.local) = (rest, self.local.saturating_add(elapsed));
            let (context, label) = (self.context, self.label());
            match record {
                Record::Blank => return None,
                Record::Name(name) => self.names.push(name),
                Record::Thread(thread) => self.thread = thread,
                Record::Context(context) => self.context = context,
                Record::Label(label) => _ = self.labels.insert(context, label),
                Record::Bytes(bytes) => {
                    let Some(Open { state: call, has_stated_bytes, .. }) = self.call() else { continue };
                    let before = if std::mem::replace(has_stated_bytes, true) { call.bytes } else { 0 };
                    (call.bytes, call.on) = (before.saturating_add(bytes), label);
                }
                Record::Collective { number, members } => {
                    let Some(call) = self.call().map(|open| &mut open.state).filter(|call| call.collective.is_none())
                    else {
                        continue;
                    };
                    let next = stage.comms.len() as u32;
                    let comm = *stage.comms.entry(context).or_insert(next);
                    (call.collective, call.on) = (Some(Collective { comm, number, members }), label);
                }
                Record::Frame { site, file, size, address } => {
                    self.frames.entry(site).or_default().push(Frame { file: file.into(), size, address })
                }
                Record::Calls { count, busy } => {
                    self.call().into_iter().for_each(|open| (open.state.count, open.state.busy) = (count, busy))
                }
                timed => return Some(timed),
            }
        }
        None
    }

    /// Acts on the record as if it had this time, and says where that was.
    pub fn apply(&mut self, time: u64, stage: &mut Stage) -> Point {
        self.floor = time + 1;
        let is_phase = matches!(self.record, Record::EnterPhase(_) | Record::LeavePhase);
        let key = if is_phase { LaneKey::Phases(self.context) } else { LaneKey::Thread(self.thread) };
        let label = self.label();
        let lane = self.lanes.entry(key).or_insert_with(|| {
            stage.tracks += 1;
            let track = Track { process: self.log.process, id: stage.tracks };
            let name = if is_phase { label.into() } else { format!("thread {}", self.thread) };
            (stage.visit)(Item::Track { track, name: &name });
            Lane { track, open: Vec::new() }
        });
        let at = Point { track: lane.track, time };
        match self.record {
            Record::Enter(name) | Record::EnterAt { name, .. } | Record::EnterPhase(name) => {
                let place = match self.record {
                    Record::EnterAt { site, .. } => *self.places.entry(site).or_insert_with(|| {
                        stage.places.push((stage.namer)(&self.frames.remove(&site).unwrap_or_default()));
                        stage.places.len() - 1
                    }),
                    _ => 0,
                };
                let state = State {
                    track: lane.track,
                    name: self.names.get(name as usize).copied().unwrap_or(BACKGROUND),
                    start: time,
                    end: time,
                    depth: lane.open.len() as u32,
                    is_phase,
                    is_unfinished: false,
                    bytes: 0,
                    on: if is_phase { label } else { "" },
                    collective: None,
                    at: "",
                    count: 1,
                    busy: u64::MAX,
                };
                lane.open.push(Open { state, has_stated_bytes: false, place });
            }
            Record::Leave | Record::LeavePhase => lane.close(1, time, false, stage),
            Record::Finish => lane.close(usize::MAX, time, false, stage),
            Record::Send { message, .. } | Record::Receive { message, .. } => {
                if let Some(Open { state: call, has_stated_bytes: false, .. }) = lane.open.last_mut() {
                    (call.bytes, call.on) = (call.bytes.saturating_add(message.bytes), label);
                }
            }
            Record::Switch(is_on) => {
                (stage.visit)(Item::Event { at, name: if is_on { "tracing on" } else { "tracing off" } });
            }
            _ => unreachable!("`decode` has dealt with the records that have no time"),
        }
        at
    }

    /// Ends the states that the log leaves open.
    pub fn abandon(&mut self, end: u64, stage: &mut Stage) {
        self.lanes.values_mut().for_each(|lane| lane.close(usize::MAX, end, true, stage));
    }
}

impl Lane<'_> {
    /// Ends the innermost `count` states.
    fn close(&mut self, count: usize, end: u64, is_unfinished: bool, stage: &mut Stage) {
        for Open { state, place, .. } in self.open.drain(self.open.len().saturating_sub(count)..).rev() {
            let (at, busy) = (
                &*stage.places[place],
                if state.count > 1 { state.busy.min(end - state.start) } else { end - state.start },
            );
            (stage.visit)(Item::State(State { end, is_unfinished, at, busy, ..state }));
        }
    }
}
