//! What `tutti doctor` says of the network that this host would use.

use tutti_transport::ofi::Ofi;
use tutti_transport::tcp::{Reach, own_addresses};

use crate::Settings;
use crate::network::idle_card;
use crate::settings::Transport;

/// Lines on how a job would reach other hosts, which are pretend ones if it `is_one_machine`.
pub fn networks(settings: &Settings, is_one_machine: bool) -> Vec<String> {
    let (machine, reach) = (settings.machine.whole(), if is_one_machine { Reach::Machine } else { Reach::Network });
    let nobody = Box::new(|_| Err(std::io::ErrorKind::NotFound.into()));
    let passed_over = match settings.fabric_options(reach, &machine, 0).map(|options| Ofi::new(0, 2, nobody, &options))
    {
        Some(Ok(ofi)) => {
            let chosen = format!("transport: libfabric, {} on {}", ofi.offer().stack, ofi.offer().domain);
            return [chosen]
                .into_iter()
                .chain(ofi.passed_over.iter().map(|cause| format!("passed over: {cause}")))
                .collect();
        }
        Some(Err(cause)) if settings.transport == Transport::Ofi => {
            return vec![format!("transport: none, since {cause}")];
        }
        Some(Err(cause)) => cause.to_string(),
        None if settings.transport != Transport::Auto => format!("TUTTI_TRANSPORT is {}", settings.transport),
        None if is_one_machine => "the hosts are one machine".into(),
        None => "only TCP outlives a rank, as TUTTI_FAULT_TOLERANCE asks".into(),
    };
    let chosen = match own_addresses(reach, &settings.iface) {
        Ok(interfaces) => {
            let speed = |speed| if speed > 0 { format!(" ({speed} Mbit/s)") } else { String::new() };
            let described = interfaces.iter().map(|it| format!("{} {}{}", it.name, it.address, speed(it.speed)));
            format!("TCP on {}", Vec::from_iter(described).join(", "))
        }
        Err(cause) => format!("none, since {cause}"),
    };
    let faster = idle_card(&machine).map_or("RDMA".into(), |card| format!("the card {card}"));
    vec![format!("transport: {chosen}"), format!("passed over: {faster}, since {passed_over}")]
}
