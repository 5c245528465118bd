//! How TCP connections begin and end. All traffic stays among sockets that the test makes on loopback.

mod common;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use common::{End, NONSENSE, insist, over_tcp, poll_all, until};
use fastrand::Rng;
use tutti_transport::ProcessId;
use tutti_transport::tcp::Tcp;

fn tcp(end: &mut End) -> &mut Tcp {
    end.transports.networks().tcp().unwrap()
}

fn serials(end: &End) -> Vec<u32> {
    end.inbox.frames.iter().map(|frame| frame.1).collect()
}

#[track_caller]
fn deliver(job: &mut [End], from: usize, number: u32, to: usize) {
    let before = job[to].inbox.frames.len();
    insist(job, from, number, 7, 100);
    until(|| {
        poll_all(job);
        job[to].inbox.frames.len() > before && [from, to].iter().all(|&end| tcp(&mut job[end]).connections() > 0)
    });
}

/// Tries to send from the first process to the second until that fails.
fn failure(job: &mut [End]) -> String {
    let mut message = None;
    until(|| {
        job[0].give(1, 0, 0);
        poll_all(&mut job[1..]);
        message = job[0].poll().err();
        message.is_some()
    });
    message.unwrap().to_string()
}

#[test]
fn calls_that_cross_and_closes_at_any_time_keep_one_connection_and_the_order() {
    for seed in 0..200 {
        let (mut job, mut rng, mut sent) = (over_tcp(1, 2).0, Rng::with_seed(seed), [0; 2]);
        until(|| {
            let me = rng.usize(..2);
            match rng.u8(..30) {
                0 => tcp(&mut job[me]).disconnect(1),
                1..15 if sent[me] < 20 => sent[me] += u32::from(job[me].give(1 - me as u32, sent[me], 50).is_some()),
                _ => drop(job[me].poll().unwrap()),
            }
            assert!(tcp(&mut job[me]).connections() <= 1);
            job.iter().all(|end| end.inbox.frames.len() == 20)
        });
        assert!(job.iter().all(|end| serials(end) == Vec::from_iter(0..20)), "seed {seed}");
    }
}

#[test]
fn a_first_frame_comes_once_with_its_senders_help_or_without() {
    for (len, rides) in [(0, true), (1024, true), (1025, false)] {
        let mut job = over_tcp(1, 2).0;
        assert_eq!(job[0].give(1, 0, len).is_some(), rides);
        if rides {
            until(|| job[1].poll().is_ok() && !job[1].inbox.frames.is_empty());
        } else {
            insist(&mut job, 0, 1, 0, len);
        }
        insist(&mut job, 0, 1, 1, 8);
        until(|| job[1].poll().is_ok() && serials(&job[1]).contains(&1));
        assert_eq!(job[1].inbox.frames, [(0, 0, len), (0, 1, 8)]);
    }
}

#[test]
fn a_slower_address_is_dialled_only_if_the_fastest_fails() {
    let (mut job, cards) = over_tcp(1, 2);
    let slower = TcpListener::bind("127.0.0.1:0").unwrap();
    slower.set_nonblocking(true).unwrap();
    cards.borrow_mut()[1].addresses.push(slower.local_addr().unwrap());
    deliver(&mut job, 0, 1, 1);
    assert!(slower.accept().is_err());
}

#[test]
fn strangers_are_dropped_and_the_job_goes_on() {
    let ((mut job, cards), mut rng) = (over_tcp(1, 2), Rng::with_seed(1));
    let address = cards.borrow()[1].addresses[0];
    // Beyond a limit, the oldest of the silent ones must go too.
    for (count, len) in [(20, 1500), (20, 5000), (300, 10)] {
        let mut stranger = || {
            let mut stream = TcpStream::connect(address).unwrap();
            stream.write_all(&Vec::from_iter((0..len).map(|_| rng.u8(..)))).unwrap();
            stream.set_nonblocking(true).unwrap();
            poll_all(&mut job);
            stream
        };
        for mut stream in Vec::from_iter((0..count).map(|_| stranger())).drain(..20) {
            until(|| {
                poll_all(&mut job);
                let read = stream.read(&mut [0]).map(|count| assert_eq!(count, 0));
                !read.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
            });
        }
        deliver(&mut job, 0, 1, 1);
    }
    assert_eq!(job[1].inbox.frames, [(0, 7, 100); 3]);
}

#[test]
fn only_the_address_that_proves_itself_is_kept() {
    let ((mut job, cards), (other_job, other_cards)) = (over_tcp(1, 3), over_tcp(2, 2));
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let wrong = [mute.local_addr().unwrap(), cards.borrow()[2].addresses[0], other_cards.borrow()[1].addresses[0]];
    cards.borrow_mut()[1].addresses.splice(..0, wrong);
    job.extend(other_job);
    deliver(&mut job, 0, 1, 1);
    assert_eq!(Vec::from_iter(job.iter_mut().map(|end| tcp(end).connections())), [1, 1, 0, 0, 0]);
}

#[test]
fn an_unreachable_process_is_an_error_that_names_each_address() {
    let (mut job, cards) = over_tcp(1, 3);
    // A listener whose queue is full ignores calls, as a firewall does.
    let full = TcpListener::bind("127.0.0.1:0").unwrap();
    rustix::net::listen(&full, 0).unwrap();
    let filler = TcpStream::connect(full.local_addr().unwrap()).unwrap();
    let addresses = [full.local_addr().unwrap(), filler.local_addr().unwrap(), cards.borrow()[2].addresses[0]];
    cards.borrow_mut()[1].addresses = addresses.into();
    let message = failure(&mut job);
    assert!(message.starts_with("cannot reach rank 1 over TCP: tried"), "{message}");
    for (address, cause) in addresses.iter().zip(["no answer in 4 s", "Connection refused", "it hung up"]) {
        assert!(message.contains(&format!("{address}: {cause}")), "{message}");
    }
}

#[test]
fn a_process_that_vanishes_is_an_error() {
    let mut job = over_tcp(1, 2).0;
    deliver(&mut job, 0, 1, 1);
    job.pop();
    let message = failure(&mut job);
    assert!(message.starts_with("lost rank 1 over TCP"), "{message}");
}

#[test]
fn a_reader_may_be_busy_for_longer_than_the_timeout() {
    let mut job = over_tcp(1, 2).0;
    deliver(&mut job, 0, 1, 1);
    let mut sent = 1;
    for _ in 0..80 {
        sent += (0..).map_while(|serial| job[0].give(1, serial, 60_000)).count();
        job[0].poll().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    until(|| {
        poll_all(&mut job);
        job[1].inbox.frames.len() == sent
    });
}

#[test]
fn a_process_that_leaves_loses_nothing_and_is_no_error() {
    let mut job = over_tcp(1, 2).0;
    deliver(&mut job, 0, 1, 1);
    let sent = (0..).map_while(|serial| job[1].give(0, serial, 60_000)).count();
    job[1].transports.networks().leave();
    until(|| {
        // Closing a socket that has unread data throws away what it has not sent.
        poll_all(&mut job);
        job[0].give(1, 0, 8);
        job[1].transports.networks().has_left()
    });
    job.pop();
    until(|| job[0].poll().is_ok() && tcp(&mut job[0]).connections() == 0);
    assert_eq!(serials(&job[0]), Vec::from_iter(0..sent as u32));
    assert_eq!(job[0].give(1, 0, 8), Some(8));
}

#[test]
fn a_malformed_frame_is_an_error_and_no_later_send_succeeds() {
    let mut job = over_tcp(1, 2).0;
    deliver(&mut job, 0, 1, 1);
    job[0].give(1, NONSENSE, 8).unwrap();
    job[0].give(1, 1, 8).unwrap();
    until(|| job[1].poll().is_ok() && tcp(&mut job[1]).connections() == 0);
    assert_eq!(job[1].give(0, 1, 8), None);
    let mut outcome = Ok(false);
    until(|| {
        outcome = job[1].poll();
        outcome.is_err()
    });
    assert_eq!(outcome.unwrap_err().to_string(), "lost rank 0 over TCP: it sent a malformed frame");
    assert_eq!(job[1].inbox.frames, [(0, 7, 100)]);
}

#[test]
fn a_process_of_another_job_keeps_the_number_that_its_first_call_gave_it() {
    let ((mut job, cards), (other_job, other_cards)) = (over_tcp(1, 2), over_tcp(2, 3));
    job.extend(other_job);
    assert_eq!(tcp(&mut job[4]).add_peer(cards.borrow()[1].clone()), Some(ProcessId(3)));
    deliver(&mut job, 4, 3, 1);
    assert_eq!(job[1].inbox.frames, [(2, 7, 100)]);
    let numbers = Vec::from_iter(other_cards.borrow().iter().map(|card| tcp(&mut job[1]).add_peer(card.clone())));
    assert_eq!(numbers, [3, 4, 2].map(|number| Some(ProcessId(number))));
    tcp(&mut job[1]).disconnect(2);
    until(|| {
        poll_all(&mut job);
        job.iter_mut().all(|end| tcp(end).connections() == 0)
    });
    deliver(&mut job, 1, 2, 4);
}
