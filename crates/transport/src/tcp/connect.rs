//! Making connections, without ever blocking.
//!
//! A caller dials the callee's fastest addresses together, then if need be the rest, and gives its proof on the first that answers rightly. When two
//! processes call each other at once, the one with the greater identity gives up its call as it answers the other's,
//! and answers none once its own is through. So a pair has one connection, and order is the stream's.

use std::io::{self, Read};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use rustix::event::epoll::EventFlags;
use rustix::net::SendFlags;

use super::card::{Card, Identity, Secret};
use super::greeting::{Greeting, Step};
use super::link::Link;
use super::{Socket, Tcp};

/// Connections that have not said hello. Beyond this many, the oldest is dropped.
const MAX_STRANGERS: usize = 256;
/// How often a call is made in all, if the callee hangs up: a slow caller can be taken for a stranger.
const ROUNDS: u32 = 3;
const ACCEPTS_PER_POLL: usize = 32;
/// For how long only the fastest addresses are dialled. A lost SYN is sent again after one second.
const HEAD_START: Duration = Duration::from_millis(1500);

/// A call to a process.
pub struct Call {
    secret: Secret,
    started: Instant,
    round: u32,
    was_hung_up_on: bool,
    /// The slower addresses, until they are dialled.
    reserve: Vec<SocketAddr>,
    /// Each address that has failed, and why.
    failures: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Dialling,
    AwaitsAnswer,
    AwaitsHello,
    /// The caller must wait until its last connection has been read to the end.
    Parked,
    AwaitsProof,
}

/// A connection that is not yet believed.
pub struct Handshake {
    pub stream: TcpStream,
    address: SocketAddr,
    stage: Stage,
    /// Unknown until a hello has come.
    process: Option<u32>,
    last: Greeting,
    heard: Greeting,
    filled: usize,
}

impl Handshake {
    fn new(stream: TcpStream, address: SocketAddr, stage: Stage, process: Option<u32>, last: Greeting) -> Self {
        Self { stream, address, stage, process, last, heard: Greeting::zeroed(), filled: 0 }
    }

    fn is_dialled(&self) -> bool {
        matches!(self.stage, Stage::Dialling | Stage::AwaitsAnswer)
    }

    fn say(&mut self, greeting: Greeting) -> io::Result<()> {
        self.last = greeting;
        // A new socket has room for it.
        let count = rustix::net::send(&self.stream, bytemuck::bytes_of(&greeting), SendFlags::NOSIGNAL)?;
        if count == size_of::<Greeting>() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
    }

    fn hear(&mut self, step: Step, secret: &Secret) -> io::Result<Greeting> {
        while self.filled < size_of::<Greeting>() {
            match self.stream.read(&mut bytemuck::bytes_of_mut(&mut self.heard)[self.filled..])? {
                0 => return Err(io::Error::other("it hung up")),
                count => self.filled += count,
            }
        }
        self.filled = 0;
        let is_right = self.heard.is(step, &self.last, secret);
        is_right.then_some(self.heard).ok_or_else(|| io::Error::other("something else answered"))
    }
}

impl Tcp {
    fn handshake(&mut self, key: usize) -> &mut Handshake {
        let Socket::Handshake(handshake) = &mut self.sockets[key] else { unreachable!("the key is a handshake's") };
        handshake
    }

    fn handshakes_with(&mut self, process: u32, wanted: impl Fn(&Handshake) -> bool) -> Vec<usize> {
        let mut keys = self.peer(process).handshakes.clone();
        keys.retain(|&key| wanted(self.handshake(key)));
        keys
    }

    /// Sees to it that a connection to `process` is on its way.
    pub(super) fn call(&mut self, process: u32) {
        let peer = self.peer(process);
        if peer.call.is_none() && peer.handshakes.is_empty() && !peer.is_lost {
            self.dial(process, 1);
        }
    }

    fn dial(&mut self, process: u32, round: u32) {
        if self.peer(process).card.is_none() && process < self.job_size {
            match (self.directory)(process) {
                // It was published before its owner knew the job's key and secret.
                Ok(card) => {
                    let identity = self.identify(process);
                    self.peer(process).card = Some(Card { identity, secret: self.card.secret, ..card });
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(error) => return self.lose(process, "cannot find", &error),
            }
        }
        // Without a card, it is a process of another job that called, and has closed its connection.
        let Some(card) = self.peer(process).card.clone() else { return self.peer(process).has_left = true };
        let (first, reserve) = card.addresses.split_at(card.fastest.min(card.addresses.len()));
        let (secret, started, reserve) = (card.secret, Instant::now(), reserve.into());
        self.peer(process).call =
            Some(Box::new(Call { secret, started, round, was_hung_up_on: false, reserve, failures: Vec::new() }));
        self.dial_addresses(process, first);
    }

    fn dial_addresses(&mut self, process: u32, addresses: &[SocketAddr]) {
        let Some((callee, secret)) = self.peer(process).card.as_ref().map(|card| (card.identity, card.secret)) else {
            return;
        };
        for &address in addresses {
            if let Err(error) = self.dial_address(process, address, callee, &secret) {
                let advice = if tutti_sys::tcp::is_shortage(&error) { ", see `ulimit -Hn`" } else { "" };
                self.peer(process)
                    .call
                    .iter_mut()
                    .for_each(|call| call.failures.push(format!("{address}: {error}{advice}")));
            }
        }
        self.review_call(process);
    }

    /// Returns whether there were any slower addresses left to dial.
    fn dial_reserve(&mut self, process: u32) -> bool {
        let reserve =
            self.peer(process).call.as_mut().map(|call| std::mem::take(&mut call.reserve)).unwrap_or_default();
        if !reserve.is_empty() {
            self.dial_addresses(process, &reserve);
        }
        !reserve.is_empty()
    }

    /// Greets `process` on each connection that is through.
    pub(super) fn say_hellos(&mut self, process: u32) {
        let is_through =
            |handshake: &Handshake| handshake.stage == Stage::Dialling && handshake.stream.peer_addr().is_ok();
        if let Some(&key) = self.handshakes_with(process, is_through).first() {
            self.shake(key);
            self.say_hellos(process);
        }
    }

    fn dial_address(&mut self, process: u32, address: SocketAddr, callee: Identity, secret: &Secret) -> io::Result<()> {
        let (hello, stream) = (Greeting::hello(self.card.identity, callee, secret)?, tutti_sys::tcp::dial(address)?);
        self.watch(&stream, EventFlags::OUT)?;
        let handshake = Handshake::new(stream, address, Stage::Dialling, Some(process), hello);
        let key = self.sockets.insert(Socket::Handshake(Box::new(handshake)));
        self.peer(process).handshakes.push(key);
        Ok(())
    }

    /// Ends a call that has nothing left to wait for.
    fn review_call(&mut self, process: u32) {
        if !self.peer(process).handshakes.is_empty() || self.dial_reserve(process) {
            return;
        }
        let peer = self.peer(process);
        let Some(call) = peer.call.take() else {
            // The call for which ours was given up has failed, and no send will come to make another.
            return if peer.rider.is_some() {
                self.call(process)
            };
        };
        if call.was_hung_up_on && call.round < ROUNDS {
            self.dial(process, call.round + 1);
        } else if peer.has_parted {
            peer.has_left = true;
        } else {
            let advice = "check the firewall, or choose an interface with TUTTI_IFACE";
            self.lose(process, "cannot reach", &format_args!("tried {}; {advice}", call.failures.join("; ")));
        }
    }

    pub(super) fn accept(&mut self, listener: usize) {
        for _ in 0..ACCEPTS_PER_POLL {
            let Socket::Listener(socket) = &self.sockets[listener] else { return };
            match tutti_sys::tcp::accept(socket) {
                Ok((stream, address)) => {
                    if self.watch(&stream, EventFlags::IN).is_ok() {
                        let handshake = Handshake::new(stream, address, Stage::AwaitsHello, None, Greeting::zeroed());
                        let key = self.sockets.insert(Socket::Handshake(Box::new(handshake)));
                        self.strangers.push_back(key);
                        self.shake(key);
                    }
                    if self.strangers.len() > MAX_STRANGERS {
                        self.take_handshake(self.strangers[0]);
                    }
                }
                Err(error) if tutti_sys::tcp::is_shortage(&error) => match self.strangers.front() {
                    Some(&oldest) => drop(self.take_handshake(oldest)),
                    None => return self.fail(None, format!("cannot accept a connection: {error}; see `ulimit -Hn`")),
                },
                Err(_) => return,
            }
        }
    }

    /// Takes a handshake as far as it can go now.
    pub(super) fn shake(&mut self, key: usize) {
        match self.next_step(key) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => self.give_up(key, &error),
            _ => {}
        }
    }

    fn next_step(&mut self, key: usize) -> io::Result<()> {
        let (me, own_secret, timeout) = (self.card.identity, self.card.secret, self.timeout);
        let process = self.handshake(key).process;
        let secret = process.and_then(|process| Some(self.peer(process).call.as_ref()?.secret)).unwrap_or_default();
        let rider = process.and_then(|process| self.peer(process).rider.as_deref().copied());
        let handshake = self.handshake(key);
        match handshake.stage {
            Stage::Dialling => {
                handshake.say(rider.map_or(handshake.last, |rider| handshake.last.with_rider(rider, &secret)))?;
                handshake.stage = Stage::AwaitsAnswer;
                tutti_sys::tcp::prepare(&handshake.stream, timeout)?;
                let Socket::Handshake(handshake) = &self.sockets[key] else { return Ok(()) };
                self.poller.rewatch(&handshake.stream, key, EventFlags::IN)?;
            }
            Stage::AwaitsAnswer => {
                let answer = handshake.hear(Step::Answer, &secret)?;
                handshake.say(answer.sealed(Step::Proof, &secret))?;
                self.establish(key);
            }
            Stage::AwaitsHello => {
                tutti_sys::tcp::prepare(&handshake.stream, timeout)?;
                let hello = handshake.hear(Step::Hello, &own_secret)?;
                let caller = self.number_of(hello.caller).filter(|_| hello.callee == me && hello.caller != me);
                let caller = caller.ok_or(io::ErrorKind::InvalidData)?;
                self.strangers.retain(|&stranger| stranger != key);
                self.peer(caller).handshakes.push(key);
                let handshake = self.handshake(key);
                (handshake.stage, handshake.process) = (Stage::Parked, Some(caller));
                self.take_rider(caller, hello.rider);
                self.answer_parked(caller);
            }
            Stage::Parked => return handshake.stream.read(&mut [0]).and(Err(io::ErrorKind::InvalidData.into())),
            Stage::AwaitsProof => {
                handshake.hear(Step::Proof, &own_secret)?;
                self.establish(key);
            }
        }
        Ok(())
    }

    /// Answers the hellos of `process`, unless it has a connection.
    pub(super) fn answer_parked(&mut self, process: u32) {
        if self.peer(process).link.is_some() {
            return;
        }
        let (me, secret) = (self.card.identity, self.card.secret);
        for key in self.handshakes_with(process, |handshake| handshake.stage == Stage::Parked) {
            let handshake = self.handshake(key);
            let hello = handshake.heard;
            handshake.stage = Stage::AwaitsProof;
            if let Err(error) = hello.answer(&secret).and_then(|answer| handshake.say(answer)) {
                self.give_up(key, &error);
            } else if me > hello.caller {
                self.hang_up(process);
            }
        }
    }

    /// Ends this process's own call to `process`.
    fn hang_up(&mut self, process: u32) {
        self.peer(process).call = None;
        for key in self.handshakes_with(process, Handshake::is_dialled) {
            self.take_handshake(key);
        }
    }

    fn establish(&mut self, key: usize) {
        let Handshake { stream, process, address, .. } = self.take_handshake(key);
        let process = process.expect("a hello has named the process");
        self.hang_up(process);
        // Only a caller that breaks the rules proves itself twice.
        if self.peer(process).link.is_none() {
            if let Err(error) = self.watch(&stream, EventFlags::IN) {
                return self.lose(process, "cannot watch the connection to", &error);
            }
            let key = self.sockets.insert(Socket::Link(Box::new(Link::new(stream, process, address))));
            self.links.push(key);
            let peer = self.peer(process);
            (peer.link, peer.has_left, peer.has_parted) = (Some(key), false, false);
            self.repeat_rider(process, key);
        }
    }

    fn take_handshake(&mut self, key: usize) -> Handshake {
        let Socket::Handshake(handshake) = self.sockets.remove(key) else { unreachable!("the key is a handshake's") };
        self.poller.forget(&handshake.stream);
        match handshake.process {
            Some(process) => self.peer(process).handshakes.retain(|&other| other != key),
            None => self.strangers.retain(|&other| other != key),
        }
        *handshake
    }

    fn give_up(&mut self, key: usize, cause: &io::Error) {
        let handshake = self.take_handshake(key);
        let Some(process) = handshake.process else { return };
        if let Some(call) = self.peer(process).call.as_mut().filter(|_| handshake.is_dialled()) {
            call.failures.push(format!("{}: {cause}", handshake.address));
            call.was_hung_up_on |= handshake.stage == Stage::AwaitsAnswer && cause.kind() != io::ErrorKind::TimedOut;
        }
        self.review_call(process);
    }

    /// Gives up a handshake whose other host does not answer. A process that is too busy to answer may take its time.
    pub(super) fn check_handshake(&mut self, key: usize) {
        let (timeout, process) = (self.timeout, self.handshake(key).process);
        let waited =
            process.and_then(|process| Some(self.peer(process).call.as_ref()?.started.elapsed())).unwrap_or_default();
        if let Some(process) = process.filter(|_| waited >= HEAD_START) {
            self.dial_reserve(process);
        }
        let handshake = self.handshake(key);
        let is_late = match handshake.stage {
            Stage::Dialling if handshake.stream.peer_addr().is_err() => waited >= timeout,
            _ => tutti_sys::tcp::is_silent(&handshake.stream, timeout),
        };
        if is_late {
            self.give_up(key, &self.silence());
        }
    }
}
