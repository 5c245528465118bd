//! How much processor this process may use.

use std::fs;
use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity};

/// One more than the highest processor number that [`allowed`] can give.
pub const MAX_CPUS: usize = CpuSet::MAX_CPU;

/// The processors in the affinity mask; all of them on a machine too large for the mask.
pub fn allowed() -> impl Iterator<Item = usize> {
    let mask = sched_getaffinity(None).ok();
    (0..MAX_CPUS).filter(move |&cpu| mask.as_ref().is_none_or(|mask| mask.is_set(cpu)))
}

/// The tightest quota of this process's control groups, in processors, rounded up.
pub fn quota() -> Option<usize> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let quotas = groups.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let version_one = controllers.split(',').any(|name| name == "cpu");
        let read = if version_one { quota_v1 } else { controllers.is_empty().then_some(quota_v2)? };
        Path::new(path.trim_start_matches('/')).ancestors().filter_map(read).min()
    });
    quotas.min()
}

fn quota_v1(group: &Path) -> Option<usize> {
    let read = |file| fs::read_to_string(Path::new("/sys/fs/cgroup/cpu").join(group).join(file)).ok();
    processors(&read("cpu.cfs_quota_us")?, &read("cpu.cfs_period_us")?)
}

fn quota_v2(group: &Path) -> Option<usize> {
    let text = fs::read_to_string(Path::new("/sys/fs/cgroup").join(group).join("cpu.max")).ok()?;
    let (quota, period) = text.split_once(' ')?;
    processors(quota, period)
}

/// "No quota" is written as `max` or `-1`, neither of which parses.
fn processors(quota: &str, period: &str) -> Option<usize> {
    Some(quota.trim().parse::<usize>().ok()?.div_ceil(period.trim().parse::<usize>().ok()?.max(1)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotas_round_up_and_absent_ones_are_none() {
        assert_eq!(super::processors("150000", "100000\n"), Some(2));
        assert_eq!(super::processors("max", "100000\n"), None);
        assert_eq!(super::processors("-1\n", "100000\n"), None);
    }
}
