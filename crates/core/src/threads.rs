//! A job with no launcher, whose ranks are threads of one process.
//!
//! Each thread has its own engine, gate and mapping of one arena, just as a process of a node does.

use std::rc::Rc;
use std::sync::Arc;

use tutti_boot::NodeMap;
use tutti_sys::machine::Machine;
use tutti_sys::{SharedMemory, random};
use tutti_transport::shm::{Arena, Geometry};

use crate::process::no_shared_memory;
use crate::rank_state::{Place, RankState};
use crate::settings::SingleCopy;
use crate::{Gate, Rank, Result, Settings};

/// The right to be one rank of such a job. It can be sent to the thread that is to use it.
pub struct Ticket {
    me: u32,
    size: u32,
    job_key: u64,
    arena: Arc<SharedMemory>,
}

impl Ticket {
    /// The tickets of a new job, in order of rank.
    pub fn for_job(size: u32) -> Result<Vec<Self>> {
        let (_, arena) = Arena::create(Geometry::for_members(size as usize)).map_err(no_shared_memory)?;
        let (arena, job_key) = (Arc::new(arena), random().map_err(no_shared_memory)?);
        Ok((0..size).map(|me| Self { me, size, job_key, arena: arena.clone() }).collect())
    }

    /// The caller is inside `gate`.
    pub fn start(self, gate: &'static Gate) -> Result<Rank> {
        let Self { me, size, job_key, arena } = self;
        let arena = Arena::open(&arena, Geometry::for_members(size as usize)).map_err(no_shared_memory)?;
        let place = Place {
            me,
            size,
            nodes: NodeMap::from_nodes((0..size).map(|_| 0)).into(),
            job_key,
            secret: [0; 16],
            machine: Machine::Real,
        };
        // Direct copies would change who may trace the whole process.
        let settings = Settings { single_copy: SingleCopy::Off, ..Settings::default() };
        // SAFETY: there is one ticket for each place, and this one is used up.
        let rank_state = unsafe { RankState::new(gate, settings, place, Rc::new(arena), None, None) }?;
        Ok(Rank::new(rank_state))
    }
}
