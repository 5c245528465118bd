//! A machine that is described by a few numbers, for the simulator and for `TUTTI_MACHINE`.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use super::{MAX_CPUS, Resource};

/// An even machine. Its processors are numbered so that those of any one part are consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    sockets: usize,
    numa_nodes_per_socket: usize,
    caches_per_numa_node: usize,
    cores_per_cache: usize,
    threads_per_core: usize,
}

impl Shape {
    /// Takes the sockets, then how many NUMA nodes, last-level caches, cores and threads each of the one before has.
    /// There must be from 1 to [`MAX_CPUS`] processors.
    pub fn new(counts: [usize; 5]) -> Option<Self> {
        let cpus = counts.into_iter().try_fold(1, usize::checked_mul)?;
        let [sockets, numa_nodes_per_socket, caches_per_numa_node, cores_per_cache, threads_per_core] = counts;
        let shape = Self { sockets, numa_nodes_per_socket, caches_per_numa_node, cores_per_cache, threads_per_core };
        (1..=MAX_CPUS).contains(&cpus).then_some(shape)
    }

    pub fn cpus(self) -> usize {
        self.sockets * self.width(Resource::Socket)
    }

    /// How many processors share one `resource`.
    fn width(self, resource: Resource) -> usize {
        match resource {
            Resource::Socket | Resource::Die => self.numa_nodes_per_socket * self.width(Resource::NumaNode),
            Resource::NumaNode => self.caches_per_numa_node * self.width(Resource::LastCache),
            Resource::LastCache | Resource::Cache(3..) => self.cores_per_cache * self.threads_per_core,
            Resource::Cache(_) | Resource::Core => self.threads_per_core,
            Resource::HardwareThread => 1,
        }
    }

    pub(super) fn sharers(self, resource: Resource, cpu: usize) -> Range<usize> {
        self.in_turn(resource, cpu / self.width(resource))
    }

    /// The processors of process `index`, if processes are bound to each `resource` in turn.
    pub fn in_turn(self, resource: Resource, index: usize) -> Range<usize> {
        let start = index * self.width(resource) % self.cpus();
        start..start + self.width(resource)
    }

    /// The processors of process `index`, if `count` processes get even consecutive blocks.
    /// The blocks are of whole cores while there are enough of those.
    pub fn block(self, index: usize, count: usize) -> Range<usize> {
        let width = if count * self.threads_per_core <= self.cpus() { self.threads_per_core } else { 1 };
        let [start, end] = [index, index + 1].map(|index| index * (self.cpus() / width) / count * width);
        start..end.max(start + 1)
    }
}

/// Reads `SOCKETSxCORESxTHREADS`, or the five numbers of [`Shape::new`].
impl FromStr for Shape {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let counts: Vec<usize> = text.split('x').map(str::parse).collect::<Result<_, _>>().map_err(drop)?;
        let counts = match counts[..] {
            [sockets, cores, threads] => [sockets, 1, 1, cores, threads],
            _ => counts.try_into().map_err(drop)?,
        };
        Self::new(counts).ok_or(())
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x", self.sockets)?;
        if self.numa_nodes_per_socket * self.caches_per_numa_node > 1 {
            write!(f, "{}x{}x", self.numa_nodes_per_socket, self.caches_per_numa_node)?;
        }
        write!(f, "{}x{}", self.cores_per_cache, self.threads_per_core)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_has_three_or_five_numbers_and_fits_a_mask() {
        for (text, cpus) in [("2x32x2", 128), ("2x4x2x8x2", 256), ("1x1024x1", 1024)] {
            assert_eq!(text.parse().map(|shape: Shape| (shape.to_string(), shape.cpus())), Ok((text.into(), cpus)));
        }
        for text in ["", "2x32", "2x2x2x2", "0x1x1", "1x1025x1", "2x-1x2", "4294967296x4294967296x2"] {
            assert_eq!(text.parse::<Shape>(), Err(()), "{text}");
        }
    }

    #[test]
    fn blocks_are_whole_cores_then_threads_and_then_shared() {
        let shape: Shape = "2x2x2".parse().unwrap();
        let blocks = |count| Vec::from_iter((0..count).map(|index| shape.block(index, count)));
        assert_eq!(blocks(3), [0..2, 2..4, 4..8]);
        assert_eq!(blocks(5), [0..1, 1..3, 3..4, 4..6, 6..8]);
        assert_eq!(blocks(16)[..3], [0..1, 0..1, 1..2]);
    }
}
