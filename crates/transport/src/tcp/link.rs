//! A connection whose two ends have proved who they are.

use std::io::{self, IoSlice};
use std::net::{SocketAddr, TcpStream};

use rustix::event::epoll::EventFlags;
use rustix::io::Errno;
use rustix::net::{self, SendAncillaryBuffer, SendFlags};

use super::inflow::{End, GOODBYE, IN_BURST, Inflow, Prefix, RESTING};
use crate::{Header, Receiver, Room};

/// This many short frames with no poll between them start a burst. The kernel then gathers what is written while
/// earlier data is unacknowledged, and the receiver acknowledges as soon as it has read. A poll ends the burst.
const BURST_AFTER: u32 = 3;
const SHORT: usize = 1024;
const NOTHING: *const [u8] = &[];

pub struct Link {
    pub stream: TcpStream,
    pub process: u32,
    pub address: SocketAddr,
    inflow: Inflow,
    /// The frame that is being written: its prefix with any payload that was copied, and any that was lent.
    staged: Vec<u8>,
    lent: *const [u8],
    written: usize,
    /// Short frames since the last poll.
    run: u32,
    /// A failed write. It counts only if no goodbye is still to be read.
    write_error: Option<io::Error>,
    /// A goodbye, or a word of rest, that waits for the frame before it.
    farewell: Option<Prefix>,
    /// Whether the last frame that was sent is [`RESTING`].
    is_resting: bool,
    pub is_closing: bool,
    pub has_heard_goodbye: bool,
    /// What the poller watches for.
    pub watched: EventFlags,
}

impl Link {
    pub fn new(stream: TcpStream, process: u32, address: SocketAddr) -> Self {
        Self {
            stream,
            process,
            address,
            inflow: Inflow::default(),
            staged: Vec::new(),
            lent: NOTHING,
            written: 0,
            run: 0,
            write_error: None,
            farewell: None,
            is_resting: false,
            is_closing: false,
            has_heard_goodbye: false,
            watched: EventFlags::IN,
        }
    }

    /// Drops the first `bytes` that arrive.
    pub fn skip(&mut self, bytes: usize) {
        self.inflow.skipped = bytes;
    }

    /// Whether the kernel has yet to take a part of the last frame.
    pub fn holds(&self) -> bool {
        !self.staged.is_empty()
    }

    /// Whether the other host has all that was sent.
    pub fn is_delivered(&self) -> bool {
        !self.holds() && tutti_sys::tcp::is_delivered(&self.stream)
    }

    pub fn has_run(&self) -> bool {
        self.run > 0
    }

    fn is_in_burst(&self) -> bool {
        self.run >= BURST_AFTER
    }

    /// Sends a frame whose payload is `copied` bytes written by `fill`, and then `lent`.
    ///
    /// # Safety
    /// The link must hold no frame, and `lent` must stay valid while it holds this one.
    pub unsafe fn send(&mut self, header: Header, copied: usize, fill: &mut dyn FnMut(Room), lent: *const [u8]) {
        let len = copied + lent.len();
        self.is_resting = false;
        if len > SHORT {
            self.end_burst();
        } else {
            self.run = self.run.saturating_add(1);
        }
        let word = len as u32 | if self.is_in_burst() { IN_BURST } else { 0 };
        self.staged.extend_from_slice(bytemuck::bytes_of(&Prefix { header, word }));
        if copied > 0 {
            self.staged.reserve(copied);
            fill(Room::plain(self.staged.spare_capacity_mut().as_mut_ptr().cast(), copied));
            // SAFETY: whoever takes a room fills it.
            unsafe { self.staged.set_len(self.staged.len() + copied) };
        }
        self.lent = lent;
        self.flush();
        if self.run == BURST_AFTER {
            // Only now, since the receiver must see one frame of the burst to know of it. A failure costs only speed.
            let _ = self.stream.set_nodelay(false);
        }
    }

    pub fn end_burst(&mut self) {
        if self.is_in_burst() {
            // This also sends what has gathered. It fails only on a broken socket, which a read will report.
            let _ = self.stream.set_nodelay(true);
        }
        self.run = 0;
    }

    /// Writes as much as the kernel takes. Returns whether that was anything.
    pub fn flush(&mut self) -> bool {
        if !self.holds() {
            return false;
        }
        // SAFETY: the lender keeps it valid while the frame is held.
        let lent = unsafe { &*self.lent };
        let (total, first) = (self.staged.len() + lent.len(), self.written.min(self.staged.len()));
        let parts = [&self.staged[first..], &lent[self.written - first..]];
        let wrote = match parts {
            [only, []] | [[], only] => net::send(&self.stream, only, SendFlags::NOSIGNAL),
            _ => net::sendmsg(
                &self.stream,
                &parts.map(IoSlice::new),
                &mut SendAncillaryBuffer::default(),
                SendFlags::NOSIGNAL,
            ),
        };
        match wrote {
            Ok(count) => self.written += count,
            Err(Errno::AGAIN) => return false,
            Err(error) => {
                self.write_error.get_or_insert(error.into());
                self.written = total;
            }
        }
        if self.written == total {
            self.staged.clear();
            (self.lent, self.written) = (NOTHING, 0);
            self.write_farewell();
        }
        true
    }

    /// Takes no more frames to send. The other end answers with its own goodbye.
    pub fn say_goodbye(&mut self, is_final: bool) {
        if !std::mem::replace(&mut self.is_closing, true) {
            self.end_burst();
            self.farewell = Some(Prefix { header: [is_final.into(), 0, 0, 0, 0, 0, 0], word: GOODBYE });
            self.write_farewell();
        }
    }

    /// Says that this process may end without another word.
    pub fn rest(&mut self) {
        if !self.is_closing && !std::mem::replace(&mut self.is_resting, true) {
            self.end_burst();
            self.farewell = Some(Prefix { header: Header::default(), word: RESTING });
            self.write_farewell();
        }
    }

    /// Whether the end of the stream is no failure.
    pub fn may_end(&self) -> bool {
        self.is_closing || self.inflow.is_resting
    }

    fn write_farewell(&mut self) {
        if let Some(farewell) = self.farewell.take_if(|_| self.staged.is_empty()) {
            self.staged.extend_from_slice(bytemuck::bytes_of(&farewell));
            self.flush();
        }
    }

    /// Hands over the frames that have come. Returns whether any bytes had.
    pub fn read(&mut self, receiver: &mut dyn Receiver) -> Result<bool, End> {
        if self.has_heard_goodbye {
            return Ok(false);
        }
        match self.inflow.pump(&self.stream, self.process, receiver) {
            Ok(true) if self.inflow.is_in_burst => {
                tutti_sys::tcp::acknowledge(&self.stream);
                Ok(true)
            }
            Err(End::Lost(cause)) => Err(End::Lost(self.write_error.take().unwrap_or(cause))),
            outcome => outcome,
        }
    }
}
