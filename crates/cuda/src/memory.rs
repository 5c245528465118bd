//! What kind of memory an address has. The answer is never kept, since addresses are reused.

use std::{io, ptr};

use crate::driver::*;
use crate::loader::driver;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Pinned memory too.
    Host,
    /// The processor can use it, but that moves its pages, and other processes and network cards may be refused.
    Managed,
    Device,
}

pub(crate) struct Attributes {
    pub kind: Kind,
    /// Null for memory from a pool or from virtual memory management.
    pub context: CUcontext,
    pub ordinal: i32,
    /// No other allocation of the process ever has it.
    pub id: u64,
}

impl Driver {
    pub(crate) fn attributes(&self, address: usize) -> Result<Attributes> {
        let mut names = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CU_POINTER_ATTRIBUTE_CONTEXT,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CU_POINTER_ATTRIBUTE_BUFFER_ID,
        ];
        let mut values = [0_u64; 5];
        let mut places = values.each_mut().map(|value| ptr::from_mut(value).cast());
        // SAFETY: no value has more than 8 bytes, and the bytes of a shorter one come first on our processors.
        unsafe { self.cuPointerGetAttributes(names.len() as u32, names.as_mut_ptr(), places.as_mut_ptr(), address) }?;
        let kind = match values {
            [_, is_managed, ..] if is_managed != 0 => Kind::Managed,
            [memory, ..] if memory == CU_MEMORYTYPE_DEVICE.into() => Kind::Device,
            _ => Kind::Host,
        };
        Ok(Attributes { kind, context: values[2] as CUcontext, ordinal: values[3] as i32, id: values[4] })
    }
}

/// Asks the kernel, by a wait that ends at once.
fn is_readable(address: usize) -> bool {
    let no_time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only reads the word, and reports a fault.
    unsafe {
        libc::syscall(libc::SYS_futex, address & !3, libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, u32::MAX, &no_time)
    };
    io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

/// A driver that is broken is no obstacle to memory that the processor can read.
pub fn kind_of(address: usize) -> Result<Kind> {
    let answer = match driver() {
        None => return Ok(Kind::Host),
        Some(Ok(driver)) => match driver.attributes(address) {
            Err(error) if error.code == CUDA_ERROR_NOT_INITIALIZED => return Ok(Kind::Host),
            answer => answer.map(|attributes| attributes.kind),
        },
        Some(Err(error)) => Err(error.clone()),
    };
    answer.or_else(|error| if is_readable(address) { Ok(Kind::Host) } else { Err(error) })
}
