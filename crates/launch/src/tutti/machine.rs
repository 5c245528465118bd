//! The part of `tutti info` that describes the machine.

use tutti_sys::machine::{Machine, Resource};

/// Each kind of part, and whether there are few enough to list.
const PARTS: [(&str, Resource, bool); 5] = [
    ("Sockets", Resource::Socket, true),
    ("NUMA nodes", Resource::NumaNode, true),
    ("Last-level caches", Resource::LastCache, true),
    ("Cores", Resource::Core, false),
    ("Hardware threads", Resource::HardwareThread, false),
];

pub fn describe(machine: &Machine) -> String {
    format!("\n## Machine\n\n- {}\n", lines(machine).join("\n- "))
}

pub fn lines(machine: &Machine) -> Vec<String> {
    let mut lines = vec![format!("CPUs that this process may use: {}", cpu_list(&machine.allowed()))];
    lines.extend(PARTS.map(|(name, resource, is_listed)| match machine.parts(resource) {
        None => format!("{name}: not described"),
        Some(parts) if is_listed => {
            let lists = Vec::from_iter(parts.iter().map(|cpus| cpu_list(cpus)));
            format!("{name}: {}, with CPUs {}", parts.len(), lists.join("; "))
        }
        Some(parts) => format!("{name}: {}", parts.len()),
    }));
    lines.push(format!("CPU quota: {}", machine.quota().map_or("none".into(), |cpus| cpus.to_string())));
    lines.extend(machine.network_cards().iter().map(|card| match &card.near_cpus[..] {
        [] => format!("Network card: {}", card.name),
        cpus => format!("Network card: {}, near CPUs {}", card.name, cpu_list(cpus)),
    }));
    lines
}

/// Writes the kernel's notation, such as `0-3,8`.
fn cpu_list(cpus: &[usize]) -> String {
    let ranges = cpus.chunk_by(|&cpu, &next| cpu + 1 == next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(ranges).join(",")
}
