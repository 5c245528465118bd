//! Which worlds are connected, in the standard's sense, and so fall together. This reads no clock.
//!
//! A spawned world starts out connected to its parents. Once it has disconnected from them, its failure is its own.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::message::Id;

/// What a world's ranks have said.
struct World {
    size: usize,
    /// By rank, the keys of the jobs that it is connected to. A rank that has not met its parents yet has no entry.
    partners: BTreeMap<u32, BTreeSet<u64>>,
}

#[derive(Default)]
pub struct Connections {
    /// The number of each world that has given its job's key.
    numbers: HashMap<u64, u32>,
    /// The spawned worlds that have not ended well.
    worlds: BTreeMap<u32, World>,
}

impl Connections {
    pub fn on_spawned(&mut self, world: u32, size: usize) {
        self.worlds.insert(world, World { size, partners: BTreeMap::new() });
    }

    pub fn on_signal(&mut self, id: Id, job: u64, other: u64, is_open: bool) {
        self.numbers.insert(job, id.world);
        if let Some(world) = self.worlds.get_mut(&id.world) {
            let partners = world.partners.entry(id.rank).or_default();
            _ = if is_open { partners.insert(other) } else { partners.remove(&other) };
        }
    }

    pub fn forget(&mut self, world: u32) {
        self.worlds.remove(&world);
    }

    /// Whether the rank is of a spawned world, and has no connection of its own to the first.
    pub fn has_parted(&self, id: Id) -> bool {
        let partners = self.worlds.get(&id.world).and_then(|world| world.partners.get(&id.rank));
        partners.is_some_and(|keys| keys.iter().all(|key| self.numbers.get(key).is_some_and(|&world| world > 0)))
    }

    /// `world` and all that it is connected to, unless that may include the first world.
    pub fn circle_of(&self, world: u32) -> Option<BTreeSet<u32>> {
        let (mut circle, mut unvisited) = (BTreeSet::from([world]), vec![world]);
        while let Some(number) = unvisited.pop() {
            let Some(world) = self.worlds.get(&number) else { continue };
            if world.partners.len() < world.size {
                return None;
            }
            for key in world.partners.values().flatten() {
                let partner = self.numbers.get(key).copied().filter(|&partner| partner > 0)?;
                unvisited.extend(circle.insert(partner).then_some(partner));
            }
        }
        Some(circle)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_circle_closes_when_every_rank_has_disconnected() {
        let (mut connections, key) = (Connections::default(), |world: u32| u64::from(world) + 100);
        connections.on_spawned(1, 2);
        connections.on_spawned(2, 1);
        let mut say = |world, rank, other, is_open| {
            connections.on_signal(Id { world, rank }, key(world), key(other), is_open);
            (connections.has_parted(Id { world: 1, rank: 0 }), connections.circle_of(1).map(Vec::from_iter))
        };
        assert_eq!(say(0, 0, 1, true), (false, None));
        assert_eq!(say(1, 0, 0, true), (false, None));
        assert_eq!(say(1, 0, 0, false), (true, None));
        assert_eq!(say(1, 1, 0, true), (true, None));
        assert_eq!(say(1, 1, 0, false), (true, Some(vec![1])));
        assert_eq!(say(1, 1, 2, true), (true, None));
        assert_eq!(say(2, 0, 1, true), (true, Some(vec![1, 2])));
        assert_eq!(say(2, 0, 0, true), (true, None));
    }
}
