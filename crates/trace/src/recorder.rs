//! Writes one rank's log. Its caller lets one thread at a time use it.

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use rustix::time::{ClockId, clock_gettime};

use crate::format::{EXTENSION, Header, MAGIC, Message, Record, TICK_BYTES, TICKS_AT, Tick, VERSION};
use crate::tape::{ENTRY_MAX, Tape};
use crate::{Error, Result};

/// How many bits of a message's header its mark needs.
pub const MARK_BITS: u32 = 24;
const LAST_MARK: u32 = (1 << MARK_BITS) - 1;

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

pub struct Recorder {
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
            self.note(Record::Name(name))?;
        }
        Ok(number)
    }
}

impl Recorder {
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
        let (tape, threads, names) = (open().map_err(Error::at(&path))?, FxHashMap::default(), FxHashMap::default());
        let pen = Pen { tape, time: header.start, thread: 0, context: None, threads, names };
        // The two sides of an intercommunicator have the same ranks, so their marks must not run in step.
        let mark = Cell::new(fastrand::u32(..LAST_MARK));
        let recorder = Self { path, mode: Cell::new(Mode::On), mark, pen: RefCell::new(pen) };
        recorder.write(None, |pen| pen.number_of(first_call).and_then(|name| pen.note(Record::Enter(name))));
        Ok(recorder)
    }

    /// Writes even during a pause.
    #[inline(always)]
    fn write(&self, context: Option<u64>, records: impl FnOnce(&mut Pen) -> io::Result<()>) {
        if let Mode::On | Mode::Paused = self.mode.get() {
            let pen = &mut self.pen.borrow_mut();
            if let Err(cause) = pen.turn_to(context).and_then(|()| records(pen)) {
                self.give_up(cause);
            }
        }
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

    /// Begins a call of this thread. If that returns true, [`Self::leave`] must end it.
    pub fn enter(&self, call: &'static str) -> bool {
        self.record(None, |pen| pen.number_of(call).and_then(|name| pen.stamp(Record::Enter(name), now())))
    }

    pub fn leave(&self) {
        self.write(None, |pen| pen.stamp(Record::Leave, now()));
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
