//! A message whose parts are sent, and can be used, as each is ready.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, slice};

use tutti_core::{Partitioned, fail};

use crate::job::Guarded;
use crate::message::peer;
use crate::{Data, Persistent, Prepare, Result, narrow};

type Core = Guarded<tutti_core::Request>;

/// The length of each of the equal `partitions` of `items`.
fn partition_len(items: usize, partitions: usize) -> tutti_core::Result<usize> {
    if !(1..=i32::MAX as usize).contains(&partitions) || !items.is_multiple_of(partitions) {
        fail!(Count, "{items} items cannot be cut into {partitions} equal partitions");
    }
    Ok(items / partitions)
}

/// # Partitioned messages
///
/// The two ends pair up in the order in which they are prepared. They have the same length, and any numbers of partitions.
impl Prepare<'_> {
    /// Prepares to send `data` in equal `partitions` (`MPI_Psend_init`).
    pub fn partitioned_send<T: Data>(
        self,
        data: Vec<T>,
        partitions: usize,
        dest: usize,
        tag: i32,
    ) -> Result<PartitionedSend<T>> {
        let send = self.outgoing(data, |plan, data| {
            partition_len(data.len(), partitions)?;
            plan.comm.psend_init(plan.read(data), partitions, peer(dest), tag)
        })?;
        Ok(PartitionedSend { send, partitions })
    }

    /// Prepares to receive into `buffer` in equal `partitions` (`MPI_Precv_init`).
    pub fn partitioned_receive<T: Data>(
        self,
        buffer: Vec<T>,
        partitions: usize,
        source: usize,
        tag: i32,
    ) -> Result<PartitionedReceive<T>> {
        let receive = self.incoming(buffer, |plan, buffer| {
            partition_len(buffer.len(), partitions)?;
            plan.comm.precv_init(plan.write(buffer), partitions, peer(source), tag)
        })?;
        Ok(PartitionedReceive { receive, partitions })
    }
}

/// The sending end of a partitioned message.
///
/// ```
/// tutti_mpi::testing::run(2, |world| {
///     if world.rank() == 0 {
///         let mut send = world.prepare().partitioned_send(vec![0; 4], 2, 1, 0)?;
///         send.round(|partitions| Ok(partitions.into_iter().for_each(|mut partition| partition.fill(7))))?;
///     } else {
///         let mut receive = world.prepare().partitioned_receive(vec![0; 4], 1, 0, 0)?;
///         assert_eq!(receive.round(|arrivals| Ok(arrivals.wait(0)?.to_vec()))?, [7; 4]);
///     }
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct PartitionedSend<T> {
    send: Persistent<T>,
    partitions: usize,
}

/// The items of one partition of a [`PartitionedSend`], which any thread may fill.
///
/// ```
/// tutti_mpi::testing::run(1, |world| {
///     let mut send = world.prepare().partitioned_send(vec![0; 2], 2, 0, 0)?;
///     let mut receive = world.prepare().partitioned_receive(vec![0; 2], 2, 0, 0)?;
///     receive.round(|arrivals| {
///         send.round(|mut partitions| {
///             let mut last = partitions.remove(1);
///             last[0] = 7;
///             last.ready()?;
///             assert_eq!(arrivals.wait(1)?, [7]);
///             Ok(())
///         })
///     })?;
///     Ok(())
/// });
/// ```
pub struct Partition<'a, T> {
    /// Not a reference, which would claim them for all of [`Self::ready`].
    items: NonNull<[T]>,
    index: usize,
    is_ready: &'a AtomicBool,
    core: &'a Core,
}

// SAFETY: it stands for a `&mut [T]`.
unsafe impl<T: Data> Send for Partition<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Data> Sync for Partition<'_, T> {}

fn mark_ready(core: &Core, indices: impl Iterator<Item = usize> + Clone) -> Result<()> {
    core.call("ready", |core, _| match core.partitions() {
        Some(Partitioned::Send(sender)) => sender.ready(indices.map(narrow)),
        _ => unreachable!("it was prepared as a partitioned send"),
    })
}

impl<T: Data> PartitionedSend<T> {
    /// Sends the message once. Lends the partitions to `body`, sends those that it has not made
    /// [ready](Partition::ready), and waits. If `body` panics, the job ends.
    pub fn round<R>(&mut self, body: impl FnOnce(Vec<Partition<T>>) -> Result<R>) -> Result<R> {
        let (start, len) = (self.send.vectors[0].as_mut_ptr(), self.send.vectors[0].len() / self.partitions);
        self.send.start()?;
        let (core, marks) = (&self.send.core, Vec::from_iter((0..self.partitions).map(|_| AtomicBool::new(false))));
        let partition = |(index, is_ready)| {
            let items = NonNull::new(start.wrapping_add(index * len)).expect("a vector is not null");
            Partition { items: NonNull::slice_from_raw_parts(items, len), index, is_ready, core }
        };
        let result = core.job().protect(|| body(marks.iter().enumerate().map(partition).collect()));
        mark_ready(core, (0..marks.len()).filter(|&index| !marks[index].load(Relaxed)))?;
        self.send.wait().and(result)
    }
}

impl<T> Partition<'_, T> {
    /// Which partition this is.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Lets it go (`MPI_Pready`).
    pub fn ready(self) -> Result<()> {
        mark_ready(self.core, [self.index].into_iter()).map(|()| self.is_ready.store(true, Relaxed))
    }
}

impl<T> Deref for Partition<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the round keeps the items, and the send leaves them alone until this is gone.
        unsafe { self.items.as_ref() }
    }
}

impl<T> DerefMut for Partition<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above, and no other partition has them.
        unsafe { self.items.as_mut() }
    }
}

impl<T> fmt::Debug for Partition<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Partition").field(&self.index).finish()
    }
}

/// The receiving end of a partitioned message.
///
/// ```
/// tutti_mpi::testing::run(2, |world| {
///     if world.rank() == 0 {
///         world.prepare().partitioned_send(vec![1, 2], 1, 1, 0)?.round(|_| Ok(()))?;
///     } else {
///         let mut receive = world.prepare().partitioned_receive(vec![0; 2], 2, 0, 0)?;
///         receive.round(|_| Ok(()))?;
///         assert_eq!(receive.buffer(), [1, 2]);
///     }
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct PartitionedReceive<T> {
    receive: Persistent<T>,
    partitions: usize,
}

/// The partitions of a [`PartitionedReceive`] during a round. Any thread may read those that have come.
///
/// ```
/// tutti_mpi::testing::run(1, |world| {
///     let mut send = world.prepare().partitioned_send(vec![1, 2], 2, 0, 0)?;
///     world.prepare().partitioned_receive(vec![0; 2], 2, 0, 0)?.round(|arrivals| {
///         assert_eq!(arrivals.get(0)?, None);
///         send.round(|_| Ok(()))?;
///         assert_eq!(arrivals.wait(0)?, [1]);
///         Ok(())
///     })?;
///     Ok(())
/// });
/// ```
pub struct Arrivals<'a, T> {
    start: *const T,
    len: usize,
    core: &'a Core,
    items: PhantomData<&'a [T]>,
}

// SAFETY: it stands for a `&[T]`.
unsafe impl<T: Data> Sync for Arrivals<'_, T> {}

impl<T: Data> PartitionedReceive<T> {
    /// Receives the message once: runs `body` while it comes, and waits for the rest. If `body` panics, the job ends.
    pub fn round<R>(&mut self, body: impl FnOnce(&Arrivals<T>) -> Result<R>) -> Result<R> {
        let (start, len) = (self.receive.vectors[1].as_ptr(), self.receive.vectors[1].len() / self.partitions);
        self.receive.start()?;
        let core = &self.receive.core;
        let result = core.job().protect(|| body(&Arrivals { start, len, core, items: PhantomData }));
        self.receive.wait().and(result)
    }

    /// The items, between rounds.
    pub fn buffer(&mut self) -> &mut [T] {
        &mut self.receive.vectors[1]
    }
}

impl<T: Data> Arrivals<'_, T> {
    /// Makes some progress, and gives partition number `index` if it has come (`MPI_Parrived`).
    pub fn get(&self, index: usize) -> Result<Option<&[T]>> {
        self.look(index, false)
    }

    /// Waits for partition number `index`.
    pub fn wait(&self, index: usize) -> Result<&[T]> {
        Ok(self.look(index, true)?.expect("the wait has ended"))
    }

    fn look(&self, index: usize, blocks: bool) -> Result<Option<&[T]>> {
        let has_arrived = self.core.call("arrived", |core, job| {
            let Some(Partitioned::Receive(receiver)) = core.partitions() else {
                unreachable!("it was prepared as one")
            };
            let has_arrived = || receiver.has_arrived(narrow(index));
            if blocks {
                job.rank.wait_until(|| !matches!(has_arrived(), Ok(false)))
            } else {
                job.rank.poll()
            }
            has_arrived()
        })?;
        // SAFETY: the core has checked the index, and writes these items no more in this round, which keeps them.
        Ok(has_arrived.then(|| unsafe { slice::from_raw_parts(self.start.add(index * self.len), self.len) }))
    }
}

impl<T> fmt::Debug for Arrivals<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Arrivals").finish_non_exhaustive()
    }
}
