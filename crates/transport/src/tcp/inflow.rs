//! Cutting a stream of bytes into frames. It owns no socket, and trusts nothing that it reads.

use std::io::{self, IoSliceMut, Read};

use bytemuck::{Pod, Zeroable};

use crate::{Header, ProcessId, Receiver};

/// A long message goes in frames of this size, between which other traffic gets its turn.
pub const MAX_PAYLOAD: usize = 1 << 20;
/// One read takes this much, unless a frame is known to be longer. More would copy more of a long payload twice.
const READ_BYTES: usize = 20 << 10;
/// A shorter rest of a payload is not worth a place of its own.
const MIN_LANDING: usize = 4 << 10;

/// What precedes each payload.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Prefix {
    pub header: Header,
    /// The payload's length, and flags.
    pub word: u32,
}

/// The sender's kernel may hold the next frames back until this one is acknowledged.
pub const IN_BURST: u32 = 1 << 31;
/// The whole word of the last frame of a connection. The header's first word is 1 if its sender is leaving for good.
pub const GOODBYE: u32 = 1 << 30;
/// The whole word of a frame after which the stream may end with no goodbye, or go on.
pub const RESTING: u32 = GOODBYE | IN_BURST;
const PREFIX: usize = size_of::<Prefix>();

/// Why a stream has no more frames.
#[derive(Debug)]
pub enum End {
    Goodbye { is_final: bool },
    Malformed,
    Lost(io::Error),
}

/// A payload on its way into the receiver's own memory.
struct Landing {
    header: Header,
    at: *mut u8,
    len: usize,
    filled: usize,
}

#[derive(Default)]
pub struct Inflow {
    /// It starts with a frame, or with what follows the landing.
    buffer: Vec<u8>,
    filled: usize,
    /// The length of the first frame in the buffer, if the receiver has no place for it.
    awaited: usize,
    landing: Option<Landing>,
    /// How many bytes are still to be dropped at the start.
    pub skipped: usize,
    /// Whether the latest frame was [`IN_BURST`].
    pub is_in_burst: bool,
    /// Whether it was [`RESTING`].
    pub is_resting: bool,
}

impl Inflow {
    /// Reads once, and hands over the frames that are whole. Returns whether there was anything to read.
    pub fn pump(&mut self, mut source: impl Read, from: u32, receiver: &mut dyn Receiver) -> Result<bool, End> {
        // After a long payload another is likely, so only its prefix is read ahead.
        let end = if self.landing.is_some() { PREFIX } else { READ_BYTES.max(self.awaited + PREFIX) };
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        let room = &mut self.buffer[self.filled..end];
        let read = match &self.landing {
            None => source.read(room),
            Some(Landing { at, len, filled, .. }) => {
                // SAFETY: the receiver keeps its place valid until it is told that the payload has landed.
                let rest = unsafe { std::slice::from_raw_parts_mut(at.add(*filled), len - filled) };
                source.read_vectored(&mut [IoSliceMut::new(rest), IoSliceMut::new(room)])
            }
        };
        let mut count = match read {
            Ok(0) => return Err(End::Lost(io::Error::other("it ended without MPI_Finalize"))),
            Ok(count) => count,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(false),
            Err(error) => return Err(End::Lost(error)),
        };
        if let Some(landing) = &mut self.landing {
            let part = count.min(landing.len - landing.filled);
            landing.filled += part;
            count -= part;
        }
        if let Some(landing) = self.landing.take_if(|landing| landing.filled == landing.len) {
            receiver.landed(ProcessId(from), &landing.header, landing.len);
        }
        self.filled += count;
        self.cut(from, receiver).map(|()| true)
    }

    fn cut(&mut self, from: u32, receiver: &mut dyn Receiver) -> Result<(), End> {
        let dropped = self.skipped.min(self.filled);
        self.skipped -= dropped;
        let mut rest = &self.buffer[dropped..self.filled];
        while let Some((prefix, after)) = rest.split_at_checked(PREFIX) {
            let Prefix { header, word } = bytemuck::pod_read_unaligned(prefix);
            let len = (word & !IN_BURST) as usize;
            self.is_resting = word == RESTING;
            if self.is_resting {
                rest = after;
                continue;
            } else if len > MAX_PAYLOAD {
                return Err(if word == GOODBYE { End::Goodbye { is_final: header[0] == 1 } } else { End::Malformed });
            }
            self.is_in_burst = word & IN_BURST != 0;
            if let Some((payload, next)) = after.split_at_checked(len) {
                if !receiver.receive(ProcessId(from), &header, payload) {
                    return Err(End::Malformed);
                }
                (rest, self.awaited) = (next, 0);
            } else if len - after.len() >= MIN_LANDING
                && let Some(at) = receiver.place(ProcessId(from), &header, len)
            {
                // SAFETY: the place has room for `len` bytes, which is more than have come.
                unsafe { at.copy_from_nonoverlapping(after.as_ptr(), after.len()) };
                self.landing = Some(Landing { header, at, len, filled: after.len() });
                (rest, self.awaited) = (&[], 0);
            } else {
                self.awaited = PREFIX + len;
                break;
            }
        }
        let used = self.filled - rest.len();
        if used > 0 {
            self.buffer.copy_within(used..self.filled, 0);
            self.filled -= used;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// Lists frames, and gives a place to half of those that ask.
    struct Recorder {
        rng: Rng,
        place: Vec<u8>,
        frames: Vec<(Header, Vec<u8>)>,
    }

    impl Receiver for Recorder {
        fn receive(&mut self, _: ProcessId, header: &Header, payload: &[u8]) -> bool {
            self.frames.push((*header, payload.to_vec()));
            true
        }

        fn place(&mut self, _: ProcessId, _: &Header, len: usize) -> Option<*mut u8> {
            self.place = vec![0xee; len + PREFIX];
            self.rng.bool().then_some(self.place.as_mut_ptr())
        }

        fn landed(&mut self, _: ProcessId, header: &Header, len: usize) {
            assert_eq!(self.place[len..], [0xee; PREFIX]);
            self.frames.push((*header, self.place[..len].to_vec()));
        }

        fn read_ended(&mut self, _: u32, _: bool) {
            unreachable!("TCP has no reads");
        }
    }

    /// The frames before the first that is cut short or too long, and whether it is too long.
    fn model(mut stream: &[u8]) -> (Vec<(Header, Vec<u8>)>, bool) {
        let mut frames = Vec::new();
        while let Some(Prefix { header, word }) = stream.get(..PREFIX).map(bytemuck::pod_read_unaligned) {
            let len = (word & !IN_BURST) as usize;
            let Some(payload) = stream[PREFIX..].get(..len).filter(|_| len <= MAX_PAYLOAD) else {
                return (frames, len > MAX_PAYLOAD);
            };
            frames.push((header, payload.to_vec()));
            stream = &stream[PREFIX + len..];
        }
        (frames, false)
    }

    #[test]
    fn a_stream_gives_the_same_frames_however_it_is_cut_or_spoilt() {
        for seed in 0..1000 {
            let (mut rng, mut stream) = (Rng::with_seed(seed), Vec::new());
            for _ in 0..rng.usize(..12) {
                let most = [0, 100, 100, 30_000, 30_000, 200_000][rng.usize(..6)];
                let mut payload =
                    vec![0; if rng.u8(..) == 0 { MAX_PAYLOAD + rng.usize(..2) } else { rng.usize(..=most) }];
                rng.fill(&mut payload);
                let noise = if rng.u8(..10) == 0 { 1 << rng.u32(..32) } else { 0 };
                let prefix = Prefix { header: [rng.u32(..); 7], word: payload.len() as u32 ^ noise };
                stream.extend([bytemuck::bytes_of(&prefix), &payload].concat());
            }
            let (mut inflow, mut rest) = (Inflow::default(), &stream[..]);
            let mut recorder = Recorder { rng: rng.fork(), place: Vec::new(), frames: Vec::new() };
            let end = loop {
                let most = [3, 50, 5000, 100_000][rng.usize(..4)];
                let mut part = &rest[..rng.usize(1..most).min(rest.len())];
                let len = part.len();
                if let Err(end) = inflow.pump(&mut part, 0, &mut recorder) {
                    break end;
                }
                rest = &rest[len - part.len()..];
            };
            assert!((recorder.frames, !matches!(end, End::Lost(_))) == model(&stream), "seed {seed}");
        }
    }
}
