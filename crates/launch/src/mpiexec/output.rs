//! Carries the ranks' output to ours. A slow reader slows the ranks that write, but never blocks the launcher.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use rustix::pipe::PIPE_BUF;
use rustix::stdio::{stderr, stdout};

use crate::hosts::Host;
use crate::lines::Merger;
use crate::message::{Flow, Id, Source};

/// Past this backlog the ranks' pipes are left to fill.
const BACKLOG_MAX: usize = 256 << 10;

/// Our standard output or standard error, with the sources that feed it.
struct Sink {
    descriptor: BorrowedFd<'static>,
    /// The most that can be written without blocking once `poll` finds room. The descriptor is shared with
    /// other processes, so it must not be made non-blocking.
    write_max: usize,
    /// Those that have not ended, and where they are.
    sources: BTreeMap<Source, Host>,
    merger: Merger,
    error: Option<Errno>,
}

pub struct Output {
    /// Output first and errors last. There is only one if both go to the same place, lest their lines mix.
    sinks: Vec<Sink>,
}

impl Output {
    pub fn new(tagged: bool) -> io::Result<Self> {
        let mut files = vec![(stdout(), fstat(stdout())?), (stderr(), fstat(stderr())?)];
        files.dedup_by_key(|(_, stat)| (stat.st_dev, stat.st_ino));
        let sinks = files.into_iter().map(|(descriptor, stat)| Sink {
            descriptor,
            write_max: if FileType::from_raw_mode(stat.st_mode).is_file() { usize::MAX } else { PIPE_BUF },
            sources: BTreeMap::new(),
            merger: Merger::new(tagged),
            error: None,
        });
        Ok(Self { sinks: sinks.collect() })
    }

    /// Expects the two streams of a rank.
    pub fn open(&mut self, id: Id, host: Host) {
        for is_errors in [false, true] {
            let sink = sink_for(&mut self.sinks, is_errors);
            if sink.error.is_none() {
                sink.sources.insert(Source { id, is_errors }, host);
            }
        }
    }

    /// What is to become of the ranks' output, and of their errors.
    pub fn flow(&self) -> [Flow; 2] {
        [&self.sinks[0], &self.sinks[self.sinks.len() - 1]].map(|sink| match sink.error {
            Some(_) => Flow::Closed,
            None if sink.is_full() => Flow::Held,
            None => Flow::Open,
        })
    }

    /// Those of our own streams that have text waiting for room.
    pub fn backlogged(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.sinks.iter().filter(|sink| !sink.merger.ready.is_empty()).map(|sink| sink.descriptor)
    }

    /// Takes what a source has written. No bytes at all mean that it has ended.
    pub fn push(&mut self, source: Source, bytes: &[u8], now: Instant) {
        let sink = sink_for(&mut self.sinks, source.is_errors);
        if sink.sources.contains_key(&source) {
            sink.merger.push(source, bytes, now);
        }
        if bytes.is_empty() {
            sink.sources.remove(&source);
        }
    }

    /// Ends the sources from which no more will be heard, and says whether there were any.
    pub fn abandon(&mut self, is_gone: impl Fn(Id, Host) -> bool, now: Instant) -> bool {
        let sources = self.sinks.iter().flat_map(|sink| &sink.sources);
        let gone =
            Vec::from_iter(sources.filter(|(source, host)| is_gone(source.id, **host)).map(|(&source, _)| source));
        gone.iter().for_each(|&source| self.push(source, &[], now));
        !gone.is_empty()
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
        self.sinks.iter().all(|sink| sink.sources.is_empty() && sink.merger.is_settled())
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
                    self.sources.clear();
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
