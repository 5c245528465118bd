//! The one traversal of a layout. It seeks to any packed byte, and hands whole arrays of small elements to
//! its sink at once. It keeps its own stack, since types nest to any depth.

use std::ops::ControlFlow::{self, Continue};

use smallvec::SmallVec;

use crate::layout::{Layout, Node, Part, Run};

/// The displacements of the copies of something.
#[derive(Clone, Copy)]
pub(crate) enum Places<'a> {
    Strided { first: isize, stride: isize },
    Listed { base: isize, list: &'a [i32] },
}

impl Places<'_> {
    #[inline]
    pub fn at(self, index: usize) -> isize {
        match self {
            Places::Strided { first, stride } => first.wrapping_add(stride.wrapping_mul(index as isize)),
            Places::Listed { base, list } => base.wrapping_add(list[index] as isize),
        }
    }

    #[inline]
    pub fn skip(self, count: usize) -> Self {
        match self {
            Places::Strided { stride, .. } => Places::Strided { first: self.at(count), stride },
            Places::Listed { base, list } => Places::Listed { base, list: &list[count..] },
        }
    }
}

/// Takes a range of a type's bytes, in packed order.
pub(crate) trait Sink {
    fn run(&mut self, at: isize, len: usize) -> ControlFlow<()>;

    /// Takes `count` whole elements, each the runs of `table` counted from `shift` bytes past its place.
    fn elements(&mut self, places: Places, count: usize, shift: isize, table: &[Run]) -> ControlFlow<()>;
}

/// What has yet to be walked: `len` bytes, from `skip` bytes into the first of `members`.
struct Task<'a> {
    members: Members<'a>,
    skip: usize,
    len: usize,
}

enum Members<'a> {
    Copies(Places<'a>, &'a Layout),
    Parts(isize, &'a [Part]),
}

impl<'a> Task<'a> {
    #[inline]
    fn copies(places: Places<'a>, child: &'a Layout, offset: usize, len: usize) -> Self {
        let (whole, skip) = if offset < child.size { (0, offset) } else { (offset / child.size, offset % child.size) };
        Task { members: Members::Copies(places.skip(whole), child), skip, len }
    }
}

/// Gives `sink` the packed bytes `offset..offset + len` of an endless array of `layout`.
pub(crate) fn walk(layout: &Layout, extent: isize, offset: usize, len: usize, sink: &mut impl Sink) -> ControlFlow<()> {
    if len == 0 {
        return Continue(());
    }
    let mut later = SmallVec::<[Task; 8]>::new();
    let mut next = Some(Task::copies(Places::Strided { first: 0, stride: extent }, layout, offset, len));
    while let Some(Task { members, skip, len }) = next.take().or_else(|| later.pop()) {
        let (origin, member, rest) = match members {
            Members::Copies(places, child) if skip == 0 && len >= child.size && is_shallow(child) => {
                let (count, tail) = (len / child.size, len % child.size);
                whole_copies(places, count, child, sink)?;
                next = (tail > 0).then(|| Task::copies(places.skip(count), child, 0, tail));
                continue;
            }
            Members::Copies(places, child) => (places.at(0), child, Members::Copies(places.skip(1), child)),
            Members::Parts(origin, parts) => (origin, &parts[0].layout, Members::Parts(origin, &parts[1..])),
        };
        let take = len.min(member.size - skip);
        if take < len {
            later.push(Task { members: rest, skip: 0, len: len - take });
        }
        next = enter(member, origin, skip, take, sink)?;
    }
    Continue(())
}

/// Whether a layout is a small element, or one strided row of them.
fn is_shallow(layout: &Layout) -> bool {
    match layout.node.as_deref() {
        Some(Node::Strided { child, .. }) => child.few_runs().is_some(),
        _ => layout.few_runs().is_some(),
    }
}

/// Walks `count` copies of a shallow layout, with no task for each.
#[inline]
fn whole_copies(places: Places, count: usize, layout: &Layout, sink: &mut impl Sink) -> ControlFlow<()> {
    let mut elements = |places, count, element: &Layout| match element.node.as_deref() {
        Some(Node::Table(table)) => sink.elements(places, count, element.at, table),
        _ => sink.elements(places, count, element.at, &[Run { at: 0, end: element.size }]),
    };
    let Some(&Node::Strided { stride, ref child }) = layout.node.as_deref() else {
        return elements(places, count, layout);
    };
    let row = layout.size / child.size;
    (0..count)
        .try_for_each(|i| elements(Places::Strided { first: places.at(i).wrapping_add(layout.at), stride }, row, child))
}

/// Walks a range within one layout if that has no members, and otherwise gives the task that will.
#[inline]
fn enter<'a>(
    layout: &'a Layout,
    origin: isize,
    offset: usize,
    len: usize,
    sink: &mut impl Sink,
) -> ControlFlow<(), Option<Task<'a>>> {
    let base = origin.wrapping_add(layout.at);
    Continue(match layout.node.as_deref() {
        None => {
            sink.run(base.wrapping_add_unsigned(offset), len)?;
            None
        }
        Some(Node::Table(table)) => {
            let first = table.partition_point(|run| run.end <= offset);
            let mut start = first.checked_sub(1).map_or(0, |before| table[before].end);
            let (mut from, stop) = (offset, offset + len);
            for run in &table[first..] {
                sink.run(base.wrapping_add(run.at).wrapping_add_unsigned(from - start), run.end.min(stop) - from)?;
                if run.end >= stop {
                    break;
                }
                (start, from) = (run.end, run.end);
            }
            None
        }
        Some(&Node::Strided { stride, ref child }) => {
            Some(Task::copies(Places::Strided { first: base, stride }, child, offset, len))
        }
        Some(Node::Indexed { places, child }) => {
            Some(Task::copies(Places::Listed { base, list: places }, child, offset, len))
        }
        Some(Node::Sequence(parts)) => {
            let parts = &parts[parts.partition_point(|part| part.end <= offset)..];
            let skip = offset - (parts[0].end - parts[0].layout.size);
            Some(Task { members: Members::Parts(base, parts), skip, len })
        }
    })
}
