//! Memory shared by the ranks of one node of a communicator.

use std::io;

use tutti_sys::handover::{self, Letterbox};
use tutti_sys::{Mapping, SharedMemory, memory};

use crate::coll::{Barrier, Call, Collective};
use crate::sequence::Sequence;
use crate::{Class, Comm, Error, NodeId, Result};

const NAME: &str = "tutti-shared";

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
    /// The node that holds `rank`.
    pub fn node_of(&self, rank: u32) -> NodeId {
        self.rank_state().node_of(self.group().address(rank))
    }

    /// Whether the members are of several jobs. They then differ in what [`Self::node_of`] tells them.
    pub fn spans_jobs(&self) -> bool {
        self.group().addresses().any(|address| self.rank_state().is_foreign(address))
    }

    /// The ranks that are on this rank's node, in order.
    pub(crate) fn ranks_on_node(&self) -> Sequence {
        let here = self.node_of(self.rank());
        (0..self.size()).filter(|&rank| self.node_of(rank) == here).collect()
    }
}

impl NodeMemory {
    /// Collective over the intracommunicator `comm`. This rank's part has `len` bytes. If any rank cannot have its
    /// part, all of them fail; once they have succeeded, touching the memory raises no `SIGBUS`.
    pub async fn new(comm: &Comm, len: usize) -> Result<Self> {
        Call::next(comm).perform(async |call| Self::new_in(call, &comm.ranks_on_node(), len).await).await
    }

    /// `ranks` are those on this rank's node.
    pub(crate) async fn new_in(call: &Call, ranks: &Sequence, len: usize) -> Result<Self> {
        let me = call.comm().rank();
        let letterbox = (me != ranks.get(0)).then(Letterbox::new).transpose().map_err(refused)?;
        let name =
            letterbox.as_ref().map_or_else(tutti_sys::random, |letterbox| Ok(letterbox.name())).map_err(refused)?;
        let wishes = call.allgather_among(ranks, [len as u64, name, handover::namespace()]).await?;
        let (mut parts, mut total) = (Vec::with_capacity(wishes.len()), 0_usize);
        for (rank, &[len, ..]) in ranks.iter().zip(&wishes) {
            parts.push((rank, total));
            total = total.saturating_add(len as usize);
        }
        let [_, token, namespace] = wishes[0];
        let job = call.comm().rank_state().process().job().filter(|job| job.borrow().has_own_launcher());
        let shared = &if let Some(job) = job.filter(|_| wishes.iter().any(|wish| wish[2] != namespace)) {
            // Ranks in containers of their own have only the launcher in common.
            memory::check_available(total).map_err(refused)?;
            let given = job.borrow_mut().more_node_memory(NAME, total, token, ranks.len());
            given.map_err(|cause| refused(io::Error::other(cause)))?.expect("our launcher keeps memory")
        } else {
            let letterboxes = wishes[1..].iter().map(|&[_, name, _]| name);
            let made = letterbox.is_none().then(|| make_and_post(total, letterboxes)).transpose().map_err(refused)?;
            // Only this node need wait for its letters.
            call.allgather_among(ranks, 0_u8).await?;
            let posted = letterbox.map(Letterbox::collect).transpose().map_err(refused)?;
            made.or(posted).expect("a rank makes the memory or is sent it")
        };
        let memory = Self { mapping: Mapping::new(shared).map_err(refused)?, parts };
        // Each rank takes its own pages, so that they are near its core.
        memory::reserve(shared, memory.offset_of(me).expect("a rank is on its own node"), len).map_err(refused)?;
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

fn make_and_post(len: usize, mut letterboxes: impl Iterator<Item = u64>) -> io::Result<SharedMemory> {
    memory::check_available(len)?;
    let shared = SharedMemory::new(NAME, len)?;
    letterboxes.try_for_each(|name| handover::post(name, &shared))?;
    Ok(shared)
}
