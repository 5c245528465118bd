//! An operation together with the datatype that it works on.

use std::rc::Rc;

use tutti_datatype::exact::{Format, pair};
use tutti_datatype::{Basic, Datatype, Kernel, Op};

use super::scratch::Piece;
use crate::settings::Switch;
use crate::{Buffer, Class, Comm, Error, Gate, Result, fail};

/// About how much memory the operands of a user's function take in one call, when they must be laid out for it.
const BATCH_BYTES: usize = 64 << 10;
/// How far beyond an element's data, but within its bounds, a user's function may touch. Assigning a whole
/// struct writes its padding; but the bounds of a resized type may lie any distance away.
const PADDING_BYTES: isize = 4096;
const ALIGNMENT: isize = 64;

/// A user's function: combines `count` elements at the first origin into those at the second.
pub type UserFunction = dyn Fn(*const u8, *mut u8, usize);

#[derive(Clone)]
pub struct Reduction {
    how: How,
    /// The packed bytes of one operand. Vectors are cut only at multiples of it.
    unit: usize,
}

#[derive(Clone)]
enum How {
    Kernel(Kernel, Op),
    /// A sum of more than two terms, which the collective leaves to [`super::exact`].
    Exact(Format),
    User(Rc<User>),
}

struct User {
    function: Box<UserFunction>,
    datatype: Datatype,
    is_commutative: bool,
    most_per_call: usize,
    gate: &'static Gate,
}

#[inline(always)]
fn is_one_sided(op: Op) -> bool {
    matches!(op, Op::Replace | Op::NoOp)
}

#[cold]
fn misapplied(op: Op, datatype: &Datatype) -> Error {
    let why =
        if is_one_sided(op) { "is only for one-sided calls".into() } else { format!("does not apply to {datatype:?}") };
    Error::new(Class::Op, format_args!("op is {}, which {why}", op.name()))
}

impl Reduction {
    /// A predefined operation, on a datatype whose data is all of one predefined type.
    #[inline(always)]
    pub fn predefined(op: Op, datatype: &Datatype) -> Result<Self> {
        datatype.element().and_then(|basic| Self::of_elements(op, basic)).ok_or_else(|| misapplied(op, datatype))
    }

    /// The same in a call of the user's on `comm`, where `TUTTI_REPRODUCIBLE` makes sums exact.
    #[inline(always)]
    pub fn on(comm: &Comm, op: Op, datatype: &Datatype) -> Result<Self> {
        let is_exact = comm.rank_state().settings.reproducible == Switch::On && op == Op::Sum;
        if is_exact && datatype.element().and_then(Format::of).is_some() {
            Self::exact_sum(comm, datatype)
        } else {
            Self::predefined(op, datatype)
        }
    }

    /// The sum that is rounded only once. That of integers always is.
    pub fn exact_sum(comm: &Comm, datatype: &Datatype) -> Result<Self> {
        let plain = Self::predefined(Op::Sum, datatype)?;
        let how = match datatype.element().and_then(Format::of) {
            Some((format, _)) if comm.size() <= 2 && !comm.is_inter() => How::Kernel(format.kernel(), Op::Sum),
            Some((format, _)) => How::Exact(format),
            None if datatype.element().and_then(|basic| Op::Bor.kernel(basic)).is_some() => plain.how,
            None => {
                fail!(Op, "an exact sum takes integers and numbers of single or double precision, and not {datatype:?}")
            }
        };
        Ok(Self { how, unit: plain.unit })
    }

    pub(super) fn of_pairs() -> Self {
        Self { how: How::Kernel(pair::ADD, Op::Sum), unit: pair::BYTES }
    }

    #[inline(always)]
    pub(super) fn exact_format(&self) -> Option<Format> {
        if let How::Exact(format) = self.how { Some(format) } else { None }
    }

    /// A predefined operation on an array of `basic`.
    #[inline(always)]
    pub fn of_elements(op: Op, basic: Basic) -> Option<Self> {
        let kernel = op.kernel(basic).filter(|_| !is_one_sided(op))?;
        Some(Self { how: How::Kernel(kernel, op), unit: Datatype::basic(basic).size() })
    }

    /// `function` runs outside `gate`, and is given at most `most_per_call` elements at a time.
    pub fn user(
        function: Box<UserFunction>,
        datatype: &Datatype,
        is_commutative: bool,
        most_per_call: usize,
        gate: &'static Gate,
    ) -> Self {
        let user = User { function, datatype: datatype.clone(), is_commutative, most_per_call, gate };
        Self { how: How::User(Rc::new(user)), unit: datatype.size().max(1) }
    }

    /// The predefined operation, if it is one, and what this is called.
    pub(super) fn describe(&self) -> (Option<Op>, &'static str) {
        match self.how {
            How::Kernel(_, op) => (Some(op), op.name()),
            How::Exact(_) => (None, "MPIX_SUM_EXACT"),
            How::User(_) => (None, "the user's operation"),
        }
    }

    #[inline]
    pub(crate) fn is_predefined(&self) -> bool {
        matches!(self.how, How::Kernel(..))
    }

    #[inline]
    pub fn is_commutative(&self) -> bool {
        !matches!(&self.how, How::User(user) if !user.is_commutative)
    }

    #[inline]
    pub(crate) fn unit(&self) -> usize {
        self.unit
    }

    /// Sets `out` to `low op high`. All three are contiguous and of one length, and `out` is one of the
    /// others or apart from both.
    #[inline]
    pub(crate) fn combine(&self, low: &Buffer, high: &Buffer, out: &Buffer) -> Result<()> {
        let start = |buffer: &Buffer| {
            buffer.contiguous().filter(|_| buffer.len() == out.len()).expect("operands are packed, and of one length")
        };
        // SAFETY: a buffer vouches for its memory.
        unsafe { self.combine_packed(start(low), start(high), start(out), out.len()) }
    }

    /// [`Self::combine`] for `len` packed bytes, which are a multiple of the unit.
    ///
    /// # Safety
    /// As for a [`Kernel`].
    #[inline(always)]
    pub(crate) unsafe fn combine_packed(
        &self,
        low: *const u8,
        high: *const u8,
        out: *mut u8,
        len: usize,
    ) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe {
            match &self.how {
                How::Kernel(kernel, _) => kernel(low, high, out, len),
                How::Exact(_) => unreachable!("an exact sum is made of other reductions"),
                How::User(user) => user.combine_packed(low, high, out, len / self.unit)?,
            }
        }
        Ok(())
    }

    /// `MPI_Reduce_local`, on `count` elements of the datatype that this was made with.
    ///
    /// # Safety
    /// Both arrays must be valid, and apart.
    pub unsafe fn reduce_local(
        &self,
        input: *const u8,
        inout: *mut u8,
        count: usize,
        datatype: &Datatype,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both arrays.
        let (low, high) = unsafe { (Buffer::new(input, count, datatype)?, Buffer::new(inout, count, datatype)?) };
        if let How::User(user) = &self.how {
            user.call(input, inout, count);
            return Ok(());
        }
        if high.contiguous().is_some() {
            return self.combine(&low, &high, &high);
        }
        let batch = high.len().min(BATCH_BYTES / self.unit * self.unit);
        let (mut first, mut second) = (Piece::new(batch)?, Piece::new(batch)?);
        for offset in (0..high.len()).step_by(batch.max(1)) {
            let len = batch.min(high.len() - offset);
            // SAFETY: each piece has room for `len` bytes, which are written before they are read.
            unsafe {
                low.read(offset, first.start(), len);
                high.read(offset, second.start(), len);
                self.combine_packed(first.start(), second.start(), second.start(), len)?;
                high.slice(offset, len).copy_from(&Buffer::bytes(second.start(), len));
            }
        }
        Ok(())
    }
}

impl User {
    fn call(&self, input: *const u8, inout: *mut u8, count: usize) {
        for done in (0..count).step_by(self.most_per_call) {
            let (offset, count) = (self.datatype.extent().wrapping_mul(done as isize), count - done);
            let (input, inout) = (input.wrapping_offset(offset), inout.wrapping_offset(offset));
            self.gate.outside(|| (self.function)(input, inout, count.min(self.most_per_call)));
        }
    }

    /// # Safety
    /// As for a [`Kernel`], with `count` packed elements.
    #[inline(never)]
    unsafe fn combine_packed(&self, low: *const u8, high: *const u8, out: *mut u8, count: usize) -> Result<()> {
        let (datatype, size) = (&self.datatype, self.datatype.size());
        if count == 0 {
            return Ok(());
        }
        let is_laid_out = datatype.contiguous_at(2) == Some(0);
        if is_laid_out && low != out {
            if high != out {
                // SAFETY: the caller vouches for both, and they are apart.
                unsafe { high.copy_to_nonoverlapping(out, count * size) };
            }
            self.call(low, out, count);
            return Ok(());
        }
        let batch = BATCH_BYTES.checked_div(datatype.extent().unsigned_abs()).unwrap_or(1).clamp(1, count);
        let ((_first, input), (_second, inout)) = (self.room_for(batch)?, self.room_for(batch)?);
        for done in (0..count).step_by(batch) {
            let (offset, count) = (done * size, batch.min(count - done));
            // SAFETY: the packed ranges lie in the caller's, and each origin has room for `batch` elements.
            unsafe {
                datatype.unpack(input, 0, low.add(offset), count * size);
                datatype.unpack(inout, 0, high.add(offset), count * size);
                self.call(input, inout, count);
                datatype.pack(inout, 0, out.add(offset), count * size);
            }
        }
        Ok(())
    }

    /// Memory for `count` elements in the datatype's own layout, and their origin, which may lie outside it.
    fn room_for(&self, count: usize) -> Result<(Piece, *mut u8)> {
        let datatype = &self.datatype;
        let (data_start, data_end) = (datatype.true_lb(), datatype.true_lb() + datatype.true_extent());
        let before = data_start.saturating_sub(datatype.lb()).clamp(0, PADDING_BYTES);
        let after = (datatype.lb() + datatype.extent()).saturating_sub(data_end).clamp(0, PADDING_BYTES);
        // A negative extent puts the later elements first.
        let last = datatype.extent() * (count as isize - 1);
        let start = data_start.saturating_add(last.min(0) - before) & -ALIGNMENT;
        let mut piece = Piece::new(data_end.saturating_add(last.max(0) + after).abs_diff(start))?;
        let origin = piece.start().wrapping_offset(start.wrapping_neg());
        Ok((piece, origin))
    }
}
