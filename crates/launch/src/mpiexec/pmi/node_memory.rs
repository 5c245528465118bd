//! The shared memory of each world's ranks on this host. It is kept here so that no rank need wait for another to get it.

use std::collections::BTreeMap;
use std::io;

use tutti_boot::wire::Message;
use tutti_sys::SharedMemory;

#[derive(Default)]
pub struct NodeMemories {
    /// How many ranks each world has here.
    sizes: BTreeMap<u32, usize>,
    /// By world and round, with how many ranks have taken it. Each program that the ranks run in turn has a round.
    memories: BTreeMap<(u32, u32), (SharedMemory, usize)>,
    /// The same by world and token, for ranks that cannot pass memory to each other.
    further: BTreeMap<(u32, u64), (SharedMemory, usize)>,
}

impl NodeMemories {
    pub fn on_started(&mut self, world: u32, ranks: usize) {
        self.sizes.insert(world, ranks);
    }

    /// Forgets a world that has no rank left here.
    pub fn on_ended(&mut self, world: u32) {
        self.sizes.remove(&world);
        self.memories.retain(|key, _| key.0 != world);
        self.further.retain(|key, _| key.0 != world);
    }

    /// Shows `give` the memory that a rank of `world` asks for. The first to ask gives its size.
    pub fn take(&mut self, world: u32, request: &Message, give: impl FnOnce(io::Result<&SharedMemory>)) {
        let Some((token, all)) = request.parsed("token").zip(request.parsed::<usize>("takers")) else {
            return give(self.take_arena(world, request));
        };
        match self.further.remove(&(world, token)).map_or_else(|| make(request), Ok) {
            Ok((memory, takers)) => {
                give(Ok(&memory));
                // A descriptor that is on its way keeps the memory alive, and the name of a segment does not.
                if takers + 1 < all || matches!(memory, SharedMemory::Segment(_)) {
                    self.further.insert((world, token), (memory, takers + 1));
                }
            }
            Err(error) => give(Err(error)),
        }
    }

    fn take_arena(&mut self, world: u32, request: &Message) -> io::Result<&SharedMemory> {
        let round = request.parsed("round").ok_or(io::ErrorKind::InvalidInput)?;
        let (memory, takers) = self.memories.remove(&(world, round)).map_or_else(|| make(request), Ok)?;
        if self.sizes.get(&world) == Some(&(takers + 1)) {
            // Every rank has ended its earlier programs.
            self.memories.retain(|key, _| key.0 != world || key.1 > round);
        }
        Ok(&self.memories.entry((world, round)).or_insert((memory, takers + 1)).0)
    }
}

fn make(request: &Message) -> io::Result<(SharedMemory, usize)> {
    let (name, bytes) = request.field("name").zip(request.parsed("bytes")).ok_or(io::ErrorKind::InvalidInput)?;
    Ok((SharedMemory::new(name, bytes)?, 0))
}
