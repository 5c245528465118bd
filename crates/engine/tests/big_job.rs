//! Flow control in a job of 128,000 processes, of which only those that talk are made.

use std::rc::Rc;

use tutti_engine::{Buffer, Class, Config, Engine, Envelope, Key, ProcessId, TransferId};
use tutti_sys::machine::Machine;
use tutti_transport::Transports;
use tutti_transport::shm::{Arena, Geometry, Shm};
use tutti_transport::sim::Network;

const PROCESSES: u32 = 128_000;
const LIMIT: usize = 4 << 20;
const SHARE: usize = LIMIT / 256;
static BYTES: [u8; SHARE] = [7; SHARE];

struct Job(Vec<Engine>);

impl Job {
    fn new(talkers: u32) -> Self {
        let (arena, network) = (Rc::new(Arena::create(Geometry::for_members(1)).unwrap().0), Network::new(1, 4, 1000));
        let engine = |me| {
            let transports = Transports::new(Shm::absent(arena.clone(), 0, Machine::Real), Some(network.port(me)));
            Engine::new(transports, ProcessId(me), PROCESSES, Config { unexpected_limit: LIMIT, ..Config::default() })
        };
        Self((0..talkers).map(engine).collect())
    }

    /// Makes progress until nothing moves.
    fn settle(&mut self) {
        while self.0.iter_mut().map(Engine::progress).filter(|&moved| moved).count() > 0 {
            assert!(self.0[0].census().unexpected_bytes <= LIMIT);
        }
    }

    /// Starts a send to process 0. Returns `None` if it is complete at once.
    fn send(&mut self, from: u32, len: usize) -> Option<TransferId> {
        // SAFETY: the bytes are static, and a send only reads them.
        let buffer = unsafe { Buffer::bytes(BYTES[..len].as_ptr(), len) };
        self.0[from as usize].send(ProcessId(0), Envelope { context: 0, source: from, tag: 0 }, &buffer, false)
    }

    fn is_complete(&mut self, process: u32, transfer: Option<TransferId>) -> bool {
        transfer.is_none_or(|id| self.0[process as usize].transfers()[id].is_complete())
    }

    /// Has process 0 receive `count` messages of `len` bytes.
    fn receive(&mut self, count: usize, len: usize) {
        let mut memory = vec![0; count * len];
        // SAFETY: the memory outlasts the receives.
        let all = unsafe { Buffer::bytes(memory.as_mut_ptr(), memory.len()) };
        let receive = |nth| self.0[0].receive(0, Key::new(None, None), &all.slice(nth * len, len));
        let receives: Vec<_> = (0..count).map(receive).collect();
        self.settle();
        for id in receives {
            assert_eq!(self.0[0].transfers().conclude(id).map(|status| status.bytes), Some(len));
        }
        assert!(memory.iter().all(|&byte| byte == 7));
    }

    /// Sends a message and has it received. Returns whether it went eagerly.
    fn talk(&mut self, from: u32, len: usize) -> bool {
        let offers = self.0[from as usize].tally().offered.messages;
        self.send(from, len);
        self.receive(1, len);
        self.0[from as usize].tally().offered.messages == offers
    }
}

#[test]
fn many_senders_fill_no_more_than_the_limit_and_nothing_is_lost() {
    const SENDERS: u32 = 400;
    const EACH: usize = 8;
    const LEN: usize = 3000;
    let mut job = Job::new(SENDERS + 1);
    for _ in 0..3 {
        for from in (0..EACH).flat_map(|_| 1..=SENDERS) {
            job.send(from, LEN);
        }
        job.settle();
        let held = job.0[0].census();
        assert_eq!(held.unexpected, SENDERS as usize * EACH);
        assert!(held.unexpected_bytes > LIMIT / 5, "{held:?}");
        job.receive(held.unexpected, LEN);
        assert_eq!(job.0[0].census().transfers, 0);
    }
}

#[test]
fn a_share_of_sends_completes_before_any_receive_though_another_peer_floods() {
    let mut job = Job::new(3);
    for _ in 0..2000 {
        job.send(1, 1000);
    }
    job.settle();
    for from in [0, 2] {
        let sends = [(); 4].map(|()| job.send(from, SHARE / 5));
        job.settle();
        assert!(sends.into_iter().all(|send| job.is_complete(from, send)));
    }
}

#[test]
fn a_peer_that_keeps_talking_gets_credit_even_after_many_others_have_had_it() {
    let mut job = Job::new(150);
    for from in 1..150 {
        let eager = [(); 8].map(|()| job.talk(from, SHARE / 4));
        assert!(!eager[0] && eager[4..] == [true; 4], "process {from}: {eager:?}");
    }
}

#[test]
fn a_death_fails_the_receive_of_a_message_that_was_being_prefetched() {
    for is_posted_first in [true, false] {
        let (mut job, mut memory) = (Job::new(2), vec![0; 5000]);
        // SAFETY: the memory outlasts the receive.
        let buffer = unsafe { Buffer::bytes(memory.as_mut_ptr(), memory.len()) };
        job.send(1, buffer.len());
        let receiver = &mut job.0[0];
        while receiver.progress() {}
        assert_eq!(receiver.census().unexpected_bytes, buffer.len());
        let early = is_posted_first.then(|| receiver.receive(0, Key::exact(1, 0), &buffer));
        receiver.lose(ProcessId(1));
        let id = early.unwrap_or_else(|| receiver.receive(0, Key::exact(1, 0), &buffer));
        assert_eq!(receiver.transfers()[id].status().error.unwrap().class(), Class::ProcFailed);
        assert_eq!(receiver.census().transfers, 1);
    }
}
