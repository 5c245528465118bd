//! The ranks that have opened a file: the order of their collective calls, and how they agree on an outcome.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::task::Poll;

use bytemuck::{Pod, Zeroable};
use tutti_core::{Class, Comm, Error, Info, Result};

pub struct Team {
    /// A duplicate, so that the file's messages match nothing of the user's.
    pub comm: Comm,
    pub nodes: usize,
    begun: Cell<u64>,
    ended: Cell<u64>,
}

/// What a rank brings to an agreement.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Vote<T> {
    /// Zero, or one more than the class of its error.
    failure: u64,
    value: T,
}

impl Team {
    pub fn new(comm: Comm) -> Self {
        let nodes = (0..comm.size()).map(|rank| comm.node_of(rank)).collect::<BTreeSet<_>>().len();
        Self { comm, nodes, begun: Cell::new(0), ended: Cell::new(0) }
    }

    pub fn is_first(&self) -> bool {
        self.comm.rank() == 0
    }

    /// The next place in the order of collective calls. Take it in the MPI call itself, since an `async` body starts late.
    pub fn next_turn(&self) -> u64 {
        self.begun.replace(self.begun.get() + 1)
    }

    /// Runs `work` once all earlier calls have ended. So a call has the communicator and the buffers to itself.
    pub async fn in_turn<T>(&self, turn: u64, work: impl Future<Output = T>) -> T {
        std::future::poll_fn(|_| if self.ended.get() == turn { Poll::Ready(()) } else { Poll::Pending }).await;
        let output = work.await;
        self.ended.set(turn + 1);
        output
    }

    /// The value of every rank. If any has an error they all fail, with their own or else with that of the first.
    pub async fn gather<T: Pod>(&self, own: Result<T>) -> Result<Vec<T>> {
        let vote = match &own {
            Ok(value) => Vote { failure: 0, value: *value },
            Err(error) => Vote { failure: error.class() as u64 + 1, value: T::zeroed() },
        };
        let votes = self.comm.allgather_value(vote).await?;
        let Some(rank) = votes.iter().position(|vote| vote.failure != 0) else {
            return Ok(votes.iter().map(|vote| vote.value).collect());
        };
        let message = own.as_ref().err().map_or("", Error::message);
        let message = self.comm.bcast_list(message.as_bytes(), rank as u32).await?;
        let class = Class::from_repr((votes[rank].failure - 1) as u8).unwrap_or(Class::Io);
        own.and(Err(Error::new(class, format_args!("rank {rank}: {}", String::from_utf8_lossy(&message)))))
    }

    /// Succeeds on every rank or on none, and not before all have come here.
    pub async fn agree<T>(&self, own: Result<T>) -> Result<T> {
        self.gather(outline(&own, |_| ())).await.and(own)
    }

    /// Agrees, and checks that every rank has the same argument `name`.
    pub async fn agree_on(&self, name: &str, own: Result<u64>) -> Result<u64> {
        let values = self.gather(own).await?;
        match values.iter().position(|&value| value != values[0]) {
            Some(rank) => Err(Error::new(Class::NotSame, format_args!("ranks 0 and {rank} differ in {name}"))),
            None => Ok(values[0]),
        }
    }

    /// The first rank's `info`. Ranks that went by different hints would wait for each other for ever.
    pub async fn first_info(&self, info: &Info) -> Result<Info> {
        let text: String = info.iter().flat_map(|(key, value)| [key, "\0", value, "\0"]).collect();
        let text = self.comm.bcast_list(text.as_bytes(), 0).await?;
        let (text, mut info) = (String::from_utf8_lossy(&text), Info::new());
        let mut words = text.split('\0');
        while let (Some(key), Some(value)) = (words.next(), words.next()) {
            info.set(key, value);
        }
        Ok(info)
    }
}

/// What `brief` makes of a value, or a copy of the error.
pub fn outline<'a, T, U>(result: &'a Result<T>, brief: impl FnOnce(&'a T) -> U) -> Result<U> {
    result.as_ref().map(brief).map_err(Error::clone)
}
