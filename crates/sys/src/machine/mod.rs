//! The machine as one process sees it: its hardware, and the share of that which the process may use.
//!
//! Whatever depends on the hardware asks a [`Machine`], so that a described one can stand in for the real one.

mod shape;
mod sysfs;

use std::ops::Range;
use std::time::Instant;

pub use shape::Shape;

/// One more than the highest number of a processor.
pub const MAX_CPUS: usize = rustix::thread::CpuSet::MAX_CPU;

/// A kind of hardware that a set of processors share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Socket,
    Die,
    NumaNode,
    /// The cache of the highest level.
    LastCache,
    /// The cache for data at this level.
    Cache(u8),
    Core,
    HardwareThread,
}

/// The socket, the NUMA node and the last-level cache that a process is confined to. Each is named by its lowest
/// processor, or is [`Self::SEVERAL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Locality(pub [u16; 3]);

impl Locality {
    /// The process spans several, or the system does not say.
    pub const SEVERAL: u16 = u16::MAX;
    pub const ANYWHERE: Self = Self([Self::SEVERAL; 3]);
}

pub struct NetworkCard {
    pub name: String,
    /// The processors of its NUMA node; none if the system does not say.
    pub near_cpus: Vec<usize>,
    /// In Mbit/s; 0 if the system does not say.
    pub speed: u32,
    /// Whether it moves data without the kernel.
    pub is_rdma: bool,
    /// The kernel's network interfaces on such a card.
    pub interfaces: Vec<String>,
}

/// The Mbit/s of a network interface; 0 if the system does not say.
pub fn speed_of(interface: &str) -> u32 {
    sysfs::speed(&std::path::Path::new("/sys/class/net").join(interface))
}

/// What a simulation has in place of the kernel's and the processor's answers.
#[derive(Clone)]
pub struct Simulated {
    pub clock: fn() -> Instant,
    pub has_fast_strings: bool,
    /// Whether this process's direct copies are refused, as they are in some containers.
    pub refuses_cross_copy: bool,
}

#[derive(Clone)]
pub enum Machine {
    /// The one that this process runs on. It is read when asked, since a program may bind its threads at any time.
    Real,
    Described {
        shape: Shape,
        allowed: Range<usize>,
        quota: Option<usize>,
        /// `None` if real processes run on it.
        simulated: Option<Simulated>,
    },
}

impl Machine {
    /// A machine of this shape, all of which the process may use.
    pub fn whole(shape: Shape) -> Self {
        Self::Described { shape, allowed: 0..shape.cpus(), quota: None, simulated: None }
    }

    #[inline]
    pub fn simulated(&self) -> Option<&Simulated> {
        match self {
            Self::Real => None,
            // The compiler would otherwise test the field whatever the variant, and Valgrind would report that.
            Self::Described { simulated, .. } => std::hint::black_box(simulated).as_ref(),
        }
    }

    /// The clock behind every decision that depends on time.
    #[inline]
    pub fn clock(&self) -> fn() -> Instant {
        self.simulated().map_or(Instant::now, |simulated| simulated.clock)
    }

    /// The time on [`Self::clock`].
    #[inline]
    pub fn now(&self) -> Instant {
        self.clock()()
    }

    /// Whether a plain copy writes lines without fetching them.
    #[inline]
    pub fn has_fast_strings(&self) -> bool {
        self.simulated().map_or_else(crate::lines::has_fast_strings, |simulated| simulated.has_fast_strings)
    }

    /// The processors that the calling thread may use, in rising order.
    pub fn allowed(&self) -> Vec<usize> {
        match self {
            Self::Real => sysfs::allowed(),
            Self::Described { allowed, .. } => allowed.clone().collect(),
        }
    }

    /// How many processors' worth of time this process and its control group may use, rounded up.
    pub fn quota(&self) -> Option<usize> {
        match self {
            Self::Real => crate::cgroup::cpu_quota(),
            Self::Described { quota, .. } => *quota,
        }
    }

    /// A described machine has the real cards, since frames must travel, but none is near any of its processors.
    pub fn network_cards(&self) -> Vec<NetworkCard> {
        let mut cards = sysfs::network_cards();
        if !matches!(self, Self::Real) {
            cards.iter_mut().for_each(|card| card.near_cpus.clear());
        }
        cards
    }

    /// The processors of a device's NUMA node; none if the system does not say.
    pub fn near_device(&self, pci_address: &str) -> Vec<usize> {
        if let Self::Real = self { sysfs::near_device(pci_address) } else { Vec::new() }
    }

    /// The processors that share `resource` with `cpu`, in rising order; `None` if the system does not say.
    fn sharers(&self, resource: Resource, cpu: usize) -> Option<Vec<usize>> {
        match self {
            Self::Real => sysfs::sharers(resource, cpu),
            Self::Described { shape, .. } => Some(shape.sharers(resource, cpu).collect()),
        }
    }

    /// Whether the system describes this kind of hardware.
    pub fn has(&self, resource: Resource) -> bool {
        self.allowed().first().and_then(|&first| self.sharers(resource, first)).is_some()
    }

    /// The lowest processor of the one `resource` that holds all the allowed processors, if there is one.
    pub fn instance(&self, resource: Resource) -> Option<usize> {
        let allowed = self.allowed();
        let sharers = self.sharers(resource, *allowed.first()?)?;
        allowed.iter().all(|cpu| sharers.binary_search(cpu).is_ok()).then(|| sharers[0])
    }

    /// The allowed processors, grouped by the `resource` that they share; `None` if the system does not say.
    pub fn parts(&self, resource: Resource) -> Option<Vec<Vec<usize>>> {
        let (mut left, mut parts) = (self.allowed(), Vec::new());
        while let Some(&first) = left.first() {
            let sharers = self.sharers(resource, first)?;
            parts.push(left.extract_if(.., |cpu| *cpu == first || sharers.binary_search(cpu).is_ok()).collect());
        }
        Some(parts)
    }

    pub fn locality(&self) -> Locality {
        let name = |resource| self.instance(resource).map_or(Locality::SEVERAL, |cpu| cpu as u16);
        Locality([Resource::Socket, Resource::NumaNode, Resource::LastCache].map(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn confined_to(allowed: Range<usize>) -> Machine {
        Machine::Described { shape: "2x2x2x4x2".parse().unwrap(), allowed, quota: None, simulated: None }
    }

    #[test]
    fn a_locality_names_only_what_holds_the_whole_process() {
        const SEVERAL: u16 = Locality::SEVERAL;
        assert_eq!(confined_to(58..60).locality(), Locality([32, 48, 56]));
        assert_eq!(confined_to(55..57).locality(), Locality([32, 48, SEVERAL]));
        assert_eq!(confined_to(0..32).locality(), Locality([0, SEVERAL, SEVERAL]));
        assert_eq!(confined_to(31..33).locality(), Locality::ANYWHERE);
    }

    #[test]
    fn parts_hold_only_allowed_processors() {
        assert_eq!(confined_to(1..5).parts(Resource::Core), Some(vec![vec![1], vec![2, 3], vec![4]]));
        let real = Machine::Real.parts(Resource::HardwareThread).unwrap();
        assert_eq!(real.concat(), Machine::Real.allowed());
    }
}
