//! The state of matching, by context.

use rustc_hash::FxHashMap;
use slab::Slab;

use super::abandon::Abandoned;
use super::fault::Trouble;
use super::queue::Queue;
use super::receive::Unexpected;
use super::transfer::TransferId;

const RECENT: usize = 2;

/// The two sides of matching in one context.
#[derive(Default)]
pub struct Inbox {
    pub posted: Queue<TransferId>,
    pub unexpected: Queue<Unexpected>,
    pub abandoned: Vec<Abandoned>,
    pub trouble: Option<Box<Trouble>>,
    pub reports_arrivals: bool,
}

/// A frame may come before its communicator exists here, so an inbox appears on first use.
#[derive(Default)]
pub struct Inboxes {
    slab: Slab<Inbox>,
    places: FxHashMap<u64, usize>,
    /// The latest context and its place: one for point-to-point traffic, and one for collectives.
    recent: [Option<(u64, usize)>; RECENT],
}

impl Inboxes {
    #[inline(always)]
    pub fn get(&mut self, context: u64) -> &mut Inbox {
        let place = match self.recent[context as usize % RECENT] {
            Some((recent, place)) if recent == context => place,
            _ => self.look_up(context),
        };
        &mut self.slab[place]
    }

    #[inline(never)]
    fn look_up(&mut self, context: u64) -> usize {
        let place = *self.places.entry(context).or_insert_with(|| self.slab.insert(Inbox::default()));
        self.recent[context as usize % RECENT] = Some((context, place));
        place
    }

    /// The inbox of `context`, if it has appeared.
    pub fn find(&self, context: u64) -> Option<&Inbox> {
        Some(&self.slab[*self.places.get(&context)?])
    }

    pub fn remove(&mut self, context: u64) {
        if let Some(place) = self.places.remove(&context) {
            self.slab.remove(place);
            self.recent[context as usize % RECENT] = None;
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Inbox> {
        self.slab.iter().map(|(_, inbox)| inbox)
    }
}
