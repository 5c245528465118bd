//! What the communicators of one session have in common.

use std::rc::Rc;

use crate::{Group, Info, Rank, SendBuffer};

/// The key under which sessions, communicators and windows list the kinds of memory that they can use.
pub const MEMORY_KINDS_KEY: &str = "mpi_memory_alloc_kinds";
/// Any memory that the processor can address will do, and no other.
pub const MEMORY_KINDS: &str = "mpi,system";
const RESTRICTED_KINDS: [&str; 3] = ["mpi:alloc_mem", "mpi:win_allocate", "mpi:win_allocate_shared"];

pub(crate) fn is_memory_kind(kind: &str) -> bool {
    MEMORY_KINDS.split(',').chain(RESTRICTED_KINDS).any(|known| known == kind)
}

pub struct Session {
    /// For buffered sends on its communicators that have none of their own.
    pub buffer: SendBuffer,
    /// The kinds of memory that are supported, with those that were asked for spelt as they were.
    pub memory_kinds: String,
}

/// A set of processes that every session knows.
#[derive(Clone, Copy, strum::EnumString, strum::VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum ProcessSet {
    #[strum(serialize = "mpi://WORLD")]
    World,
    #[strum(serialize = "mpi://SELF")]
    Alone,
}

impl ProcessSet {
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;
}

impl Rank {
    pub fn new_session(&self, hints: &Info) -> Rc<Session> {
        let asked = |kind: &&str| hints.get(MEMORY_KINDS_KEY).is_some_and(|list| list.split(',').any(|k| k == *kind));
        let kinds: Vec<_> = [MEMORY_KINDS].into_iter().chain(RESTRICTED_KINDS.into_iter().filter(asked)).collect();
        Rc::new(Session { buffer: SendBuffer::new(&self.rank_state), memory_kinds: kinds.join(",") })
    }

    pub fn members(&self, set: ProcessSet) -> &Group {
        match set {
            ProcessSet::World => self.world().group(),
            ProcessSet::Alone => self.alone().group(),
        }
    }
}
