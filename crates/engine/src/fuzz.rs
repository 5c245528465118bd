//! Seeded nonsense from the network, against an engine with sends and receives at every stage.

use std::rc::Rc;

use fastrand::Rng;
use tutti_transport::shm::{Arena, Geometry, Shm};
use tutti_transport::sim::Network;
use tutti_transport::{Receiver, Transports};

use crate::{Buffer, Config, ProcessId};
use crate::{Engine, Envelope, Key};

const SIZES: [usize; 6] = [0, 8, 24, 40, 100, 300];
/// Each buffer starts a cell, whose rest must stay untouched.
const CELL: usize = 512;
const STEPS: usize = 300;

/// Mostly a value that could make sense.
fn value(rng: &mut Rng, usual: u64) -> u64 {
    if rng.u8(..12) > 0 { usual } else { [u64::MAX, u32::MAX.into(), i64::MAX as u64, rng.u64(..), 1][rng.usize(..5)] }
}

fn size(rng: &mut Rng) -> usize {
    SIZES[rng.usize(..SIZES.len())]
}

/// Returns the frame's kind if it was taken.
fn inject(engine: &mut Engine, rng: &mut Rng) -> Option<u32> {
    let (from, length) = (ProcessId(rng.u32(1..3)), size(rng) as u64);
    let header =
        [0, 0, rng.u64(..3), rng.u64(..3), length, rng.u64(..8), rng.u64(..20)].map(|usual| value(rng, usual) as u32);
    let words = [size(rng) as u64, size(rng) as u64, 0, rng.u64(..3) << 8].map(|usual| value(rng, usual));
    let payload = if rng.bool() { bytemuck::bytes_of(&words).to_vec() } else { vec![1; size(rng)] };
    let kind = header[6] & (u32::MAX >> tutti_trace::MARK_BITS);
    let receiver: &mut dyn Receiver = &mut engine.protocol;
    if rng.bool()
        && !payload.is_empty()
        && let Some(at) = receiver.place(from, &header, payload.len())
    {
        // SAFETY: this is the promise under test, and a cell is long enough even if it is broken.
        unsafe { at.copy_from(payload.as_ptr(), payload.len()) };
        receiver.landed(from, &header, payload.len());
        return Some(kind);
    }
    receiver.receive(from, &header, &payload).then_some(kind)
}

#[test]
fn no_frame_makes_the_engine_panic_or_write_outside_a_receive() {
    let mut kinds_taken = std::collections::BTreeSet::new();
    for seed in 0..1500 {
        let (mut rng, arena) = (Rng::with_seed(seed), Rc::new(Arena::create(Geometry::for_members(1)).unwrap().0));
        // SAFETY: it is the arena's only member.
        let shm = unsafe { Shm::attach(arena, &[0], 0, tutti_sys::machine::Machine::Real, false) }.unwrap();
        let port = Network::new(seed, [2, 8, 1000][rng.usize(..3)], 32).port(0);
        let (processes, unexpected_limit) = if rng.bool() { (3, 3000) } else { (10_000, 256 << 10) };
        let config = Config { eager_limit: 100, unexpected_limit, ..Config::default() };
        let mut engine = Engine::new(Transports::new(shm, Some(port)), ProcessId(0), processes, config);
        let (mut memory, mut writable, mut transfers) = (vec![0_u8; STEPS * CELL], [0; STEPS], Vec::new());
        let base = memory.as_mut_ptr();
        for (step, writable) in writable.iter_mut().enumerate() {
            // SAFETY: the memory outlasts every use of the engine.
            let buffer = unsafe { Buffer::bytes(base.add(step * CELL), size(&mut rng)) };
            match rng.u8(..30) {
                0 => {
                    let envelope = Envelope { context: 0, source: 0, tag: 0 };
                    transfers.extend(engine.send(ProcessId(rng.u32(1..3)), envelope, &buffer, rng.bool()));
                }
                1 | 2 => {
                    *writable = buffer.len();
                    let pattern = Key::new(rng.bool().then(|| rng.u32(..3)), rng.bool().then(|| rng.i32(0..3)));
                    transfers.push(engine.receive(0, pattern, &buffer));
                }
                3 if !transfers.is_empty() => {
                    let id = transfers.swap_remove(rng.usize(..transfers.len()));
                    if rng.bool() {
                        engine.cancel(id);
                    }
                    engine.transfers().release(id);
                }
                4..8 => drop(engine.progress()),
                _ => kinds_taken.extend(inject(&mut engine, &mut rng)),
            }
        }
        let is_untouched = |(cell, len): (&[u8], usize)| cell[len..].iter().all(|&byte| byte == 0);
        assert!(memory.chunks(CELL).zip(writable).all(is_untouched), "seed {seed}");
    }
    // All but the four kinds that belong to direct copies, and the answer to a recall, which takes more peers.
    assert_eq!(kinds_taken.len(), 14, "{kinds_taken:?}");
}
