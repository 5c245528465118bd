//! A datatype as bytes, for the target of a one-sided operation.
//!
//! The description is a list of steps, each of which builds a layout from earlier ones, so a node that is
//! used many times is sent once. The reader rebuilds the type with the checked operations that constructors
//! use, and so works out the size and the true bounds for itself.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::layout::{Layout, Node, rows};
use crate::typemap::TypeMap;
use crate::{Basic, Datatype, Error, ErrorKind};

#[derive(Serialize, Deserialize)]
enum Description {
    Basic(u8),
    Derived { element: Option<u8>, lb: isize, extent: isize, steps: Vec<Step>, whole: Piece },
}

#[derive(Serialize, Deserialize)]
enum Step {
    Repeat {
        count: usize,
        stride: isize,
        child: Piece,
    },
    /// Each place is given by its distance from the last, which is short to encode.
    Place {
        gaps: Vec<isize>,
        child: Piece,
    },
    Join(Vec<Piece>),
}

#[derive(Serialize, Deserialize)]
enum Piece {
    Run { at: isize, len: usize },
    Step { at: isize, index: usize },
}

#[derive(Default)]
struct Writer {
    steps: Vec<Step>,
    /// A strided node may serve layouts of different sizes, so the size is part of the key.
    indices: FxHashMap<(*const Node, usize), usize>,
}

impl Writer {
    /// The piece for a layout, unless its node has yet to be written.
    fn piece(&self, layout: &Layout) -> Option<Piece> {
        Some(match &layout.node {
            None => Piece::Run { at: layout.at, len: layout.size },
            Some(node) => Piece::Step { at: layout.at, index: *self.indices.get(&(Arc::as_ptr(node), layout.size))? },
        })
    }

    /// The step for a node of `size` bytes, unless a child has yet to be written.
    fn step(&self, node: &Node, size: usize) -> Option<Step> {
        Some(match node {
            Node::Strided { stride, child } => {
                Step::Repeat { count: size / child.size, stride: *stride, child: self.piece(child)? }
            }
            Node::Indexed { places, child } => {
                let gaps = places
                    .iter()
                    .map(|&place| place as isize)
                    .scan(0, |last, place| Some(place.wrapping_sub(std::mem::replace(last, place))));
                Step::Place { child: self.piece(child)?, gaps: gaps.collect() }
            }
            Node::Table(table) => Step::Join(rows(table).map(|(at, len)| Piece::Run { at, len }).collect()),
            Node::Sequence(parts) => {
                Step::Join(parts.iter().map(|part| self.piece(&part.layout)).collect::<Option<_>>()?)
            }
        })
    }

    /// Writes the nodes under `root`, children first.
    fn write(&mut self, root: &Layout) -> Piece {
        let mut pending = vec![root];
        while let Some(layout) = pending.pop() {
            let (Some(node), None) = (&layout.node, self.piece(layout)) else { continue };
            if let Some(step) = self.step(node, layout.size) {
                self.indices.insert((Arc::as_ptr(node), layout.size), self.steps.len());
                self.steps.push(step);
                continue;
            }
            pending.push(layout);
            match &**node {
                Node::Strided { child, .. } | Node::Indexed { child, .. } => pending.push(child),
                Node::Sequence(parts) => pending.extend(parts.iter().map(|part| &part.layout)),
                Node::Table(_) => {}
            }
        }
        self.piece(root).expect("the root is written last")
    }
}

impl Piece {
    fn read(&self, earlier: &[TypeMap]) -> Option<TypeMap> {
        match *self {
            Piece::Run { at, len } => TypeMap::basic(Basic::Byte).block(len)?.shift(at),
            Piece::Step { at, index } => earlier.get(index)?.clone().shift(at),
        }
    }
}

impl Step {
    fn read(&self, earlier: &[TypeMap]) -> Option<TypeMap> {
        match self {
            Step::Repeat { count, stride, child } => child.read(earlier)?.repeat(*count, *stride),
            Step::Place { gaps, child } => {
                let places = gaps.iter().scan(0isize, |place, &gap| {
                    *place = place.wrapping_add(gap);
                    Some(*place)
                });
                child.read(earlier)?.place(places.collect())
            }
            Step::Join(pieces) => TypeMap::join(pieces.iter().map(|piece| piece.read(earlier))),
        }
    }
}

impl Description {
    fn read(self) -> Option<Datatype> {
        let basic = |code: u8| Basic::ALL.get(usize::from(code)).copied();
        match self {
            Description::Basic(code) => basic(code).map(Datatype::basic),
            Description::Derived { element, lb, extent, steps, whole } => {
                let mut maps = Vec::with_capacity(steps.len());
                for step in &steps {
                    maps.push(step.read(&maps)?);
                }
                let element = match element {
                    Some(code) => Some(basic(code)?),
                    None => None,
                };
                Some(Datatype::derived(whole.read(&maps)?.resize(lb, extent)?.retype(element)?, None))
            }
        }
    }
}

impl Datatype {
    /// Describes the layout, the bounds and [`Datatype::element`]. The length does not grow with any count.
    pub fn to_bytes(&self) -> Vec<u8> {
        let description = match self.as_basic() {
            Some(basic) => Description::Basic(basic as u8),
            None => {
                let mut writer = Writer::default();
                let (whole, element) = (writer.write(&self.map().layout), self.element().map(|basic| basic as u8));
                Description::Derived { element, lb: self.lb(), extent: self.extent(), steps: writer.steps, whole }
            }
        };
        postcard::to_extend(&description, Vec::new()).expect("a vector takes any description")
    }

    /// Rebuilds a type from all of `bytes`. Whatever they hold, the result touches nothing outside its true
    /// bounds. It has no constructor, and if it has no one element type its signature is that of bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Datatype, Error> {
        let refuse = |why: &str| Error::new(ErrorKind::Type, format!("a datatype's description {why}"));
        match postcard::take_from_bytes::<Description>(bytes) {
            Ok((description, [])) => description.read().ok_or_else(|| refuse("does not add up to a valid type")),
            Ok(_) => Err(refuse("has bytes past its end")),
            Err(error) => Err(refuse(&format!("cannot be read: {error}"))),
        }
    }
}
