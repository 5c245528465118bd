//! Telling a dead link from a busy peer. A provider tells neither: it may try to connect for ever, without a word.
//!
//! So each rank has a TCP port, on which it hangs up on callers whenever it polls. A rank whose frames go unanswered calls
//! there. A peer that hangs up promptly is polling, and would have answered if the link worked. One whose kernel takes the
//! call and keeps it is busy, and may take its time.

use std::io::{self, Read};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use super::{Ofi, PROBE, Payload};
use crate::Header;

/// How often a polling rank hangs up on its callers, and looks at the peers that owe it an answer.
pub(super) const CHECK_EVERY: Duration = Duration::from_millis(100);
/// How often a silent peer is called.
const CALL_EVERY: Duration = Duration::from_secs(1);
/// How many silent peers are called. The others have their turn when these have answered.
const MOST_CALLED: usize = 8;

/// A peer that owes an answer.
pub(super) struct Silence {
    last_call: Instant,
    calls: Vec<TcpStream>,
    /// For how long it has been polling, and for how long on end its host has taken no call.
    polling: Duration,
    unreachable: Duration,
    has_warned: bool,
}

impl Silence {
    pub fn new() -> Self {
        Self {
            last_call: Instant::now(),
            calls: Vec::new(),
            polling: Duration::ZERO,
            unreachable: Duration::ZERO,
            has_warned: false,
        }
    }

    /// Counts what has become of the last call, and makes the next.
    fn call(&mut self, addresses: &[SocketAddr], now: Instant, timeout: Duration) {
        // This rank may have been away itself.
        let passed = (now - std::mem::replace(&mut self.last_call, now)).min(2 * CALL_EVERY);
        let is_refused = |call: &TcpStream| matches!(call.take_error(), Ok(Some(it)) if it.kind() == io::ErrorKind::ConnectionRefused);
        let is_alive = self.calls.iter().any(is_refused);
        self.calls.retain(|call| call.peer_addr().is_ok());
        let is_hung_up = self.calls.iter().any(|mut call| call.read(&mut [0]).is_ok());
        self.polling += passed * u32::from(is_hung_up);
        self.unreachable = if is_alive || !self.calls.is_empty() { Duration::ZERO } else { self.unreachable + passed };
        if !self.calls.is_empty() && !is_hung_up {
            // Should its host vanish now, keepalive ends the call.
            return self.calls.iter().for_each(|call| _ = tutti_sys::tcp::prepare(call, timeout));
        }
        // A busy peer's queue of callers may be full, but its kernel still refuses port 0, on which nothing can listen.
        let both = addresses.iter().flat_map(|&address| [address, (address.ip(), 0).into()]);
        self.calls = both.filter_map(|address| tutti_sys::tcp::dial(address).ok()).collect();
    }
}

impl Ofi {
    /// Notes that `process` now owes an answer.
    #[inline]
    pub(super) fn suspect(&mut self, process: u32) {
        let peer = self.peers.entry(process).or_default();
        if !std::mem::replace(&mut peer.is_suspect, true) {
            self.suspects.insert(process, Silence::new());
        }
    }

    #[cold]
    pub(super) fn check_silences(&mut self, now: Instant) -> io::Result<()> {
        for listener in &self.listeners {
            while listener.accept().is_ok() {}
        }
        let mut calls = 0..MOST_CALLED;
        for process in Vec::from_iter(self.suspects.keys().copied()) {
            let peer = self.peers.entry(process).or_default();
            let (is_unconfirmed, has_answered) = (peer.taken < peer.sent, std::mem::take(&mut peer.has_answered));
            if !is_unconfirmed && !peer.is_refused && peer.copies == 0 {
                peer.is_suspect = false;
                self.suspects.remove(&process);
            } else if has_answered {
                // A probe may have overtaken the last frames.
                peer.probed = 0;
                self.suspects.insert(process, Silence::new());
            } else {
                let sent = peer.sent;
                if is_unconfirmed
                    && peer.probed < sent
                    && self.transmit(process, PROBE, Header::default(), Payload::Filled(0, &mut |_| ()))
                {
                    self.peers.entry(process).or_default().probed = sent;
                }
                calls.next().map_or(Ok(()), |_| self.judge(process, now))?;
            }
        }
        Ok(())
    }

    fn judge(&mut self, process: u32, now: Instant) -> io::Result<()> {
        let (Some(silence), Some(peer)) = (self.suspects.get_mut(&process), self.peers.get(&process)) else {
            return Ok(());
        };
        if now.saturating_duration_since(silence.last_call) < CALL_EVERY || peer.handle.is_none() {
            return Ok(());
        }
        silence.call(&peer.addresses, now, self.timeout);
        let (offer, seconds) = (&self.endpoint.provider.offer, self.timeout.as_secs());
        let complaint = |how| {
            let link = format!("libfabric ({} on {})", offer.stack, offer.domain);
            format!("rank {process} has not answered in {seconds} s (TUTTI_NETWORK_TIMEOUT) through {link}, {how}")
        };
        if silence.polling >= self.timeout {
            return Err(io::Error::other(complaint(
                "though it is in MPI and answers over TCP: try TUTTI_TRANSPORT=tcp",
            )));
        } else if silence.unreachable < self.timeout {
            return Ok(());
        }
        let complaint = complaint("nor has its host over TCP");
        if !offer.is_fast() {
            return Err(io::Error::other(complaint));
        }
        // A firewall may stop TCP and not the fabric, and the peer may then just be busy.
        if !std::mem::replace(&mut silence.has_warned, true) {
            eprintln!("tutti: rank {}: warning: {complaint}", self.me);
        }
        Ok(())
    }
}
