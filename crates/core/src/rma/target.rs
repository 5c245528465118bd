//! What a rank knows of the ranks of a window. It has a record for each on its node, and for any other from first use.

use std::cell::{Cell, RefCell};

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::control::Control;
use super::{Hold, Path};
use crate::sequence::Sequence;

/// What a rank tells the others of its memory. Each node has one table of them, in shared memory.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Card {
    pub base: usize,
    pub size: usize,
    pub unit: usize,
    /// Where its memory or its mailbox starts in its part of the node's memory.
    pub offset: u32,
    /// Whether the fabric has its memory, under `key`, and whether that then starts at 0 and not at `base`.
    pub is_exposed: u8,
    pub is_zero_based: u8,
    /// In rank 0's card, these two hold for the whole window.
    pub wants_frames: u16,
    pub context: u64,
    pub key: u64,
}

/// One rank of the window, which may be this one.
pub(super) struct Target {
    /// Where its memory starts: in this process if the path is [`Path::Mapped`], or else in its own.
    pub base: *mut u8,
    pub size: usize,
    pub unit: usize,
    /// Where this process can load and store its memory.
    pub mapped: Option<*mut u8>,
    /// Its words in shared memory, unless it is reached by orders alone.
    pub control: Option<Control>,
    pub path: Cell<Path>,
    pub hold: Cell<Hold>,
    /// Whether it is worth offering a delegated copy.
    pub is_listening: Cell<bool>,
    /// Whether it has ever been called to one.
    pub was_called: Cell<bool>,
    /// Whether a task is carrying out its orders.
    pub is_served: Cell<bool>,
    /// Whether one of its orders lay outside the window, and it has not been told.
    pub has_strayed: Cell<bool>,
}

impl Target {
    pub fn new(card: &Card, control: Option<Control>, mapped: Option<*mut u8>) -> Self {
        let (path, base) = match (&control, mapped) {
            (Some(_), Some(mapped)) => (Path::Mapped, mapped),
            (Some(_), None) => (Path::Cross, card.base as *mut u8),
            (None, _) => (Path::Frames, card.base as *mut u8),
        };
        Self {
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
    }

    #[inline(always)]
    pub fn control(&self) -> &Control {
        self.control.as_ref().expect("only orders go to a target that has no words here")
    }
}

pub(super) struct Targets {
    /// The ranks of this node, and their records.
    near_ranks: Sequence,
    near: Vec<Target>,
    /// If those ranks follow each other, the first of them and how many they are.
    run: (u32, u32),
    /// The records stay where they are for as long as the window.
    far: RefCell<FxHashMap<u32, Box<Target>>>,
    cards: *const [Card],
}

impl Targets {
    /// # Safety
    /// `cards` must stay valid and unchanged for as long as the result is used.
    pub unsafe fn new(near_ranks: Sequence, near: Vec<Target>, cards: *const [Card]) -> Self {
        assert_eq!(near.len(), near_ranks.len() as usize);
        let run = (near_ranks.get(0), if near_ranks.is_consecutive() { near_ranks.len() } else { 0 });
        Self { near_ranks, near, run, far: RefCell::default(), cards }
    }

    /// Those of all the ranks.
    pub fn cards(&self) -> &[Card] {
        // SAFETY: `new` was promised the table.
        unsafe { &*self.cards }
    }

    /// The record of `rank`, if that is on this node.
    #[inline(always)]
    pub fn near(&self, rank: u32) -> Option<&Target> {
        match rank.wrapping_sub(self.run.0) {
            // SAFETY: the run is no longer than the list.
            position if position < self.run.1 => Some(unsafe { self.near.get_unchecked(position as usize) }),
            _ => self.search_near(rank),
        }
    }

    #[cold]
    #[inline(never)]
    fn search_near(&self, rank: u32) -> Option<&Target> {
        self.near_ranks.position_of(rank).map(|position| &self.near[position as usize])
    }

    pub fn all_near(&self) -> impl Iterator<Item = (u32, &Target)> {
        self.near_ranks.iter().zip(&self.near)
    }

    #[inline(always)]
    pub fn get(&self, rank: u32) -> &Target {
        self.near(rank).unwrap_or_else(|| self.far(rank))
    }

    #[inline(never)]
    fn far(&self, rank: u32) -> &Target {
        let new = || Box::new(Target::new(&self.cards()[rank as usize], None, None));
        let target: *const Target = &**self.far.borrow_mut().entry(rank).or_insert_with(new);
        // SAFETY: no box is removed or changed, and its contents stay in place when the map grows.
        unsafe { &*target }
    }
}
