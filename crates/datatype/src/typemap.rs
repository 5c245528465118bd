//! A type map in closed form, and the four operations that every constructor is made of: shift, repeat,
//! place and join. Each gives `None` when a size or a bound would not fit in 64 bits.

use crate::basic::{Basic, Class};
use crate::layout::{Layout, Sequence};

/// A range of displacements, whose length fits an `isize`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub low: isize,
    pub high: isize,
}

impl Span {
    const ZERO: Span = Span { low: 0, high: 0 };

    fn new(low: isize, high: isize) -> Option<Span> {
        high.checked_sub(low).map(|_| Span { low, high })
    }

    /// The span of copies of this one whose origins cover `origins`.
    fn spread(self, origins: Span) -> Option<Span> {
        Span::new(self.low.checked_add(origins.low)?, self.high.checked_add(origins.high)?)
    }

    fn union(self, other: Span) -> Option<Span> {
        Span::new(self.low.min(other.low), self.high.max(other.high))
    }
}

/// Everything about a type map but the places of its bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub size: usize,
    pub external_size: usize,
    /// The count of basic elements, where a pair type has two.
    pub elements: usize,
    pub element: Option<Basic>,
    pub bounds: Span,
    pub true_bounds: Span,
    /// Where the data starts, if it is a single run.
    pub run_at: Option<isize>,
    alignment: usize,
    /// Whether the bounds were set, by a marker or by resizing, so that they count even with no data.
    bounded: bool,
    /// Whether some part has been resized.
    pub resized: bool,
    /// Whether each bound comes from a marker, such as `MPI_LB` or `MPI_UB`.
    sticky_lb: bool,
    sticky_ub: bool,
}

impl Shape {
    const EMPTY: Shape = Shape {
        size: 0,
        external_size: 0,
        elements: 0,
        element: None,
        bounds: Span::ZERO,
        true_bounds: Span::ZERO,
        run_at: Some(0),
        alignment: 1,
        bounded: false,
        resized: false,
        sticky_lb: false,
        sticky_ub: false,
    };

    pub const fn basic(basic: Basic) -> Shape {
        let (elements, end) = match basic.class() {
            Class::Pair(value, index) => (2, value.size().next_multiple_of(index.size()) + index.size()),
            Class::Marker => (0, 0),
            _ => (1, basic.size()),
        };
        Shape {
            size: basic.size(),
            external_size: basic.external_size(),
            elements,
            element: if elements == 0 { None } else { Some(basic) },
            bounds: Span { low: 0, high: end.next_multiple_of(basic.alignment()) as isize },
            true_bounds: Span { low: 0, high: end as isize },
            run_at: if end == basic.size() { Some(0) } else { None },
            alignment: basic.alignment(),
            bounded: elements == 0,
            resized: false,
            sticky_lb: matches!(basic, Basic::Lb),
            sticky_ub: matches!(basic, Basic::Ub),
        }
    }

    #[inline]
    pub fn extent(&self) -> isize {
        self.bounds.high - self.bounds.low
    }

    /// Whether copies that are an extent apart keep the alignment of their elements.
    pub fn is_aligned(&self) -> bool {
        self.extent() % self.alignment as isize == 0
    }

    /// Whether the type map has no entry at all, not even a bound.
    fn is_void(&self) -> bool {
        self.size == 0 && !self.bounded
    }

    fn copies(&self, count: usize, origins: Span) -> Option<Shape> {
        if self.is_void() {
            return Some(*self);
        }
        Some(Shape {
            size: self.size.checked_mul(count).filter(|&size| isize::try_from(size).is_ok())?,
            external_size: self.external_size * count,
            elements: self.elements * count,
            bounds: self.bounds.spread(origins)?,
            true_bounds: if self.size == 0 { Span::ZERO } else { self.true_bounds.spread(origins)? },
            ..*self
        })
    }

    fn followed_by(&self, next: &Shape) -> Option<Shape> {
        if self.is_void() || next.is_void() {
            return Some(if next.is_void() { *self } else { *next });
        }
        let (element, true_bounds) = match (self.size, next.size) {
            (0, _) => (next.element, next.true_bounds),
            (_, 0) => (self.element, self.true_bounds),
            _ => (self.element.filter(|_| self.element == next.element), self.true_bounds.union(next.true_bounds)?),
        };
        // A marker wins over the data, wherever that lies.
        let (low, high) = (self.bounds.low.min(next.bounds.low), self.bounds.high.max(next.bounds.high));
        let low = match (self.sticky_lb, next.sticky_lb) {
            (true, false) => self.bounds.low,
            (false, true) => next.bounds.low,
            _ => low,
        };
        let high = match (self.sticky_ub, next.sticky_ub) {
            (true, false) => self.bounds.high,
            (false, true) => next.bounds.high,
            _ => high,
        };
        Some(Shape {
            size: (self.size as isize).checked_add(next.size as isize)? as usize,
            external_size: self.external_size + next.external_size,
            elements: self.elements + next.elements,
            element,
            bounds: Span::new(low, high)?,
            true_bounds,
            run_at: None,
            alignment: self.alignment.max(next.alignment),
            bounded: self.bounded || next.bounded,
            resized: self.resized || next.resized,
            sticky_lb: self.sticky_lb || next.sticky_lb,
            sticky_ub: self.sticky_ub || next.sticky_ub,
        })
    }
}

#[derive(Clone)]
pub(crate) struct TypeMap {
    pub shape: Shape,
    pub layout: Layout,
}

impl TypeMap {
    const EMPTY: TypeMap = TypeMap { shape: Shape::EMPTY, layout: Layout::run(0, 0) };

    fn new(shape: Shape, layout: Layout) -> TypeMap {
        TypeMap { shape: Shape { run_at: layout.node.is_none().then_some(layout.at), ..shape }, layout }
    }

    pub fn basic(basic: Basic) -> TypeMap {
        let shape = Shape::basic(basic);
        let layout = match basic.class() {
            Class::Pair(value, index) => {
                let mut fields = Sequence::default();
                fields.push(Layout::run(0, value.size()));
                fields.push(Layout::run(shape.true_bounds.high - index.size() as isize, index.size()));
                fields.finish()
            }
            _ => Layout::run(0, shape.size),
        };
        TypeMap { shape, layout }
    }

    pub fn shift(self, by: isize) -> Option<TypeMap> {
        Some(TypeMap::new(self.shape.copies(1, Span { low: by, high: by })?, self.layout.shift(by)))
    }

    /// `count` copies, each `stride` bytes after the last.
    pub fn repeat(&self, count: usize, stride: isize) -> Option<TypeMap> {
        if count == 0 {
            return Some(TypeMap::EMPTY);
        }
        let last = isize::try_from(count - 1).ok()?.checked_mul(stride)?;
        let shape = self.shape.copies(count, Span::new(last.min(0), last.max(0))?)?;
        Some(TypeMap::new(shape, self.layout.repeat(count, stride)))
    }

    /// `count` copies, an extent apart.
    pub fn block(&self, count: usize) -> Option<TypeMap> {
        self.repeat(count, self.shape.extent())
    }

    /// A copy at each of `places`.
    pub fn place(&self, places: Vec<isize>) -> Option<TypeMap> {
        let (Some(&low), Some(&high)) = (places.iter().min(), places.iter().max()) else {
            return Some(TypeMap::EMPTY);
        };
        Some(TypeMap::new(self.shape.copies(places.len(), Span::new(low, high)?)?, self.layout.place(places)))
    }

    /// All the parts, one after another in packed order.
    pub fn join(parts: impl IntoIterator<Item = Option<TypeMap>>) -> Option<TypeMap> {
        let (mut shape, mut sequence) = (Shape::EMPTY, Sequence::default());
        for part in parts {
            let part = part?;
            shape = shape.followed_by(&part.shape)?;
            sequence.push(part.layout);
        }
        Some(TypeMap::new(shape, sequence.finish()))
    }

    pub fn resize(mut self, lb: isize, extent: isize) -> Option<TypeMap> {
        let bounds = Span::new(lb, lb.checked_add(extent)?)?;
        self.shape = Shape { bounds, bounded: true, resized: true, sticky_lb: false, sticky_ub: false, ..self.shape };
        Some(self)
    }

    /// Makes bounds that come from resizing count as markers do.
    pub fn stick(mut self) -> TypeMap {
        self.shape.sticky_lb |= self.shape.resized;
        self.shape.sticky_ub |= self.shape.resized;
        self
    }

    /// Takes a map of bytes to hold whole elements of one type, or of several if `element` is `None`.
    pub fn retype(mut self, element: Option<Basic>) -> Option<TypeMap> {
        let unit = Shape::basic(element.unwrap_or(Basic::Byte));
        let count = self.shape.size.checked_div(unit.size).filter(|count| count * unit.size == self.shape.size)?;
        self.shape.element = element.filter(|_| count > 0);
        (self.shape.elements, self.shape.external_size) = (count * unit.elements, count * unit.external_size);
        Some(self)
    }

    /// Rounds the extent up as a C compiler rounds the size of a struct.
    pub fn pad(mut self) -> Option<TypeMap> {
        let shape = &mut self.shape;
        if !shape.sticky_lb && !shape.sticky_ub {
            let padding = shape.extent().wrapping_neg().rem_euclid(shape.alignment as isize);
            shape.bounds = Span::new(shape.bounds.low, shape.bounds.high.checked_add(padding)?)?;
        } else if shape.size == 0 && !shape.sticky_ub {
            // MPI-1 programs expect a struct of nothing but `MPI_LB` to end at zero.
            shape.bounds = Span::new(shape.bounds.low, 0)?;
        }
        Some(self)
    }
}
