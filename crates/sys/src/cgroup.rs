//! The limits that this process's control groups put on it, in either version of their interface.

use std::fs;
use std::path::{Path, PathBuf};

/// The tightest quota, in processors, rounded up.
pub(crate) fn cpu_quota() -> Option<usize> {
    tightest("cpu", |group| match read(group, "cpu.max") {
        Some(text) => text.split_once(' ').and_then(|(quota, period)| processors(quota, period)),
        None => processors(&read(group, "cpu.cfs_quota_us")?, &read(group, "cpu.cfs_period_us")?),
    })
}

/// The tightest limit in bytes. "No limit" is written as `max`, which does not parse, or as a huge number.
pub(crate) fn memory_limit() -> Option<usize> {
    tightest("memory", |group| {
        read(group, "memory.max").or_else(|| read(group, "memory.limit_in_bytes"))?.trim().parse().ok()
    })
}

fn tightest(controller: &str, limit: impl Fn(&Path) -> Option<usize>) -> Option<usize> {
    groups(&fs::read_to_string("/proc/self/cgroup").ok()?, controller).iter().filter_map(|group| limit(group)).min()
}

/// The folders of the groups in `memberships` that `controller` may govern, and of their ancestors.
fn groups(memberships: &str, controller: &str) -> Vec<PathBuf> {
    let folders = memberships.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        // Version 2 names no controllers, and has one tree for all.
        let tree = if controllers.is_empty() { "" } else { controllers.split(',').find(|&name| name == controller)? };
        let tree = Path::new("/sys/fs/cgroup").join(tree);
        Some(Path::new(path.trim_start_matches('/')).ancestors().map(move |group| tree.join(group)))
    });
    folders.flatten().collect()
}

fn read(group: &Path, file: &str) -> Option<String> {
    fs::read_to_string(group.join(file)).ok()
}

/// "No quota" is written as `max` or `-1`, neither of which parses.
fn processors(quota: &str, period: &str) -> Option<usize> {
    Some(quota.trim().parse::<usize>().ok()?.div_ceil(period.trim().parse::<usize>().ok()?.max(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotas_round_up_and_absent_ones_are_none() {
        assert_eq!(processors("150000", "100000\n"), Some(2));
        assert_eq!(processors("max", "100000\n"), None);
        assert_eq!(processors("-1\n", "100000\n"), None);
    }

    #[test]
    fn groups_of_both_versions_count_with_their_ancestors() {
        let found = groups("3:cpuset:/other\n2:cpu,cpuacct:/job\n0::/slurm/step\n", "cpu");
        let expected = ["cpu/job", "cpu", "slurm/step", "slurm", ""];
        assert_eq!(found, expected.map(|group| Path::new("/sys/fs/cgroup").join(group)));
    }
}
