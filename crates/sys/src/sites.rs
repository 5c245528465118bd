//! From where the program has called the library, in a few nanoseconds.
//!
//! A call site is unwound once. That shows where on the stack each return address lies, and the place of each follows
//! from the addresses below it. So later calls only read those words, and follow them down a tree. Each step there
//! waits for the one before, so the way that a procedure last took is tried first, all at once.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use crate::unwind::{self, Frame, Step};

const MOST_SITES: usize = 1000;
/// A Rust program has the library in its own file, and only its symbols tell which of so many frames is the user's.
const LINKED_IN_DEPTH: usize = 14;
const WAYS: usize = 64;
const WORD: usize = size_of::<usize>();

/// Counts from 0.
pub type Site = u32;

#[derive(Clone, Copy)]
enum Node {
    /// The next return address lies this many bytes above the anchor.
    Slot(usize),
    Leaf(Site),
}

/// The slots and addresses that lead to a last node, and that node's number and slot.
#[derive(Clone, Default)]
struct Way {
    steps: Vec<(usize, usize)>,
    end: Option<(u32, usize)>,
}

#[derive(Default)]
pub struct Sites {
    /// By a hash of the procedure's name.
    ways: Vec<Way>,
    /// The slot of the first return address, once that is known.
    first: Option<usize>,
    /// By the number of a node and the return address in its slot: the next node, with its number.
    tree: FxHashMap<(u32, usize), (u32, Node)>,
    frames: Vec<Vec<Frame>>,
}

impl Sites {
    /// The site of the current call, of the procedure with this `name`, unless there are too many.
    #[inline(never)]
    pub fn here(&mut self, name: &'static str) -> Option<Site> {
        let anchor = 0_usize;
        let (anchor, place) = ((&raw const anchor).expose_provenance(), name.as_ptr().addr() % WAYS);
        // SAFETY: as in `find`. No slot is read unless those below it have matched.
        let word = |slot| unsafe { word_at(anchor + slot) };
        if let Some(Way { steps, end: Some((number, slot)) }) = self.ways.get(place)
            && steps.iter().all(|&(slot, address)| word(slot) == address)
            && let Some(&(_, Node::Leaf(site))) = self.tree.get(&(*number, word(*slot)))
        {
            return Some(site);
        }
        // A call that is not the last thing here leaves this frame in place.
        std::hint::black_box(self.find(anchor, place))
    }

    /// The frames of a site that are not in the library, innermost first.
    pub fn frames(&self, site: Site) -> &[Frame] {
        &self.frames[site as usize]
    }

    #[inline(never)]
    fn find(&mut self, anchor: usize, place: usize) -> Option<Site> {
        self.ways.resize(self.ways.len().max(place + 1), Way::default());
        let (way, mut next) = (&mut self.ways[place], self.first.map(|slot| (0, Node::Slot(slot))));
        way.steps.clear();
        while let Some((number, node)) = next {
            let slot = match node {
                Node::Slot(slot) => slot,
                Node::Leaf(site) => return way.steps.pop().and(Some(site)),
            };
            // SAFETY: the same functions are on the stack as when this slot was found in them. Their frames have
            // fixed sizes, since they are Rust's, so it is on the stack now.
            let address = unsafe { word_at(anchor + slot) };
            way.steps.push((slot, address));
            (way.end, next) = (Some((number, slot)), self.tree.get(&(number, address)).copied());
        }
        way.end = None;
        (self.frames.len() < MOST_SITES && self.tree.len() < MOST_SITES * LINKED_IN_DEPTH)
            .then(|| self.learn(anchor))?
    }

    #[cold]
    fn learn(&mut self, anchor: usize) -> Option<Site> {
        let is_shared_library = Frame::at(Self::learn as *const () as usize)?.is_in_library();
        let (mut path, mut frames, mut below) = (Vec::new(), Vec::new(), anchor);
        unwind::walk(|Step { address, stack_pointer, .. }| {
            if stack_pointer <= anchor {
                return ControlFlow::Continue(());
            }
            let mut callee = (std::mem::replace(&mut below, stack_pointer)..stack_pointer).step_by(WORD);
            // SAFETY: these words are the frame of a function that has not returned.
            let Some(slot) = callee.rfind(|&at| unsafe { word_at(at) } == address + 1) else {
                return ControlFlow::Break(());
            };
            path.push((slot - anchor, address + 1));
            frames.extend(Frame::at(address).filter(|frame| !frame.is_in_library()));
            let is_enough = if is_shared_library { !frames.is_empty() } else { path.len() == LINKED_IN_DEPTH };
            if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        self.first = Some(path.first()?.0);
        let (mut number, mut site) = (0, self.frames.len() as Site);
        for (depth, &(_, address)) in path.iter().enumerate() {
            let node = path.get(depth + 1).map_or(Node::Leaf(site), |&(slot, _)| Node::Slot(slot));
            let fresh = self.tree.len() as u32 + 1;
            match self.tree.entry((number, address)).or_insert((fresh, node)) {
                // A frame that is aligned beyond the stack's own alignment has moved the slots above it.
                (_, Node::Leaf(known)) => site = *known,
                known => (number, known.1) = (known.0, node),
            }
        }
        self.frames.extend((site as usize == self.frames.len()).then_some(frames));
        Some(site)
    }
}

/// # Safety
/// `address` must be that of a word on this thread's stack.
#[inline(always)]
unsafe fn word_at(address: usize) -> usize {
    // SAFETY: passed on to the caller.
    unsafe { std::ptr::with_exposed_provenance::<usize>(address).read_volatile() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[inline(never)]
    fn call(sites: &mut Sites) -> Site {
        std::hint::black_box(sites.here("call")).unwrap()
    }

    #[test]
    fn each_caller_is_one_site() {
        let mut sites = Sites::default();
        for _ in 0..std::hint::black_box(3) {
            assert_eq!([call(&mut sites), call(&mut sites)], [0, 1]);
        }
        assert!(sites.frames(0)[0] == sites.frames(1)[0] && sites.frames(0)[1] != sites.frames(1)[1]);
    }
}
