//! The datatype object and its queries.

use std::fmt;
use std::sync::{Arc, LazyLock};

use crate::typemap::{Shape, TypeMap};
use crate::{Basic, Constructor};

/// A predefined or derived datatype. It is immutable, needs no commit, and is cheap to clone.
#[derive(Clone)]
pub struct Datatype(Repr);

/// The tag is a whole word: with a byte, moves of a buffer copy odd pieces of padding, which stalls the processor.
#[derive(Clone)]
#[repr(usize)]
enum Repr {
    /// A pointer too, so that a datatype moves as two whole words.
    Basic(&'static (Basic, Shape)),
    Derived(Arc<Derived>),
}

struct Derived {
    map: TypeMap,
    constructor: Option<Constructor>,
    large_counts: bool,
}

/// Constant, so that a query of a predefined type is one load.
static SHAPES: [(Basic, Shape); Basic::ALL.len()] = {
    let mut shapes = [(Basic::Byte, Shape::basic(Basic::Byte)); Basic::ALL.len()];
    let mut i = 0;
    while i < shapes.len() {
        shapes[i] = (Basic::ALL[i], Shape::basic(Basic::ALL[i]));
        i += 1;
    }
    shapes
};

static MAPS: LazyLock<Vec<TypeMap>> = LazyLock::new(|| Basic::ALL.iter().copied().map(TypeMap::basic).collect());

impl Datatype {
    pub const fn basic(basic: Basic) -> Datatype {
        Datatype(Repr::Basic(&SHAPES[basic as usize]))
    }

    pub(crate) fn derived(map: TypeMap, constructor: Option<Constructor>) -> Datatype {
        Datatype(Repr::Derived(Arc::new(Derived { map, constructor, large_counts: false })))
    }

    /// The predefined type that this is. A duplicate of one is a derived type.
    #[inline]
    pub fn as_basic(&self) -> Option<Basic> {
        match self.0 {
            Repr::Basic((basic, _)) => Some(*basic),
            Repr::Derived(_) => None,
        }
    }

    /// The call that made this type: `None` if it is predefined, or came from `from_bytes`.
    pub fn constructor(&self) -> Option<&Constructor> {
        match &self.0 {
            Repr::Basic(_) => None,
            Repr::Derived(derived) => derived.constructor.as_ref(),
        }
    }

    /// Records that a type which has just been made, and not yet cloned, came from a large-count constructor.
    /// Decoding sorts the arguments of such a type differently.
    pub fn with_large_counts(mut self) -> Datatype {
        if let Repr::Derived(derived) = &mut self.0 {
            Arc::get_mut(derived).expect("a new type has one owner").large_counts = true;
        }
        self
    }

    pub fn has_large_counts(&self) -> bool {
        matches!(&self.0, Repr::Derived(derived) if derived.large_counts)
    }

    #[inline]
    pub(crate) fn shape(&self) -> &Shape {
        match &self.0 {
            Repr::Basic((_, shape)) => shape,
            Repr::Derived(derived) => &derived.map.shape,
        }
    }

    pub(crate) fn map(&self) -> &TypeMap {
        match &self.0 {
            Repr::Basic((basic, _)) => &MAPS[*basic as usize],
            Repr::Derived(derived) => &derived.map,
        }
    }

    /// The bytes of data in one element, which is also its packed size. At most `isize::MAX`.
    #[inline]
    pub fn size(&self) -> usize {
        self.shape().size
    }

    #[inline]
    pub fn lb(&self) -> isize {
        self.shape().bounds.low
    }

    #[inline]
    pub fn extent(&self) -> isize {
        self.shape().extent()
    }

    #[inline]
    pub fn true_lb(&self) -> isize {
        self.shape().true_bounds.low
    }

    #[inline]
    pub fn true_extent(&self) -> isize {
        self.shape().true_bounds.high - self.true_lb()
    }

    /// The one predefined type that all the data is of, if there is data and only one. A pair type is one.
    #[inline]
    pub fn element(&self) -> Option<Basic> {
        self.shape().element
    }

    /// The displacement of the first byte, if `count` elements are a single run in packed order.
    #[inline]
    pub fn contiguous_at(&self, count: usize) -> Option<isize> {
        let shape = self.shape();
        match shape.run_at {
            Some(at) if shape.extent() == shape.size as isize || count <= 1 || shape.size == 0 => Some(at),
            _ => (count == 0).then_some(0),
        }
    }

    /// The displacement of a packed range, if it is plainly a single run.
    #[inline]
    pub(crate) fn contiguous_range(&self, offset: usize, len: usize) -> Option<isize> {
        let count = if offset + len <= self.size() { 1 } else { usize::MAX };
        Some(self.contiguous_at(count)?.wrapping_add_unsigned(offset))
    }
}

impl Basic {
    /// Whether it has data and no padding.
    pub const fn is_plain(self) -> bool {
        let Shape { size, bounds, .. } = Shape::basic(self);
        size > 0 && bounds.high - bounds.low == size as isize
    }
}

impl From<Basic> for Datatype {
    fn from(basic: Basic) -> Datatype {
        Datatype::basic(basic)
    }
}

/// Two values are equal if they are the same object, as two handles are.
impl PartialEq for Datatype {
    fn eq(&self, other: &Datatype) -> bool {
        match (&self.0, &other.0) {
            (Repr::Basic(a), Repr::Basic(b)) => a.0 == b.0,
            (Repr::Derived(a), Repr::Derived(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Eq for Datatype {}

impl fmt::Debug for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.as_basic() {
            Some(basic) => f.write_str(basic.name()),
            None => write!(f, "a derived type of size {} and extent {}", self.size(), self.extent()),
        }
    }
}

impl Drop for Derived {
    /// Types nest to any depth, so the ones that die with this one are taken apart in a loop.
    fn drop(&mut self) {
        let Some(mut dying) = self.constructor.take().map(|made| made.types().to_vec()) else { return };
        while let Some(Datatype(repr)) = dying.pop() {
            if let Repr::Derived(derived) = repr
                && let Some(made) = Arc::into_inner(derived).and_then(|mut last| last.constructor.take())
            {
                dying.extend_from_slice(made.types());
            }
        }
    }
}
