//! Where a type's bytes lie, reduced to a few forms.
//!
//! The builders merge what touches and find strides in tables, so a layout with a node is never a single run.
//! Displacements wrap here: `typemap` has already checked that every byte's final displacement fits.

use std::sync::Arc;

/// A layout of at most this many runs is written out as a table, which an array of it copies field by field.
pub(crate) const FEW_RUNS: usize = 16;

/// `size` bytes of data, laid out from displacement `at`: as `node` says, or else in one run.
#[derive(Clone)]
pub(crate) struct Layout {
    pub at: isize,
    pub size: usize,
    pub node: Option<Arc<Node>>,
}

pub(crate) enum Node {
    /// Copies of `child`, as many as the layout's size takes.
    Strided {
        stride: isize,
        child: Layout,
    },
    /// The places are narrow because they share the cache with the data. Wider ones go in a table.
    Indexed {
        places: Box<[i32]>,
        child: Layout,
    },
    Table(Box<[Run]>),
    Sequence(Vec<Part>),
}

/// A row of a table: the packed bytes from the last row's `end` up to this one's lie at `at`.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub at: isize,
    pub end: usize,
}

/// A member of a sequence, which holds the packed bytes just before `end`.
pub(crate) struct Part {
    pub layout: Layout,
    pub end: usize,
}

/// The displacement and length of each row.
pub(crate) fn rows(table: &[Run]) -> impl Iterator<Item = (isize, usize)> {
    table.iter().scan(0, |start, run| Some((run.at, run.end - std::mem::replace(start, run.end))))
}

impl Layout {
    pub const fn run(at: isize, size: usize) -> Layout {
        Layout { at, size, node: None }
    }

    fn of(size: usize, node: Node) -> Layout {
        Layout { at: 0, size, node: Some(Arc::new(node)) }
    }

    pub fn shift(mut self, by: isize) -> Layout {
        if self.size > 0 {
            self.at = self.at.wrapping_add(by);
        }
        self
    }

    /// The count of runs, if it is at most [`FEW_RUNS`].
    pub fn few_runs(&self) -> Option<usize> {
        match self.node.as_deref() {
            None => Some(1),
            Some(Node::Table(table)) if table.len() <= FEW_RUNS => Some(table.len()),
            _ => None,
        }
    }

    /// Writes copies out as a table, if that is short.
    fn unroll(&self, places: impl ExactSizeIterator<Item = isize>) -> Option<Layout> {
        (self.few_runs()?.saturating_mul(places.len()) <= FEW_RUNS).then(|| self.spell_out(places))
    }

    fn spell_out(&self, places: impl Iterator<Item = isize>) -> Layout {
        let mut sequence = Sequence::default();
        places.for_each(|place| sequence.push(self.clone().shift(place)));
        sequence.finish()
    }

    pub fn repeat(&self, count: usize, stride: isize) -> Layout {
        let size = self.size * count;
        if size == self.size {
            return self.clone();
        }
        match self.node.as_deref() {
            None if stride == self.size as isize => Layout::run(self.at, size),
            Some(Node::Strided { stride: inner, child })
                if inner.checked_mul((self.size / child.size) as isize) == Some(stride) =>
            {
                Layout { size, ..self.clone() }
            }
            _ => self
                .unroll((0..count).map(|i| stride.wrapping_mul(i as isize)))
                .unwrap_or_else(|| Layout::of(size, Node::Strided { stride, child: self.clone() })),
        }
    }

    /// A copy at each of `places`, of which there is at least one.
    pub fn place(&self, places: Vec<isize>) -> Layout {
        let step = |pair: &[isize]| pair[1].wrapping_sub(pair[0]);
        let stride = places.windows(2).next().map_or(0, step);
        if self.size == 0 || places.windows(2).all(|pair| step(pair) == stride) {
            return self.repeat(places.len(), stride).shift(places[0]);
        }
        // Lists of mostly consecutive indices copy faster as a few long runs.
        let breaks = places.windows(2).filter(|pair| step(pair) != self.size as isize).count();
        let mostly_touching = self.node.is_none() && breaks < places.len() / 8;
        if mostly_touching || !places.iter().all(|&place| is_near(places[0], place)) {
            return self.spell_out(places.into_iter());
        }
        self.unroll(places.iter().copied()).unwrap_or_else(|| {
            let narrow = places.iter().map(|place| place.wrapping_sub(places[0]) as i32).collect();
            Layout::of(self.size * places.len(), Node::Indexed { places: narrow, child: self.clone() }).shift(places[0])
        })
    }
}

fn is_near(first: isize, place: isize) -> bool {
    i32::try_from(place.wrapping_sub(first)).is_ok()
}

/// Builds the layout of parts that follow one another in packed order.
#[derive(Default)]
pub(crate) struct Sequence {
    parts: Vec<Part>,
    /// The runs since the last part.
    runs: Vec<Run>,
}

impl Sequence {
    pub fn push(&mut self, layout: Layout) {
        match layout.node.as_deref() {
            None if layout.size == 0 => {}
            None => self.push_run(layout.at, layout.size),
            Some(Node::Table(table)) if table.len() <= FEW_RUNS => {
                rows(table).for_each(|(at, len)| self.push_run(layout.at.wrapping_add(at), len));
            }
            Some(_) => {
                self.close_runs();
                self.push_part(layout);
            }
        }
    }

    fn push_run(&mut self, at: isize, len: usize) {
        let start = self.runs.len().checked_sub(2).map_or(0, |before| self.runs[before].end);
        match self.runs.last_mut() {
            Some(last) if last.at.wrapping_add_unsigned(last.end - start) == at => last.end += len,
            last => {
                let end = last.map_or(0, |last| last.end) + len;
                self.runs.push(Run { at, end });
            }
        }
    }

    fn push_part(&mut self, layout: Layout) {
        let end = self.parts.last().map_or(0, |last| last.end) + layout.size;
        self.parts.push(Part { layout, end });
    }

    fn close_runs(&mut self) {
        let runs = std::mem::take(&mut self.runs);
        let layout = match runs[..] {
            [] => return,
            [only] => Layout::run(only.at, only.end),
            [first, ..]
                if runs.len() > FEW_RUNS && rows(&runs).all(|(at, len)| len == first.end && is_near(first.at, at)) =>
            {
                Layout::run(0, first.end).place(runs.iter().map(|run| run.at).collect())
            }
            [.., last] => Layout::of(last.end, Node::Table(runs.into())),
        };
        self.push_part(layout);
    }

    pub fn finish(mut self) -> Layout {
        self.close_runs();
        match &self.parts[..] {
            [] => Layout::run(0, 0),
            [only] => only.layout.clone(),
            [.., last] => Layout::of(last.end, Node::Sequence(self.parts)),
        }
    }
}

impl Drop for Node {
    /// Sequences may nest to any depth, so they are taken apart in a loop. The other forms at least double
    /// the size at each level, which bounds their depth.
    fn drop(&mut self) {
        let Node::Sequence(parts) = self else { return };
        while let Some(part) = parts.pop() {
            if let Some(Node::Sequence(inner)) = &mut part.layout.node.and_then(Arc::into_inner) {
                parts.append(inner);
            }
        }
    }
}
