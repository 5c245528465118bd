//! What an operation does to the target's memory, whichever path it takes.

use std::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable};
use tutti_datatype::{Basic, Datatype, Kernel, Op};
use tutti_sys::cross::Direction;

use crate::{Buffer, Result, fail};

/// The widest type that compare-and-swap takes.
const SWAP_BYTES: usize = 16;

/// How the operand changes the memory.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// It replaces it, with no lock.
    Copy,
    Combine(Op, Basic),
    /// It replaces it if that equals the start of these bytes.
    Swap([u8; SWAP_BYTES]),
}

/// A [`Rule`] as it travels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PackedRule([u8; 8], [u8; SWAP_BYTES]);

impl Rule {
    pub fn pack(self) -> PackedRule {
        let (kind, op, element, expected) = match self {
            Self::Copy => (0, 0, 0, Default::default()),
            Self::Combine(op, element) => (1, op as u8, element as u8, Default::default()),
            Self::Swap(expected) => (2, 0, 0, expected),
        };
        PackedRule([kind, op, element, 0, 0, 0, 0, 0], expected)
    }

    pub fn unpack(PackedRule([kind, op, element, ..], expected): PackedRule) -> Self {
        match kind {
            0 => Self::Copy,
            1 => Self::Combine(Op::ALL[usize::from(op)], Basic::ALL[usize::from(element)]),
            _ => Self::Swap(expected),
        }
    }

    /// Cuts `len` bytes between elements, into pieces of at most `limit`. Gives their offsets and lengths.
    pub fn pieces(self, len: usize, limit: usize) -> impl Iterator<Item = (usize, usize)> {
        let step = if let Self::Combine(_, element) = self { limit - limit % element.size() } else { limit };
        (0..len).step_by(step).map(move |offset| (offset, step.min(len - offset)))
    }
}

/// Copies the memory to `result`, and then changes it with `operand`. Either may be empty.
pub struct Action {
    pub(super) operand: Buffer,
    pub(super) result: Buffer,
    pub(super) rule: Rule,
    /// Whether `result` is to be filled, so that it must not be too short.
    fetches: bool,
}

impl Action {
    #[inline(always)]
    pub(super) fn new(operand: Buffer, result: Option<Buffer>, rule: Rule) -> Self {
        Self { operand, fetches: result.is_some(), result: result.unwrap_or(Buffer::EMPTY), rule }
    }

    #[inline(always)]
    pub fn put(origin: Buffer) -> Self {
        Self::new(origin, None, Rule::Copy)
    }

    #[inline(always)]
    pub fn get(origin: Buffer) -> Self {
        Self::new(Buffer::EMPTY, Some(origin), Rule::Copy)
    }

    /// Combines `origin`, of type `origin_type`, into memory of type `target_type`, whose old contents go to `result`.
    #[inline(always)]
    pub fn accumulate(
        (origin, origin_type): (Buffer, &Datatype),
        result: Option<Buffer>,
        target_type: &Datatype,
        op: Op,
    ) -> Result<Self> {
        let element = match target_type.element() {
            _ if op == Op::NoOp || origin.is_empty() => {
                return Ok(Self::new(Buffer::EMPTY, result, Rule::Combine(Op::NoOp, Basic::Byte)));
            }
            Some(element) if origin_type.element() == Some(element) && op.kernel(element).is_some() => element,
            _ => unusual_element(origin_type, target_type, op)?,
        };
        Ok(Self::new(origin, result, Rule::Combine(op, element)))
    }

    /// The buffers hold one element of `datatype` each.
    pub fn compare_and_swap(origin: Buffer, compare: &Buffer, result: Buffer, datatype: &Datatype) -> Result<Self> {
        let takes = |op: Op| datatype.as_basic().and_then(|basic| op.kernel(basic)).is_some();
        let is_logical = takes(Op::Lor) && !takes(Op::Sum);
        if !takes(Op::Bor) && !is_logical {
            fail!(Type, "datatype is {datatype:?}, and not a predefined integer, logical or byte type");
        }
        let mut expected = [0; SWAP_BYTES];
        // SAFETY: the array has this room.
        unsafe { compare.read(0, expected.as_mut_ptr(), compare.len().min(SWAP_BYTES)) };
        Ok(Self::new(origin, Some(result), Rule::Swap(expected)))
    }

    #[inline(always)]
    pub(super) fn is_atomic(&self) -> bool {
        !matches!(self.rule, Rule::Copy)
    }

    /// What a put or a get does to the memory, and its buffer at the origin.
    #[inline(always)]
    pub(super) fn as_copy(&self) -> (Direction, &Buffer) {
        if self.result.is_empty() { (Direction::Write, &self.operand) } else { (Direction::Read, &self.result) }
    }

    /// Whether it depends on what the memory holds.
    pub(super) fn reads(&self) -> bool {
        !self.result.is_empty() || !matches!(self.rule, Rule::Copy | Rule::Combine(Op::Replace, _))
    }

    /// Matches the buffers with `room` bytes at the target, as a send is with a receive. Returns how many are touched.
    #[inline(always)]
    pub(super) fn fit(&mut self, room: usize) -> Result<usize> {
        if self.operand.len() > room {
            fail!(Truncate, "the origin has {} bytes, but the target takes {}", self.operand.len(), { room });
        }
        if !self.fetches {
            return Ok(self.operand.len());
        }
        if self.result.len() < room {
            fail!(Truncate, "the target has {} bytes, but the buffer for them takes {}", { room }, self.result.len());
        }
        if self.result.len() > room {
            self.result = self.result.slice(0, room);
        }
        Ok(room)
    }

    /// The part that concerns `len` bytes of the memory from `offset` on.
    pub(super) fn piece(&self, offset: usize, len: usize) -> Self {
        let part = |buffer: &Buffer| buffer.slice(offset.min(buffer.len()), overlap(buffer.len(), offset, len));
        Self { operand: part(&self.operand), result: part(&self.result), ..*self }
    }

    /// Does it to memory of this process. The caller holds the lock if it is atomic.
    #[inline(always)]
    pub(super) fn apply(&self, memory: &Buffer) {
        if !self.result.is_empty() {
            self.result.copy_from(memory);
        }
        match self.rule {
            _ if self.operand.is_empty() => {}
            Rule::Copy | Rule::Combine(Op::Replace, _) => memory.copy_from(&self.operand),
            Rule::Combine(op, element) => {
                let kernel = op.kernel(element).expect("the operation was checked against the type");
                match (self.operand.contiguous(), memory.contiguous()) {
                    // SAFETY: both have the operand's whole elements, and the standard forbids them to overlap.
                    (Some(from), Some(to)) => unsafe { kernel(from, to, to, self.operand.len()) },
                    _ => self.combine_in_stages(kernel, memory),
                }
            }
            Rule::Swap(expected) => {
                let mut found = expected;
                // SAFETY: the array has this room.
                unsafe { memory.read(0, found.as_mut_ptr(), memory.len().min(SWAP_BYTES)) };
                if found == expected {
                    memory.copy_from(&self.operand);
                }
            }
        }
    }

    #[inline(never)]
    fn combine_in_stages(&self, kernel: Kernel, memory: &Buffer) {
        const STAGE_BYTES: usize = 8192;
        let mut stages = [MaybeUninit::<[u8; STAGE_BYTES]>::uninit(); 2];
        let [incoming, held] = stages.each_mut().map(|stage| stage.as_mut_ptr().cast::<u8>());
        for (offset, len) in self.rule.pieces(self.operand.len(), STAGE_BYTES) {
            // SAFETY: each stage has room for a piece, which is whole elements, and is written before it is read.
            unsafe {
                self.operand.read(offset, incoming, len);
                memory.read(offset, held, len);
                kernel(incoming, held, held, len);
                memory.write(offset, std::slice::from_raw_parts(held, len));
            }
        }
    }
}

/// How many of `len` bytes from `offset` on are among the first `total`.
pub(super) fn overlap(total: usize, offset: usize, len: usize) -> usize {
    total.saturating_sub(offset).min(len)
}

/// The element of an accumulation whose two types do not plainly agree with each other and with `op`.
#[cold]
fn unusual_element(origin_type: &Datatype, target_type: &Datatype, op: Op) -> Result<Basic> {
    if op == Op::Replace {
        return Ok(Basic::Byte);
    }
    let (Some(ours), Some(theirs)) = (origin_type.element(), target_type.element()) else {
        fail!(Type, "{} needs datatypes that are each made of one predefined type", op.name());
    };
    let Some(kernel) = op.kernel(theirs) else { fail!(Op, "{} does not apply to {}", op.name(), theirs.name()) };
    // Two names for one format, such as `MPI_LONG` and `MPI_INT64_T`, share their kernels.
    if !op.kernel(ours).is_some_and(|other| std::ptr::fn_addr_eq(other, kernel)) {
        fail!(Type, "the origin is made of {}, but the target of {}", ours.name(), theirs.name());
    }
    Ok(theirs)
}
