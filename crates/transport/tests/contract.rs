//! What every transport promises, and what shared memory adds to it.

use std::rc::Rc;

use fastrand::Rng;
use tutti_transport::shm::{Arena, Geometry, Shm};
use tutti_transport::sim::Network;
use tutti_transport::{MIN_GRANT, Peeked, Room, Transports};

const PROCESSES: u32 = 4;

fn attach(arena: &Rc<Arena>, processes: &[u32], me: u32) -> Shm {
    // SAFETY: the callers attach each process once.
    unsafe { Shm::attach(arena.clone(), processes, me, false) }.unwrap()
}

fn one_node(geometry: Geometry) -> Vec<Transports> {
    let (arena, processes) = (Rc::new(Arena::create(geometry).unwrap().0), Vec::from_iter(0..geometry.members as u32));
    processes.iter().map(|&me| Transports::new(attach(&arena, &processes, me), None)).collect()
}

fn network(depth: usize, max_payload: usize) -> Vec<Transports> {
    let network = Network::new(1, depth, max_payload);
    let node = || Rc::new(Arena::create(Geometry::for_members(1)).unwrap().0);
    (0..PROCESSES).map(|me| Transports::new(attach(&node(), &[me], me), Some(network.port(me)))).collect()
}

/// Jobs on each transport, roomy and cramped.
fn jobs() -> [Vec<Transports>; 4] {
    let usual = Geometry::for_members(PROCESSES as usize);
    [
        one_node(usual),
        one_node(Geometry { slots: 2, blocks: [2, 1, 1], ..usual }),
        network(64, 32 << 10),
        network(1, 32),
    ]
}

fn payload(serial: u32, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Rng::with_seed(serial.into()).fill(&mut bytes);
    bytes
}

/// Sends the frame that [`take`] expects for this serial number. Returns the grant.
fn give(end: &mut Transports, to: u32, serial: u32, len: usize) -> Option<usize> {
    // SAFETY: the transport gives room for `granted` bytes.
    let fill = |room: Room| unsafe { room.at.copy_from(payload(serial, room.len).as_ptr(), room.len) };
    let granted = end.send(end.route(to), [serial; 7], len, fill)?;
    assert!((len.min(MIN_GRANT)..=len).contains(&granted), "{granted} bytes granted of {len}");
    Some(granted)
}

/// Polls until nothing is left, and checks each frame. Returns their senders, serial numbers and lengths.
fn take(end: &mut Transports) -> Vec<(u32, u32, usize)> {
    let mut frames = Vec::new();
    while end.poll(|from, header, bytes| {
        assert!(*header == [header[0]; 7] && bytes == payload(header[0], bytes.len()));
        frames.push((from, header[0], bytes.len()));
    }) {}
    frames
}

/// Sends frames until there is no room. Returns how many went.
fn fill_up(end: &mut Transports, to: u32, len: usize) -> usize {
    (0..100_000).map_while(|serial| give(end, to, serial, len)).count()
}

#[test]
fn each_senders_frames_arrive_whole_and_in_order() {
    for mut job in jobs() {
        let (mut rng, mut in_flight) = (Rng::with_seed(1), vec![Vec::new(); job.len()]);
        for serial in 0..20_000 {
            let (from, to) = (rng.u32(..PROCESSES), rng.usize(..job.len()));
            let len = rng.usize(..[40, 600, 5000, 100_000][serial as usize % 4]);
            in_flight[to].extend(give(&mut job[from as usize], to as u32, serial, len).map(|len| (from, serial, len)));
            if rng.u8(..30) == 0 {
                let mut frames = [take(&mut job[to]), std::mem::take(&mut in_flight[to])];
                frames.iter_mut().for_each(|frames| frames.sort_by_key(|&(from, ..)| from));
                assert_eq!(frames[0], frames[1]);
            }
        }
    }
}

#[test]
fn a_full_route_has_the_same_room_again_once_it_is_drained() {
    for mut job in jobs() {
        for len in [0, 100, 3000, 1 << 20] {
            let room = fill_up(&mut job[0], 1, len);
            assert!((1..100_000).contains(&room));
            assert_eq!(take(&mut job[1]).len(), room);
            assert_eq!(fill_up(&mut job[0], 1, len), room);
            assert_eq!(take(&mut job[1]).len(), room);
        }
    }
}

#[test]
fn receivers_that_never_poll_do_not_stop_the_others() {
    for mut job in jobs() {
        for len in [1 << 20, 3000, 100] {
            fill_up(&mut job[0], 1, len);
            fill_up(&mut job[0], 2, len);
        }
        for serial in 0..1000 {
            let granted = give(&mut job[0], 3, serial, 1 << 20).unwrap();
            assert_eq!(take(&mut job[3]), [(0, serial, granted)]);
        }
    }
}

#[test]
fn a_route_that_has_been_quiet_is_found_again() {
    for mut job in jobs() {
        for (serial, silence) in (0..).zip([0, 4095, 4096, 4097, 8192, 20_000]) {
            give(&mut job[2], 0, serial, 8).unwrap();
            assert_eq!(take(&mut job[0]), [(2, serial, 8)]);
            assert!((0..silence).all(|_| take(&mut job[0]).is_empty()));
        }
    }
}

#[test]
fn no_receiver_holds_the_whole_pool() {
    let mut job = one_node(Geometry::for_members(PROCESSES as usize));
    let whole_block = give(&mut job[0], 1, 0, 1 << 20);
    fill_up(&mut job[0], 1, 1 << 20);
    assert_eq!(give(&mut job[0], 2, 0, 1 << 20), whole_block);
}

#[test]
fn a_large_node_hears_every_member() {
    let mut job = one_node(Geometry::for_members(130));
    let expected: Vec<_> =
        (0..130).map(|from| (from, from, give(&mut job[from as usize], 7, from, 50).unwrap())).collect();
    assert_eq!(take(&mut job[7]), expected);
}

#[test]
fn a_frame_that_a_peek_declines_stays() {
    let mut job = one_node(Geometry::for_members(2));
    let route = job[1].route(0);
    assert!(matches!(job[1].peek(route, |_, _| Some(())), Peeked::Empty));
    assert!((0..2).all(|serial| give(&mut job[0], 1, serial, 100).is_some()));
    assert!(matches!(job[1].peek(route, |_, _| None::<()>), Peeked::Declined));
    assert!(matches!(job[1].peek(route, |header, _| Some(header[0])), Peeked::Taken(0)));
    assert_eq!(take(&mut job[1]), [(0, 1, 100)]);
}
