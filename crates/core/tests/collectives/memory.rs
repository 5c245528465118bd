//! Arrays of test elements in several layouts, and operations on them.

use tutti_core::coll::{Blocks, Reduction};
use tutti_core::{Buffer, Gate};
use tutti_datatype::{Basic, Datatype, Op};

/// The map `x -> a x + b`, so that composing is associative but does not commute.
pub type Element = [u32; 2];

/// What memory holds where no result belongs.
pub const UNTOUCHED: Element = [0xEEEE_EEEE; 2];

/// Where an element's two words lie, and the distance to the next element, in words.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    words: [isize; 2],
    extent: isize,
}

impl Layout {
    pub const DENSE: Self = Self { words: [0, 1], extent: 2 };
    pub const ALL: [Self; 6] = [
        Self::DENSE,
        Self::DENSE,
        Self { words: [3, 4], extent: 2 },
        Self { words: [0, 1], extent: 3 },
        Self { words: [1, -2], extent: 4 },
        Self { words: [2, 0], extent: -3 },
    ];

    pub fn datatype(self) -> Datatype {
        let pair = Datatype::hindexed_block(1, &self.words.map(|word| 4 * word), &Basic::Uint32.into()).unwrap();
        Datatype::resized(0, 4 * self.extent, &pair).unwrap()
    }

    fn words_of(self, index: usize) -> [isize; 2] {
        self.words.map(|word| word + self.extent * index as isize)
    }
}

pub struct Memory {
    words: Vec<u32>,
    layout: Layout,
    origin: usize,
    len: usize,
}

impl Memory {
    const MARGIN: usize = 8;

    pub fn new(layout: Layout, elements: &[Element]) -> Self {
        let span = elements.len() * layout.extent.unsigned_abs();
        let origin = Self::MARGIN + if layout.extent < 0 { span } else { 0 };
        let mut memory = Self { words: vec![0; span + 2 * Self::MARGIN], layout, origin, len: elements.len() };
        memory.fill(elements);
        memory
    }

    pub fn fill(&mut self, elements: &[Element]) {
        self.words.fill(UNTOUCHED[0]);
        for (index, element) in elements.iter().enumerate() {
            for (word, value) in self.layout.words_of(index).into_iter().zip(element) {
                self.words[self.origin.wrapping_add_signed(word)] = *value;
            }
        }
    }

    /// Whether it holds `elements`, with nothing written between or around them.
    pub fn holds(&self, elements: &[Element]) -> bool {
        self.words == Self::new(self.layout, elements).words
    }

    pub fn origin(&mut self) -> *mut u8 {
        self.words.as_mut_ptr().wrapping_add(self.origin).cast()
    }

    pub fn first(&mut self, count: usize) -> Buffer {
        assert!(count <= self.len);
        // SAFETY: the elements lie in the memory, which each test keeps until its operations are complete.
        unsafe { Buffer::new(self.origin(), count, &self.layout.datatype()) }.unwrap()
    }

    pub fn buffer(&mut self) -> Buffer {
        self.first(self.len)
    }

    /// The blocks that [`arrange`] laid out.
    pub fn blocks(&mut self, blocks: &[Vec<Element>], varies: bool) -> Blocks {
        let (datatype, origin, mut start) = (self.layout.datatype(), self.origin(), self.len);
        let place = |block: &Vec<Element>| {
            start -= block.len() + 1;
            (block.len(), start as isize)
        };
        // SAFETY: as for `first`.
        unsafe {
            match blocks {
                [] => Blocks::NONE,
                _ if varies => Blocks::varying(origin, blocks.iter().map(place), &datatype).unwrap(),
                [first, ..] => Blocks::regular(origin, first.len(), &datatype, blocks.len() as u32).unwrap(),
            }
        }
    }
}

/// Blocks one after the other; or if they vary, in reverse order and with gaps.
pub fn arrange(blocks: &[Vec<Element>], varies: bool) -> Vec<Element> {
    if varies {
        blocks.iter().rev().flat_map(|block| block.iter().copied().chain([UNTOUCHED])).collect()
    } else {
        blocks.concat()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Sum,
    UserSum,
    Compose,
}

/// A user's function runs outside a gate that its thread is inside. Every test thread stays inside one of its own.
fn gate() -> &'static Gate {
    thread_local! {
        static GATE: &'static Gate = {
            let gate = &*Box::leak(Box::new(Gate::new()));
            std::mem::forget(gate.enter());
            gate
        };
    }
    GATE.with(|gate| *gate)
}

impl Operation {
    pub const ALL: [Self; 3] = [Self::Sum, Self::UserSum, Self::Compose];
    const MOST_PER_CALL: usize = 1000;

    pub fn apply(self, [a, b]: Element, [c, d]: Element) -> Element {
        match self {
            Self::Sum | Self::UserSum => [a.wrapping_add(c), b.wrapping_add(d)],
            Self::Compose => [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)],
        }
    }

    /// The vectors combined one by one, in order.
    pub fn fold(self, vectors: impl Iterator<Item = Vec<Element>>) -> Option<Vec<Element>> {
        vectors.reduce(|low, high| low.into_iter().zip(high).map(|(low, high)| self.apply(low, high)).collect())
    }

    pub fn reduction(self, layout: Layout) -> Reduction {
        if self == Self::Sum {
            return Reduction::predefined(Op::Sum, &layout.datatype()).unwrap();
        }
        let function = move |input: *const u8, inout: *mut u8, count: usize| {
            assert!((1..=Self::MOST_PER_CALL).contains(&count));
            for words in (0..count).map(|index| layout.words_of(index)) {
                let at = |origin: *const u8| words.map(|word| origin.cast::<u32>().cast_mut().wrapping_offset(word));
                // SAFETY: the library passes `count` aligned elements in this layout at each origin.
                unsafe {
                    let result = self.apply(at(input).map(|word| *word), at(inout).map(|word| *word));
                    at(inout).into_iter().zip(result).for_each(|(word, value)| *word = value);
                }
            }
        };
        Reduction::user(Box::new(function), &layout.datatype(), self == Self::UserSum, Self::MOST_PER_CALL, gate())
    }
}
