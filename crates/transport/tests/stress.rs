//! Real rings under real threads, each with a mapping of its own, that sleep whenever they cannot move.

use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use tutti_transport::shm::{Arena, Geometry, Shm};
use tutti_transport::{ProcessId, Room, Transports};

const MEMBERS: u32 = 5;
/// Bytes from each member to each.
const STREAM: usize = 2 << 20;
/// The short first sleep that the bell asks for.
const NAP: Duration = Duration::from_millis(1);
/// A sleep that lasts this long has lost its wake-up.
const TIME_LIMIT: Duration = Duration::from_secs(60);

struct Member<'a> {
    end: Transports,
    rng: Rng,
    /// What each member sends to everyone.
    streams: &'a [Vec<u8>],
    sent: [usize; MEMBERS as usize],
    received: [usize; MEMBERS as usize],
}

impl Member<'_> {
    /// Returns whether anything moved.
    fn step(&mut self) -> bool {
        let (ours, mut moved) = (&self.streams[self.end.neighbours().me().0 as usize], false);
        for (to, sent) in (0..).zip(&mut self.sent).filter(|(_, sent)| **sent < STREAM) {
            let longest = [32, 32, 500, 3000][self.rng.usize(..4)];
            let part = &ours[*sent..STREAM.min(*sent + self.rng.usize(1..=longest))];
            // SAFETY: the transport gives room for `len` bytes, which are no more than it was offered.
            let fill = |room: Room| unsafe { room.at.copy_from(part.as_ptr(), room.len) };
            if let Some(len) = self.end.send(self.end.route(ProcessId(to)), [*sent as u32; 7], part.len(), fill) {
                (*sent, moved) = (*sent + len, true);
            }
        }
        moved
            | self.end.poll(|ProcessId(from), header, payload, _| {
                let received = &mut self.received[from as usize];
                assert_eq!(*header, [*received as u32; 7]);
                assert!(self.streams[from as usize][*received..].starts_with(payload));
                *received += payload.len();
                true
            })
    }

    fn run(&mut self, arena: &Arena) {
        let bell = arena.bell(self.end.neighbours().me().0);
        while self.sent.iter().chain(&self.received).any(|&bytes| bytes < STREAM) {
            if self.step() {
                continue;
            }
            let alarm = bell.set(self.sent.iter().any(|&bytes| bytes < STREAM));
            let is_woken = [NAP, TIME_LIMIT].into_iter().any(|limit| {
                self.end.check_quiet_neighbours();
                self.step() || bell.sleep(alarm, limit)
            });
            assert!(is_woken, "nobody woke member {}", self.end.neighbours().me().0);
            bell.clear();
        }
    }
}

fn stream_between_all(geometry: Geometry) {
    let (_, memory) = Arena::create(geometry).unwrap();
    let processes = Vec::from_iter(0..MEMBERS);
    let mut streams = vec![vec![0; STREAM]; processes.len()];
    (0..).zip(&mut streams).for_each(|(seed, stream)| Rng::with_seed(seed).fill(stream));
    let member = |me: u32| {
        let arena = Rc::new(Arena::open(&memory, geometry).unwrap());
        // SAFETY: each thread is a different member.
        let end = Transports::new(
            unsafe { Shm::attach(arena.clone(), &processes, me, tutti_sys::machine::Machine::Real, false) }.unwrap(),
            None,
        );
        let (rng, (sent, received)) = (Rng::with_seed(me.into()), Default::default());
        Member { end, rng, streams: &streams, sent, received }.run(&arena);
    };
    std::thread::scope(|scope| processes.iter().for_each(|&me| _ = scope.spawn(move || member(me))));
}

#[test]
fn usual_rings_lose_no_byte_and_no_wake_up() {
    stream_between_all(Geometry::for_members(MEMBERS as usize));
}

#[test]
fn rings_that_are_always_full_lose_no_byte_and_no_wake_up() {
    stream_between_all(Geometry { slots: 2, blocks: [2, 1, 1], ..Geometry::for_members(MEMBERS as usize) });
}
