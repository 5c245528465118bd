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
}

impl NodeMemories {
    pub fn on_started(&mut self, world: u32, ranks: usize) {
        self.sizes.insert(world, ranks);
    }

    /// Forgets a world that has no rank left here.
    pub fn on_ended(&mut self, world: u32) {
        self.sizes.remove(&world);
        self.memories.retain(|key, _| key.0 != world);
    }

    /// The memory that a rank of `world` asks for. The first to ask gives its size.
    pub fn take(&mut self, world: u32, request: &Message) -> io::Result<&SharedMemory> {
        let fields = (request.field("name"), request.parsed("round"), request.parsed("bytes"));
        let (Some(name), Some(round), Some(bytes)) = fields else { return Err(io::ErrorKind::InvalidInput.into()) };
        let (memory, takers) = match self.memories.remove(&(world, round)) {
            Some(entry) => entry,
            None => (SharedMemory::new(name, bytes)?, 0),
        };
        if self.sizes.get(&world) == Some(&(takers + 1)) {
            // Every rank has ended its earlier programs.
            self.memories.retain(|key, _| key.0 != world || key.1 > round);
        }
        Ok(&self.memories.entry((world, round)).or_insert((memory, takers + 1)).0)
    }
}
