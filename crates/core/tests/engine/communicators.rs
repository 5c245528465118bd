//! Making communicators: the right members in the right order, and a context of their own.

use fastrand::Rng;
use tutti_core::sim::{Simulation, census};
use tutti_core::{Class, Comm, Group, Info, Mode, Peer, Rank};

use crate::{Memory, drain, pause};

/// Runs `body` on jobs of `least` to 8 ranks. Its generator gives the same numbers on every rank.
pub fn simulate(least: u32, body: impl AsyncFn(&Rank, Rng)) {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        Simulation::new(seed, rng.u32(least..=8)).run(async |rank| body(&rank, rng.clone()).await);
    }
}

fn world_ranks(rank: &Rank, group: &Group) -> Vec<i32> {
    group.addresses().map(|address| rank.world().group().rank_of(address).unwrap() as i32).collect()
}

/// Checks the members, and that each peer's message comes through with `mark`, which no other communicator uses.
async fn verify(rank: &Rank, comm: &Comm, local: &[i32], peers: &[i32], mark: u8) {
    assert_eq!((world_ranks(rank, comm.group()), world_ranks(rank, comm.peers())), (local.to_vec(), peers.to_vec()));
    let mut ours = Memory::holding(&[mark, rank.world().rank() as u8], false);
    let sends: Vec<_> = (0..peers.len() as u32).map(|peer| ours.send(comm, peer, 0, Mode::Standard)).collect();
    for (source, &peer) in (0..).zip(peers) {
        let mut theirs = Memory::with_room(2, false);
        theirs.receive(comm, Peer::Rank(source), None).await;
        assert_eq!(theirs.bytes[..2], [mark, peer as u8]);
    }
    for send in sends {
        send.await;
    }
}

/// The world's ranks in a random order, cut in two parts that are not empty.
fn two_sides(rank: &Rank, rng: &mut Rng) -> [Vec<i32>; 2] {
    let mut ranks = world_ranks(rank, rank.world().group());
    rng.shuffle(&mut ranks);
    [ranks.split_off(rng.usize(1..ranks.len())), ranks]
}

/// The order that a split gives to those of `ranks` that have `color`. Colors and keys go by world rank.
fn split_of(ranks: &[i32], bids: &[(Option<i32>, i32)], color: Option<i32>) -> Vec<i32> {
    let mut members: Vec<_> =
        ranks.iter().copied().filter(|&rank| color.is_some() && bids[rank as usize].0 == color).collect();
    members.sort_by_key(|&rank| bids[rank as usize].1);
    members
}

fn some_bids(rank: &Rank, rng: &mut Rng) -> Vec<(Option<i32>, i32)> {
    (0..rank.world().size()).map(|_| ([None, Some(0), Some(i32::MAX)][rng.usize(..3)], rng.i32(-2..2))).collect()
}

#[test]
fn duplicates_in_flight_together_keep_their_messages_apart() {
    simulate(1, async |rank, _| {
        let everyone = world_ranks(rank, rank.world().group());
        let (copies, mut requests): (Vec<_>, Vec<_>) = (0..4).map(|_| rank.world().idup(&Info::new())).unzip();
        Rng::with_seed(rank.world().rank().into()).shuffle(&mut requests);
        for request in requests {
            request.await.into_result().unwrap();
        }
        let mut memory = Memory::with_room(2, false);
        let stray = memory.receive(&copies[0], Peer::Any, None);
        for (mark, copy) in (0..).zip(&copies[1..]) {
            verify(rank, copy, &everyone, &everyone, mark).await;
        }
        stray.cancel();
        assert!(stray.await.cancelled);
    });
}

#[test]
fn messages_wait_for_a_communicator_that_is_still_to_be_made() {
    let mut early = 0;
    for seed in 0..50 {
        let held = Simulation::new(seed, 2).run(async |rank| {
            let making = rank.world().create_group(rank.world().group(), 0);
            pause(20 * rank.world().rank() as usize).await;
            let held = census(&rank).unexpected;
            verify(&rank, &making.await.unwrap().unwrap(), &[0, 1], &[0, 1], 1).await;
            held
        });
        // The context, and then the first message that uses it.
        early += usize::from(held[1] == 2);
    }
    assert!(early > 0);
}

#[test]
fn a_split_orders_by_key_and_then_by_rank() {
    simulate(1, async |rank, mut rng| {
        let bids = some_bids(rank, &mut rng);
        let (color, key) = bids[rank.world().rank() as usize];
        let members = split_of(&world_ranks(rank, rank.world().group()), &bids, color);
        match rank.world().split(color, key).await.unwrap() {
            Some(part) => verify(rank, &part, &members, &members, 1).await,
            None => assert_eq!(color, None),
        }
    });
}

#[test]
fn disjoint_groups_become_communicators_at_once() {
    simulate(2, async |rank, mut rng| {
        let (world, sides) = (rank.world(), two_sides(rank, &mut rng));
        let ours = &sides[usize::from(sides[1].contains(&(world.rank() as i32)))];
        let group = world.group().include(ours).unwrap();
        let made =
            [world.create(&group).await, world.create_group(&group, 5).await, world.create_group(&group, 5).await];
        for (mark, comm) in (0..).zip(made) {
            verify(rank, &comm.unwrap().unwrap(), ours, ours, mark).await;
        }
        assert!(world.create(&Group::empty()).await.unwrap().is_none());
    });
}

#[test]
fn intercommunicators_are_made_copied_split_and_merged() {
    simulate(2, async |rank, mut rng| {
        let (world, sides, bids) = (rank.world(), two_sides(rank, &mut rng), some_bids(rank, &mut rng));
        let leaders = sides.each_ref().map(|side| rng.usize(..side.len()));
        let side = usize::from(sides[1].contains(&(world.rank() as i32)));
        let (ours, theirs) = (&sides[side], &sides[1 - side]);
        let local = world.create(&world.group().include(ours).unwrap()).await.unwrap().unwrap();
        let peer = Ok((world.clone(), theirs[leaders[1 - side]]));
        let inter = local.create_inter(leaders[side] as i32, peer, 3).await.unwrap();
        verify(rank, &inter, ours, theirs, 1).await;
        verify(rank, &inter.dup(&Info::new()).await.unwrap(), ours, theirs, 2).await;

        let (color, key) = bids[world.rank() as usize];
        let [near, far] = [ours, theirs].map(|ranks| split_of(ranks, &bids, color));
        match inter.split(color, key).await.unwrap() {
            Some(part) => verify(rank, &part, &near, &far, 3).await,
            None => assert!(far.is_empty()),
        }

        let everyone = sides.concat();
        verify(rank, &inter.merge(side == 1).await.unwrap(), &everyone, &everyone, 4).await;
        let tied = inter.merge(true).await.unwrap();
        let order = world_ranks(rank, tied.group());
        assert!(order == everyone || order == [&sides[1][..], &sides[0]].concat());
        verify(rank, &tied, &order, &order, 5).await;
    });
}

#[test]
fn a_bad_color_on_one_rank_fails_the_split_everywhere_and_spoils_nothing() {
    simulate(1, async |rank, mut rng| {
        let (world, everyone) = (rank.world(), world_ranks(rank, rank.world().group()));
        let color = if world.rank() == rng.u32(..world.size()) { -7 } else { 0 };
        assert_eq!(world.split(Some(color), 0).await.err().map(|error| error.class()), Some(Class::Arg));
        verify(rank, &world.split(Some(0), 0).await.unwrap().unwrap(), &everyone, &everyone, 1).await;
        drain(rank).await;
    });
}

#[test]
fn freed_communicators_leave_nothing_behind() {
    simulate(1, async |rank, _| {
        let everyone = world_ranks(rank, rank.world().group());
        for mark in 0..10 {
            verify(rank, &rank.world().dup(&Info::new()).await.unwrap(), &everyone, &everyone, mark).await;
        }
        drain(rank).await;
        assert!(census(rank).contexts <= 1, "only the world's collectives have queues");
    });
}
