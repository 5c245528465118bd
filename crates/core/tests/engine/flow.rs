//! When a send may complete, and how much a receiver holds for it.

use std::cell::Cell;

use fastrand::Rng;
use tutti_core::sim::{Simulation, census};
use tutti_core::{Class, Mode, Peer};

use crate::{Memory, big_job, drain, pause, some_length, until};

#[test]
fn a_flood_holds_no_more_than_the_limit_and_credit_comes_back() {
    const LIMIT: usize = 12_000;
    const SENDS: usize = 100;
    for seed in 0..40 {
        let mut simulation = Simulation::new(seed, 3);
        (simulation.settings.eager_limit, simulation.settings.unexpected_limit) = (1000, LIMIT);
        simulation.run(async |rank| {
            let (world, mut memory) = (rank.world(), Memory::with_room(500, false));
            for _ in 0..5 {
                if world.rank() == 0 {
                    until(|| census(&rank).unexpected == 2 * SENDS).await;
                    let held = census(&rank).unexpected_bytes;
                    assert!((LIMIT / 4..=LIMIT).contains(&held), "{held} bytes are held");
                    for _ in 0..2 * SENDS {
                        assert_eq!(memory.receive(world, Peer::Any, None).await.bytes, 500);
                    }
                } else {
                    let sends: Vec<_> = (0..SENDS).map(|_| memory.send(world, 0, 0, Mode::Standard)).collect();
                    for send in sends {
                        send.await;
                    }
                    Memory::with_room(0, false).receive(world, Peer::Rank(0), None).await;
                }
                for sender in (1..3).filter(|_| world.rank() == 0) {
                    Memory::with_room(0, false).send(world, sender, 0, Mode::Standard).await;
                }
            }
            drain(&rank).await;
        });
    }
}

#[test]
fn a_flood_from_all_the_ranks_of_a_big_job_holds_no_more_than_the_limit() {
    const SHARE: usize = 2000;
    const SENDS: usize = 12;
    for seed in 0..3 {
        big_job(seed, SHARE).run(async |rank| {
            let (world, mut memory) = (rank.world(), Memory::with_room(300, false));
            if world.rank() == 0 {
                let messages = (world.size() as usize - 1) * SENDS;
                until(|| census(&rank).unexpected == messages).await;
                let held = census(&rank).unexpected_bytes;
                assert!((100 * SHARE..=256 * SHARE).contains(&held), "{held} bytes are held");
                for _ in 0..messages {
                    assert_eq!(memory.receive(world, Peer::Any, None).await.bytes, 300);
                }
            } else {
                for send in [(); SENDS].map(|()| memory.send(world, 0, 0, Mode::Standard)) {
                    send.await;
                }
            }
            drain(&rank).await;
        });
    }
}

#[test]
fn a_halo_in_which_all_send_before_they_receive_works_in_a_big_job() {
    // More than the credit that a peer starts with, and less than it can get.
    const LEN: usize = 1500;
    for seed in 0..3 {
        big_job(seed, 2000).run(async |rank| {
            let (world, me) = (rank.world(), rank.world().rank());
            let neighbours = [1, 16, world.size() - 16, world.size() - 1].map(|step| (me + step) % world.size());
            for to in neighbours {
                let mut memory = Memory::holding(&[me as u8; LEN], false);
                memory.send(world, to, 0, Mode::Standard).await;
            }
            for from in neighbours {
                let mut memory = Memory::with_room(LEN, true);
                memory.receive(world, Peer::Rank(from), None).await;
                assert!(memory.bytes == memory.image_of(&[from as u8; LEN]));
            }
            drain(&rank).await;
        });
    }
}

#[test]
fn a_synchronous_send_waits_for_its_receive_and_not_for_a_probe() {
    for seed in 0..200 {
        let is_posted = Cell::new(false);
        Simulation::new(seed, 2).run(async |rank| {
            let (world, mut memory) = (rank.world(), Memory::with_room(some_length(&mut Rng::with_seed(seed)), false));
            if world.rank() == 0 {
                memory.send(world, 1, 0, Mode::Synchronous).await;
                assert!(is_posted.get());
            } else {
                until(|| census(&rank).unexpected == 1).await;
                let message = world.mprobe(Peer::Any, None, false).unwrap().unwrap();
                pause(10).await;
                is_posted.set(true);
                message.irecv(&memory.buffer()).await;
            }
        });
    }
}

#[test]
fn a_full_buffer_refuses_a_send_until_its_messages_have_left() {
    // Above every eager limit, so that a message stays in the buffer until it is received.
    const LEN: usize = 80_000;
    for seed in 0..40 {
        Simulation::new(seed, 1).run(async |rank| {
            let (world, mut memory) = (rank.world(), Memory::with_room(LEN, true));
            let send = |memory: &mut Memory| {
                world.isend(&memory.buffer(), Peer::Rank(0), 0, Mode::Buffered).err().map(|error| error.class())
            };
            assert_eq!(send(&mut memory), Some(Class::Buffer));
            rank.send_buffer().attach(0, Some(2 * LEN)).unwrap();
            for _ in 0..3 {
                assert_eq!([(); 3].map(|()| send(&mut memory)), [None, None, Some(Class::Buffer)]);
                for _ in 0..2 {
                    assert_eq!(memory.receive(world, Peer::Any, None).await.bytes, LEN);
                }
                rank.send_buffer().flush().await;
            }
            drain(&rank).await;
        });
    }
}

#[test]
fn a_receive_outlives_its_request_and_its_communicator() {
    for seed in 0..100 {
        let message = vec![7; some_length(&mut Rng::with_seed(seed))];
        Simulation::new(seed, 2).run(async |rank| {
            let comm = rank.world().dup(&Default::default()).await.unwrap();
            if comm.rank() == 0 {
                pause(10).await;
                Memory::holding(&message, false).send(&comm, 1, 0, Mode::Synchronous).await;
            } else {
                let mut memory = Memory::with_room(message.len(), true);
                drop((memory.receive(&comm, Peer::Any, None), comm));
                drain(&rank).await;
                assert!(memory.bytes == memory.image_of(&message));
            }
        });
    }
}
