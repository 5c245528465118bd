//! The end of `TUTTI_PROFILE`: the ranks' profiles are merged up a tree, and rank 0 passes the result on.

use std::io::{self, Write};

use tutti_boot::watch::Signal;
use tutti_trace::Profile;

use crate::{Buffer, Mode, Peer, Rank, Result};

/// Apart from that with which clocks are compared.
const TAG: i32 = 1;
/// How much of it one line to the launcher carries.
const PIECE_BYTES: usize = 32 << 10;

impl Rank {
    /// Collective over the world.
    pub(crate) fn hand_in_profile(&self) -> Result<()> {
        let rank = self.world().rank();
        let Some(mut profile) = self.recorder().and_then(|recorder| recorder.profile(rank)) else { return Ok(()) };
        // No message of the user's is on this side.
        let comm = self.world().local_side();
        let children = (0..rank.trailing_zeros().min(31)).map(|bit| rank + (1 << bit));
        for child in children.take_while(|&child| child < comm.size()).map(Peer::Rank) {
            let mut bytes = vec![0; comm.probe(child, Some(TAG), true)?.map_or(0, |status| status.bytes)];
            // SAFETY: the receive is complete before the bytes are read.
            comm.recv(&unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) }, child, Some(TAG))?.into_result()?;
            Profile::from_bytes(&bytes).into_iter().for_each(|theirs| profile.merge(theirs));
        }
        let (bytes, process) = (profile.to_bytes(), self.rank_state.process());
        if rank > 0 {
            // SAFETY: the send is complete before the bytes go.
            let buffer = unsafe { Buffer::bytes(bytes.as_ptr(), bytes.len()) };
            comm.send(&buffer, Peer::Rank(rank & (rank - 1)), TAG, Mode::Standard)?;
        } else if process.job().is_some_and(|job| job.borrow().has_own_launcher()) {
            bytes.chunks(PIECE_BYTES).for_each(|piece| process.signal(&Signal::Profile(piece.into())));
        } else {
            // The program has done its work, and must not fail for want of a standard error.
            let _ = io::stderr().write_all(profile.page(&mut tutti_trace::offset_of).as_bytes());
        }
        Ok(())
    }
}
