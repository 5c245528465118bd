//! Frames over TCP, to processes of this job and of others.
//!
//! The processes of this job keep their numbers. One of another job gets the next free number when its card is added
//! or when it calls, whichever comes first. A connection is made on first use, and again after an orderly close.

mod card;
mod connect;
mod greeting;
mod inflow;
mod link;
mod poller;
mod rider;
mod traffic;

use std::collections::VecDeque;
use std::fmt::Display;
use std::io;
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use rustix::event::epoll::EventFlags;
use slab::Slab;

pub(crate) use card::listen_on;
pub use card::{Card, Identity, Interface, Reach, Secret, own_addresses};
pub use poller::Poller;

use crate::{Directory, ProcessId};
use connect::{Call, Handshake};
use link::Link;
use rider::Rider;

/// A failure waits this long to be reported. If a rank has died, its launcher knows why, and should speak first.
const GRACE: Duration = Duration::from_secs(2);

enum Socket {
    Listener(TcpListener),
    Handshake(Box<Handshake>),
    Link(Box<Link>),
}

/// What is known of one other process.
#[derive(Default)]
struct Contact {
    card: Option<Card>,
    link: Option<usize>,
    call: Option<Box<Call>>,
    handshakes: Vec<usize>,
    /// The first frame for it, until there is a link.
    rider: Option<Box<Rider>>,
    /// The length on the wire of its first frame, if that has come with a hello.
    ridden: usize,
    has_had_link: bool,
    /// Its last connection was closed in order, so it may have ended since.
    has_parted: bool,
    /// It has ended in order, and frames for it are dropped.
    has_left: bool,
    is_lost: bool,
}

struct Failure {
    due: Instant,
    /// The process that it is about, if any.
    process: Option<u32>,
    message: String,
}

pub struct Tcp {
    card: Card,
    job_size: u32,
    directory: Directory<Card>,
    timeout: Duration,
    eager_limit: usize,
    reach: Option<Reach>,
    peers: FxHashMap<u32, Contact>,
    /// The processes of other jobs, whose numbers start at `job_size`.
    foreigners: Vec<Identity>,
    numbers: FxHashMap<Identity, u32>,
    poller: Rc<Poller>,
    sockets: Slab<Socket>,
    links: Vec<usize>,
    /// The handshakes that have had no hello, oldest first.
    strangers: VecDeque<usize>,
    /// The links that have sent since the last poll.
    senders: Vec<usize>,
    ready: Vec<usize>,
    /// Those that have come, with their senders, until the poll hands them over.
    riders: Vec<(u32, Rider)>,
    last_sweep: Instant,
    last_check: Instant,
    /// Oldest first.
    failures: VecDeque<Failure>,
}

impl Tcp {
    /// `timeout` is how long another host may be silent.
    pub fn new(
        me: Identity,
        secret: Secret,
        job_size: u32,
        directory: Directory<Card>,
        timeout: Duration,
    ) -> io::Result<Self> {
        Ok(Self {
            card: Card { identity: me, secret, addresses: Vec::new(), fastest: 0 },
            job_size,
            directory,
            timeout,
            eager_limit: 0,
            reach: None,
            peers: FxHashMap::default(),
            foreigners: Vec::new(),
            numbers: FxHashMap::default(),
            poller: Rc::new(Poller::new()?),
            sockets: Slab::new(),
            links: Vec::new(),
            strangers: VecDeque::new(),
            senders: Vec::new(),
            ready: Vec::new(),
            riders: Vec::new(),
            last_sweep: Instant::now(),
            last_check: Instant::now(),
            failures: VecDeque::new(),
        })
    }

    /// Sets [`crate::Abilities::eager_limit`].
    pub fn with_eager_limit(self, eager_limit: usize) -> Self {
        Self { eager_limit, ..self }
    }

    /// Takes calls from at least as far as `reach`, or on the `interfaces` if any are named. Returns this process's card.
    pub fn listen(&mut self, reach: Reach, interfaces: &str) -> io::Result<&Card> {
        if self.reach < Some(reach) {
            let listeners = listen_on(own_addresses(reach, interfaces)?)?;
            self.card.addresses =
                listeners.iter().map(|(listener, _)| listener.local_addr()).collect::<Result<_, _>>()?;
            self.card.fastest = listeners.iter().filter(|(_, speed)| *speed == listeners[0].1).count();
            for (listener, _) in listeners {
                self.watch(&listener, EventFlags::IN)?;
                self.sockets.insert(Socket::Listener(listener));
            }
            self.reach = Some(reach);
        }
        Ok(&self.card)
    }

    /// Replaces the job's key and secret, which a process may learn only after it has published its addresses.
    pub fn join_job(&mut self, job: u64, secret: Secret) {
        (self.card.identity.job, self.card.secret) = (job, secret);
    }

    /// The number by which this process knows the owner of `card`, now and later. `None` if it claims to be of this job
    /// and is not.
    pub fn add_peer(&mut self, card: Card) -> Option<ProcessId> {
        let process = self.number_of(card.identity)?;
        let peer = self.peer(process);
        (peer.card, peer.has_left, peer.has_parted) = (Some(card), false, false);
        Some(ProcessId(process))
    }

    /// If the next call to `process` fails, takes it to have ended in order.
    pub fn doubt(&mut self, ProcessId(process): ProcessId) {
        let peer = self.peer(process);
        peer.has_parted = peer.link.is_none();
    }

    /// Whether `process` has ended in order, and all that it sent has been delivered.
    pub fn is_gone(&self, ProcessId(process): ProcessId) -> bool {
        self.peers.get(&process).is_some_and(|peer| peer.has_left && peer.link.is_none())
    }

    /// Connects to `process` if need be, since only a connection or a refusal tells that it has gone.
    pub fn keep_in_touch(&mut self, ProcessId(process): ProcessId) {
        if self.peer(process).link.is_none() && !self.peer(process).has_left {
            self.call(process);
        }
    }

    /// From how far this process takes calls, if it does.
    pub fn reach(&self) -> Option<Reach> {
        self.reach
    }

    pub fn identity_of(&self, ProcessId(process): ProcessId) -> Identity {
        self.identify(process)
    }

    fn identify(&self, process: u32) -> Identity {
        let own = Identity { process, ..self.card.identity };
        process.checked_sub(self.job_size).map_or(own, |index| self.foreigners[index as usize])
    }

    fn number_of(&mut self, identity: Identity) -> Option<u32> {
        if identity.job == { self.card.identity.job } {
            return Some(identity.process).filter(|&process| process < self.job_size);
        }
        Some(*self.numbers.entry(identity).or_insert_with(|| {
            self.foreigners.push(identity);
            self.job_size + self.foreigners.len() as u32 - 1
        }))
    }

    /// Closes the connections to the processes of `job`. No frame is lost, and a later one connects again.
    pub fn disconnect(&mut self, job: u64) {
        for key in self.links.clone() {
            let process = self.link(key).process;
            if { self.identify(process).job } == job {
                self.link(key).say_goodbye(false);
                self.settle(key);
            }
        }
    }

    /// Stops taking calls, and tells every connected process that this one is ending. Poll until [`Self::has_left`].
    pub fn leave(&mut self) {
        self.sockets.retain(|_, socket| {
            match socket {
                Socket::Listener(listener) => self.poller.forget(listener),
                Socket::Handshake(handshake) => self.poller.forget(&handshake.stream),
                Socket::Link(_) => return true,
            }
            false
        });
        self.strangers.clear();
        for peer in self.peers.values_mut() {
            *peer = Contact { link: peer.link, has_left: true, ..Contact::default() };
        }
        for key in self.links.clone() {
            self.link(key).say_goodbye(true);
            self.settle(key);
        }
    }

    /// Tells every connected process that this one may end without another word. Poll until [`Self::has_left`].
    pub fn rest(&mut self) {
        for key in self.links.clone() {
            self.link(key).rest();
            self.settle(key);
        }
    }

    /// Tells the connected processes of other jobs that this one is ending.
    pub fn leave_other_jobs(&mut self) {
        for key in self.links.clone() {
            if self.link(key).process >= self.job_size {
                self.link(key).say_goodbye(true);
                self.settle(key);
            }
        }
    }

    /// Whether all that was sent has reached the other hosts, so that ending this process cannot lose any.
    pub fn has_left(&self) -> bool {
        self.sockets.iter().all(|(_, socket)| !matches!(socket, Socket::Link(link) if !link.is_delivered()))
    }

    /// Drops the connection to a process that the launcher says is dead, and any complaint about it.
    pub fn forget(&mut self, ProcessId(process): ProcessId) {
        let peer = self.peer(process);
        (peer.has_left, peer.is_lost) = (true, true);
        peer.link.into_iter().for_each(|key| self.close(key));
        self.failures.retain(|failure| failure.process != Some(process));
    }

    /// How many connections are open.
    pub fn connections(&self) -> usize {
        self.links.len()
    }

    pub fn poller(&self) -> Rc<Poller> {
        self.poller.clone()
    }

    fn peer(&mut self, process: u32) -> &mut Contact {
        self.peers.entry(process).or_default()
    }

    fn link(&mut self, key: usize) -> &mut Link {
        let Socket::Link(link) = &mut self.sockets[key] else { unreachable!("the key is a link's") };
        link
    }

    /// Watches the socket that is inserted next.
    fn watch(&self, socket: impl AsFd, events: EventFlags) -> io::Result<()> {
        self.poller.watch(socket, self.sockets.vacant_key(), events)
    }

    fn name_of(&self, process: u32) -> String {
        let whose = if process < self.job_size { "" } else { " of another job" };
        format!("rank {}{whose}", { self.identify(process).process })
    }

    fn silence(&self) -> io::Error {
        let message = format!("no answer in {} s (TUTTI_NETWORK_TIMEOUT)", self.timeout.as_secs());
        io::Error::new(io::ErrorKind::TimedOut, message)
    }

    fn lose(&mut self, process: u32, what: &str, cause: &dyn Display) {
        if !std::mem::replace(&mut self.peer(process).is_lost, true) {
            self.fail(Some(process), format!("{what} {} over TCP: {cause}", self.name_of(process)));
        }
    }

    fn fail(&mut self, process: Option<u32>, message: String) {
        if process.is_some() || self.failures.is_empty() {
            self.failures.push_back(Failure { due: Instant::now() + GRACE, process, message });
        }
    }
}
