//! Frames and remote reads over libfabric, between the processes of one job.
//!
//! A frame is one untagged message, copied through a slot that is registered once. Completions may come out of order, so
//! frames are numbered. An endpoint has no connection to prove itself on, so each frame bears a keyed hash instead.

mod abi;
mod endpoint;
mod library;
mod read;

use std::collections::VecDeque;
use std::io;
use std::ptr::NonNull;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use siphasher::sip::SipHasher13;
use slab::Slab;

use crate::tcp::{Reach, Secret};
use crate::{Abilities, Directory, Header, Network, ProcessId, Receiver, Remote, Room};
use endpoint::{Endpoint, Local, Region};
use read::Read;

/// What `ofi_rxm` sends without a rendezvous of its own.
const SLOT_BYTES: usize = 16 << 10;
const RECEIVE_SLOTS: usize = 64;
/// How many frames to one peer may be in the provider's hands.
const WINDOW: u32 = 32;
/// How many frames a peer may have been sent and not have taken. A provider keeps a whole slot for each, without limit.
const UNTAKEN: u64 = 256;
/// The serial number of a frame that only says how many have been taken.
const RECEIPT: u64 = u64::MAX;
const PREFIX: usize = size_of::<Prefix>();

pub struct Options<'a> {
    pub reach: Reach,
    /// Names of domains with commas between, or nothing for any.
    pub interfaces: &'a str,
    /// Take only a provider that is better than TCP.
    pub only_fast: bool,
    /// Register memory in all the ways that any provider demands.
    pub is_strict: bool,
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

enum Task {
    Receive,
    Send { to: u32 },
    Read(Read),
}

/// The provider knows an operation by the address of its first field, which is the provider's to write.
#[repr(C)]
struct Context {
    scratch: [u64; 8],
    key: usize,
}

struct Operation {
    task: Task,
    region: Option<Region>,
    context: NonNull<Context>,
    /// Empty for a read.
    slot: Vec<u8>,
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
}

/// The fields are dropped in this order, after the endpoint has been stopped.
pub struct Ofi {
    operations: Slab<Operation>,
    /// What peers may read, by the token that it was registered with.
    registered: FxHashMap<u32, Region>,
    endpoint: Endpoint,
    /// The send slots that are free.
    spare: Vec<usize>,
    /// The receives and reads that the provider has not taken yet.
    unposted: VecDeque<usize>,
    /// Sends and reads that are under way.
    busy: usize,
    ended: Vec<(abi::Opaque, io::Result<usize>)>,
    peers: FxHashMap<u32, Flow>,
    /// The peers that are due a receipt.
    owed: Vec<u32>,
    directory: Directory<Vec<u8>>,
    me: u32,
    job_size: u32,
    secret: Secret,
    failure: Option<io::Error>,
}

fn cannot_reach(process: u32, cause: &io::Error) -> io::Error {
    io::Error::other(format!("cannot reach rank {process} through libfabric: {cause}"))
}

impl Ofi {
    pub fn new(me: u32, job_size: u32, directory: Directory<Vec<u8>>, options: &Options) -> io::Result<Self> {
        let mut ofi = Self {
            operations: Slab::new(),
            registered: FxHashMap::default(),
            endpoint: Endpoint::open(options, job_size as usize)?,
            spare: Vec::new(),
            unposted: VecDeque::new(),
            busy: 0,
            ended: Vec::new(),
            peers: FxHashMap::default(),
            owed: Vec::new(),
            directory,
            me,
            job_size,
            secret: Secret::default(),
            failure: None,
        };
        for _ in 0..RECEIVE_SLOTS {
            let key = ofi.new_slot(Task::Receive, abi::FI_RECV)?;
            ofi.unposted.push_back(key);
        }
        Ok(ofi)
    }

    /// What the directory of the other processes must give for this one.
    pub fn name(&self) -> io::Result<Vec<u8>> {
        self.endpoint.name()
    }

    /// Sets the job's secret, which a process may learn only after it has published its name.
    pub fn join_job(&mut self, secret: Secret) {
        self.secret = secret;
    }

    fn add(&mut self, task: Task, slot: Vec<u8>, region: Option<Region>) -> usize {
        let context = Box::leak(Box::new(Context { scratch: [0; 8], key: self.operations.vacant_key() })).into();
        self.operations.insert(Operation { task, region, context, slot })
    }

    fn new_slot(&mut self, task: Task, access: u64) -> io::Result<usize> {
        let mut slot = vec![0; SLOT_BYTES];
        // SAFETY: an operation drops its region before its slot.
        let region = unsafe { self.endpoint.register_local(slot.as_mut_ptr(), SLOT_BYTES, access) }?;
        Ok(self.add(task, slot, region))
    }

    fn handle(&mut self, process: u32) -> io::Result<u64> {
        let peer = self.peers.entry(process).or_default();
        match peer.handle {
            Some(handle) => Ok(handle),
            None => Ok(*peer.handle.insert(self.endpoint.insert(&(self.directory)(process)?)?)),
        }
    }

    fn seal(&self, prefix: Prefix, to: u32) -> u64 {
        SipHasher13::new_with_key(&self.secret).hash(bytemuck::bytes_of(&Prefix { seal: to.into(), ..prefix }))
    }

    /// Returns whether the provider took the frame.
    fn transmit(&mut self, to: u32, serial: u64, header: Header, len: usize, fill: &mut dyn FnMut(Room)) -> bool {
        match self.try_transmit(to, serial, header, len, fill) {
            Ok(()) => return true,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => self.failure = Some(cannot_reach(to, &error)),
        }
        false
    }

    fn try_transmit(
        &mut self,
        to: u32,
        serial: u64,
        header: Header,
        len: usize,
        fill: &mut dyn FnMut(Room),
    ) -> io::Result<()> {
        let (handle, peer) = (self.handle(to)?, &self.peers[&to]);
        if peer.in_flight == WINDOW {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let mut prefix = Prefix { header, from: self.me, serial, taken: peer.received, seal: 0 };
        prefix.seal = self.seal(prefix, to);
        let key = self.spare.pop().map_or_else(|| self.new_slot(Task::Send { to }, abi::FI_SEND), Ok)?;
        let Operation { task, region, context, slot } = &mut self.operations[key];
        *task = Task::Send { to };
        slot[..PREFIX].copy_from_slice(bytemuck::bytes_of(&prefix));
        fill(Room::plain(slot[PREFIX..].as_mut_ptr(), len));
        let local = Local { at: slot.as_mut_ptr(), len: PREFIX + len, region: region.as_ref() };
        // SAFETY: the operation is left alone until it completes.
        unsafe { self.endpoint.send(local, handle, context.as_ptr().cast()) }.inspect_err(|_| self.spare.push(key))?;
        let peer = self.peers.entry(to).or_default();
        (peer.told, peer.in_flight, self.busy) = (peer.received, peer.in_flight + 1, self.busy + 1);
        Ok(())
    }

    /// Offers each waiting operation to the provider once.
    fn post(&mut self, receiver: &mut dyn Receiver) -> io::Result<()> {
        for _ in 0..self.unposted.len() {
            let Some(key) = self.unposted.pop_front() else { break };
            let Operation { task, region, context, slot } = &mut self.operations[key];
            let (region, context) = (region.as_ref(), context.as_ptr().cast());
            // SAFETY: the operation is left alone until it completes, and a read's starter vouches for its memory.
            let posted = unsafe {
                match task {
                    Task::Read(read) => read.post(&self.endpoint, region, context),
                    _ => self.endpoint.receive(Local { at: slot.as_mut_ptr(), len: SLOT_BYTES, region }, context),
                }
            };
            match posted {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.unposted.push_back(key),
                Err(_) if matches!(task, Task::Read(_)) => self.part_read(key, false, receiver),
                posted => posted?,
            }
        }
        Ok(())
    }

    fn deliver(&mut self, key: usize, len: usize, receiver: &mut dyn Receiver) {
        let Some(frame) = self.operations[key].slot.get(..len).filter(|_| len >= PREFIX) else { return };
        let prefix_of = |frame: &[u8]| bytemuck::pod_read_unaligned::<Prefix>(&frame[..PREFIX]);
        let prefix @ Prefix { from, serial, taken, seal, .. } = prefix_of(frame);
        if seal != self.seal(prefix, self.me) || from >= self.job_size || from == self.me {
            return;
        }
        let peer = self.peers.entry(from).or_default();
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
        if peer.received - peer.told >= UNTAKEN / 2 && !self.owed.contains(&from) {
            self.owed.push(from);
        }
    }
}

impl Network for Ofi {
    fn abilities(&self) -> Abilities {
        Abilities { reads_remotely: true, ..Abilities::default() }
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
        let len = len.min(SLOT_BYTES - PREFIX);
        let peer = self.peers.entry(to).or_default();
        let serial = Some(peer.sent).filter(|sent| sent.saturating_sub(peer.taken) < UNTAKEN)?;
        self.transmit(to, serial, header, len, fill).then(|| {
            self.peers.entry(to).or_default().sent += 1;
            len
        })
    }

    fn holds(&self, ProcessId(to): ProcessId) -> bool {
        !self.endpoint.provider.is_hardware() && self.peers.get(&to).is_some_and(|peer| peer.in_flight > 0)
    }

    fn poll(&mut self, receiver: &mut dyn Receiver) -> io::Result<bool> {
        self.post(receiver)?;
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
                Task::Receive => {
                    // One that failed, for instance by being too long, is not from this job.
                    if let Ok(len) = outcome {
                        self.deliver(key, len, receiver);
                    }
                    self.unposted.push_back(key);
                }
                Task::Send { to } => {
                    self.peers.entry(to).or_default().in_flight -= 1;
                    self.busy -= 1;
                    self.spare.push(key);
                    outcome.map_err(|cause| cannot_reach(to, &cause))?;
                }
                Task::Read(_) => self.part_read(key, outcome.is_ok(), receiver),
            }
        }
        self.ended = ended;
        let mut owed = std::mem::take(&mut self.owed);
        owed.retain(|&to| !self.transmit(to, RECEIPT, Header::default(), 0, &mut |_| ()));
        self.owed = owed;
        self.failure.take().map_or(Ok(moved), Err)
    }

    /// All that a provider tells is whether it has finished every send and read.
    fn is_delivered(&self) -> bool {
        self.busy == 0
    }

    fn longest_sleep(&self) -> Option<Duration> {
        Some(Duration::from_micros(if self.busy == 0 && self.registered.is_empty() { 1000 } else { 20 }))
    }

    unsafe fn register(&mut self, token: u32, at: *const u8, len: usize) -> Option<Remote> {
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
        unsafe { self.start_read(token, from, remote, into) }
    }
}

impl Drop for Ofi {
    fn drop(&mut self) {
        // A region that is bound to the endpoint must be closed first. The slots outlast both.
        self.registered.clear();
        self.operations.iter_mut().for_each(|(_, operation)| operation.region = None);
        self.endpoint.stop();
    }
}
