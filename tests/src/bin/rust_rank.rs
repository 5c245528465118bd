//! A rank in Rust. It makes the calls of `tests/clients/beside_rust.c`, so that a job can have any mix of the two.
//!
//! With an argument, it does what only processes can, or its last rank fails in that way while the others wait for it.

#![forbid(unsafe_code)]

use tutti_mpi::op::{self, Located, Max, Sum};
use tutti_mpi::{Access, Comm, Data, File, Lock, Result, Session, Window, balanced_dims};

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

/// Spawns two ranks of this program, and meets them a second time at a port.
fn spawn(world: &Comm) -> Result<()> {
    let (inter, is_child) = match world.take_parent() {
        Some(parent) => (parent, true),
        None => (world.spawn(std::env::current_exe().unwrap(), &["spawn"], 2, 0)?, false),
    };
    let port = (!is_child && world.rank() == 0).then(|| world.open_port(false)).transpose()?;
    let mut name = port.iter().flat_map(|port| port.to_string().into_bytes()).collect();
    inter.merge(is_child)?.broadcast_varying(&mut name, 0)?;
    let heard = String::from_utf8(name).unwrap().parse()?;
    let again = if is_child { world.connect(Some(&heard), 0)? } else { world.accept(port.as_ref(), 0)? };
    println!("{}", again.all_reduce(1, Sum)?);
    again.disconnect().and(inter.disconnect())
}

fn sessions() -> Result<()> {
    let count = |session: &Session| session.comm(&session.group("mpi://WORLD")?, "test")?.all_reduce(1, Sum);
    let first = Session::open()?;
    let alone = first.comm(&first.group("mpi://SELF")?, "alone")?;
    assert!(first.group("mpi://nothing").is_err());
    let size = count(&first)?;
    drop(first);
    assert!(alone.barrier().is_err());
    let second = Session::open()?;
    assert_eq!(tutti_mpi::run(|world| Ok(world.size())), size);
    println!("{}", count(&second)?);
    Ok(())
}

/// Sends doubles, and receives them as `T`.
fn take_for<T: Data>(world: &Comm) -> Result<()> {
    let request = world.start().send(vec![1.0], 0, 0)?;
    world.receive::<T>(0, 0).and(request.wait()).map(drop)
}

fn main() {
    let way = std::env::args().nth(1);
    if way.as_deref() == Some("sessions") {
        return sessions().unwrap();
    }
    tutti_mpi::run(|world| {
        match way.as_deref() {
            Some("spawn") => return Ok(spawn(world)?),
            Some("types") => return Ok([take_for::<u8>, take_for::<f64>].iter().try_for_each(|take| take(world))?),
            Some("mistyped") => return Ok(take_for::<i64>(world)?),
            Some("stuck") => return Ok(tutti_mpi::block_on(world.start().receive_into(vec![0], 0, 7)?).map(drop)?),
            _ => {}
        }
        match way.filter(|_| world.rank() == world.size() - 1).as_deref() {
            Some("panic") => world.scope(|start| start.barrier().map(|_| panic!("on purpose")))?,
            Some("error") => world.send(&[0], 99, 0)?,
            Some("abort") => world.abort(7),
            _ => {}
        }
        Ok([messages, collectives, communicators, window_and_file].iter().try_for_each(|part| part(world))?)
    });
}
