//! Whether a buffer has been rewritten since it was last sent.
//!
//! After another core has copied from a buffer, rewriting it takes as long as the copy did, or from another die
//! several times as long. A buffer that was rewritten once will be again, so its sender asks the receiver to count that
//! cost in.

use std::hash::Hasher;

use rustc_hash::FxHasher;

const PLACE_BITS: u32 = 8;
const SAMPLES: usize = 4;

/// By the hash of its address, the hash of a few words of each buffer. A wrong answer only costs time.
#[derive(Default)]
pub struct Fingerprints(Vec<u64>);

impl Fingerprints {
    /// # Safety
    /// `start` must be valid for reading `len` bytes.
    pub unsafe fn is_rewritten(&mut self, start: *const u8, len: usize) -> bool {
        let Some(span) = len.checked_sub(size_of::<u64>()) else { return false };
        let mut hasher = FxHasher::with_seed(start as usize);
        for sample in 1..=SAMPLES {
            let offset = (span / (SAMPLES + 1) * sample) & !7;
            // SAFETY: the word lies in the range.
            hasher.write_u64(unsafe { start.add(offset).cast::<u64>().read_unaligned() });
        }
        self.0.resize(1 << PLACE_BITS, 0);
        // Multiplying by the golden ratio spreads the equal parts of one array evenly.
        let place = (start as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - PLACE_BITS);
        std::mem::replace(&mut self.0[place as usize], hasher.finish()) != hasher.finish()
    }
}
