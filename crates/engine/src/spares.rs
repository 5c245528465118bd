//! Memory for long unexpected messages, kept for the next ones. The allocator would give it back to the kernel, and
//! faulting it in again takes several times as long as the copy.

/// The allocator keeps shorter pieces by itself.
const SHORTEST_BYTES: usize = 4096;
const KEPT_BYTES: usize = 2 << 20;
const KEPT_PIECES: usize = 64;

#[derive(Default)]
pub struct Spares {
    /// The most recently used is last.
    pieces: Vec<Vec<u8>>,
    bytes: usize,
}

impl Spares {
    /// An empty vector with room for `len` bytes, and not much more.
    pub fn take(&mut self, len: usize) -> Vec<u8> {
        let fits = |piece: &Vec<u8>| (len..len + len / 4).contains(&piece.capacity());
        let Some(index) = (len >= SHORTEST_BYTES).then(|| self.pieces.iter().rposition(fits)).flatten() else {
            return Vec::with_capacity(len);
        };
        self.bytes -= self.pieces[index].capacity();
        self.pieces.remove(index)
    }

    pub fn keep(&mut self, mut piece: Vec<u8>) {
        if (SHORTEST_BYTES..=KEPT_BYTES).contains(&piece.capacity()) {
            piece.clear();
            self.bytes += piece.capacity();
            self.pieces.push(piece);
            while self.bytes > KEPT_BYTES || self.pieces.len() > KEPT_PIECES {
                self.bytes -= self.pieces.remove(0).capacity();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_is_used_again_and_the_stock_is_bounded() {
        let mut spares = Spares::default();
        let pieces = [(); 100].map(|()| spares.take(50_000));
        let last = pieces[99].as_ptr();
        pieces.into_iter().for_each(|piece| spares.keep(piece));
        assert_eq!(spares.pieces.len(), KEPT_BYTES / 50_000);
        assert_eq!(spares.take(5000).capacity(), 5000);
        let again = spares.take(48_000);
        assert_eq!(again.as_ptr(), last);
    }
}
