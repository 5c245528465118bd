//! Scratch memory, kept between calls so that small ones do not allocate and large ones do not fault it in again.

use std::cell::RefCell;

use crate::{Result, fail};

/// The shortest piece. All small requests are for this one size, so they find a piece at once.
const SHORTEST_BYTES: usize = 1024;
const KEPT_BYTES: usize = 64 << 20;
const KEPT_PIECES: usize = 16;

#[repr(align(64))]
struct Line {
    _bytes: [u8; 64],
}

/// Uninitialised memory, aligned for any datatype.
pub(crate) struct Piece(Vec<Line>);

impl Piece {
    pub fn new(len: usize) -> Result<Self> {
        let mut lines = Vec::new();
        if lines.try_reserve_exact(len.div_ceil(size_of::<Line>())).is_err() {
            fail!(NoMem, "no memory for {len} bytes of scratch space");
        }
        Ok(Self(lines))
    }

    #[inline]
    pub fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }

    #[inline]
    fn len(&self) -> usize {
        self.0.capacity() * size_of::<Line>()
    }
}

/// The pieces that no call uses, and their total length. The most recently used is last.
#[derive(Default)]
pub(crate) struct Spares(RefCell<(Vec<Piece>, usize)>);

impl Spares {
    #[inline]
    pub fn take(&self, len: usize) -> Result<Piece> {
        let len = if len <= KEPT_BYTES { len.max(SHORTEST_BYTES).next_power_of_two() } else { len };
        let (pieces, bytes) = &mut *self.0.borrow_mut();
        let Some(index) = pieces.iter().rposition(|piece| piece.len() == len) else { return Piece::new(len) };
        *bytes -= len;
        Ok(pieces.remove(index))
    }

    #[inline]
    pub fn keep(&self, piece: Piece) {
        if piece.len() > KEPT_BYTES {
            return;
        }
        let (pieces, bytes) = &mut *self.0.borrow_mut();
        *bytes += piece.len();
        pieces.push(piece);
        while *bytes > KEPT_BYTES || pieces.len() > KEPT_PIECES {
            *bytes -= pieces.remove(0).len();
        }
    }
}
