//! Memory shared by the ranks of one node of a communicator.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use tutti_sys::handover::{self, Letterbox};
use tutti_sys::{Mapping, memory, memory_file};

use crate::coll::{Barrier, Call, Collective};
use crate::{Class, Comm, Error, Result};

/// Zeroed memory with a part for each rank of the node. The parts follow each other in rank order, and the first
/// starts a page. It holds no descriptor, and each rank may drop it when it likes.
pub struct NodeMemory {
    mapping: Mapping,
    /// The node's ranks, and where their parts start.
    parts: Vec<(u32, usize)>,
}

fn refused(cause: io::Error) -> Error {
    Error::new(Class::NoMem, format_args!("cannot get memory that the ranks of this host share: {cause}"))
}

impl Comm {
    /// A number that ranks have in common if they share a node.
    pub fn node_of(&self, rank: u32) -> u32 {
        self.process().node_of(self.group().address(rank))
    }

    /// The ranks that are on this rank's node, in order.
    pub(crate) fn ranks_on_node(&self) -> impl Iterator<Item = u32> {
        let here = self.node_of(self.rank());
        (0..self.size()).filter(move |&rank| self.node_of(rank) == here)
    }
}

impl NodeMemory {
    /// Collective over the intracommunicator `comm`. This rank's part has `len` bytes. If any rank cannot have its
    /// part, all of them fail; once they have succeeded, touching the memory raises no `SIGBUS`.
    pub async fn new(comm: &Comm, len: usize) -> Result<Self> {
        Call::next(comm).perform(async |call| Self::new_in(call, len).await).await
    }

    pub(crate) async fn new_in(call: &Call, len: usize) -> Result<Self> {
        let (me, ranks) = (call.comm().rank(), call.comm().ranks_on_node().collect::<Vec<_>>());
        let letterbox = (me != ranks[0]).then(Letterbox::new).transpose().map_err(refused)?;
        let wishes = call.allgather_value([len as u64, letterbox.as_ref().map_or(0, Letterbox::name)]).await?;
        let (mut parts, mut total) = (Vec::with_capacity(ranks.len()), 0_usize);
        for &rank in &ranks {
            parts.push((rank, total));
            total = total.saturating_add(wishes[rank as usize][0] as usize);
        }
        let letterboxes = ranks[1..].iter().map(|&rank| wishes[rank as usize][1]);
        let made = letterbox.is_none().then(|| make_and_post(total, letterboxes)).transpose().map_err(refused)?;
        Barrier.run(call).await?;
        let posted = letterbox.map(Letterbox::collect).transpose().map_err(refused)?;
        let file = made.or(posted).expect("a rank makes the file or is sent it");
        let memory = Self { mapping: Mapping::new(&file, total.max(1)).map_err(refused)?, parts };
        // Each rank takes its own pages, so that they are near its core.
        memory::reserve(file, memory.offset_of(me).expect("a rank is on its own node"), len).map_err(refused)?;
        Barrier.run(call).await?;
        Ok(memory)
    }

    fn offset_of(&self, rank: u32) -> Option<usize> {
        self.parts.binary_search_by_key(&rank, |part| part.0).ok().map(|index| self.parts[index].1)
    }

    /// The part of a rank of the communicator, if it is on this node.
    pub fn part(&self, rank: u32) -> Option<*mut u8> {
        self.offset_of(rank).map(|offset| self.mapping.base().wrapping_add(offset))
    }
}

fn make_and_post(len: usize, mut letterboxes: impl Iterator<Item = u64>) -> io::Result<OwnedFd> {
    memory::check_available(len)?;
    let file = memory_file("tutti-shared", len)?;
    letterboxes.try_for_each(|name| handover::post(name, file.as_fd()))?;
    Ok(file)
}
