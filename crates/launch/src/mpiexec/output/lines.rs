//! Merges the ranks' output into one stream of whole lines.
//!
//! An unfinished line is held back, but only briefly, since it may be a prompt. Once its start has been shown,
//! the other ranks wait a while for its end. No byte is added or changed unless lines are labelled.
//!
//! Fine-grain ranks share their process's pipes, and send a [`Mark`] wherever a turn cuts a line.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use tutti_sys::marks::Mark;

use crate::message::{Id, Source};

/// How long an unfinished line is held back.
const PROMPT_DELAY: Duration = Duration::from_millis(100);
/// The same when it ends where C's `stdio` cuts full buffers, and so is hardly a prompt.
const BUFFER_DELAY: Duration = Duration::from_secs(30);
const STDIO_BUFFER: usize = 4096;
/// How long others wait for the end of a line whose start has been shown.
const TURN_DELAY: Duration = Duration::from_secs(1);
/// No more than this is held back for one source.
const HELD_MAX: usize = 4 << 20;

/// A source, or one of its fine-grain ranks that has left a line unfinished.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Writer {
    source: Source,
    rank: Option<u32>,
}

/// What a writer has written and we have not yet let through.
struct Held {
    bytes: Vec<u8>,
    /// How many of the bytes make whole lines.
    whole: usize,
    since: Instant,
    patience: Duration,
    ended: bool,
}

/// Gives the text that starts a rank's line.
pub type Label = Rc<dyn Fn(Id) -> Vec<u8>>;

#[derive(Default)]
pub struct Merger {
    label: Option<Label>,
    held: BTreeMap<Writer, Held>,
    /// The fine-grain ranks that are going on with their lines.
    resumed: BTreeMap<Source, u32>,
    /// The writer whose unfinished line was the last thing shown, if it may yet finish it.
    speaker: Option<Writer>,
    mid_line: bool,
    /// The merged stream, for the caller to take from.
    pub ready: VecDeque<u8>,
}

impl Merger {
    pub fn new(label: Option<Label>) -> Self {
        Self { label, ..Self::default() }
    }

    /// Takes what a source has written. No bytes at all mean that it has ended.
    pub fn push(&mut self, source: Source, mut bytes: &[u8], now: Instant) {
        if bytes.is_empty() {
            return self.end(source, now);
        }
        while let Some((text, mark, rest)) = Mark::split(bytes) {
            self.append(source, text, now);
            match mark {
                Mark::Resume(rank) => _ = self.resumed.insert(source, rank),
                Mark::Pause(rank) => self.pause(source, rank, false, now),
                Mark::Abandon(rank) => self.pause(source, rank, true, now),
            }
            bytes = rest;
        }
        self.append(source, bytes, now);
    }

    fn held_for(&mut self, writer: Writer, now: Instant) -> &mut Held {
        let empty = Held { bytes: Vec::new(), whole: 0, since: now, patience: PROMPT_DELAY, ended: false };
        self.held.entry(writer).or_insert(empty)
    }

    fn append(&mut self, source: Source, bytes: &[u8], now: Instant) {
        if bytes.is_empty() {
            return;
        }
        let writer = Writer { source, rank: self.resumed.get(&source).copied() };
        let held = self.held_for(writer, now);
        if let Some(last) = bytes.iter().rposition(|&byte| byte == b'\n') {
            if writer.rank.is_some() && held.whole == 0 {
                held.since = now;
            }
            held.whole = held.bytes.len() + last + 1;
        }
        held.bytes.extend_from_slice(bytes);
        held.patience = if bytes.len().is_multiple_of(STDIO_BUFFER) { BUFFER_DELAY } else { PROMPT_DELAY };
        self.release(writer, now);
    }

    /// Leaves the rank with its unfinished line, and the source with the whole lines, so that those stay in order.
    fn pause(&mut self, source: Source, rank: u32, is_abandoned: bool, now: Instant) {
        let (common, own) = (Writer { source, rank: None }, Writer { source, rank: Some(rank) });
        let writer = Writer { source, rank: self.resumed.remove(&source) };
        if self.speaker == Some(writer) {
            self.speaker = Some(if is_abandoned { common } else { own });
        }
        let Some(mut held) = self.held.remove(&writer) else { return };
        let unfinished = held.bytes.split_off(held.whole);
        if !held.bytes.is_empty() {
            self.held_for(common, held.since);
            self.append(source, &held.bytes, now);
        }
        if is_abandoned {
            self.show(common, &unfinished);
        } else if !unfinished.is_empty() {
            self.held_for(own, held.since).bytes.extend(unfinished);
        }
    }

    /// How many of a source's fine-grain ranks have text held back, counting up to two.
    fn ranks_held(&self, source: Source) -> usize {
        self.held.range(Writer { source, rank: Some(0) }..=Writer { source, rank: Some(u32::MAX) }).take(2).count()
    }

    fn end(&mut self, source: Source, now: Instant) {
        self.resumed.remove(&source);
        let own = self.held.range_mut(Writer { source, rank: None }..=Writer { source, rank: Some(u32::MAX) });
        let mut writers = Vec::new();
        for (&writer, held) in own {
            held.ended = true;
            writers.push(writer);
        }
        // The line whose start has been shown goes first.
        writers.sort_by_key(|&writer| Some(writer) != self.speaker);
        self.speaker.take_if(|speaker| speaker.source == source && !self.held.contains_key(speaker));
        writers.into_iter().for_each(|writer| self.release(writer, now));
    }

    /// Lets through whatever has waited long enough, and says when more will have.
    pub fn advance(&mut self, now: Instant) -> Option<Instant> {
        let writers: Vec<_> = self.held.keys().copied().collect();
        writers.into_iter().for_each(|writer| self.release(writer, now));
        self.held.iter().map(|(&writer, held)| self.due(writer, held)).min()
    }

    /// Whether nothing is held back.
    pub fn is_settled(&self) -> bool {
        self.held.is_empty()
    }

    pub fn is_mid_line(&self) -> bool {
        self.mid_line
    }

    /// Adds a line of the launcher's own.
    pub fn announce(&mut self, line: &str) {
        self.break_line();
        self.ready.extend(line.bytes().chain([b'\n']));
    }

    /// When some of what a writer holds may go.
    fn due(&self, writer: Writer, held: &Held) -> Instant {
        let own = match writer.rank {
            _ if held.whole > 0 || held.ended => Duration::ZERO,
            None => held.patience,
            // Each rank may need a turn before the line goes on, and several such lines are hardly prompts.
            Some(_) if self.ranks_held(writer.source) > 1 => BUFFER_DELAY,
            Some(_) => TURN_DELAY,
        };
        held.since
            + match self.speaker {
                _ if held.bytes.len() >= HELD_MAX || held.bytes.is_empty() => Duration::ZERO,
                Some(speaker) if speaker == writer => Duration::ZERO,
                Some(_) => own.max(TURN_DELAY),
                None => own,
            }
    }

    fn release(&mut self, writer: Writer, now: Instant) {
        if self.held.get(&writer).is_some_and(|held| self.due(writer, held) <= now)
            && let Some(mut held) = self.held.remove(&writer)
        {
            let length = if held.whole == 0 || held.ended { held.bytes.len() } else { held.whole };
            self.show(writer, held.bytes.drain(..length).as_slice());
            if held.ended {
                self.speaker.take_if(|speaker| *speaker == writer);
            }
            (held.whole, held.since) = (0, now);
            if !held.bytes.is_empty() {
                self.held.insert(writer, held);
            }
        }
    }

    fn show(&mut self, writer: Writer, bytes: &[u8]) {
        let Some(&last) = bytes.last() else { return };
        if let Some(label) = &self.label {
            let tag = label(writer.source.id);
            if self.speaker != Some(writer) {
                self.break_line();
            }
            for line in bytes.split_inclusive(|&byte| byte == b'\n') {
                if !std::mem::take(&mut self.mid_line) {
                    self.ready.extend(&tag);
                }
                self.ready.extend(line);
            }
        } else {
            self.ready.extend(bytes);
        }
        self.mid_line = last != b'\n';
        self.speaker = self.mid_line.then_some(writer);
    }

    fn break_line(&mut self) {
        if std::mem::take(&mut self.mid_line) {
            self.ready.push_back(b'\n');
        }
        self.speaker = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays writes, each `(millisecond, rank, text)`, and gives what has been shown by millisecond `until`.
    fn merged(tagged: bool, writes: &[(u64, u32, &str)], until: u64) -> String {
        let label: Label = Rc::new(|id| format!("[{}] ", id.rank).into());
        let (mut merger, start) = (Merger::new(tagged.then_some(label)), Instant::now());
        for tick in 0..=until {
            let now = start + Duration::from_millis(tick);
            for &(_, rank, text) in writes.iter().filter(|write| write.0 == tick) {
                merger.push(Source { id: Id { world: 0, rank }, is_errors: false }, text.as_bytes(), now);
            }
            merger.advance(now);
        }
        String::from_utf8(merger.ready.into()).unwrap()
    }

    #[test]
    fn pieces_of_a_line_are_joined() {
        assert_eq!(merged(false, &[(0, 0, "a\nb"), (1, 1, "c\n"), (2, 0, "d\n")], 2), "a\nc\nbd\n");
    }

    #[test]
    fn a_prompt_shows_and_keeps_its_line() {
        let writes = [(0, 0, "name? "), (200, 1, "other\n"), (500, 0, "thanks\n")];
        assert_eq!(merged(false, &writes, 400), "name? ");
        assert_eq!(merged(false, &writes, 500), "name? thanks\nother\n");
    }

    #[test]
    fn others_do_not_wait_for_ever() {
        let writes = [(0, 0, "name? "), (200, 1, "other\n"), (1500, 0, "thanks\n")];
        assert_eq!(merged(false, &writes, 1400), "name? other\n");
        assert_eq!(merged(true, &writes, 1500), "[0] name? \n[1] other\n[0] thanks\n");
    }

    #[test]
    fn the_tail_of_a_full_buffer_is_no_prompt() {
        let block = "x".repeat(STDIO_BUFFER);
        let writes = [(0, 0, &block[..]), (200, 1, "other\n"), (3000, 0, "\n")];
        assert_eq!(merged(false, &writes, 3000), format!("other\n{block}\n"));
    }

    /// What has been shown after each of some writes of one process, which come two seconds apart.
    fn shown(writes: &[&[&[u8]]]) -> Vec<String> {
        let (mut merger, mut now) = (Merger::new(None), Instant::now());
        let write = |pieces: &&[&[u8]]| {
            merger.push(Source { id: Id::FIRST, is_errors: false }, &pieces.concat(), now);
            now += Duration::from_secs(2);
            merger.advance(now);
            String::from_utf8(merger.ready.drain(..).collect()).unwrap()
        };
        writes.iter().map(write).collect()
    }

    #[test]
    fn fine_grain_ranks_keep_their_lines_apart() {
        let [pause, resume, abandon] =
            [Mark::Pause, Mark::Resume, Mark::Abandon].map(|mark| [0, 1].map(|rank| mark(rank).encode()));
        let both: &[&[u8]] = &[b"x\na", &pause[0], b"b", &pause[1], b"y\n"];
        let ends: &[&[u8]] = &[&resume[1], b"B\n", &abandon[1], b"z\n", &resume[0], b"A\n", &abandon[0]];
        assert_eq!(shown(&[both, ends]), ["x\ny\n", "bB\nz\naA\n"]);
        assert_eq!(shown(&[both, &[]]), ["x\ny\n", "ab"]);
        assert_eq!(shown(&[both, &[&resume[1], &abandon[1], b"B\n"]]), ["x\ny\n", "bB\na"]);
        let prompt: &[&[u8]] = &[b"name? ", &pause[0]];
        let answer: &[&[u8]] = &[b"other\n", &resume[0], b"thanks\n", &abandon[0]];
        assert_eq!(shown(&[prompt, answer]), ["name? ", "thanks\nother\n"]);
    }

    #[test]
    fn an_unfinished_last_line_is_shown_as_it_is() {
        let writes = [(0, 0, "a\nb"), (0, 0, ""), (0, 1, "c"), (0, 1, "")];
        assert_eq!(merged(false, &writes, 0), "a\nbc");
        assert_eq!(merged(true, &writes, 0), "[0] a\n[0] b\n[1] c");
    }
}
