//! Asking every host for the stacks of its ranks, for `tutti status --stacks` or at the timeout.

use std::collections::BTreeMap;
use std::time::Instant;

use tutti_boot::status::Caller;
use tutti_sys::unwind::Frame;

use crate::message::Id;

/// Each rank's process id and frames.
pub type Stacks = BTreeMap<Id, (u32, Vec<Frame>)>;

/// It ends when all the ranks that run have been heard of, or at its deadline.
pub struct Inquiry {
    pub stacks: Stacks,
    pub deadline: Instant,
    pub callers: Vec<Caller>,
    /// Whether the job's time is up.
    pub ends_job: bool,
}
