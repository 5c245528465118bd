//! What the MPICH ABI and the standard one have in common. Above all, a handle is the same number everywhere.

use super::{Handle, Status};

/// The handle of every operation that was complete when it began.
pub const REQUEST_DONE: Handle = super::REQUEST_NULL + 1;

/// Whether an error's code is always its class, and so cannot lead to its message.
pub const CODES_ARE_CLASSES: bool = false;

/// How much greater a predefined attribute's key is in Fortran.
pub const FORTRAN_KEY_OFFSET: i32 = 1;

/// The types of split that stand for a resource, with its name.
pub const HARDWARE_SPLITS: &[(i32, &str)] = &[];

/// The library's own handle for a program's.
#[inline(always)]
pub fn import<T>(raw: T) -> T {
    raw
}

/// The program's handle for one of the library's own.
#[inline(always)]
pub fn export<T>(handle: T) -> T {
    handle
}

/// Every handle's value fits in 32 bits.
pub fn to_fortran(handle: Handle) -> i32 {
    handle as i32
}

/// `_null` gives the kind.
pub fn from_fortran(_null: Handle, number: i32) -> Handle {
    number as u32 as Handle
}

impl Status {
    /// The bytes, and whether the operation was cancelled. The private words hold the low half of the first, and then
    /// its high half above the flag.
    #[inline]
    pub fn outcome(&self) -> (u64, bool) {
        let [low, high] = self.private.map(u64::from);
        (high >> 1 << 32 | low, high & 1 == 1)
    }

    #[inline]
    pub fn set_outcome(&mut self, bytes: u64, cancelled: bool) {
        self.private = [bytes as u32, ((bytes >> 32) as u32) << 1 | u32::from(cancelled)];
    }
}
