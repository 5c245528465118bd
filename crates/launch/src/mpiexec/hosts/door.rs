//! Where an agent of a Slurm step waits to be called. `srun` has one input for all its tasks, so it cannot carry orders.
//!
//! The agent prints its address and a key, which `srun` takes to `mpiexec`. The key is good for one call.

use std::env;
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::PollFlags;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::events::{self, Event};

const MARK: &str = "tutti-agent";
/// How long a caller has to give the key.
const KNOCK: Duration = Duration::from_secs(5);

#[derive(Clone, Serialize, Deserialize)]
pub struct Door {
    address: SocketAddr,
    key: u128,
}

impl Door {
    /// The node and the door that a line of the step's output names, if it is an agent's.
    pub fn from_line(line: &str) -> Option<(String, Self)> {
        let [.., MARK, node, address, key] = Vec::from_iter(line.split_whitespace())[..] else { return None };
        Some((node.into(), Self { address: address.parse().ok()?, key: key.parse().ok()? }))
    }

    pub fn enter(&self, patience: Duration) -> Result<OwnedFd> {
        let called = TcpStream::connect_timeout(&self.address, patience);
        let mut stream = called.with_context(|| format!("its agent listens at {}", self.address))?;
        stream.set_nodelay(true)?;
        stream.write_all(&self.key.to_le_bytes())?;
        Ok(stream.into())
    }

    /// The agent's side: waits for the call. There is none if the job ends, and closes our input, without needing us.
    pub fn await_call() -> Result<Option<OwnedFd>> {
        let variable = |name| env::var(name).with_context(|| format!("srun has not set {name}"));
        let launch_node: IpAddr = variable("SLURM_LAUNCH_NODE_IPADDR")?.parse()?;
        let listener = TcpListener::bind((own_address_towards(launch_node)?, 0)).context("cannot listen")?;
        let key = u128::from(tutti_sys::random()?) << 64 | u128::from(tutti_sys::random()?);
        println!("{MARK} {} {} {key}", variable("SLURMD_NODENAME")?, listener.local_addr()?);
        loop {
            let interests = [(Event::Input, rustix::stdio::stdin()), (Event::Orders, listener.as_fd())];
            if let [Event::Input, ..] =
                events::wait(interests.map(|(event, it)| (event, it, PollFlags::IN)).into_iter(), &[])?[..]
            {
                return Ok(None);
            }
            let ((mut stream, _), mut given) = (listener.accept()?, [0; 16]);
            stream.set_read_timeout(Some(KNOCK))?;
            if stream.read_exact(&mut given).is_ok() && given.ct_eq(&key.to_le_bytes()).into() {
                stream.set_nodelay(true)?;
                return Ok(Some(stream.into()));
            }
        }
    }
}

/// Asks the routing table, and sends nothing.
fn own_address_towards(other: IpAddr) -> io::Result<IpAddr> {
    let any: IpAddr = if other.is_ipv4() { [0; 4].into() } else { [0_u8; 16].into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect((other, 1))?;
    Ok(socket.local_addr()?.ip())
}
