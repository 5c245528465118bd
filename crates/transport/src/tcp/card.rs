//! Who a process is, and where it listens.

use std::io;
use std::net::{IpAddr, SocketAddr};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// Names a process among those of all jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C, packed(4))]
pub struct Identity {
    /// The job's random key.
    pub job: u64,
    /// The process's number in that job.
    pub process: u32,
}

/// What a caller must know for a job's processes to believe it.
pub type Secret = [u8; 16];

/// All that it takes to connect to a process. Whoever holds it is trusted by that process's whole job.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    pub identity: Identity,
    pub secret: Secret,
    pub addresses: Vec<SocketAddr>,
}

impl Card {
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a vector has room for any card")
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

/// From where a process can be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Machine,
    Network,
}

/// The addresses to listen on. `choice` is empty, or lists names and addresses of interfaces with commas between.
pub(super) fn own_addresses(reach: Reach, choice: &str) -> io::Result<Vec<IpAddr>> {
    let mut interfaces = if_addrs::get_if_addrs()?;
    // Such an address means nothing without a scope, which differs from host to host.
    interfaces.retain(|interface| !(interface.ip().is_ipv6() && interface.is_link_local()));
    let mut addresses = Vec::new();
    for wanted in choice.split(',').map(str::trim).filter(|wanted| !wanted.is_empty()) {
        let before = addresses.len();
        let named =
            interfaces.iter().filter(|interface| interface.name == wanted || wanted.parse() == Ok(interface.ip()));
        addresses.extend(named.map(|interface| interface.ip()));
        if addresses.len() == before {
            let known =
                Vec::from_iter(interfaces.iter().map(|interface| format!("{} {}", interface.name, interface.ip())));
            return Err(io::Error::other(format!(
                "TUTTI_IFACE names {wanted:?}, but this host has {}",
                known.join(", ")
            )));
        }
    }
    let (loopback, outward): (Vec<_>, Vec<_>) =
        interfaces.iter().map(|interface| interface.ip()).partition(IpAddr::is_loopback);
    Ok(match reach {
        _ if !addresses.is_empty() => addresses,
        Reach::Network if !outward.is_empty() => outward,
        _ => Vec::from_iter(loopback.into_iter().min()),
    })
}
