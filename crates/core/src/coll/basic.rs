//! The collectives that communicators are made with.

use super::{Call, Collective};
use crate::{Buffer, Result};

pub struct Barrier;

impl Collective for Barrier {
    async fn run(&self, call: &Call) -> Result<()> {
        let (rank, size) = (call.comm().rank(), call.comm().size());
        for distance in (0..size.next_power_of_two().ilog2()).map(|round| 1 << round) {
            call.exchange(&Buffer::EMPTY, (rank + distance) % size, &Buffer::EMPTY, (rank + size - distance) % size)
                .await?;
        }
        Ok(())
    }
}

pub struct Bcast {
    pub buffer: Buffer,
    pub root: u32,
}

impl Collective for Bcast {
    async fn run(&self, call: &Call) -> Result<()> {
        if call.comm().rank() != self.root {
            return call.recv(&self.buffer, self.root).await;
        }
        for rank in (0..call.comm().size()).filter(|&rank| rank != self.root) {
            call.send(&self.buffer, rank).await?;
        }
        Ok(())
    }
}

pub struct Allgather {
    pub send: Buffer,
    pub recv: Buffer,
}

impl Collective for Allgather {
    async fn run(&self, call: &Call) -> Result<()> {
        let (rank, size, len) = (call.comm().rank(), call.comm().size(), self.send.len());
        for distance in 0..size {
            let from = (rank + size - distance) % size;
            call.exchange(&self.send, (rank + distance) % size, &self.recv.slice(from as usize * len, len), from)
                .await?;
        }
        Ok(())
    }
}
