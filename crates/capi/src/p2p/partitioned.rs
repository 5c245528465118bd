//! Partitioned sends and receives.

use tutti_core::{Buffer, Partitioned};
use tutti_export::mpi;

use crate::comm::Comm;
use crate::datatype::Committed;
use crate::failure::{Result, fail};
use crate::info::Hints;
use crate::kind::{Array, Choice, Count, Dest, Out, RecvBuf, SendBuf, SendTag, Source};
use crate::request::Request;
use crate::state::rank;

/// The buffer of all the partitions, and their number.
fn whole(buf: Choice, partitions: i32, count: Count, datatype: &Committed) -> Result<(Buffer, usize)> {
    let Ok(partitions @ 1..) = usize::try_from(partitions) else {
        fail!(ERR_ARG, "partitions is {partitions}, but must be positive");
    };
    let Some(elements) = count.checked_mul(partitions) else {
        fail!(ERR_COUNT, "{partitions} partitions with a count of {count} are more than memory can hold");
    };
    Ok((buf.of(elements, datatype)?, partitions))
}

#[mpi(wide_if_native(Psend_init))]
fn send_init(
    buf: SendBuf,
    partitions: i32,
    count: Count,
    datatype: Committed,
    dest: Dest,
    tag: SendTag,
    comm: Comm,
    _info: Hints,
    request: Out<Request>,
) -> Result<()> {
    let (buffer, partitions) = whole(buf, partitions, count, &datatype)?;
    request.track(comm.core.psend_init(buffer, partitions, dest, tag.0)?, Some(comm))
}

/// There are no wildcards, so the tag is checked as a send's is.
#[mpi(wide_if_native(Precv_init))]
fn receive_init(
    buf: RecvBuf,
    partitions: i32,
    count: Count,
    datatype: Committed,
    source: Source,
    tag: SendTag,
    comm: Comm,
    _info: Hints,
    request: Out<Request>,
) -> Result<()> {
    let (buffer, partitions) = whole(buf, partitions, count, &datatype)?;
    request.track(comm.core.precv_init(buffer, partitions, source, tag.0)?, Some(comm))
}

fn mark_ready(request: Request, partitions: impl Iterator<Item = i32> + Clone) -> Result<()> {
    request.with_core(|core| match core.partitions() {
        Some(Partitioned::Send(sender)) if core.is_active() => sender.ready(partitions),
        Some(Partitioned::Send(_)) => tutti_core::fail!(Request, "the request has not been started"),
        _ => tutti_core::fail!(Request, "the request is not a partitioned send"),
    })
}

#[mpi(Pready)]
fn ready(partition: i32, request: Request) -> Result<()> {
    mark_ready(request, partition..=partition)
}

#[mpi(Pready_range)]
fn ready_range(partition_low: i32, partition_high: i32, request: Request) -> Result<()> {
    if partition_low > partition_high {
        return request
            .with_core(|_| tutti_core::fail!(Arg, "partition_low is {partition_low}, above {partition_high}"));
    }
    mark_ready(request, partition_low..=partition_high)
}

#[mpi(Pready_list)]
fn ready_list(length: usize, array_of_partitions: Array<i32>, request: Request) -> Result<()> {
    mark_ready(request, array_of_partitions.places(length)?.iter().map(|place| place.get()))
}

#[mpi(Parrived)]
fn arrived(request: Request, partition: i32, flag: Out<bool>) -> Result<()> {
    let has_arrived = || {
        request.with_core(|core| match core.partitions() {
            Some(Partitioned::Receive(receiver)) => receiver.has_arrived(partition),
            _ => tutti_core::fail!(Request, "the request is not a partitioned receive"),
        })
    };
    if request.is_null() || has_arrived()? {
        return flag.give(true);
    }
    rank().poll();
    flag.give(has_arrived()?)
}
