//! Splitting a communicator by the hardware that its ranks are bound to.

use tutti_sys::machine::{MAX_CPUS, Machine, Resource};

use crate::coll::Call;
use crate::{Comm, Info, Result};

/// Programs ask for resources by the names that hwloc gives them, with or without this in front.
const PROVIDER: &str = "hwloc://";
const NODE: &str = "Machine";

/// The resources within a node, from the largest down, each with its name and then its other names.
const RESOURCES: [(Resource, &[&str]); 8] = [
    (Resource::Socket, &["Package", "Socket"]),
    (Resource::Die, &["Die"]),
    (Resource::NumaNode, &["NUMANode", "NUMA"]),
    (Resource::Cache(3), &["L3Cache", "L3"]),
    (Resource::Cache(2), &["L2Cache", "L2"]),
    (Resource::Cache(1), &["L1Cache", "L1", "L1dCache"]),
    (Resource::Core, &["Core"]),
    (Resource::HardwareThread, &["PU", "HWThread"]),
];

/// Each kind of resource that this machine has, and whether the calling thread is confined to one of them.
pub fn hardware_resources(machine: &Machine) -> Info {
    let mut info = Info::new();
    info.set(&format!("{PROVIDER}{NODE}"), "true");
    for (resource, names) in RESOURCES.iter().filter(|(resource, _)| machine.has(*resource)) {
        info.set(&format!("{PROVIDER}{}", names[0]), &machine.instance(*resource).is_some().to_string());
    }
    info
}

/// The instance of the resource called `name` that this thread is confined to, numbered within its node.
fn instance_of(machine: &Machine, name: &str) -> Option<usize> {
    let is_named = |known: &&str| known.eq_ignore_ascii_case(name.trim().trim_start_matches(PROVIDER));
    if [NODE, "mpi_shared_memory"].iter().any(is_named) {
        return Some(0);
    }
    machine.instance(RESOURCES.iter().find(|(_, names)| names.iter().any(is_named))?.0)
}

impl Comm {
    /// Groups the ranks that are on one node and give the same `instance`.
    pub(super) async fn split_by_instance(&self, instance: Option<usize>, key: i32) -> Result<Option<Self>> {
        // Each job numbers its own nodes, and shares no memory with another: its random key keeps their colours apart.
        let (job, node) = (self.rank_state().place.job_key, self.rank_state().node_of(self.address()).0 as usize);
        let color = instance.map(|instance| job.wrapping_add((node * MAX_CPUS + instance) as u64));
        Call::next(self).perform(async |call| self.split_in(call, color, key).await).await
    }

    /// Groups the ranks that share a `resource`. A rank that is not confined to one gets no communicator.
    pub async fn split_by_resource(&self, resource: Option<&str>, key: i32) -> Result<Option<Self>> {
        self.split_by_instance(resource.and_then(|name| instance_of(&self.rank_state().place.machine, name)), key).await
    }

    /// Splits by the largest resource that not all the ranks share, and gives its name too.
    pub async fn split_unguided(&self, key: i32) -> Result<Option<(Self, String)>> {
        let (mut part, mut name) = (self.split_by_node(true, key).await?, NODE);
        let machine = &self.rank_state().place.machine;
        // Only a part that is everyone goes further, so all the ranks stop together.
        let is_everyone = |part: &Self| part.size() == self.size();
        for (resource, names) in RESOURCES.iter().filter(|_| !self.is_inter()) {
            if part.as_ref().is_some_and(is_everyone) && machine.has(*resource) {
                (part, name) = (self.split_by_instance(machine.instance(*resource), key).await?, names[0]);
            }
        }
        Ok(part.filter(|part| !is_everyone(part)).map(|part| (part, format!("{PROVIDER}{name}"))))
    }
}
