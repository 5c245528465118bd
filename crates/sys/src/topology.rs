//! Which parts of the machine this process is confined to, according to sysfs and the affinity mask.

use std::fs;
use std::path::{Path, PathBuf};

use crate::cpu;

/// A kind of hardware that a set of processors share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Package,
    Die,
    NumaNode,
    /// The cache for data at this level.
    Cache(u8),
    Core,
    Processor,
}

impl Resource {
    /// Whether the system describes this kind of hardware.
    pub fn exists(self) -> bool {
        cpu::allowed().next().and_then(|first| self.sharers(first)).is_some()
    }

    /// The lowest processor of the one instance that holds every processor this thread may use, if there is one.
    pub fn instance(self) -> Option<usize> {
        let allowed: Vec<_> = cpu::allowed().collect();
        let sharers = self.sharers(*allowed.first()?)?;
        allowed.iter().all(|cpu| sharers.contains(cpu)).then(|| sharers[0])
    }

    /// The processors that share this resource with `cpu`, in rising order.
    fn sharers(self, cpu: usize) -> Option<Vec<usize>> {
        let folder = PathBuf::from(format!("/sys/devices/system/cpu/cpu{cpu}"));
        let list = match self {
            Self::Package => folder.join("topology/core_siblings_list"),
            Self::Die => folder.join("topology/die_cpus_list"),
            Self::NumaNode => entries(&folder, "node").next()?.join("cpulist"),
            Self::Cache(level) => {
                let holds_data = |cache: &PathBuf| {
                    read(&cache.join("level")) == Some(level.to_string())
                        && read(&cache.join("type")).is_some_and(|kind| kind != "Instruction")
                };
                entries(&folder.join("cache"), "index").find(holds_data)?.join("shared_cpu_list")
            }
            Self::Core => folder.join("topology/thread_siblings_list"),
            Self::Processor => return Some(vec![cpu]),
        };
        parse_list(&read(&list)?)
    }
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
