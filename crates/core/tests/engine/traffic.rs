//! Random messages and random receives, against the standard's rule of matching.

use fastrand::Rng;
use tutti_core::sim::{Simulation, near_threshold};
use tutti_core::{Class, Comm, Mode, Peer, Rank, Request, Status};

use crate::{Memory, big_job, drain, join, pause, some_bytes, some_length, until};

struct Message {
    from: u32,
    to: u32,
    tag: i32,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Pattern {
    source: Peer,
    tag: Option<i32>,
}

impl Pattern {
    fn matches(self, message: &Message) -> bool {
        [Peer::Any, Peer::Rank(message.from)].contains(&self.source) && self.tag.is_none_or(|tag| tag == message.tag)
    }
}

/// Sends in every mode, and lets go of some requests early. Returns the memory that those still use.
async fn send_all(comm: &Comm, messages: impl Iterator<Item = &Message>, mut rng: Rng) -> Vec<Memory> {
    let (mut memories, mut requests) = (Vec::new(), Vec::new());
    for message in messages {
        let mode = [Mode::Standard, Mode::Standard, Mode::Synchronous, Mode::Buffered][rng.usize(..4)];
        let mut memory = Memory::holding(&message.bytes, rng.bool());
        let request = memory.send(comm, message.to, message.tag, mode);
        if rng.u8(..4) == 0 && !request.is_complete() {
            memories.push(memory);
        } else {
            requests.push((request, memory));
        }
        pause(rng.usize(..8).saturating_sub(5)).await;
        // A buffer is the caller's again as soon as its send is complete.
        for (_, mut memory) in requests.extract_if(.., |(request, _)| request.is_complete()) {
            memory.bytes.fill(0);
            memories.push(memory);
        }
    }
    for (request, mut memory) in requests {
        assert_eq!(request.await, Status::EMPTY);
        memory.bytes.fill(0);
        memories.push(memory);
    }
    memories
}

/// Starts a receive in one of the three ways. If a probe came first, returns what that saw too.
async fn start(comm: &Comm, pattern: Pattern, memory: &mut Memory, way: u8) -> (Request, Option<Status>) {
    let Pattern { source, tag } = pattern;
    match way {
        0 => {
            let probe = || comm.probe(source, tag, false).unwrap();
            until(|| probe().is_some()).await;
            let seen = probe().unwrap();
            (memory.receive(comm, seen.source, seen.tag), Some(seen))
        }
        1 => {
            let mut message = None;
            until(|| {
                message = comm.mprobe(source, tag, false).unwrap();
                message.is_some()
            })
            .await;
            let (seen, message) = message.map(|message| (message.status(), message)).unwrap();
            pause(2).await;
            (message.irecv(&memory.buffer()), Some(seen))
        }
        _ => (memory.receive(comm, source, tag), None),
    }
}

/// Receives in batches. Each receive must get the first message of its sender that no earlier one has got.
async fn receive_all(comm: &Comm, mut due: Vec<&Message>, mut rng: Rng) {
    while !due.is_empty() {
        let (mut batch, wildness) = (Vec::<(Pattern, _, _)>::new(), rng.u8(..));
        for _ in 0..rng.usize(1..40) {
            let aim = due[rng.usize(..due.len())];
            let source = if rng.u8(..) < wildness { Peer::Any } else { Peer::Rank(aim.from) };
            let pattern = Pattern { source, tag: (rng.u8(..) >= wildness).then_some(aim.tag) };
            // There must be a message for it whatever the earlier receives take.
            let fitting: Vec<_> = due.iter().filter(|message| pattern.matches(message)).collect();
            let rivals = batch.iter().filter(|(rival, ..)| fitting.iter().any(|message| rival.matches(message)));
            if fitting.len() > rivals.count() {
                let longest = fitting.iter().map(|message| message.bytes.len()).max().unwrap();
                let room = if rng.u8(..6) == 0 { rng.usize(..=longest) } else { longest + rng.usize(..2) };
                let mut memory = Memory::with_room(room, rng.bool());
                batch.push((pattern, start(comm, pattern, &mut memory, rng.u8(..10)).await, memory));
            }
        }
        for (pattern, (request, seen), memory) in batch {
            let status = request.await;
            let is_next = |message: &&Message| Peer::Rank(message.from) == status.source && pattern.matches(message);
            let message = due.remove(due.iter().position(is_next).expect("the source sent a match"));
            let len = message.bytes.len();
            assert_eq!((status.tag, status.bytes), (Some(message.tag), len.min(memory.len)));
            assert_eq!(status.error.map(|error| error.class()), (len > memory.len).then_some(Class::Truncate));
            assert!(memory.bytes == memory.image_of(&message.bytes), "wrong bytes in a message of {len}");
            assert!(seen.is_none_or(|seen| (seen.tag, seen.bytes) == (Some(message.tag), len)));
        }
        pause(rng.usize(..4)).await;
    }
}

#[test]
fn every_message_meets_the_right_receive_and_arrives_whole() {
    for seed in 0..420 {
        let mut rng = Rng::with_seed(seed);
        let ranks = if seed < 400 { rng.u32(1..6) } else { near_threshold(&mut rng, 128) as u32 + rng.u32(..2) };
        let tags = rng.i32(1..20);
        let message = |_| {
            let len = some_length(&mut rng);
            let bytes = some_bytes(&mut rng, len);
            Message { from: rng.u32(..ranks), to: rng.u32(..ranks), tag: rng.i32(0..tags), bytes }
        };
        let messages: Vec<_> = (0..150).map(message).collect();
        // In a big job only the first ranks talk.
        let simulation = if seed % 16 == 1 && seed < 400 {
            big_job(seed, rng.usize(200..20_000))
        } else {
            Simulation::new(seed, ranks)
        };
        simulation.run(async |rank: Rank| {
            let (world, me) = (rank.world(), rank.world().rank());
            let mut rng = Rng::with_seed(seed << 8 | u64::from(me));
            rank.send_buffer().attach(0, None).unwrap();
            let sends = send_all(world, messages.iter().filter(|message| message.from == me), rng.fork());
            let receives = receive_all(world, messages.iter().filter(|message| message.to == me).collect(), rng);
            let memories = join(sends, receives).await;
            rank.send_buffer().flush().await;
            drain(&rank).await;
            memories
        });
    }
}
