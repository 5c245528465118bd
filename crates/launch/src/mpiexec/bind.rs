//! Which CPUs each rank may use.

use std::collections::HashMap;
use std::str::FromStr;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use rustix::thread::{CpuSet, sched_getaffinity};
use serde::{Deserialize, Serialize};

/// The part of the machine that a rank is bound to.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    None,
    HardwareThread,
    Core,
    Socket,
    Numa,
}

impl FromStr for Unit {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        // Open MPI needs leave to put two ranks on one unit; we do not.
        Ok(match text.trim_end_matches(":overload-allowed") {
            "none" => Self::None,
            "hwthread" => Self::HardwareThread,
            "core" => Self::Core,
            "socket" | "package" => Self::Socket,
            "numa" => Self::Numa,
            _ => bail!("'{text}' is not none, hwthread, core, socket or numa"),
        })
    }
}

/// The CPU sets to deal out to the ranks in turn, all within the launcher's own; none if ranks run free.
///
/// Unasked, we bind only a job that exactly fills its CPUs: smaller jobs started side by side would all pile
/// onto the first few, and larger ones need the kernel to balance them.
pub fn places(asked: Option<Unit>, ranks: u32) -> Result<Vec<CpuSet>> {
    let (unit, allowed) = match (asked, sched_getaffinity(None)) {
        (Some(Unit::None), _) => return Ok(Vec::new()),
        (Some(unit), allowed) => (unit, allowed.context("cannot read the CPU set to bind within")?),
        (None, Ok(allowed)) if allowed.count() == ranks => (Unit::HardwareThread, allowed),
        (None, _) => return Ok(Vec::new()),
    };
    let (mut places, mut numbers) = (Vec::new(), HashMap::new());
    for cpu in (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)) {
        let label = label(unit, cpu).with_context(|| format!("cannot bind, since /sys does not describe CPU {cpu}"))?;
        let number = *numbers.entry(label).or_insert_with(|| {
            places.push(CpuSet::new());
            places.len() - 1
        });
        places[number].set(cpu);
    }
    Ok(places)
}

/// Text that is the same for just those CPUs that share a `unit`.
fn label(unit: Unit, cpu: usize) -> io::Result<String> {
    let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
    match unit {
        Unit::None => Ok(String::new()),
        Unit::HardwareThread => Ok(folder),
        Unit::Core => fs::read_to_string(folder + "/topology/thread_siblings_list"),
        Unit::Socket => fs::read_to_string(folder + "/topology/core_siblings_list"),
        Unit::Numa => {
            let mut names = fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
            // A kernel without NUMA names no node, and the machine is then one.
            Ok(names.find(|name| name.starts_with("node")).unwrap_or_default())
        }
    }
}
