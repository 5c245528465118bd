//! The vectors that a reduction works on.

use super::{Call, Reduction, segments};
use crate::{Buffer, Result};

/// Packed, contiguous vectors. `output` is `input` or apart from it, and is empty on a rank that gets no result.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    pub input: &'a Buffer,
    pub output: &'a Buffer,
    pub reduction: &'a Reduction,
}

impl Operands<'_> {
    /// The segments of the input for a pipeline, each with its part of the output if there is one.
    pub fn segments(&self) -> impl Iterator<Item = (Buffer, Buffer)> {
        let unit = self.reduction.unit();
        segments(self.input, unit).zip(segments(self.output, unit).chain(std::iter::repeat(Buffer::EMPTY)))
    }

    /// Combines this rank's partial result with another's, in the order of the ranks.
    #[inline]
    pub fn merge(&self, mine: &Buffer, theirs: &Buffer, is_mine_first: bool, out: &Buffer) -> Result<()> {
        let (low, high) = if is_mine_first { (mine, theirs) } else { (theirs, mine) };
        self.reduction.combine(low, high, out)
    }
}

/// The user's buffers, with scratch space standing in for each that is not contiguous.
pub(crate) struct Packed<'a> {
    send: &'a Buffer,
    recv: &'a Buffer,
    input: Option<Buffer>,
    output: Option<Buffer>,
}

impl<'a> Packed<'a> {
    #[inline]
    pub fn new(call: &Call, send: &'a Buffer, recv: &'a Buffer) -> Result<Self> {
        let stand_in = |buffer: &Buffer| buffer.contiguous().is_none().then(|| call.scratch(buffer.len())).transpose();
        let input = stand_in(send)?.inspect(|input| input.copy_from(send));
        Ok(Self { send, recv, input, output: stand_in(recv)? })
    }

    #[inline]
    pub fn operands(&'a self, reduction: &'a Reduction) -> Operands<'a> {
        let (input, output) = (self.input.as_ref().unwrap_or(self.send), self.output.as_ref().unwrap_or(self.recv));
        Operands { input, output, reduction }
    }

    /// Puts the result where the user wants it.
    #[inline]
    pub fn deliver(&self) {
        if let Some(output) = &self.output {
            self.recv.copy_from(output);
        }
    }
}
