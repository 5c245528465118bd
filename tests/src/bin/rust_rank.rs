//! A rank in Rust. It makes the calls of `tests/clients/beside_rust.c`, so that a job can have any mix of the two.
//!
//! With an argument, its last rank fails in that way while the others wait for it.

#![forbid(unsafe_code)]

use tutti_mpi::op::{self, Located, Max, Sum};
use tutti_mpi::{Access, Comm, Data, File, Lock, Result, Window, balanced_dims};

/// The lengths cross the thresholds between algorithms.
const LENGTHS: [usize; 4] = [1, 100, 5000, 100_000];

#[derive(Clone, Copy, Data, Debug, PartialEq)]
struct Particle {
    kind: u8,
    position: [f64; 2],
    charge: i16,
}

fn messages(world: &Comm) -> Result<()> {
    let (me, size) = (world.rank(), world.size());
    let (before, after) = ((me + size - 1) % size, (me + 1) % size);
    let particle = |rank: usize| Particle { kind: rank as u8, position: [0.5, rank as f64], charge: -7 };
    for len in LENGTHS {
        let mut got = vec![particle(99); len];
        world.send_receive(&vec![particle(me); len], after, &mut got, before, 3)?;
        assert!(got == vec![particle(before); len]);
    }
    Ok(())
}

fn collectives(world: &Comm) -> Result<()> {
    let (me, size) = (world.rank() as i32, world.size());
    let (last, each_rank) =
        (size as i32 - 1, |len| (0..size as i32).flat_map(|rank| vec![rank; len]).collect::<Vec<_>>());
    for len in LENGTHS.repeat(3) {
        let (mut data, mut all) = (vec![me; len], vec![-1; len * size]);
        world.all_gather_into(&data, &mut all)?;
        assert!(all == each_rank(len) && world.all_to_all(&all)? == vec![me; len * size]);
        world.gather_into(&data, &mut all, 0)?;
        world.scatter_into(&all, &mut data, 0)?;
        world.scan_in_place(&mut data, Sum)?;
        assert!(data == vec![(0..=me).sum::<i32>(); len]);
        world.all_reduce_in_place(&mut data, op::ordered(|_, high| high))?;
        world.reduce_in_place(&mut data, Sum, size - 1)?;
        let data = world.start().broadcast_in_place(data, size - 1)?.wait()?;
        assert!(data == vec![(0..=last).sum::<i32>() * size as i32; len]);
        assert_eq!(world.all_reduce(Located { value: f64::from(me), index: me }, Max)?.index, last);
        world.barrier()?;
    }
    let lists = world.all_gather_varying(&vec![me; me as usize])?;
    assert_eq!(lists, Vec::from_iter((0..=last).map(|rank| vec![rank; rank as usize])));
    Ok(())
}

fn communicators(world: &Comm) -> Result<()> {
    let half = world.duplicate()?.split(world.rank() % 2, 0)?.unwrap();
    assert_eq!(half.all_reduce(1, Sum)?, half.size());
    world.split_by_host()?.barrier()?;
    let ring = world.grid(balanced_dims(world.size(), [0])?, [true])?.unwrap();
    let mut heard = [0; 2];
    ring.neighbor_all_gather_into(&[ring.rank()], &mut heard)?;
    assert_eq!(ring.sources(), heard.map(Some));
    Ok(())
}

fn window_and_file(world: &Comm) -> Result<()> {
    let (me, size) = (world.rank(), world.size());
    let (after, mut window, mut got) = ((me + 1) % size, Window::allocate(world, 5000)?, vec![0; 5000]);
    window.fence(|epoch| epoch.put(&vec![me; 5000], after, 0))?;
    window.lock(Lock::Shared, after, |epoch| epoch.get(&mut got, after, 0))?;
    assert!(got == vec![me; 5000]);
    drop(window);

    let file = File::open(world, "ranks", Access::Create)?;
    file.write_at_all(&[me], 8 * me as u64)?;
    file.sync()?;
    assert_eq!(file.read_at_all(&mut got, 0)?, size);
    assert_eq!(got[..size], Vec::from_iter(0..size));
    file.close()
}

fn main() {
    tutti_mpi::run(|world| {
        match std::env::args().nth(1).filter(|_| world.rank() == world.size() - 1).as_deref() {
            Some("panic") => world.scope(|start| start.barrier().map(|_| panic!("on purpose")))?,
            Some("error") => world.send(&[0], 99, 0)?,
            Some("abort") => world.abort(7),
            _ => {}
        }
        Ok([messages, collectives, communicators, window_and_file].iter().try_for_each(|part| part(world))?)
    });
}
