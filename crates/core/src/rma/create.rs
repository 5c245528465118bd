//! Making and freeing windows.
//!
//! Each node has one piece of shared memory. It starts with the words of all its ranks, and then each rank has a
//! part: its share of an allocated window, or else its desk for errands.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use bytemuck::{Pod, Zeroable};

use super::control::Control;
use super::errand::Desk;
use super::orders::Signal;
use super::{Epoch, Hold, Path, Target, Window, hints};
use crate::coll::{Barrier, Call};
use crate::session::MEMORY_KINDS_KEY;
use crate::settings::WindowPath;
use crate::tool::EventKind;
use crate::{Comm, Info, NodeMemory, Result, fail};

const PAGE: usize = 4096;
/// Keeps the parts of two ranks off one pair of cache lines.
const MIN_ALIGNMENT: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Create,
    Allocate,
    Shared,
    Dynamic,
}

/// What one rank brings to a window.
#[derive(Clone, Copy)]
pub struct Exposed {
    pub flavor: Flavor,
    /// The user's memory for [`Flavor::Create`], and otherwise null.
    pub base: *mut u8,
    pub size: usize,
    /// The bytes in one unit of displacement.
    pub unit: usize,
}

/// What each rank tells the others.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Card {
    base: usize,
    size: usize,
    unit: usize,
    /// Where its memory or its desk starts in its part of the node's memory.
    offset: usize,
    context: u64,
    wants_frames: u64,
}

impl Flavor {
    fn is_allocated(self) -> bool {
        matches!(self, Self::Allocate | Self::Shared)
    }
}

impl Exposed {
    /// The length and alignment of this rank's share of the node's memory.
    fn share(&self, info: &Info) -> (usize, usize) {
        match self.flavor {
            Flavor::Create | Flavor::Dynamic => (size_of::<Desk>(), align_of::<Desk>()),
            Flavor::Shared if info.flag(hints::NONCONTIGUOUS) != Some(true) => (self.size, 1),
            Flavor::Shared | Flavor::Allocate => {
                let usual = if self.size < PAGE { MIN_ALIGNMENT } else { PAGE };
                (self.size, hints::alignment(info).unwrap_or(1).max(usual))
            }
        }
    }
}

impl Window {
    /// Collective over `comm`.
    ///
    /// # Safety
    /// The user's memory, whether given here or attached, must stay valid until it is detached or the window is freed.
    pub async unsafe fn new(comm: &Comm, exposed: Exposed, info: &Info) -> Result<Rc<Self>> {
        comm.require_intra()?;
        let process = comm.process();
        let making = Call::next(comm).perform(async |call| Self::new_in(call, exposed, info).await);
        let window = Rc::new(process.meters.window_creation_time.time(making).await?);
        process.meters.windows_created.add(1);
        let facts = [comm.rank().into(), comm.size().into(), exposed.size as i64];
        process.engine.borrow_mut().tally().journal.note(EventKind::WindowCreated, facts);
        window.hints.borrow_mut().set(MEMORY_KINDS_KEY, comm.memory_kinds());
        window.set_hints(info);
        window.start_serving();
        Ok(window)
    }

    async fn new_in(call: &Call, exposed: Exposed, info: &Info) -> Result<Self> {
        let (comm, flavor) = (call.comm(), exposed.flavor);
        let (process, me, near) = (comm.process(), comm.rank(), comm.ranks_on_node().collect::<Vec<_>>());
        if flavor == Flavor::Shared && near.len() < comm.size() as usize {
            fail!(RmaShared, "comm spans several hosts, which cannot share memory");
        }
        let control_bytes = Control::bytes(comm.size());
        let head = if me == near[0] { (near.len() * control_bytes).next_multiple_of(PAGE) } else { 0 };
        let (len, alignment) = exposed.share(info);
        let memory = NodeMemory::new_in(call, len.saturating_add(head).saturating_add(alignment - 1)).await?;
        let part_of = |rank| memory.part(rank).expect("the rank is on this node");
        let offset = head + part_of(me).wrapping_add(head).align_offset(alignment);
        // An empty part has no address, unless it marks a place in contiguous memory.
        let has_address = flavor.is_allocated() && (exposed.size > 0 || alignment == 1);
        let base = if has_address { part_of(me).wrapping_add(offset) } else { exposed.base };
        let wants_frames =
            (process.settings.window_path == WindowPath::Frames || process.settings.keeps_apart()).into();
        let size = if flavor == Flavor::Dynamic { 0 } else { exposed.size };
        let (unit, context) = (exposed.unit, process.mint_context());
        let cards =
            call.allgather_value(Card { base: base as usize, size, unit, offset, context, wants_frames }).await?;
        let is_framed = cards.iter().any(|card| card.wants_frames != 0);

        let target = |(rank, card): (u32, &Card)| {
            let index = near.binary_search(&rank).ok();
            let control = index.filter(|_| rank == me || !is_framed).map(|index| {
                let member = process.engine.borrow().transports.shm.member_of(comm.process_of(rank));
                let member = member.or((rank == me).then_some(process.member));
                let words = part_of(near[0]).wrapping_add(index * control_bytes);
                let share = part_of(rank).wrapping_add(card.offset);
                // SAFETY: the first part starts on a page with the words of every rank, and the window keeps it.
                unsafe { Control::at(words, comm.size(), member.expect("the rank is on this node"), share) }
            });
            let shared = index.filter(|_| flavor.is_allocated()).map(|_| match card.base {
                0 => std::ptr::null_mut(),
                _ => part_of(rank).wrapping_add(card.offset),
            });
            let mapped = shared.or((rank == me).then_some(base));
            let (path, base) = match (&control, mapped) {
                (Some(_), Some(mapped)) => (Path::Mapped, mapped),
                (Some(_), None) => (Path::Cross, card.base as *mut u8),
                (None, _) => (Path::Frames, card.base as *mut u8),
            };
            Target {
                base,
                size: card.size,
                unit: card.unit,
                mapped,
                control,
                path: Cell::new(path),
                hold: Cell::new(Hold::None),
                is_listening: Cell::new(true),
                was_called: Cell::new(false),
                is_served: Cell::new(false),
                has_strayed: Cell::new(false),
            }
        };
        let targets: Vec<_> = (0..).zip(&cards).map(target).collect();
        Ok(Self {
            comm: comm.derive(cards[0].context, comm.group().clone(), None),
            flavor,
            neighbours: targets.iter().filter_map(|target| Some(target.control.as_ref()?.member)).collect(),
            is_all_mapped: targets.iter().all(|target| target.path.get() == Path::Mapped),
            targets,
            epoch: Cell::new(Epoch::None),
            exposure: Cell::new(None),
            started: RefCell::default(),
            outbox: Default::default(),
            regions: Default::default(),
            hints: RefCell::new(hints::defaults()),
            calls: Cell::new(0),
            turn: Cell::new(0),
            is_desk_taken: Cell::new(false),
            _memory: memory,
        })
    }

    /// Fails if the window cannot be freed yet.
    pub fn check_idle(&self) -> Result<()> {
        self.check_no_access()?;
        self.check_no_exposure()
    }

    /// Waits until no rank uses the window any more. Dropping it then frees it.
    pub async fn close(&self) -> Result<()> {
        self.check_idle()?;
        // The answer comes after every call to an errand has been dealt with, so none arrives for a window that is gone.
        for rank in (0..self.comm.size()).filter(|&rank| self.target(rank).was_called.get()) {
            self.ask(rank, Signal::Flush);
        }
        let flushed = self.complete_orders(None).await;
        self.comm.collective(Barrier).await.and(flushed)
    }
}
