//! The state of matching, by context.

use rustc_hash::FxHashMap;

use crate::abandon::Abandoned;
use crate::fault::Trouble;
use crate::queue::Queue;
use crate::receive::Unexpected;
use crate::transfer::TransferId;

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
pub struct Inboxes {
    /// The latest for point-to-point traffic and for collectives, each at its context's remainder. A vacant place has a
    /// context that belongs to the other.
    recent: [(u64, Box<Inbox>); RECENT],
    others: FxHashMap<u64, Box<Inbox>>,
}

#[inline(always)]
fn place_of(context: u64) -> usize {
    context as usize % RECENT
}

fn vacant(place: usize) -> (u64, Box<Inbox>) {
    (place as u64 + 1, Box::default())
}

impl Default for Inboxes {
    fn default() -> Self {
        Self { recent: std::array::from_fn(vacant), others: FxHashMap::default() }
    }
}

impl Inboxes {
    #[inline(always)]
    pub fn get(&mut self, context: u64) -> &mut Inbox {
        if self.recent[place_of(context)].0 != context {
            self.bring_forward(context);
        }
        &mut self.recent[place_of(context)].1
    }

    #[cold]
    #[inline(never)]
    fn bring_forward(&mut self, context: u64) {
        let wanted = (context, self.others.remove(&context).unwrap_or_default());
        let (former, inbox) = std::mem::replace(&mut self.recent[place_of(context)], wanted);
        if place_of(former) == place_of(context) {
            self.others.insert(former, inbox);
        }
    }

    /// The inbox of `context`, if it has appeared.
    pub fn find(&self, context: u64) -> Option<&Inbox> {
        let (recent, inbox) = &self.recent[place_of(context)];
        if *recent == context { Some(inbox) } else { self.others.get(&context).map(Box::as_ref) }
    }

    pub fn remove(&mut self, context: u64) {
        let place = place_of(context);
        if self.recent[place].0 == context {
            self.recent[place] = vacant(place);
        }
        self.others.remove(&context);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Inbox> {
        let recent = self.recent.iter().enumerate().filter(|(place, (context, _))| place_of(*context) == *place);
        recent.map(|(_, (_, inbox))| inbox).chain(self.others.values()).map(Box::as_ref)
    }
}
