//! Long blocks between the root of a gather or a scatter and the ranks of another host. They pass through that host's
//! leader, a piece at a time, so the root has one stream for each host.

use super::Call;
use super::call::Pending;
use crate::{Buffer, Result};

const PIECE_BYTES: usize = 512 << 10;

/// The rank through which the long block of `rank` passes, if it does not go straight.
pub fn leader_between(call: &Call, rank: u32, root: u32) -> Option<u32> {
    let hierarchy = call.placement().hierarchy()?;
    let [host, root_host] = [rank, root].map(|rank| hierarchy.host_of(call.comm(), rank));
    Some(hierarchy.hosts[host as usize].get(0)).filter(|&leader| leader != rank && host != root_host)
}

/// The messages in which the long `block` of `rank` travels.
pub fn pieces<'b>(call: &Call, block: &'b Buffer, rank: u32, root: u32) -> impl Iterator<Item = Buffer> + use<'b> {
    let most = if leader_between(call, rank, root).is_some() { PIECE_BYTES } else { block.len() };
    (0..block.len()).step_by(most).map(move |offset| block.slice(offset, most.min(block.len() - offset)))
}

/// A leader's two buffers, of which one fills while the other empties.
pub struct Relay<'a> {
    call: &'a Call,
    /// Oldest first, each with the send that uses it.
    buffers: Vec<(Buffer, Pending<'a>)>,
}

impl<'a> Relay<'a> {
    pub fn new(call: &'a Call) -> Self {
        Self { call, buffers: Vec::new() }
    }

    /// Passes a block of `len` bytes on.
    pub async fn pass(&mut self, len: usize, from: u32, to: u32) -> Result<()> {
        for offset in (0..len).step_by(PIECE_BYTES) {
            let buffer = if self.buffers.len() < 2 {
                self.call.scratch(PIECE_BYTES)?
            } else {
                let (buffer, send) = self.buffers.remove(0);
                send.await.map(|()| buffer)?
            };
            let piece = buffer.slice(0, PIECE_BYTES.min(len - offset));
            self.call.recv(&piece, from).await?;
            self.buffers.push((buffer, self.call.send(&piece, to)));
        }
        Ok(())
    }

    pub async fn finish(self) -> Result<()> {
        for (_, send) in self.buffers {
            send.await?;
        }
        Ok(())
    }
}
