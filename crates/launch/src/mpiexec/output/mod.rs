//! Carries the ranks' output to ours. A slow reader slows the ranks that write, but never blocks the launcher.

mod files;
pub mod lines;
pub mod pattern;
pub mod style;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::os::fd::BorrowedFd;
use std::rc::Rc;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use rustix::pipe::PIPE_BUF;
use rustix::stdio::{stderr, stdout};

use crate::hosts::Host;
use crate::message::{Flow, Id, Share, Source};
use files::Files;
use lines::{Label, Merger};
use pattern::Origin;
use style::Style;

/// Past this backlog the ranks' pipes are left to fill.
const BACKLOG_MAX: usize = 256 << 10;

/// Our standard output or standard error.
struct Sink {
    descriptor: BorrowedFd<'static>,
    /// The most that can be written without blocking once `poll` finds room. The descriptor is shared with
    /// other processes, so it must not be made non-blocking.
    write_max: usize,

    merger: Merger,
    error: Option<Errno>,
}

pub struct Output {
    /// Output first and errors last. There is only one if both go to the same place, lest their lines mix.
    sinks: Vec<Sink>,
    files: Files,
    /// Those that have not ended, and where they are.
    sources: BTreeMap<Source, Host>,
    style: Style,
    label: Option<Label>,
    /// What labels are made from, if there are any.
    origins: Rc<RefCell<BTreeMap<Id, Origin>>>,
    start: Instant,
}

impl Output {
    pub fn new(style: Style) -> io::Result<Self> {
        let origins = Rc::<RefCell<BTreeMap<Id, Origin>>>::default();
        let label = style.prefix().map(|pattern| {
            let origins = origins.clone();
            Rc::new(move |id| pattern.expand(&origins.borrow()[&id]).into_encoded_bytes()) as Label
        });
        let mut streams = vec![(stdout(), fstat(stdout())?), (stderr(), fstat(stderr())?)];
        streams.dedup_by_key(|(_, stat)| (stat.st_dev, stat.st_ino));
        let sinks = Vec::from_iter(streams.into_iter().map(|(descriptor, stat)| Sink {
            descriptor,
            write_max: if FileType::from_raw_mode(stat.st_mode).is_file() { usize::MAX } else { PIPE_BUF },
            merger: Merger::new(label.clone()),
            error: None,
        }));
        Ok(Self {
            sinks,
            files: Files::default(),
            sources: BTreeMap::new(),
            style,
            label,
            origins,
            start: Instant::now(),
        })
    }

    /// Expects the two streams of a rank of `share`, in a world of `size`.
    pub fn open(&mut self, id: Id, size: u32, share: &Share) {
        let origin = Origin { id, size, host: share.host, host_name: share.name.clone(), start: self.start };
        for is_errors in [false, true] {
            let source = Source { id, is_errors };
            if let Some(pattern) = &self.style.files[self.stream_for(is_errors)] {
                self.files.open(source, pattern.expand(&origin).into());
            }
            self.sources.insert(source, share.host);
        }
        if self.label.is_some() {
            self.origins.borrow_mut().insert(id, origin);
        }
    }

    /// Whether a rank's stream counts as its output, 0, or as its errors, 1.
    fn stream_for(&self, is_errors: bool) -> usize {
        usize::from(is_errors && !self.style.merges_errors)
    }

    /// The index of the sink that shows a rank's stream, unless that goes only to a file.
    fn sink_for(&self, is_errors: bool) -> Option<usize> {
        let stream = self.stream_for(is_errors);
        (self.style.files[stream].is_none() || self.style.copies).then(|| stream.min(self.sinks.len() - 1))
    }

    /// What is to become of the ranks' output, and of their errors.
    pub fn flow(&self) -> [Flow; 2] {
        [false, true].map(|is_errors| match self.sink_for(is_errors).map(|sink| &self.sinks[sink]) {
            Some(sink) if sink.error.is_some() => Flow::Closed,
            Some(sink) if sink.is_full() => Flow::Held,
            _ => Flow::Open,
        })
    }

    /// Those of our own streams that have text waiting for room.
    pub fn backlogged(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.sinks.iter().filter(|sink| !sink.merger.ready.is_empty()).map(|sink| sink.descriptor)
    }

    /// Takes what a source has written. No bytes at all mean that it has ended.
    pub fn push(&mut self, source: Source, bytes: &[u8], now: Instant) {
        if !self.sources.contains_key(&source) {
            return;
        }
        if let Some(sink) =
            self.sink_for(source.is_errors).map(|sink| &mut self.sinks[sink]).filter(|sink| sink.error.is_none())
        {
            sink.merger.push(source, bytes, now);
        }
        self.files.push(source, bytes, now, || Merger::new(self.label.clone()));
        if bytes.is_empty() {
            self.sources.remove(&source);
        }
    }

    /// Ends the sources from which no more will be heard, and says whether there were any.
    pub fn abandon(&mut self, is_gone: impl Fn(Source, Host) -> bool, now: Instant) -> bool {
        let gone = Vec::from_iter(
            self.sources.iter().filter(|(source, host)| is_gone(**source, **host)).map(|(&source, _)| source),
        );
        gone.iter().for_each(|&source| self.push(source, &[], now));
        !gone.is_empty()
    }

    /// The same for a world that could not be started, which leaves older files as they are.
    pub fn cancel(&mut self, world: u32, now: Instant) {
        self.sources.keys().filter(|source| source.id.world == world).for_each(|&source| self.files.cancel(source));
        self.abandon(|source, _| source.id.world == world, now);
    }

    /// Writes what is due and fits, and says when more falls due.
    pub fn flush(&mut self, now: Instant) -> Option<Instant> {
        let due = self.sinks.iter_mut().filter_map(|sink| sink.flush(now)).min();
        // The hosts close these pipes, and report no end.
        if let flow @ ([Flow::Closed, _] | [_, Flow::Closed]) = self.flow() {
            self.abandon(|source, _| flow[usize::from(source.is_errors)] == Flow::Closed, now);
        }
        due.into_iter().chain(self.files.flush(now)).min()
    }

    /// Adds a line of the launcher's own to standard error.
    pub fn announce(&mut self, line: &str) {
        self.sinks.last_mut().expect("there is a sink").merger.announce(line);
    }

    /// Whether every source has ended, and all that they wrote is queued or written.
    pub fn is_exhausted(&self) -> bool {
        self.sources.is_empty() && self.files.is_settled() && self.sinks.iter().all(|sink| sink.merger.is_settled())
    }

    /// Why a file could not be written, the first time that this is asked.
    pub fn file_error(&mut self) -> Option<String> {
        self.files.error.take()
    }

    /// Why output could not be written, if so.
    pub fn error(&self) -> Option<Errno> {
        self.sinks.iter().find_map(|sink| sink.error)
    }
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
