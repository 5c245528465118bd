//! Which CPUs each rank may use.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result, anyhow};
use rustix::thread::CpuSet;
use tutti_core::{Binding, MachineSetting};
use tutti_sys::machine::{Machine, Resource};

use crate::message::Launch;

pub fn parse(text: &str) -> Result<Binding> {
    // Open MPI needs leave to put two ranks on one unit; we do not.
    let binding = text.trim_end_matches(":overload-allowed").parse();
    binding.map_err(|_| anyhow!("'{text}' is not none, hwthread, core, socket or numa"))
}

/// The CPU sets to deal out to this host's `ranks` in turn, all within the launcher's own; none if ranks run free.
///
/// Unasked, we bind only a job that exactly fills its CPUs: smaller jobs started side by side would all pile
/// onto the first few, and larger ones need the kernel to balance them.
pub fn places(launch: &Launch, ranks: usize) -> Result<Vec<CpuSet>> {
    let machine = Machine::Real;
    let resource = match launch.binding {
        Some(binding) => binding.resource(),
        None => (!launch.has_pretend_hosts && machine.allowed().len() == ranks).then_some(Resource::HardwareThread),
    };
    // A kernel without NUMA names no node, and the machine is then one.
    let Some(resource) = resource.filter(|&resource| resource != Resource::NumaNode || machine.has(resource)) else {
        return Ok(Vec::new());
    };
    let parts = machine.parts(resource).context("cannot bind, since /sys does not describe the CPUs")?;
    let mut places = vec![CpuSet::new(); parts.len()];
    for (place, cpus) in places.iter_mut().zip(parts) {
        cpus.into_iter().for_each(|cpu| place.set(cpu));
    }
    Ok(places)
}

/// If a program's `variables` describe a pretend machine, adds the binding that was `asked` for to the description.
/// Returns whether they do, in which case its ranks are not really bound.
pub fn apply_to_pretend_machine(variables: &mut BTreeMap<OsString, OsString>, asked: Option<Binding>) -> bool {
    let Some(text) = variables.get_mut(OsStr::new(MachineSetting::NAME)) else { return false };
    // The ranks report a description that is wrong.
    let setting: MachineSetting = text.to_string_lossy().trim().parse().unwrap_or_default();
    if setting.shape.is_some() {
        *text = MachineSetting { binding: asked.or(setting.binding), ..setting }.to_string().into();
    }
    setting.shape.is_some()
}
