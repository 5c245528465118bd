//! An array where the processor can reach it, for code that takes an address and a datatype and not a [`Buffer`].

use tutti_datatype::Datatype;

use crate::{Buffer, Result, fail};

/// A mirror's addresses are aligned as the array's are, up to this.
const ALIGNMENT: usize = 64;

/// The array itself if it is in the host's memory, and otherwise a copy with the same layout.
pub struct Mirror {
    pub base: *mut u8,
    pub buffer: Buffer,
    /// The array on the device, and the memory of the copy.
    original: Option<(Buffer, Vec<u8>)>,
}

impl Mirror {
    /// # Safety
    /// `buffer` must have been made of the other three.
    pub unsafe fn new(buffer: Buffer, base: *mut u8, count: usize, datatype: &Datatype) -> Result<Self> {
        if !buffer.is_on_device() || buffer.is_empty() {
            return Ok(Self { base, buffer, original: None });
        }
        let last = datatype.extent().saturating_mul(count as isize - 1);
        let (lowest, span) = (
            datatype.true_lb().wrapping_add(last.min(0)),
            last.unsigned_abs().saturating_add(datatype.true_extent() as usize),
        );
        let Ok(mut memory) = bytemuck::try_zeroed_vec::<u8>(span.saturating_add(ALIGNMENT)) else {
            fail!(NoMem, "no memory for a copy of {span} bytes of a GPU's");
        };
        let skew = base.wrapping_offset(lowest).addr().wrapping_sub(memory.as_ptr().addr()) % ALIGNMENT;
        let base = memory.as_mut_ptr().wrapping_add(skew).wrapping_offset(lowest.wrapping_neg());
        // SAFETY: the memory spans all the elements, and is kept beside the buffer.
        let copy = unsafe { Buffer::new(base, count, datatype) }?;
        copy.copy_from(&buffer);
        Ok(Self { base, buffer: copy, original: Some((buffer, memory)) })
    }

    /// Gives the array the changes that have been made here.
    pub fn write_back(&self) {
        self.original.iter().for_each(|(original, _)| original.copy_from(&self.buffer));
    }
}
