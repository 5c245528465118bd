//! Who a process is, and where it listens.

use std::cmp::Reverse;
use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use tutti_sys::machine::{Machine, speed_of};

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
    /// How many of them, from the first on, are on the fastest links.
    pub fastest: usize,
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

/// An address of this host.
pub struct Interface {
    pub name: String,
    pub address: IpAddr,
    /// In Mbit/s; 0 if the system does not say.
    pub speed: u32,
}

/// The addresses to listen on, fastest first. `choice` is empty, or lists names and addresses with commas between.
pub fn own_addresses(reach: Reach, choice: &str) -> io::Result<Vec<Interface>> {
    let mut interfaces = if_addrs::get_if_addrs()?;
    // Such an address means nothing without a scope, which differs from host to host.
    interfaces.retain(|interface| !(interface.ip().is_ipv6() && interface.is_link_local()));
    let mut addresses = Vec::new();
    for wanted in choice.split(',').map(str::trim).filter(|wanted| !wanted.is_empty()) {
        let before = addresses.len();
        let named =
            interfaces.iter().filter(|interface| interface.name == wanted || wanted.parse() == Ok(interface.ip()));
        addresses.extend(named);
        // The name of an RDMA card is for libfabric.
        if addresses.len() == before
            && !Machine::Real.network_cards().iter().any(|card| card.is_rdma && card.name == wanted)
        {
            let known =
                Vec::from_iter(interfaces.iter().map(|interface| format!("{} {}", interface.name, interface.ip())));
            return Err(io::Error::other(format!(
                "TUTTI_IFACE names {wanted:?}, but this host has {}",
                known.join(", ")
            )));
        }
    }
    let (loopback, outward): (Vec<_>, Vec<_>) = interfaces.iter().partition(|interface| interface.is_loopback());
    let chosen = match reach {
        _ if !addresses.is_empty() => addresses,
        Reach::Network if !outward.is_empty() => outward,
        _ => Vec::from_iter(loopback.into_iter().min_by_key(|interface| interface.ip())),
    };
    let described =
        |it: &if_addrs::Interface| Interface { name: it.name.clone(), address: it.ip(), speed: speed_of(&it.name) };
    let mut chosen = Vec::from_iter(chosen.into_iter().map(described));
    chosen.sort_by_key(|interface| Reverse(interface.speed));
    Ok(chosen)
}

/// Listens on those of `interfaces` that can be bound: one that is still being configured cannot, and the others may do.
pub(crate) fn listen_on(interfaces: Vec<Interface>) -> io::Result<Vec<(TcpListener, u32)>> {
    let (mut listeners, mut refusal) = (Vec::new(), io::Error::other("this host has no address"));
    for Interface { address, speed, .. } in interfaces {
        match tutti_sys::tcp::listen((address, 0).into()) {
            Ok(listener) => listeners.push((listener, speed)),
            Err(error) => refusal = error,
        }
    }
    if listeners.is_empty() { Err(refusal) } else { Ok(listeners) }
}
