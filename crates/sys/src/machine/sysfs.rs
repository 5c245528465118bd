//! The real machine, as sysfs and the affinity mask describe it. Each question reads only the files that answer it.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::thread::sched_getaffinity;

use super::{MAX_CPUS, NetworkCard, Resource};

/// The processors in the calling thread's affinity mask; all of them on a machine too large for the mask.
pub(super) fn allowed() -> Vec<usize> {
    let mask = sched_getaffinity(None).ok();
    (0..MAX_CPUS).filter(|&cpu| mask.as_ref().is_none_or(|mask| mask.is_set(cpu))).collect()
}

/// The processors that share `resource` with `cpu`, in rising order.
pub(super) fn sharers(resource: Resource, cpu: usize) -> Option<Vec<usize>> {
    let folder = PathBuf::from(format!("/sys/devices/system/cpu/cpu{cpu}"));
    let list = match resource {
        Resource::Socket => folder.join("topology/core_siblings_list"),
        Resource::Die => folder.join("topology/die_cpus_list"),
        Resource::NumaNode => entries(&folder, "node").next()?.join("cpulist"),
        // The kernel lists the caches from the smallest up.
        Resource::LastCache => entries(&folder.join("cache"), "index").max()?.join("shared_cpu_list"),
        Resource::Cache(level) => {
            let holds_data = |cache: &PathBuf| {
                read(&cache.join("level")) == Some(level.to_string())
                    && read(&cache.join("type")).is_some_and(|kind| kind != "Instruction")
            };
            entries(&folder.join("cache"), "index").find(holds_data)?.join("shared_cpu_list")
        }
        Resource::Core => folder.join("topology/thread_siblings_list"),
        Resource::HardwareThread => return Some(vec![cpu]),
    };
    parse_list(&read(&list)?)
}

/// The RDMA cards and the network interfaces that have hardware behind them, in order of name.
pub(super) fn near_device(pci_address: &str) -> Vec<usize> {
    let list = read(&Path::new("/sys/bus/pci/devices").join(pci_address).join("local_cpulist"));
    list.and_then(|list| parse_list(&list)).unwrap_or_default()
}

pub(super) fn network_cards() -> Vec<NetworkCard> {
    let classes = ["/sys/class/infiniband", "/sys/class/cxi", "/sys/class/net"];
    let all = classes.into_iter().flat_map(|class| entries(class.as_ref(), ""));
    let name = |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let card = |folder: PathBuf| NetworkCard {
        name: name(&folder),
        near_cpus: read(&folder.join("device/local_cpulist")).and_then(|list| parse_list(&list)).unwrap_or_default(),
        speed: speed(&folder),
        is_rdma: !folder.starts_with("/sys/class/net"),
        interfaces: entries(&folder.join("device/net"), "").map(|interface| name(&interface)).collect(),
    };
    let mut cards: Vec<_> = all.filter(|folder| folder.join("device").exists()).map(card).collect();
    cards.sort_by(|a, b| a.name.cmp(&b.name));
    cards
}

/// An RDMA port gives its rate as `100 Gb/sec (4X EDR)`, even if it is down. A float would not do: the compiler may
/// compute with one that is absent, and the program may trap that.
pub(super) fn speed(card: &Path) -> u32 {
    let active = entries(&card.join("ports"), "")
        .filter(|port| read(&port.join("state")).is_some_and(|it| it.ends_with("ACTIVE")));
    let rates = active.filter_map(|port| read(&port.join("rate"))?.split([' ', '.']).next()?.parse::<u32>().ok());
    rates.map(|rate| rate * 1000).chain(read(&card.join("speed")).and_then(|it| it.parse().ok())).max().unwrap_or(0)
}

fn read(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

fn entries(folder: &Path, prefix: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path())
}

/// Reads the kernel's notation, such as `0-3,8`.
fn parse_list(text: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

#[cfg(test)]
mod tests {
    #[test]
    fn lists_have_numbers_and_ranges() {
        assert_eq!(super::parse_list("0-2,8,10-11"), Some(vec![0, 1, 2, 8, 10, 11]));
        assert_eq!(super::parse_list(""), None);
    }
}
