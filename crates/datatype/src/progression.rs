//! Whether a type's bytes lie in packed order, as those of a file view must.

use rustc_hash::FxHashSet;

use crate::Datatype;
use crate::layout::{Layout, Node, rows};

/// How each run of a type lies to the one before it, at worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progression {
    /// It starts at or after its end.
    Ascending,
    /// It starts inside it.
    Overlapping,
    /// It starts before it.
    Descending,
}

/// Where a layout's first run starts, and where its last one starts and ends.
#[derive(Clone, Copy)]
struct Ends {
    first: isize,
    last: isize,
    end: isize,
}

impl Ends {
    fn of_run(at: isize, len: usize) -> Self {
        Self { first: at, last: at, end: at.wrapping_add_unsigned(len) }
    }

    fn of(layout: &Layout) -> Self {
        Self { first: outer_run(layout, false).first, ..outer_run(layout, true) }
    }

    fn shift(self, by: isize) -> Self {
        Self { first: self.first.wrapping_add(by), last: self.last.wrapping_add(by), end: self.end.wrapping_add(by) }
    }
}

/// The first run of a layout, or the last.
fn outer_run(mut layout: &Layout, is_last: bool) -> Ends {
    let pick = |count: usize| if is_last { count - 1 } else { 0 };
    let mut origin = 0_isize;
    loop {
        origin = origin.wrapping_add(layout.at);
        let (place, member) = match layout.node.as_deref() {
            None => return Ends::of_run(origin, layout.size),
            Some(Node::Table(table)) => {
                let (at, len) = rows(table).nth(pick(table.len())).expect("a table has rows");
                return Ends::of_run(origin.wrapping_add(at), len);
            }
            Some(Node::Strided { stride, child }) => {
                (stride.wrapping_mul(pick(layout.size / child.size) as isize), child)
            }
            Some(Node::Indexed { places, child }) => (places[pick(places.len())] as isize, child),
            Some(Node::Sequence(parts)) => (0, &parts[pick(parts.len())].layout),
        };
        (origin, layout) = (origin.wrapping_add(place), member);
    }
}

/// The worst of the steps from one member to the next.
fn steps(members: impl Iterator<Item = Ends>) -> Progression {
    let mut before = None::<Ends>;
    let step = |next: Ends| match before.replace(next) {
        Some(before) if next.first < before.last => Progression::Descending,
        Some(before) if next.first < before.end => Progression::Overlapping,
        _ => Progression::Ascending,
    };
    members.map(step).max().unwrap_or(Progression::Ascending)
}

fn copies(layout: &Layout, places: impl IntoIterator<Item = isize>) -> Progression {
    let ends = Ends::of(layout);
    steps(places.into_iter().map(|place| ends.shift(place)))
}

impl Datatype {
    /// The progression within one element. The time that this takes does not grow with any count.
    pub fn progression(&self) -> Progression {
        let (mut worst, mut pending, mut seen) =
            (Progression::Ascending, vec![&self.map().layout], FxHashSet::default());
        while let Some(layout) = pending.pop() {
            let Some(node) = layout.node.as_deref().filter(|&node| seen.insert(std::ptr::from_ref(node))) else {
                continue;
            };
            worst = worst.max(match node {
                Node::Table(table) => steps(rows(table).map(|(at, len)| Ends::of_run(at, len))),
                Node::Strided { stride, child } => {
                    pending.push(child);
                    copies(child, [0, *stride])
                }
                Node::Indexed { places, child } => {
                    pending.push(child);
                    copies(child, places.iter().map(|&place| place as isize))
                }
                Node::Sequence(parts) => {
                    pending.extend(parts.iter().map(|part| &part.layout));
                    steps(parts.iter().map(|part| Ends::of(&part.layout)))
                }
            });
        }
        worst
    }
}
