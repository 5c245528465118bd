//! What the communicators of one session have in common.

use std::rc::Rc;

use crate::{Group, Info, Rank, SendBuffer, Settings};

/// The key under which sessions, communicators and windows list the kinds of memory that they can use.
pub const MEMORY_KINDS_KEY: &str = "mpi_memory_alloc_kinds";
const RESTRICTED_KINDS: [&str; 6] =
    ["mpi:alloc_mem", "mpi:win_allocate", "mpi:win_allocate_shared", "cuda:host", "cuda:device", "cuda:managed"];

impl Settings {
    pub fn memory_kinds(&self) -> &'static str {
        if self.takes_gpu_memory() { "mpi,system,cuda" } else { "mpi,system" }
    }

    pub(crate) fn is_memory_kind(&self, kind: &str) -> bool {
        let whole = kind.split_once(':').filter(|_| RESTRICTED_KINDS.contains(&kind)).map_or(kind, |(whole, _)| whole);
        self.memory_kinds().split(',').any(|known| known == whole)
    }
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
        let restricted = RESTRICTED_KINDS.into_iter().filter(asked).filter(|kind| self.settings().is_memory_kind(kind));
        let kinds = Vec::from_iter([self.settings().memory_kinds()].into_iter().chain(restricted));
        Rc::new(Session { buffer: SendBuffer::new(&self.rank_state), memory_kinds: kinds.join(",") })
    }

    pub fn members(&self, set: ProcessSet) -> &Group {
        match set {
            ProcessSet::World => self.world().group(),
            ProcessSet::Alone => self.alone().group(),
        }
    }
}
