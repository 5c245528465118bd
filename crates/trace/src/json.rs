//! The Trace Event format, which Perfetto opens. Both ways are streams, so a trace need not fit in memory.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use tutti_sys::limits::LimitedFile;

use crate::{Arrow, Collective, Error, Item, Point, Result, State, Track};

/// `otherData` says that the file is ours, and in which version.
pub const SIGNATURE: &str = r#"{"otherData":{"tutti":"#;
const VERSION: u32 = 1;
const PHASE: &str = "phase";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Event<'a> {
    ph: char,
    name: Cow<'a, str>,
    #[serde(skip_serializing_if = "is_default")]
    cat: Cow<'a, str>,
    pid: u32,
    tid: u32,
    /// In microseconds.
    ts: f64,
    #[serde(skip_serializing_if = "is_default")]
    dur: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    id: Option<u64>,
    /// `e` ends an arrow in the state that encloses its head, and not in the next one.
    #[serde(skip_serializing_if = "is_default")]
    bp: Option<char>,
    #[serde(skip_serializing_if = "is_default")]
    args: Arguments<'a>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Arguments<'a> {
    #[serde(skip_serializing_if = "is_default")]
    name: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "is_default")]
    on: Cow<'a, str>,
    #[serde(skip_serializing_if = "is_default")]
    tag: Option<i32>,
    #[serde(skip_serializing_if = "is_default")]
    bytes: u64,
    #[serde(skip_serializing_if = "is_default")]
    depth: u32,
    #[serde(skip_serializing_if = "is_default")]
    collective: Option<Collective>,
    #[serde(skip_serializing_if = "is_default")]
    unfinished: bool,
    #[serde(skip_serializing_if = "is_default")]
    at: Cow<'a, str>,
    /// Of a span that stands for several calls: how many, and their nanoseconds.
    #[serde(skip_serializing_if = "is_default")]
    calls: Option<(u64, u64)>,
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e3
}

fn nanoseconds(microseconds: f64) -> u64 {
    (microseconds * 1e3).round() as u64
}

impl<'a> Event<'a> {
    fn new(ph: char, name: &'a str, cat: &'a str, Point { track, time }: Point, args: Arguments<'a>) -> Self {
        let (name, cat, ts) = (name.into(), cat.into(), microseconds(time));
        Self { ph, name, cat, pid: track.process, tid: track.id, ts, args, ..Self::default() }
    }

    fn naming(what: &'a str, track: Track, name: &'a str) -> Self {
        let args = Arguments { name: Some(name.into()), ..Arguments::default() };
        Self::new('M', what, "", Point { track, time: 0 }, args)
    }

    fn point(&self) -> Point {
        Point { track: Track { process: self.pid, id: self.tid }, time: nanoseconds(self.ts) }
    }
}

pub struct Writer {
    file: BufWriter<LimitedFile>,
    separator: &'static str,
    arrows: u64,
    /// The first failure, after which nothing is written.
    outcome: io::Result<()>,
}

impl Writer {
    pub fn new(file: LimitedFile) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 20, file);
        write!(file, r#"{SIGNATURE}{VERSION}}},"displayTimeUnit":"ns","traceEvents":["#)?;
        Ok(Self { file, separator: "\n", arrows: 0, outcome: Ok(()) })
    }

    pub fn write(&mut self, item: &Item) {
        match *item {
            Item::Process { id, name } => self.put(&Event::naming("process_name", Track { process: id, id: 0 }, name)),
            Item::Track { track, name } => self.put(&Event::naming("thread_name", track, name)),
            Item::Event { at, name } => self.put(&Event::new('i', name, "event", at, Arguments::default())),
            Item::State(state) => {
                let State {
                    track,
                    name,
                    start,
                    end,
                    depth,
                    is_phase,
                    is_unfinished: unfinished,
                    bytes,
                    collective,
                    ..
                } = state;
                let (on, at, calls) =
                    (state.on.into(), state.at.into(), (state.count > 1).then_some((state.count, state.busy)));
                let args = Arguments { on, bytes, depth, collective, unfinished, at, calls, ..Arguments::default() };
                let cat = if is_phase { PHASE } else { "call" };
                let event = Event::new('X', name, cat, Point { track, time: start }, args);
                self.put(&Event { dur: Some(microseconds(end - start)), ..event });
            }
            Item::Arrow(Arrow { tail, head, tag, bytes, on }) => {
                self.arrows += 1;
                let id = Some(self.arrows);
                let args = Arguments { on: on.into(), tag: Some(tag), bytes, ..Arguments::default() };
                self.put(&Event { id, ..Event::new('s', "message", "message", tail, Arguments::default()) });
                self.put(&Event { id, bp: Some('e'), ..Event::new('f', "message", "message", head, args) });
            }
        }
    }

    fn put(&mut self, event: &Event) {
        if self.outcome.is_ok() {
            let separated = self.file.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes());
            self.outcome = separated.and_then(|()| Ok(serde_json::to_writer(&mut self.file, event)?));
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.outcome?;
        self.file.write_all(b"\n]}\n")?;
        self.file.flush()
    }
}

pub fn read(path: &Path, visit: &mut dyn FnMut(Item)) -> Result<Vec<String>> {
    let file = BufReader::with_capacity(1 << 20, File::open(path).map_err(Error::at(path))?);
    let mut reader = Reader { visit, is_ours: false, tail: None };
    match serde_json::Deserializer::from_reader(file).deserialize_map(&mut reader) {
        Ok(()) if reader.is_ours => Ok(Vec::new()),
        Ok(()) => Err(Error::new(path, "this is not a trace of Tutti's")),
        Err(cause) if cause.is_eof() && reader.is_ours => {
            Ok(vec![Error::new(path, format!("the trace is cut short at line {}", cause.line())).to_string()])
        }
        Err(cause) => Err(Error::new(path, format!("this is not a trace that Tutti can read: {cause}"))),
    }
}

/// Visits the outer object, and then its list of events.
struct Reader<'a> {
    visit: &'a mut dyn FnMut(Item),
    is_ours: bool,
    /// The number and the tail of the arrow whose head is next.
    tail: Option<(Option<u64>, Point)>,
}

impl Reader<'_> {
    fn take(&mut self, event: &Event) {
        let (at, name, args) = (event.point(), &*event.name, &event.args);
        let Arguments { bytes, depth, collective, unfinished: is_unfinished, .. } = *args;
        let (track, on) = (at.track, &*args.on);
        let item = match (event.ph, args.name.as_deref()) {
            ('M', Some(given)) if name == "process_name" => Item::Process { id: event.pid, name: given },
            ('M', Some(given)) if name == "thread_name" => Item::Track { track, name: given },
            ('i', _) => Item::Event { at, name },
            ('X', _) => {
                let (start, is_phase) = (at.time, event.cat == PHASE);
                let end = start.saturating_add(nanoseconds(event.dur.unwrap_or(0.0)));
                let (at, (count, busy)) = (&*args.at, args.calls.unwrap_or((1, end - start)));
                Item::State(State {
                    track,
                    name,
                    start,
                    end,
                    depth,
                    is_phase,
                    is_unfinished,
                    bytes,
                    on,
                    collective,
                    at,
                    count,
                    busy,
                })
            }
            ('s', _) => return self.tail = Some((event.id, at)),
            ('f', _) => {
                let Some((_, tail)) = self.tail.take_if(|(id, _)| *id == event.id) else { return };
                Item::Arrow(Arrow { tail, head: at, tag: args.tag.unwrap_or(0), bytes, on })
            }
            _ => return,
        };
        (self.visit)(item);
    }
}

impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object with a list of traceEvents")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<(), A::Error> {
        #[derive(Deserialize)]
        struct OtherData {
            tutti: Option<u32>,
        }
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "otherData" => match map.next_value::<OtherData>()?.tutti {
                    Some(version) if version != VERSION => {
                        return Err(de::Error::custom(format!("it has version {version}, and not {VERSION}")));
                    }
                    version => self.is_ours = version.is_some(),
                },
                "traceEvents" if self.is_ours => map.next_value_seed(&mut *self)?,
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> std::result::Result<(), A::Error> {
        while let Some(event) = events.next_element()? {
            self.take(&event);
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> std::result::Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}
