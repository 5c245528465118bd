//! What every transport promises, and what shared memory adds to it.

mod common;

use std::cell::RefCell;
use std::rc::Rc;

use common::{End, Frame, insist, over_tcp, poll_all, until};
use fastrand::Rng;
use tutti_transport::ofi::{Ofi, Options};
use tutti_transport::shm::{Arena, Geometry};
use tutti_transport::sim::Network;
use tutti_transport::{Peeked, ProcessId};

const PROCESSES: u32 = 4;
/// More frames than any route holds.
const TOO_MANY: u32 = 5_000_000;

fn one_node(geometry: Geometry) -> Vec<End> {
    let (arena, processes) = (Rc::new(Arena::create(geometry).unwrap().0), Vec::from_iter(0..geometry.members as u32));
    processes.iter().map(|&me| End::on_node(&arena, &processes, me, None)).collect()
}

fn network(depth: usize, max_payload: usize) -> Vec<End> {
    let network = Network::new(1, depth, max_payload);
    (0..PROCESSES).map(|me| End::alone(me, Some(network.port(me)))).collect()
}

fn over_libfabric() -> Option<Vec<End>> {
    let names = Rc::new(RefCell::new(Vec::<Vec<u8>>::new()));
    let options = Options { is_strict: true, ..Options::for_loopback() };
    let end = |me| {
        let (known, mut end) = (names.clone(), End::alone(me, None));
        let directory = Box::new(move |process| Ok(known.borrow()[process as usize].clone()));
        let ofi = Ofi::new(me, PROCESSES, directory, &options)?;
        names.borrow_mut().push(ofi.name()?);
        end.transports.networks().add_fabric(ofi);
        Ok(end)
    };
    let job: std::io::Result<_> = (0..PROCESSES).map(end).collect();
    job.map_err(|cause| xtask::skips::record("the contract", &format!("libfabric ({cause})")).unwrap()).ok()
}

/// A network has no room until both ends have polled.
fn connected(mut job: Vec<End>) -> Vec<End> {
    for (from, to) in (0..job.len()).flat_map(|from| (0..PROCESSES).map(move |to| (from, to))) {
        insist(&mut job, from, to, 0, 0);
        poll_all(&mut job);
        take(&mut job, to, 1);
    }
    job
}

/// Jobs on each transport, roomy and cramped.
fn jobs() -> impl Iterator<Item = Vec<End>> {
    let usual = Geometry::for_members(PROCESSES as usize);
    let cramped = Geometry { slots: 2, blocks: [2, 1, 1], ..usual };
    let networks = [over_tcp(1, PROCESSES).0].into_iter().chain(over_libfabric()).map(connected);
    [one_node(usual), one_node(cramped), network(64, 32 << 10), network(1, 32)].into_iter().chain(networks)
}

/// Polls process `me` until it has `count` frames and no more come. Of the others, only one that holds a frame polls.
fn take(job: &mut [End], me: u32, count: usize) -> Vec<Frame> {
    until(|| {
        let mut is_busy = job[me as usize].poll().unwrap();
        for end in job.iter_mut().filter(|end| end.transports.holds(end.transports.route(ProcessId(me)))) {
            end.poll().unwrap();
            is_busy = true;
        }
        !is_busy && job[me as usize].inbox.frames.len() >= count
    });
    std::mem::take(&mut job[me as usize].inbox.frames)
}

/// Sends frames until there is no room. Returns how many went.
fn fill_up(end: &mut End, to: u32, len: usize) -> usize {
    (0..TOO_MANY).map_while(|serial| end.give(to, serial, len)).count()
}

#[test]
fn each_senders_frames_arrive_whole_and_in_order() {
    for mut job in jobs() {
        let (mut rng, mut in_flight) = (Rng::with_seed(1), vec![Vec::new(); job.len()]);
        for serial in 0..20_000 {
            let (from, to) = (rng.u32(..PROCESSES), rng.u32(..PROCESSES));
            let (len, due) = (rng.usize(..[40, 600, 5000, 100_000][serial as usize % 4]), &mut in_flight[to as usize]);
            due.extend(job[from as usize].give(to, serial, len).map(|len| (from, serial, len)));
            if rng.u8(..30) == 0 {
                let mut frames = [take(&mut job, to, due.len()), std::mem::take(due)];
                frames.iter_mut().for_each(|frames| frames.sort_by_key(|&(from, ..)| from));
                assert_eq!(frames[0], frames[1]);
            }
        }
    }
}

#[test]
fn a_full_route_has_room_again_once_it_is_drained() {
    for mut job in jobs() {
        for len in [0, 100, 3000, 1 << 20] {
            let [first, second] = [(); 2].map(|()| {
                let mut room = fill_up(&mut job[0], 1, len);
                // A fabric's sender learns of room when it polls.
                if job[0].transports.networks().has_fabric() {
                    until(|| {
                        job[0].poll().is_ok() && {
                            room += fill_up(&mut job[0], 1, len);
                            room > 0
                        }
                    });
                }
                assert!((1..TOO_MANY as usize).contains(&room));
                assert_eq!(take(&mut job, 1, room).len(), room);
                room
            });
            // The kernel resizes a socket's buffers as it sees fit.
            assert!(first == second || job[0].transports.route(ProcessId(1)).is_network());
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
            let granted = job[0].give(3, serial, 1 << 20).unwrap();
            assert_eq!(take(&mut job, 3, 1), [(0, serial, granted)]);
        }
    }
}

#[test]
fn a_route_that_has_been_quiet_is_found_again() {
    for mut job in jobs() {
        for (serial, silence) in (0..).zip([0, 4095, 4096, 4097, 8192, 20_000]) {
            job[2].give(0, serial, 8).unwrap();
            let awaited = job[2].transports.route(ProcessId(0)).is_network().into();
            assert_eq!(take(&mut job, 0, awaited), [(2, serial, 8)]);
            assert!((0..silence).all(|_| take(&mut job, 0, 0).is_empty()));
        }
    }
}

#[test]
fn no_receiver_holds_the_whole_pool() {
    let mut job = one_node(Geometry::for_members(PROCESSES as usize));
    let whole_block = job[0].give(1, 0, 1 << 20);
    fill_up(&mut job[0], 1, 1 << 20);
    assert_eq!(job[0].give(2, 0, 1 << 20), whole_block);
}

#[test]
fn a_large_node_hears_every_member() {
    let mut job = one_node(Geometry::for_members(130));
    let expected: Vec<_> = (0..130).map(|from| (from, from, job[from as usize].give(7, from, 50).unwrap())).collect();
    assert_eq!(take(&mut job, 7, 0), expected);
}

#[test]
fn a_frame_that_a_peek_declines_stays() {
    let mut job = one_node(Geometry::for_members(2));
    let route = job[1].transports.route(ProcessId(0));
    assert!(matches!(job[1].transports.peek(route, |_, _| Some(())), Peeked::Empty));
    assert!((0..2).all(|serial| job[0].give(1, serial, 100).is_some()));
    assert!(matches!(job[1].transports.peek(route, |_, _| None::<()>), Peeked::Declined));
    assert!(matches!(job[1].transports.peek(route, |header, _| Some(header[0])), Peeked::Taken(0)));
    assert_eq!(take(&mut job, 1, 0), [(0, 1, 100)]);
}
