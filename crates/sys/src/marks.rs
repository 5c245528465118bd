//! Marks in the output of a process of fine-grain ranks, by which the launcher keeps their unfinished lines apart.

use std::os::fd::AsFd;

use rustix::fs::{FileType, Mode};

const START: [u8; 8] = *b"\0tutti\x1e\0";
/// The start, the content, and a check of the content. A file that only holds `START`, as this code does, has no mark.
const BYTES: usize = 24;
/// A pipe from which the launcher takes marks out has this mode, which is the usual one with the sticky bit.
const PIPE_MODE: u32 = 0o1600;

/// Each names a rank of the process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    /// The rank's turn has ended, and the line that is unfinished is its own.
    Pause(u32),
    /// The same, but the rank will not mark the rest of that line, so it must be shown now.
    Abandon(u32),
    /// What follows, until one of those two, is the rank's.
    Resume(u32),
}

/// Tells the writers of a pipe that they may send marks. Where that fails, they send none.
pub fn invite(pipe: impl AsFd) {
    let _ = rustix::fs::fchmod(pipe, Mode::from_raw_mode(PIPE_MODE));
}

/// Whether a file of this mode is such a pipe.
pub fn are_read_from(mode: u32) -> bool {
    mode == FileType::Fifo.as_raw_mode() | PIPE_MODE
}

fn check_of(content: u64) -> u64 {
    (!content).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Mark {
    pub fn encode(self) -> Vec<u8> {
        let (kind, rank) = match self {
            Self::Pause(rank) => (0, rank),
            Self::Abandon(rank) => (1, rank),
            Self::Resume(rank) => (2, rank),
        };
        let content = kind << 32 | u64::from(rank);
        [START, content.to_le_bytes(), check_of(content).to_le_bytes()].concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (&[START, content, check], _) = bytes.as_chunks() else { return None };
        let content = Some(u64::from_le_bytes(content)).filter(|&it| check_of(it) == u64::from_le_bytes(check))?;
        [Self::Pause, Self::Abandon, Self::Resume].get((content >> 32) as usize).map(|mark| mark(content as u32))
    }

    /// The text before the first mark, that mark, and the rest.
    pub fn split(bytes: &[u8]) -> Option<(&[u8], Self, &[u8])> {
        // Text has no such byte, and this search is the fast one.
        if !bytes.contains(&START[0]) {
            return None;
        }
        let (at, mark) = bytes.windows(BYTES).enumerate().find_map(|(at, window)| Some((at, Self::decode(window)?)))?;
        Some((&bytes[..at], mark, &bytes[at + BYTES..]))
    }
}
