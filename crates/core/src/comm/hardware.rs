//! Splitting a communicator by the hardware that its ranks are bound to.

use tutti_sys::cpu::MAX_CPUS;
use tutti_sys::topology::Resource;

use crate::{Comm, Info, Result};

/// Programs ask for resources by the names that hwloc gives them, with or without this in front.
const PROVIDER: &str = "hwloc://";
const NODE: &str = "Machine";

/// The resources within a node, from the largest down, each with its name and then its other names.
const RESOURCES: [(Resource, &[&str]); 8] = [
    (Resource::Package, &["Package", "Socket"]),
    (Resource::Die, &["Die"]),
    (Resource::NumaNode, &["NUMANode", "NUMA"]),
    (Resource::Cache(3), &["L3Cache", "L3"]),
    (Resource::Cache(2), &["L2Cache", "L2"]),
    (Resource::Cache(1), &["L1Cache", "L1", "L1dCache"]),
    (Resource::Core, &["Core"]),
    (Resource::Processor, &["PU", "HWThread"]),
];

/// Each kind of resource that this machine has, and whether the calling thread is confined to one of them.
pub fn hardware_resources() -> Info {
    let mut info = Info::new();
    info.set(&format!("{PROVIDER}{NODE}"), "true");
    for (resource, names) in RESOURCES.iter().filter(|(resource, _)| resource.exists()) {
        info.set(&format!("{PROVIDER}{}", names[0]), &resource.instance().is_some().to_string());
    }
    info
}

/// The instance of the resource called `name` that this thread is confined to, numbered within its node.
fn instance_of(name: &str) -> Option<usize> {
    let is_named = |known: &&str| known.eq_ignore_ascii_case(name.trim().trim_start_matches(PROVIDER));
    if [NODE, "mpi_shared_memory"].iter().any(is_named) {
        return Some(0);
    }
    RESOURCES.iter().find(|(_, names)| names.iter().any(is_named))?.0.instance()
}

impl Comm {
    async fn split_by_instance(&self, instance: Option<usize>, key: i32) -> Result<Option<Self>> {
        let node = self.process().node_of(self.address()) as usize;
        self.split(instance.map(|instance| (node * MAX_CPUS + instance) as i32), key).await
    }

    /// Groups the ranks that share a `resource`. A rank that is not confined to one gets no communicator.
    pub async fn split_by_resource(&self, resource: Option<&str>, key: i32) -> Result<Option<Self>> {
        self.split_by_instance(resource.and_then(instance_of), key).await
    }

    /// Splits by the largest resource that not all the ranks share, and gives its name too.
    pub async fn split_unguided(&self, key: i32) -> Result<Option<(Self, String)>> {
        let (mut part, mut name) = (self.split_by_node(true, key).await?, NODE);
        // Only a part that is everyone goes further, so all the ranks stop together.
        let is_everyone = |part: &Self| part.size() == self.size();
        for (resource, names) in RESOURCES.iter().filter(|_| !self.is_inter()) {
            if part.as_ref().is_some_and(is_everyone) && resource.exists() {
                (part, name) = (self.split_by_instance(resource.instance(), key).await?, names[0]);
            }
        }
        Ok(part.filter(|part| !is_everyone(part)).map(|part| (part, format!("{PROVIDER}{name}"))))
    }
}
