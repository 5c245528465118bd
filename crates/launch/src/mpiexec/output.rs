//! Carries the ranks' output to ours. A slow reader slows the ranks that write, but never blocks the launcher.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use rustix::pipe::{PIPE_BUF, PipeFlags, pipe_with};
use rustix::stdio::{stderr, stdout};

use crate::lines::{Merger, Source};

/// Past this backlog the ranks' pipes are left to fill.
const BACKLOG_MAX: usize = 256 << 10;
/// What a pipe holds by default.
const READ_BYTES: usize = 64 << 10;

/// Our standard output or standard error, with the pipes that feed it.
struct Sink {
    descriptor: BorrowedFd<'static>,
    /// The most that can be written without blocking once `poll` finds room. The descriptor is shared with
    /// other processes, so it must not be made non-blocking.
    write_max: usize,
    pipes: BTreeMap<Source, OwnedFd>,
    merger: Merger,
    error: Option<Errno>,
}

pub struct Output {
    /// Output first and errors last. There is only one if both go to the same place, lest their lines mix.
    sinks: Vec<Sink>,
    buffer: Vec<u8>,
}

impl Output {
    pub fn new(tagged: bool) -> io::Result<Self> {
        let mut files = vec![(stdout(), fstat(stdout())?), (stderr(), fstat(stderr())?)];
        files.dedup_by_key(|(_, stat)| (stat.st_dev, stat.st_ino));
        let sinks = files.into_iter().map(|(descriptor, stat)| Sink {
            descriptor,
            write_max: if FileType::from_raw_mode(stat.st_mode).is_file() { usize::MAX } else { PIPE_BUF },
            pipes: BTreeMap::new(),
            merger: Merger::new(tagged),
            error: None,
        });
        Ok(Self { sinks: sinks.collect(), buffer: Vec::with_capacity(READ_BYTES) })
    }

    /// Makes the pipe of a source, and gives the end for the rank to write to.
    pub fn open(&mut self, source: Source) -> io::Result<OwnedFd> {
        let (ours, theirs) = pipe_with(PipeFlags::CLOEXEC)?;
        sink_for(&mut self.sinks, source.is_errors).pipes.insert(source, ours);
        Ok(theirs)
    }

    /// The pipes that are worth reading now.
    pub fn sources(&self) -> impl Iterator<Item = (Source, BorrowedFd<'_>)> {
        let hungry = self.sinks.iter().filter(|sink| !sink.is_full());
        hungry.flat_map(|sink| &sink.pipes).map(|(&source, pipe)| (source, pipe.as_fd()))
    }

    /// Those of our own streams that have text waiting for room.
    pub fn backlogged(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.sinks.iter().filter(|sink| !sink.merger.ready.is_empty()).map(|sink| sink.descriptor)
    }

    /// Reads from a pipe that `poll` found ready.
    pub fn read(&mut self, source: Source, now: Instant) {
        let sink = sink_for(&mut self.sinks, source.is_errors);
        self.buffer.clear();
        if let Ok(0) | Err(_) = rustix::io::read(&sink.pipes[&source], spare_capacity(&mut self.buffer)) {
            sink.pipes.remove(&source);
        }
        sink.merger.push(source, &self.buffer, now);
    }

    /// Takes what the pipes hold and closes them, although some stray process may still write.
    pub fn close_sources(&mut self, now: Instant) {
        for sink in &mut self.sinks {
            for (source, pipe) in std::mem::take(&mut sink.pipes) {
                let mut rest = vec![0; rustix::io::ioctl_fionread(&pipe).unwrap_or(0) as usize];
                if let Ok(length @ 1..) = rustix::io::read(&pipe, &mut rest) {
                    sink.merger.push(source, &rest[..length], now);
                }
                sink.merger.push(source, &[], now);
            }
        }
    }

    /// Writes what is due and fits, and says when more falls due.
    pub fn flush(&mut self, now: Instant) -> Option<Instant> {
        self.sinks.iter_mut().filter_map(|sink| sink.flush(now)).min()
    }

    /// Adds a line of the launcher's own to standard error.
    pub fn announce(&mut self, line: &str) {
        sink_for(&mut self.sinks, true).merger.announce(line);
    }

    /// Whether every source has ended, and all that they wrote is queued or written.
    pub fn is_exhausted(&self) -> bool {
        self.sinks.iter().all(|sink| sink.pipes.is_empty() && sink.merger.is_settled())
    }

    /// Why output could not be written, if so.
    pub fn error(&self) -> Option<Errno> {
        self.sinks.iter().find_map(|sink| sink.error)
    }
}

fn sink_for(sinks: &mut [Sink], errors: bool) -> &mut Sink {
    &mut sinks[if errors { sinks.len() - 1 } else { 0 }]
}

impl Sink {
    fn flush(&mut self, now: Instant) -> Option<Instant> {
        // While the pipes go unread, the end of a held line may be waiting in one, so its time does not run out.
        let was_full = self.is_full();
        let due = if was_full { None } else { self.merger.advance(now) };
        while !self.merger.ready.is_empty() && self.has_room() {
            match rustix::io::write(self.descriptor, whole_lines(self.merger.ready.make_contiguous(), self.write_max)) {
                Ok(length) => drop(self.merger.ready.drain(..length)),
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(error) => {
                    // With their pipes closed, the ranks meet the fate of any program whose reader has gone.
                    self.pipes.clear();
                    self.merger = Merger::default();
                    self.error = Some(error);
                }
            }
        }
        if was_full && !self.is_full() { Some(now) } else { due }
    }

    fn is_full(&self) -> bool {
        self.merger.ready.len() >= BACKLOG_MAX
    }

    fn has_room(&self) -> bool {
        poll(&mut [PollFd::new(&self.descriptor, PollFlags::OUT)], Some(&Timespec::default())) == Ok(1)
    }
}

/// As many whole lines as fit in `limit`, if any does, so that other writers to a pipe cannot cut into ours.
fn whole_lines(text: &[u8], limit: usize) -> &[u8] {
    let fitting = &text[..text.len().min(limit)];
    fitting.iter().rposition(|&byte| byte == b'\n').map_or(fitting, |last| &fitting[..=last])
}
