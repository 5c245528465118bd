//! One call of each kind on a simulated job, with its result checked, and what it costs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::path::Path;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tutti_core::coll::{
    Allgather, Allreduce, Alltoall, Barrier, Bcast, Blocks, Gather, Reduce, ReduceScatter, Reduction, Root, Scan,
    Scatter,
};
use tutti_core::rma::{Action, Exposed, Flavor, Place, Window};
use tutti_core::sim::{Cost, Lockstep};
use tutti_core::{Buffer, Comm, Info, Peer, Result};
use tutti_datatype::{Basic, Datatype, Op};
use tutti_io::{Data, Direction, File, Mode, Position, Representation, ViewSpec};

/// A number is the bytes in each rank's block, or in the vector.
#[derive(Clone, Copy, Debug)]
pub enum Call {
    Barrier,
    Bcast(usize),
    Reduce(usize),
    Allreduce(usize),
    Scan(usize),
    Gather(usize),
    Gatherv(usize),
    Scatter(usize),
    Scatterv(usize),
    Allgather(usize),
    Alltoall(usize),
    Alltoallv(usize),
    ReduceScatter(usize),
    /// Into rows of 128.
    Split,
    /// Making one, locking all, putting to the next rank, unlocking and freeing it.
    Window,
    /// Opening a file, writing so many interleaved blocks of 8 bytes from each rank, and closing it.
    Write {
        blocks: usize,
    },
}

thread_local! {
    /// The bytes that this thread has on the heap, and the most since that was last reset.
    static HEAP: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    HEAP.set((HEAP.get().0 + bytes, HEAP.get().1.max(HEAP.get().0 + bytes)));
}

// SAFETY: it passes each call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, at: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(at, layout) }
    }
}

/// A job whose world has its boards.
pub fn job(hosts: u32, per_host: u32) -> Lockstep {
    // All its ranks share this process's descriptors.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let job = Lockstep::new(hosts, per_host);
    (0..3).for_each(|_| _ = job.cost_of(async |world| world.collective(Barrier).await.unwrap()));
    job
}

/// The cost of `call`, and by how many bytes the heap of all the ranks grew at most, with the buffers that they give.
pub fn cost_of(job: &Lockstep, call: Call) -> (Cost, usize) {
    let (folder, before) = (tempfile::tempdir().unwrap(), HEAP.get().0);
    HEAP.set((before, before));
    let cost = job.cost_of(async |world| Box::pin(run(call, world, &folder.path().join("data"))).await.unwrap());
    (cost, (HEAP.get().1 - before) as usize)
}

fn buffer(bytes: &mut [u8]) -> Buffer {
    // SAFETY: each vector here outlives the call that it is given to, and is left alone meanwhile.
    unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) }
}

async fn run(call: Call, world: &Comm, path: &Path) -> Result<()> {
    let (rank, size, root) = (world.rank(), world.size(), Root::Rank(0));
    // A block is filled with its rank's mark. Sums wrap.
    let marks = |len: usize| (0..size).flat_map(move |rank| std::iter::repeat_n(rank as u8, len));
    let sum_up_to = |ranks: u32| (0..ranks).fold(0_u8, |sum, rank| sum.wrapping_add(rank as u8));
    let varies = matches!(call, Call::Gatherv(_) | Call::Scatterv(_) | Call::Alltoallv(_));
    let blocks = |bytes: &mut [u8]| match Blocks::equal(buffer(bytes), size) {
        _ if bytes.is_empty() => Blocks::NONE,
        blocks if varies => blocks.iter().collect(),
        blocks => blocks,
    };
    let (own, reduction) = (|len| vec![rank as u8; len], Reduction::predefined(Op::Sum, &Basic::Uint8.into())?);
    match call {
        Call::Barrier => world.collective(Barrier).await?,
        Call::Bcast(len) => {
            let mut bytes = own(len);
            world.collective(Bcast { buffer: buffer(&mut bytes), root }).await?;
            assert!(bytes == vec![0; len]);
        }
        Call::Reduce(len) | Call::Allreduce(len) | Call::Scan(len) => {
            let mut bytes = own(len);
            let (send, recv) = (buffer(&mut bytes), buffer(&mut bytes));
            let expected = match call {
                Call::Reduce(_) if rank > 0 => {
                    world.collective(Reduce { send, recv: Buffer::EMPTY, reduction, root }).await.map(|()| rank as u8)
                }
                Call::Reduce(_) => {
                    world.collective(Reduce { send, recv, reduction, root }).await.map(|()| sum_up_to(size))
                }
                Call::Scan(_) => world
                    .collective(Scan { send, recv, reduction, is_inclusive: true })
                    .await
                    .map(|()| sum_up_to(rank + 1)),
                _ => world.collective(Allreduce { send, recv, reduction }).await.map(|()| sum_up_to(size)),
            };
            assert!(bytes == vec![expected?; len]);
        }
        Call::Gather(len) | Call::Gatherv(len) => {
            let (mut mine, mut all) = (own(len), own(if rank == 0 { len * size as usize } else { 0 }));
            world.collective(Gather { send: Some(buffer(&mut mine)), recv: blocks(&mut all), root, varies }).await?;
            assert!(rank > 0 || all.into_iter().eq(marks(len)));
        }
        Call::Scatter(len) | Call::Scatterv(len) => {
            let (mut mine, mut all) = (vec![0; len], Vec::from_iter(marks(if rank == 0 { len } else { 0 })));
            world.collective(Scatter { send: blocks(&mut all), recv: Some(buffer(&mut mine)), root, varies }).await?;
            assert!(mine == own(len));
        }
        Call::Allgather(len) | Call::Alltoall(len) | Call::Alltoallv(len) => {
            let mut all = own(len * size as usize);
            match call {
                Call::Allgather(_) => world.collective(Allgather { send: None, recv: blocks(&mut all) }).await?,
                _ => world.collective(Alltoall { send: None, recv: blocks(&mut all) }).await?,
            }
            assert!(all.into_iter().eq(marks(len)));
        }
        Call::ReduceScatter(len) => {
            let (mut all, mut mine) = (own(len * size as usize), own(len));
            world
                .collective(ReduceScatter { send: buffer(&mut all), recv: buffer(&mut mine), shares: None, reduction })
                .await?;
            assert!(mine == vec![sum_up_to(size); len]);
        }
        Call::Split => {
            let row = world.split(Some(rank as i32 / 128), 0).await?.expect("every rank has a color");
            assert_eq!(row.rank(), rank % 128);
        }
        Call::Window => put_to_the_next(world).await?,
        Call::Write { blocks } => {
            write(world, path, 8, &mut own(8 * blocks)).await?;
            assert!(rank > 0 || std::fs::read(path).unwrap().into_iter().eq((0..blocks).flat_map(|_| marks(8))));
        }
    }
    Ok(())
}

async fn put_to_the_next(world: &Comm) -> Result<()> {
    let exposed = Exposed { flavor: Flavor::Allocate, base: std::ptr::null_mut(), size: 1, unit: 1 };
    let hints = Info::new();
    // SAFETY: the window has only its own memory.
    let window = unsafe { Window::new(world, exposed, &hints) }.await?;
    let (mut mark, next) = ([7], Peer::Rank((world.rank() + 1) % world.size()));
    window.lock_all(false).await?;
    let place = Place { rank: next, displacement: 0, count: 1, datatype: &Basic::Byte.into() };
    window.perform(Action::put(buffer(&mut mark)), &place).await?;
    window.unlock_all().await?;
    window.close().await?;
    // SAFETY: the window has this byte, and no rank uses it any more.
    assert_eq!(unsafe { window.base().read() }, 7);
    Ok(())
}

async fn write(world: &Comm, path: &Path, len: usize, bytes: &mut [u8]) -> Result<()> {
    let (byte, mut hints) = (Datatype::from(Basic::Byte), Info::new());
    // On one host, a local file would need no aggregator.
    hints.set("romio_cb_write", "enable");
    let file = File::open(world, Ok((path, Mode::CREATE | Mode::WRITE_ONLY, &hints))).await?;
    let block = Datatype::contiguous(len as i64, &byte).unwrap();
    let filetype = Datatype::resized(0, (len * world.size() as usize) as isize, &block).unwrap();
    let displacement = Some((len * world.rank() as usize) as i64);
    let view = ViewSpec { displacement, etype: byte.clone(), filetype, representation: Representation::Native };
    file.set_view(Ok((view, Info::new()))).await?;
    // SAFETY: the bytes outlive the access.
    let data = unsafe { Data::new(Direction::Write, bytes.as_mut_ptr(), bytes.len(), &byte) };
    file.access_all(Position::Individual, data).await?;
    file.close().await
}
