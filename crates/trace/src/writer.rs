//! Writes one rank's log.

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::time::{ClockId, clock_gettime};

use tutti_sys::sites::{Site, Sites};
use tutti_sys::unwind::Frame;

use crate::format::{EXTENSION, Header, MAGIC, Message, Record, TICK_BYTES, TICKS_AT, Tick, VERSION};
use crate::tape::{ENTRY_MAX, Tape};
use crate::{Error, Result};

/// How many bits of a message's header its mark needs.
pub const MARK_BITS: u32 = 24;
const LAST_MARK: u32 = (1 << MARK_BITS) - 1;

/// The name of a span that stands for a run of calls which found nothing to do.
const EMPTY_POLLS: &str = "empty polls";
/// A call can be one of those if its name has one of these.
const POLL_WORDS: [&str; 7] = ["Test", "_test", "probe", "get_status", "Parrived", "Win_sync", "is_complete"];
/// A gap of more nanoseconds than this ends a run.
const POLL_GAP: u64 = 1_000_000;

#[inline]
fn read_clock(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The local time of records.
#[inline]
pub fn now() -> u64 {
    read_clock(ClockId::Monotonic)
}

impl Tick {
    /// This moment, if this host's date is the common one.
    pub fn now() -> Self {
        Self { local: now(), common: read_clock(ClockId::Realtime) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    On,
    Paused,
    Finished,
    /// The file could not be written.
    Broken,
}

pub struct Writer {
    path: PathBuf,
    mode: Cell<Mode>,
    mark: Cell<u32>,
    pen: RefCell<Pen>,
}

/// What the records so far have told a reader.
struct Pen {
    tape: Tape,
    time: u64,
    thread: usize,
    context: Option<u64>,
    threads: FxHashMap<usize, u32>,
    /// By address and length.
    names: FxHashMap<(usize, usize), u32>,
    /// By number, whether a name is that of a poll.
    are_polls: Vec<bool>,
    /// Which sites have been described.
    sites: FxHashSet<Site>,
    polling: Polling,
}

/// The beginning of a call.
#[derive(Clone, Copy)]
struct Entry {
    name: u32,
    site: Option<Site>,
    time: u64,
}

/// What is held back while a thread polls and finds nothing. The first such call has a span, and the rest share one.
#[derive(Default)]
struct Polling {
    /// When the latest ended, if nothing else has happened since.
    last_end: Option<u64>,
    /// How many the shared span has, and their time.
    count: u64,
    busy: u64,
    /// The current call, if it may be one more.
    held: Option<Entry>,
    /// Whether the current call is a poll, and whether it has found nothing.
    is_poll: bool,
    is_empty: bool,
}

impl Pen {
    #[inline(always)]
    fn note(&mut self, record: Record) -> io::Result<()> {
        self.stamp(record, self.time)
    }

    fn stamp(&mut self, record: Record, time: u64) -> io::Result<()> {
        let elapsed = time.saturating_sub(self.time);
        self.time += elapsed;
        self.tape.append(&(record, elapsed))
    }

    #[inline(always)]
    fn turn_to(&mut self, context: Option<u64>) -> io::Result<()> {
        let thread = tutti_sys::thread::id();
        if self.thread != thread {
            let next = self.threads.len() as u32;
            let number = *self.threads.entry(thread).or_insert(next);
            self.thread = thread;
            self.note(Record::Thread(number))?;
        }
        match context {
            Some(context) if self.context.replace(context) != Some(context) => self.note(Record::Context(context)),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn number_of(&mut self, name: &'static str) -> io::Result<u32> {
        let next = self.names.len() as u32;
        let number = *self.names.entry((name.as_ptr().addr(), name.len())).or_insert(next);
        if number == next {
            self.are_polls.push(POLL_WORDS.iter().any(|word| name.contains(word)));
            self.note(Record::Name(name))?;
        }
        Ok(number)
    }

    fn describe(&mut self, site: Site, sites: &Sites) -> io::Result<()> {
        if !self.sites.insert(site) {
            return Ok(());
        }
        sites.frames(site).iter().try_for_each(|Frame { file, size, address }| {
            self.note(Record::Frame { site, file: &file.to_string_lossy(), size: *size, address: *address })
        })
    }

    fn begin(&mut self, Entry { name, site, time }: Entry) -> io::Result<()> {
        self.stamp(site.map_or(Record::Enter(name), |site| Record::EnterAt { name, site }), time)
    }

    /// Writes what is held back.
    #[inline(always)]
    fn end_polling(&mut self) -> io::Result<()> {
        let Polling { last_end, count, busy, held, .. } = std::mem::take(&mut self.polling);
        if let Some(end) = last_end.filter(|_| count > 0) {
            self.note(Record::Calls { count, busy })?;
            self.stamp(Record::Leave, end)?;
        }
        held.map_or(Ok(()), |entry| self.begin(entry))
    }

    fn enter(&mut self, call: &'static str, site: Option<Site>, sites: &Sites) -> io::Result<()> {
        site.into_iter().try_for_each(|site| self.describe(site, sites))?;
        let entry = Entry { name: self.number_of(call)?, site, time: now() };
        let is_poll = self.are_polls[entry.name as usize];
        let follows = self.polling.last_end.is_some_and(|end| entry.time - end <= POLL_GAP);
        if is_poll && follows && self.polling.held.is_none() && self.thread == tutti_sys::thread::id() {
            self.polling.held = Some(entry);
        } else {
            self.end_polling().and_then(|()| self.turn_to(None)).and_then(|()| self.begin(entry))?;
        }
        (self.polling.is_poll, self.polling.is_empty) = (is_poll, false);
        Ok(())
    }

    fn leave(&mut self) -> io::Result<()> {
        let (end, is_empty) =
            (now(), self.polling.is_poll && self.polling.is_empty && self.thread == tutti_sys::thread::id());
        match self.polling.held.take_if(|_| is_empty) {
            Some(entry) => {
                if self.polling.count == 0 {
                    self.number_of(EMPTY_POLLS).and_then(|name| self.begin(Entry { name, ..entry }))?;
                }
                (self.polling.count, self.polling.busy) =
                    (self.polling.count + 1, self.polling.busy + end - entry.time);
            }
            None => {
                self.end_polling().and_then(|()| self.turn_to(None)).and_then(|()| self.stamp(Record::Leave, end))?
            }
        }
        (self.polling.last_end, self.polling.is_poll) = (is_empty.then_some(end), false);
        Ok(())
    }
}

impl Writer {
    /// Starts a log of `trace`, inside the call `first_call`, which began at the header's start.
    pub fn create(trace: &Path, header: &Header, first_call: &'static str) -> Result<Self> {
        let folder = crate::folder_of(trace);
        let path = folder.join(format!("{:016x}-{}.{EXTENSION}", header.job, header.rank));
        let preamble = (MAGIC, VERSION.to_le_bytes(), [Tick::now(); 2], header);
        let preamble = postcard::to_stdvec(&preamble).expect("a vector has room for any value");
        let open = || {
            tutti_sys::limits::check_file_size(preamble.len() as u64)?;
            fs::create_dir_all(&folder)?;
            let mut file = File::create_new(&path)?;
            file.write_all(&preamble).map(|()| Tape::new(file, preamble.len() as u64))
        };
        let (tape, (threads, names, are_polls, sites, polling)) =
            (open().map_err(Error::at(&path))?, Default::default());
        let pen = Pen { tape, time: header.start, thread: 0, context: None, threads, names, are_polls, sites, polling };
        // The two sides of an intercommunicator have the same ranks, so their marks must not run in step.
        let mark = Cell::new(fastrand::u32(..LAST_MARK));
        let writer = Self { path, mode: Cell::new(Mode::On), mark, pen: RefCell::new(pen) };
        writer.write(None, |pen| pen.number_of(first_call).and_then(|name| pen.note(Record::Enter(name))));
        Ok(writer)
    }

    #[inline(always)]
    fn with_pen(&self, work: impl FnOnce(&mut Pen) -> io::Result<()>) {
        if let Mode::On | Mode::Paused = self.mode.get()
            && let Err(cause) = work(&mut self.pen.borrow_mut())
        {
            self.give_up(cause);
        }
    }

    /// Writes even during a pause.
    #[inline(always)]
    fn write(&self, context: Option<u64>, records: impl FnOnce(&mut Pen) -> io::Result<()>) {
        self.with_pen(|pen| pen.end_polling().and_then(|()| pen.turn_to(context)).and_then(|()| records(pen)));
    }

    /// Writes unless there is a pause, and returns whether it did.
    #[inline(always)]
    fn record(&self, context: Option<u64>, records: impl FnOnce(&mut Pen) -> io::Result<()>) -> bool {
        if self.mode.get() == Mode::On {
            self.write(context, records);
        }
        self.mode.get() == Mode::On
    }

    /// The job is worth more than its trace, so it goes on.
    #[cold]
    fn give_up(&self, cause: io::Error) {
        self.mode.set(Mode::Broken);
        let line = format!("tutti: tracing stops here: {}\n", Error::new(&self.path, cause));
        // One write keeps the line whole, and if it fails there is nobody left to tell.
        let _ = io::stderr().write_all(line.as_bytes());
    }

    pub fn enter(&self, call: &'static str, site: Option<Site>, sites: &Sites) {
        self.with_pen(|pen| pen.enter(call, site, sites));
    }

    pub fn leave(&self) {
        self.with_pen(Pen::leave);
    }

    pub fn note_empty_poll(&self) {
        self.pen.borrow_mut().polling.is_empty = true;
    }

    /// Begins a phase of the work on a communicator. If that returns true, [`Self::leave_phase`] must end it.
    pub fn enter_phase(&self, context: u64, phase: &'static str) -> bool {
        self.record(Some(context), |pen| pen.number_of(phase).and_then(|id| pen.stamp(Record::EnterPhase(id), now())))
    }

    pub fn leave_phase(&self, context: u64) {
        self.write(Some(context), |pen| pen.stamp(Record::LeavePhase, now()));
    }

    /// Returns the mark that the message is to carry, which is zero if it has not been recorded.
    pub fn send(&self, context: u64, message: Message) -> u32 {
        let mark = self.mark.get() % LAST_MARK + 1;
        self.mark.set(mark);
        if self.record(Some(context), |pen| pen.stamp(Record::Send { mark, message }, now())) { mark } else { 0 }
    }

    /// `from` is the sender's rank in the job, or at least the job's size if it is of another.
    pub fn receive(&self, context: u64, message: Message, mark: u32, from: u32) {
        self.record(Some(context), |pen| pen.stamp(Record::Receive { mark, message, from }, now()));
    }

    /// Says that this thread's call moves data, other than as the user's messages.
    pub fn bytes(&self, context: u64, bytes: usize) {
        self.record(Some(context), |pen| pen.note(Record::Bytes(bytes as u64)));
    }

    /// Says that this thread's call is a communicator's collective of this number.
    pub fn collective(&self, context: u64, number: u64, members: u32) {
        self.record(Some(context), |pen| pen.note(Record::Collective { number, members }));
    }

    pub fn label(&self, context: u64, label: &str) {
        let label = &label[..label.floor_char_boundary(ENTRY_MAX / 2)];
        self.write(Some(context), |pen| pen.note(Record::Label(label)));
    }

    /// Pauses the recording, or ends a pause.
    pub fn switch(&self, is_on: bool) {
        let (from, to) = if is_on { (Mode::Paused, Mode::On) } else { (Mode::On, Mode::Paused) };
        if self.mode.get() == from {
            self.mode.set(to);
            self.write(None, |pen| pen.stamp(Record::Switch(is_on), now()));
        }
    }

    /// Corrects the clock: by one reading at the start, and by a second at the end, which shows its drift.
    pub fn align(&self, tick: Tick, is_second: bool) {
        let ticks = postcard::to_stdvec(&[tick; 2]).expect("a vector has room for any value");
        let skipped = usize::from(is_second) * TICK_BYTES;
        self.write(None, |pen| pen.tape.file.write_all_at(&ticks[skipped..], (TICKS_AT + skipped) as u64));
    }

    /// Ends this thread's calls and the log. Returns false if it had ended already.
    pub fn finish(&self) -> bool {
        self.write(None, |pen| pen.stamp(Record::Finish, now()).and_then(|()| pen.tape.trim()));
        self.mode.get() == Mode::Broken || self.mode.replace(Mode::Finished) != Mode::Finished
    }

    /// Undoes [`Self::finish`].
    pub fn resume(&self) {
        self.mode.update(|mode| if mode == Mode::Finished { Mode::On } else { mode });
    }
}
