//! Merges the ranks' output into one stream of whole lines.
//!
//! An unfinished line is held back, but only briefly, since it may be a prompt. Once its start has been shown,
//! the other ranks wait a while for its end. No byte is added or changed unless lines are tagged.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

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

/// What a source has written and we have not yet let through.
struct Held {
    bytes: Vec<u8>,
    /// How many of the bytes make whole lines.
    whole: usize,
    since: Instant,
    patience: Duration,
    ended: bool,
}

#[derive(Default)]
pub struct Merger {
    tagged: bool,
    held: BTreeMap<Source, Held>,
    /// The source whose unfinished line was the last thing shown, if it may yet finish it.
    speaker: Option<Source>,
    mid_line: bool,
    /// The merged stream, for the caller to take from.
    pub ready: VecDeque<u8>,
}

impl Merger {
    pub fn new(tagged: bool) -> Self {
        Self { tagged, ..Self::default() }
    }

    /// Takes what a source has written. No bytes at all mean that it has ended.
    pub fn push(&mut self, source: Source, bytes: &[u8], now: Instant) {
        let empty = Held { bytes: Vec::new(), whole: 0, since: now, patience: PROMPT_DELAY, ended: false };
        let held = self.held.entry(source).or_insert(empty);
        if let Some(last) = bytes.iter().rposition(|&byte| byte == b'\n') {
            held.whole = held.bytes.len() + last + 1;
        }
        held.bytes.extend_from_slice(bytes);
        held.patience = if bytes.len().is_multiple_of(STDIO_BUFFER) { BUFFER_DELAY } else { PROMPT_DELAY };
        held.ended = bytes.is_empty();
        self.release(source, now);
    }

    /// Lets through whatever has waited long enough, and says when more will have.
    pub fn advance(&mut self, now: Instant) -> Option<Instant> {
        let sources: Vec<_> = self.held.keys().copied().collect();
        sources.into_iter().for_each(|source| self.release(source, now));
        self.held.iter().map(|(&source, held)| self.due(source, held)).min()
    }

    /// Whether nothing is held back.
    pub fn is_settled(&self) -> bool {
        self.held.is_empty()
    }

    /// Adds a line of the launcher's own.
    pub fn announce(&mut self, line: &str) {
        self.break_line();
        self.ready.extend(line.bytes().chain([b'\n']));
    }

    /// When some of what a source holds may go.
    fn due(&self, source: Source, held: &Held) -> Instant {
        let own = if held.whole > 0 || held.ended { Duration::ZERO } else { held.patience };
        held.since
            + match self.speaker {
                _ if held.bytes.len() >= HELD_MAX || held.bytes.is_empty() => Duration::ZERO,
                Some(speaker) if speaker == source => Duration::ZERO,
                Some(_) => own.max(TURN_DELAY),
                None => own,
            }
    }

    fn release(&mut self, source: Source, now: Instant) {
        let Some(mut held) = self.held.remove(&source) else { return };
        if self.due(source, &held) <= now {
            let length = if held.whole == 0 || held.ended { held.bytes.len() } else { held.whole };
            self.show(source, held.bytes.drain(..length).as_slice());
            if held.ended {
                self.speaker.take_if(|speaker| *speaker == source);
            }
            (held.whole, held.since) = (0, now);
        }
        if !held.bytes.is_empty() {
            self.held.insert(source, held);
        }
    }

    fn show(&mut self, source: Source, bytes: &[u8]) {
        let Some(&last) = bytes.last() else { return };
        if self.tagged {
            if self.speaker != Some(source) {
                self.break_line();
            }
            let Id { world, rank } = source.id;
            let tag = if world == 0 { format!("[{rank}] ") } else { format!("[{world}.{rank}] ") };
            for line in bytes.split_inclusive(|&byte| byte == b'\n') {
                if !std::mem::take(&mut self.mid_line) {
                    self.ready.extend(tag.as_bytes());
                }
                self.ready.extend(line);
            }
        } else {
            self.ready.extend(bytes);
        }
        self.mid_line = last != b'\n';
        self.speaker = self.mid_line.then_some(source);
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
        let (mut merger, start) = (Merger::new(tagged), Instant::now());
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

    #[test]
    fn an_unfinished_last_line_is_shown_as_it_is() {
        let writes = [(0, 0, "a\nb"), (0, 0, ""), (0, 1, "c"), (0, 1, "")];
        assert_eq!(merged(false, &writes, 0), "a\nbc");
        assert_eq!(merged(true, &writes, 0), "[0] a\n[0] b\n[1] c");
    }
}
