//! Making and freeing windows.
//!
//! Each node has one piece of shared memory. It starts with the words of its ranks and the cards of all. Then each rank
//! has a part: its share of an allocated window, or else its mailbox for delegated copies.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::control::Control;
use super::delegate::Mailbox;
use super::fabric::Registration;
use super::orders::Signal;
use super::server::Served;
use super::target::{Card, Target, Targets};
use super::{Epoch, Path, Window, hints};
use crate::coll::{Barrier, Call, Collective};
use crate::comm::Channel;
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

impl Flavor {
    fn is_allocated(self) -> bool {
        matches!(self, Self::Allocate | Self::Shared)
    }
}

impl Exposed {
    /// The length and alignment of this rank's share of the node's memory.
    fn share(&self, info: &Info) -> (usize, usize) {
        match self.flavor {
            Flavor::Create | Flavor::Dynamic => (size_of::<Mailbox>(), align_of::<Mailbox>()),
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
        let rank_state = comm.rank_state();
        let making = Call::next(comm).perform(async |call| Self::new_in(call, exposed, info).await);
        let window = Rc::new(rank_state.meters.window_creation_time.time(making).await?);
        rank_state.meters.windows_created.add(1);
        let facts = [comm.rank().into(), comm.size().into(), exposed.size as i64];
        rank_state.engine.borrow_mut().tally().journal.note(EventKind::WindowCreated, facts);
        window.hints.borrow_mut().set(MEMORY_KINDS_KEY, comm.memory_kinds());
        window.set_hints(info);
        rank_state.start_serving(window.comm.context(Channel::Orders), Served::Window(Rc::downgrade(&window)));
        Ok(window)
    }

    async fn new_in(call: &Call, exposed: Exposed, info: &Info) -> Result<Self> {
        let (comm, flavor) = (call.comm(), exposed.flavor);
        let (rank_state, me, near) = (comm.rank_state(), comm.rank(), comm.ranks_on_node());
        if flavor == Flavor::Shared && near.len() < comm.size() {
            fail!(RmaShared, "comm spans several hosts, which cannot share memory");
        }
        let control_bytes = Control::bytes(comm.size());
        let (first, table_at, ranks) = (near.get(0), near.len() as usize * control_bytes, comm.size() as usize);
        let head = if me == first { (table_at + ranks * size_of::<Card>()).next_multiple_of(PAGE) } else { 0 };
        let (len, alignment) = exposed.share(info);
        let memory = NodeMemory::new_in(call, &near, len.saturating_add(head).saturating_add(alignment - 1)).await?;
        let part_of = |rank| memory.part(rank).expect("the rank is on this node");
        let offset = head + part_of(me).wrapping_add(head).align_offset(alignment);
        // An empty part has no address, unless it marks a place in contiguous memory.
        let has_address = flavor.is_allocated() && (exposed.size > 0 || alignment == 1);
        let base = if has_address { part_of(me).wrapping_add(offset) } else { exposed.base };
        let wants_frames: u16 =
            (rank_state.settings.window_path == WindowPath::Frames || rank_state.settings.keeps_apart()).into();
        let size = if flavor == Flavor::Dynamic { 0 } else { exposed.size };
        let (unit, context) = (exposed.unit, rank_state.mint_context());
        let table = std::ptr::slice_from_raw_parts_mut(part_of(first).wrapping_add(table_at).cast::<Card>(), ranks);
        let wants_fabric =
            rank_state.settings.window_path != WindowPath::Frames && (near.len() < comm.size() || wants_frames != 0);
        // SAFETY: the window keeps its own memory, and the user has promised any other.
        let remote = wants_fabric.then(|| unsafe { rank_state.expose(base, size) }).flatten();
        let registration = remote.map(|remote| Registration(rank_state.clone(), remote));
        let ([start, key], is_exposed) = (remote.unwrap_or_default(), remote.is_some().into());
        let (offset, is_zero_based) =
            (offset.try_into().expect("the cards and an alignment are under 4 GiB"), (start == 0).into());
        let card =
            Card { base: base as usize, size, unit, offset, is_exposed, is_zero_based, wants_frames, context, key };
        if let Some(mut cards) = call.gather_on_hosts(card).await?.filter(|_| me == first) {
            cards[0].wants_frames = cards.iter().any(|card| card.wants_frames != 0).into();
            // SAFETY: the table is aligned in this rank's part, and the others read it only after the barrier.
            unsafe { (*table).copy_from_slice(&cards) };
        }
        Barrier.run(call).await?;
        // SAFETY: nobody writes it again.
        let cards = unsafe { &*table };
        let is_framed = cards[0].wants_frames != 0;

        let target = |(index, rank): (usize, u32)| {
            let card = &cards[rank as usize];
            let control = (rank == me || !is_framed).then(|| {
                let member = rank_state.engine.borrow().neighbours().member_of(comm.process_of(rank));
                let member = member.map(|member| member.0).or((rank == me).then_some(rank_state.process().member()));
                let words = part_of(first).wrapping_add(index * control_bytes);
                let share = part_of(rank).wrapping_add(card.offset as usize);
                // SAFETY: the first part starts on a page with the words of every rank, and the window keeps it.
                unsafe { Control::at(words, comm.size(), member.expect("the rank is on this node"), share) }
            });
            let shared = flavor.is_allocated().then(|| match card.base {
                0 => std::ptr::null_mut(),
                _ => part_of(rank).wrapping_add(card.offset as usize),
            });
            Target::new(card, control, shared.or((rank == me).then_some(base)))
        };
        let targets: Vec<_> = near.iter().enumerate().map(target).collect();
        Ok(Self {
            comm: comm.derive(cards[0].context, comm.group().clone(), None),
            flavor,
            neighbours: targets.iter().filter_map(|target| Some(target.control.as_ref()?.member)).collect(),
            is_all_mapped: targets.len() == ranks && targets.iter().all(|target| target.path.get() == Path::Mapped),
            // SAFETY: the window keeps the memory.
            targets: unsafe { Targets::new(near, targets, table) },
            epoch: Cell::new(Epoch::None),
            exposure: Cell::new(None),
            started: RefCell::default(),
            outbox: Default::default(),
            regions: Default::default(),
            hints: RefCell::new(hints::defaults()),
            audit: rank_state.is_checking().then(Box::default),
            calls: Cell::new(0),
            turn: Cell::new(0),
            is_mailbox_taken: Cell::new(false),
            _registration: registration,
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
        // The answer comes after every call to the mailbox has been dealt with, so none arrives for a freed window.
        for (rank, _) in self.targets.all_near().filter(|(_, target)| target.was_called.get()) {
            self.ask(rank, Signal::Flush);
        }
        let flushed = self.complete_orders(None).await;
        self.comm.collective(Barrier).await.and(flushed)
    }
}
