//! Partitioned communication.
//!
//! When a send is initialised it posts an [`Introduction`], and a receive posts for one, so that the two are paired in
//! the order of their initialisation. The introduction names a context that only this pair uses. In it, each message
//! is a run of the sender's partitions, tagged with the first of them. The receiver has partitions of its own, and
//! counts the bytes that have reached each.

mod receiver;
mod sender;

use std::rc::Rc;

use bytemuck::{Pod, Zeroable};

use crate::{Buffer, Result, fail};
pub use receiver::Receiver;
pub use sender::Sender;

/// What a partitioned request can do beyond being started and completed.
#[derive(Clone)]
pub enum Partitioned {
    Send(Rc<Sender>),
    Receive(Rc<Receiver>),
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Introduction {
    context: u64,
    partition_bytes: usize,
    total_bytes: usize,
}

/// A buffer cut into equal partitions.
struct Layout {
    buffer: Buffer,
    partitions: usize,
    partition_bytes: usize,
}

impl Layout {
    fn new(buffer: Buffer, partitions: usize) -> Self {
        Self {
            partition_bytes: buffer.len().checked_div(partitions).expect("there is a partition"),
            buffer,
            partitions,
        }
    }

    fn checked(&self, partition: i32) -> Result<usize> {
        match usize::try_from(partition) {
            Ok(partition) if partition < self.partitions => Ok(partition),
            _ => fail!(Arg, "partition is {partition}, but the request has {} partitions", self.partitions),
        }
    }
}
