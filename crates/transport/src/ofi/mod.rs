//! Frames, remote reads and remote writes over libfabric, between the processes of one job.
//!
//! A frame is one untagged message: injected, copied through a slot, or over a socket sent from where it lies.
//! Completions may come out of order, so frames are numbered.
//! An endpoint has no connection to prove itself on, so each frame bears a keyed hash instead.

mod abi;
mod choice;
mod copy;
mod endpoint;
mod library;
mod silence;
mod slots;

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::ptr::NonNull;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use siphasher::sip::SipHasher13;
use slab::Slab;
use tutti_sys::cross::Direction;
use tutti_sys::machine::Machine;

use crate::tcp::{self, Reach, Secret};
use crate::{Abilities, Directory, Header, Network, ProcessId, Receiver, Remote, Room};
pub use choice::Offer;
use copy::{Copy, Ending};
use endpoint::{Endpoint, Region};
use silence::{CHECK_EVERY, Silence};
use slots::Slots;

/// How many frames to one peer may be in the provider's hands.
const WINDOW: u32 = 32;
/// How many frames a peer may have been sent and not have taken. A provider keeps a whole slot for each, without limit.
const UNTAKEN: u64 = 256;
/// The serial numbers of a frame that only says how many have been taken, and of one that asks for that.
const RECEIPT: u64 = u64::MAX;
const PROBE: u64 = RECEIPT - 1;
const PREFIX: usize = size_of::<Prefix>();
/// A frame that is injected is never reported, so all that may be untaken must fit in a socket's buffer.
const MAX_INJECTED: usize = 256;
/// A shorter payload is copied sooner than it is gathered.
const MIN_LENT: usize = 4 << 10;
/// How many polls in a row may find work before the clock is read.
const POLLS_PER_LOOK: u32 = 64;

pub struct Options<'a> {
    pub reach: Reach,
    /// Names of domains, cards or interfaces with commas between, or nothing for any.
    pub interfaces: &'a str,
    /// Take only a provider that is better than TCP.
    pub only_fast: bool,
    /// Register memory in all the ways that any provider demands.
    pub is_strict: bool,
    pub machine: &'a Machine,
    /// This process's number on its host.
    pub member: usize,
    /// How long a link may be dead.
    pub timeout: Duration,
}

impl Options<'_> {
    pub fn for_loopback() -> Self {
        let (reach, machine, timeout) = (Reach::Machine, &Machine::Real, Duration::from_secs(60));
        Self { reach, interfaces: "lo", only_fast: false, is_strict: false, machine, member: 0, timeout }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Prefix {
    header: Header,
    from: u32,
    serial: u64,
    /// How many frames its sender has taken from its receiver.
    taken: u64,
    seal: u64,
}

/// Where the bytes of a frame come from.
enum Payload<'a> {
    /// This many, which the function writes into a slot.
    Filled(usize, &'a mut dyn FnMut(Room)),
    /// They stay as they are until the send completes.
    Lent(&'a [u8]),
}

enum Task {
    /// The operation is free to be used again.
    None,
    Receive {
        slot: usize,
    },
    Send {
        slot: usize,
        to: u32,
    },
    Copy(Copy),
}

/// The provider knows an operation by the address of its first field, which is the provider's to write.
#[repr(C)]
struct Context {
    scratch: [u64; 8],
    key: usize,
}

struct Operation {
    task: Task,
    context: NonNull<Context>,
}

impl Drop for Operation {
    fn drop(&mut self) {
        // SAFETY: it was leaked from a box, and the provider is through with it.
        drop(unsafe { Box::from_raw(self.context.as_ptr()) });
    }
}

/// The frames to and from one other process.
#[derive(Default)]
struct Flow {
    handle: Option<u64>,
    sent: u64,
    in_flight: u32,
    received: u64,
    /// What it last said that it had taken, and was last told that this process had.
    taken: u64,
    told: u64,
    /// Frames that have overtaken others, by serial number.
    early: FxHashMap<u64, Vec<u8>>,
    is_ignored: bool,
    /// Whether the provider has turned the latest frame down, as it does while it connects.
    is_refused: bool,
    /// Reads and writes that are under way.
    copies: usize,
    /// What had been sent at the last probe.
    probed: u64,
    is_suspect: bool,
    /// Whether the link has shown itself to work since the last check.
    has_answered: bool,
    /// Where it hangs up on callers.
    addresses: Vec<SocketAddr>,
}

/// The fields are dropped in this order, after the endpoint has been stopped.
pub struct Ofi {
    operations: Slab<Operation>,
    slots: Slots,
    /// What peers may read, by the token that it was registered with.
    registered: FxHashMap<u32, Region>,
    /// What they may write too.
    exposed: Vec<(Remote, Region)>,
    endpoint: Endpoint,
    /// The operations that are free.
    spare: Vec<usize>,
    /// The receives and copies that the provider has not taken yet.
    unposted: VecDeque<usize>,
    /// Sends and copies that are under way.
    busy: usize,
    ended: Vec<(abi::Opaque, io::Result<usize>)>,
    peers: FxHashMap<u32, Flow>,
    /// The peers that are due a receipt.
    owed: Vec<u32>,
    /// Those that may owe an answer.
    suspects: FxHashMap<u32, Silence>,
    listeners: Vec<TcpListener>,
    polls: u32,
    last_check: Instant,
    timeout: Duration,
    directory: Directory<Vec<u8>>,
    me: u32,
    job_size: u32,
    secret: Secret,
    is_hardware: bool,
    is_silent: bool,
    /// Why better providers could not be opened.
    pub passed_over: Vec<String>,
    failure: Option<io::Error>,
}

fn cannot_reach(process: u32, cause: &io::Error) -> io::Error {
    io::Error::other(format!("cannot reach rank {process} through libfabric: {cause}"))
}

impl Ofi {
    pub fn new(me: u32, job_size: u32, directory: Directory<Vec<u8>>, options: &Options) -> io::Result<Self> {
        let mut passed_over = Vec::new();
        let endpoint = Endpoint::open_best(options, job_size as usize, &mut passed_over)?;
        let interfaces =
            tcp::own_addresses(options.reach, options.interfaces).or_else(|_| tcp::own_addresses(options.reach, ""))?;
        let mut ofi = Self {
            operations: Slab::new(),
            slots: Slots::new(endpoint.provider.offer.slot_bytes()),
            registered: FxHashMap::default(),
            exposed: Vec::new(),
            is_hardware: endpoint.provider.offer.is_hardware(),
            endpoint,
            is_silent: false,
            spare: Vec::new(),
            unposted: VecDeque::new(),
            busy: 0,
            ended: Vec::new(),
            peers: FxHashMap::default(),
            owed: Vec::new(),
            suspects: FxHashMap::default(),
            listeners: tcp::listen_on(interfaces)?.into_iter().map(|(listener, _)| listener).collect(),
            polls: 0,
            last_check: Instant::now(),
            timeout: options.timeout,
            directory,
            me,
            job_size,
            secret: Secret::default(),
            passed_over,
            failure: None,
        };
        for _ in 0..ofi.offer().receive_slots() {
            let slot = ofi.slots.take(&ofi.endpoint)?;
            let key = ofi.add(Task::Receive { slot });
            ofi.unposted.push_back(key);
        }
        Ok(ofi)
    }

    /// The provider and the domain in use.
    pub fn offer(&self) -> &Offer {
        &self.endpoint.provider.offer
    }

    /// What the directory of the other processes must give for this one.
    pub fn name(&self) -> io::Result<Vec<u8>> {
        let addresses = self.listeners.iter().map(TcpListener::local_addr).collect::<io::Result<Vec<_>>>()?;
        postcard::to_allocvec(&(self.endpoint.name()?, addresses)).map_err(io::Error::other)
    }

    /// Sets the job's secret, which a process may learn only after it has published its name.
    pub fn join_job(&mut self, secret: Secret) {
        self.secret = secret;
    }

    fn add(&mut self, task: Task) -> usize {
        if let Some(key) = self.spare.pop() {
            self.operations[key].task = task;
            return key;
        }
        let context = Box::leak(Box::new(Context { scratch: [0; 8], key: self.operations.vacant_key() })).into();
        self.operations.insert(Operation { task, context })
    }

    fn retire(&mut self, key: usize) -> Task {
        self.spare.push(key);
        std::mem::replace(&mut self.operations[key].task, Task::None)
    }

    fn handle(&mut self, process: u32) -> io::Result<u64> {
        let peer = self.peers.entry(process).or_default();
        if let Some(handle) = peer.handle {
            return Ok(handle);
        }
        let name: Vec<u8>;
        (name, peer.addresses) = postcard::from_bytes(&(self.directory)(process)?).map_err(io::Error::other)?;
        Ok(*peer.handle.insert(self.endpoint.insert(&name)?))
    }

    fn seal(&self, prefix: Prefix, to: u32) -> u64 {
        SipHasher13::new_with_key(&self.secret).hash(bytemuck::bytes_of(&Prefix { seal: to.into(), ..prefix }))
    }

    /// Returns whether the provider took the frame.
    fn transmit(&mut self, to: u32, serial: u64, header: Header, payload: Payload) -> bool {
        match self.try_transmit(to, serial, header, payload) {
            Ok(()) => return true,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => self.failure = Some(cannot_reach(to, &error)),
        }
        false
    }

    fn try_transmit(&mut self, to: u32, serial: u64, header: Header, payload: Payload) -> io::Result<()> {
        let (handle, peer) = (self.handle(to)?, &self.peers[&to]);
        if peer.in_flight == WINDOW || self.is_silent {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let mut prefix = Prefix { header, from: self.me, serial, taken: peer.received, seal: 0 };
        prefix.seal = self.seal(prefix, to);
        let slot = self.slots.take(&self.endpoint)?;
        let (len, lent) = match payload {
            Payload::Filled(len, fill) => {
                fill(Room::plain(self.slots.local(slot, PREFIX + len).at.wrapping_add(PREFIX), len));
                (len, None)
            }
            Payload::Lent(bytes) => (0, Some(bytes)),
        };
        let (key, local) = (self.add(Task::Send { slot, to }), self.slots.local(slot, PREFIX + len));
        let is_injected = lent.is_none() && local.len <= self.endpoint.max_inject.min(MAX_INJECTED);
        let context = self.operations[key].context.as_ptr().cast();
        // SAFETY: the slot has room for the prefix, and is then full. The operation is left alone until it completes.
        let sent = unsafe {
            local.at.cast::<Prefix>().write_unaligned(prefix);
            match lent {
                Some(rest) => self.endpoint.send_both(local, rest, handle, context),
                None if is_injected => self.endpoint.inject(std::slice::from_raw_parts(local.at, local.len), handle),
                None => self.endpoint.send(local, handle, context),
            }
        };
        let peer = self.peers.entry(to).or_default();
        if sent.is_ok() {
            peer.told = peer.received;
        }
        if serial < PROBE {
            peer.is_refused = sent.is_err();
        }
        if sent.is_ok() && !is_injected {
            (peer.in_flight, self.busy) = (peer.in_flight + 1, self.busy + 1);
        } else {
            self.retire(key);
            self.slots.give_back(slot);
        }
        sent
    }

    /// Sends the next frame of the flow to `to`, and returns whether there was room.
    fn send_next(&mut self, to: u32, header: Header, payload: Payload) -> bool {
        self.suspect(to);
        let &mut Flow { sent, taken, .. } = self.peers.entry(to).or_default();
        let is_sent = sent.saturating_sub(taken) < UNTAKEN && self.transmit(to, sent, header, payload);
        self.peers.entry(to).or_default().sent += u64::from(is_sent);
        is_sent
    }

    /// Offers a receive or a copy to the provider.
    fn post(&self, key: usize) -> io::Result<()> {
        let Operation { task, context } = &self.operations[key];
        // SAFETY: the operation is left alone until it completes, and a copy's starter vouches for its memory.
        unsafe {
            match task {
                Task::Copy(copy) => copy.post(&self.endpoint, &self.slots, context.as_ptr().cast()),
                Task::Receive { slot } => {
                    self.endpoint.receive(self.slots.local(*slot, self.slots.bytes), context.as_ptr().cast())
                }
                Task::None | Task::Send { .. } => unreachable!("these never wait"),
            }
        }
    }

    /// Offers each waiting operation once.
    fn post_all(&mut self, receiver: &mut dyn Receiver) -> io::Result<()> {
        for _ in 0..self.unposted.len() {
            let Some(key) = self.unposted.pop_front() else { break };
            match self.post(key) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.unposted.push_back(key),
                failure @ Err(_) if matches!(self.operations[key].task, Task::Copy(_)) => {
                    self.part_copied(key, failure, receiver)?
                }
                posted => posted?,
            }
        }
        Ok(())
    }

    fn deliver(&mut self, slot: usize, len: usize, receiver: &mut dyn Receiver) {
        if !(PREFIX..=self.slots.bytes).contains(&len) {
            return;
        }
        // SAFETY: the provider has written that many bytes, and does not have the slot again until it is posted.
        let frame = unsafe { std::slice::from_raw_parts(self.slots.local(slot, len).at, len) };
        let prefix_of = |frame: &[u8]| bytemuck::pod_read_unaligned::<Prefix>(&frame[..PREFIX]);
        let prefix @ Prefix { from, serial, taken, seal, .. } = prefix_of(frame);
        if seal != self.seal(prefix, self.me) || from >= self.job_size || from == self.me {
            return;
        }
        let peer = self.peers.entry(from).or_default();
        peer.has_answered |= taken > peer.taken || serial == RECEIPT;
        peer.taken = peer.taken.max(taken);
        let mut take = |peer: &mut Flow, frame: &[u8]| {
            peer.received += 1;
            if !peer.is_ignored && !receiver.receive(ProcessId(from), &prefix_of(frame).header, &frame[PREFIX..]) {
                self.failure =
                    Some(io::Error::other(format!("lost rank {from} over libfabric: it sent a malformed frame")));
                peer.is_ignored = true;
            }
        };
        if serial == peer.received {
            take(peer, frame);
            while let Some(frame) = peer.early.remove(&peer.received) {
                take(peer, &frame);
            }
        } else if (peer.received..peer.received + UNTAKEN).contains(&serial) {
            peer.early.insert(serial, frame.to_vec());
        }
        if (serial == PROBE || peer.received - peer.told >= UNTAKEN / 2) && !self.owed.contains(&from) {
            self.owed.push(from);
        }
    }
}

impl Network for Ofi {
    fn abilities(&self) -> Abilities {
        let sends_in_place = !self.is_hardware && !self.endpoint.registers_local() && self.endpoint.max_pieces > 1;
        Abilities { reads_remotely: true, sends_in_place, ..Abilities::default() }
    }

    fn reaches(&self, ProcessId(process): ProcessId) -> bool {
        process < self.job_size
    }

    fn send(
        &mut self,
        ProcessId(to): ProcessId,
        header: Header,
        len: usize,
        fill: &mut dyn FnMut(Room),
    ) -> Option<usize> {
        let len = len.min(self.slots.bytes - PREFIX);
        self.send_next(to, header, Payload::Filled(len, fill)).then_some(len)
    }

    unsafe fn lend(&mut self, ProcessId(to): ProcessId, header: Header, bytes: &[u8]) -> Option<usize> {
        let bytes = &bytes[..bytes.len().min(self.slots.bytes - PREFIX)];
        // SAFETY: a room is as long as was asked for.
        let fill = &mut |room: Room| unsafe { room.at.copy_from(bytes.as_ptr(), room.len) };
        let payload = if bytes.len() < MIN_LENT { Payload::Filled(bytes.len(), fill) } else { Payload::Lent(bytes) };
        self.send_next(to, header, payload).then_some(bytes.len())
    }

    fn holds(&self, ProcessId(to): ProcessId) -> bool {
        !self.is_hardware && self.peers.get(&to).is_some_and(|peer| peer.in_flight > 0)
    }

    fn poll(&mut self, receiver: &mut dyn Receiver) -> io::Result<bool> {
        self.post_all(receiver)?;
        let mut ended = std::mem::take(&mut self.ended);
        self.endpoint.poll(&mut ended)?;
        let moved = !ended.is_empty();
        for (context, outcome) in ended.drain(..) {
            if context.is_null() {
                return Err(outcome.err().unwrap_or(io::ErrorKind::InvalidData.into()));
            }
            // SAFETY: the provider gives back the address of a context, which lasts as long as its operation.
            let key = unsafe { (*context.cast::<Context>()).key };
            match self.operations[key].task {
                Task::None => {}
                Task::Receive { slot } => {
                    // One that failed, for instance by being too long, is not from this job.
                    if let Ok(len) = outcome {
                        self.deliver(slot, len, receiver);
                    }
                    self.unposted.push_back(key);
                }
                Task::Send { slot, to } => {
                    self.peers.entry(to).or_default().in_flight -= 1;
                    self.busy -= 1;
                    self.retire(key);
                    self.slots.give_back(slot);
                    outcome.map_err(|cause| cannot_reach(to, &cause))?;
                }
                Task::Copy(_) => self.part_copied(key, outcome.map(drop), receiver)?,
            }
        }
        self.ended = ended;
        let mut owed = std::mem::take(&mut self.owed);
        owed.retain(|&to| !self.transmit(to, RECEIPT, Header::default(), Payload::Filled(0, &mut |_| ())));
        self.owed = owed;
        self.polls = self.polls.wrapping_add(1);
        if !moved || self.polls.is_multiple_of(POLLS_PER_LOOK) {
            let now = Instant::now();
            if now - self.last_check >= CHECK_EVERY {
                self.last_check = now;
                self.check_silences(now)?;
            }
        }
        self.failure.take().map_or(Ok(moved), Err)
    }

    /// Only a peer's own word counts, which a probe gets.
    fn is_delivered(&self) -> bool {
        let owes = |process| self.peers.get(process).is_some_and(|peer| peer.taken < peer.sent || peer.is_refused);
        self.busy == 0 && !self.suspects.keys().any(owes)
    }

    fn longest_sleep(&self) -> Option<Duration> {
        Some(Duration::from_micros(if self.busy == 0 && self.registered.is_empty() { 1000 } else { 20 }))
    }

    fn fall_silent(&mut self) {
        self.is_silent = true;
    }

    unsafe fn register(&mut self, token: u32, at: *const u8, len: usize) -> Option<Remote> {
        if len < self.offer().shortest_read() {
            return None;
        }
        // SAFETY: passed on to the caller.
        let region = unsafe { self.endpoint.register(at, len, abi::FI_REMOTE_READ) }.ok()?;
        let remote = [region.address, region.key()];
        self.registered.insert(token, region);
        Some(remote)
    }

    fn deregister(&mut self, token: u32) {
        self.registered.remove(&token);
    }

    unsafe fn read(&mut self, token: u32, ProcessId(from): ProcessId, remote: Remote, into: Room) -> io::Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.start_copy(Direction::Read, from, remote, into, Ending::Message(token)) }
    }

    unsafe fn expose(&mut self, at: *mut u8, len: usize) -> Option<Remote> {
        // SAFETY: passed on to the caller.
        let region = unsafe { self.endpoint.register(at, len, abi::FI_REMOTE_READ | abi::FI_REMOTE_WRITE) }.ok()?;
        let remote = [region.address, region.key()];
        self.exposed.push((remote, region));
        Some(remote)
    }

    fn withdraw(&mut self, remote: Remote) {
        // A provider's cache may give two windows over the same memory one key.
        if let Some(place) = self.exposed.iter().position(|(known, _)| *known == remote) {
            self.exposed.swap_remove(place);
        }
    }

    unsafe fn copy(
        &mut self,
        direction: Direction,
        ProcessId(peer): ProcessId,
        remote: Remote,
        local: Room,
        count: Rc<Cell<usize>>,
    ) -> io::Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.start_copy(direction, peer, remote, local, Ending::Counted(count)) }
    }
}

impl Drop for Ofi {
    fn drop(&mut self) {
        // A region that is bound to the endpoint must be closed first. The slots outlast both.
        self.registered.clear();
        self.exposed.clear();
        self.slots.deregister();
        for (_, operation) in &mut self.operations {
            if let Task::Copy(copy) = &mut operation.task {
                copy.region = None;
            }
        }
        self.endpoint.stop();
    }
}
