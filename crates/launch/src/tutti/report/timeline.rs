//! A timeline of bounded size. While it has too many blocks, short neighbours are joined, so long calls stay exact.

use std::collections::{BTreeMap, HashMap};

use tutti_trace::{Arrow, Item, Point, State, Track};

const BLOCKS: usize = 100_000;
/// However many rows there are, each may have this many blocks.
const BLOCKS_PER_ROW: usize = 32;
const ARROWS: usize = 10_000;

/// One state, or several short ones.
pub struct Block {
    pub start: u64,
    pub end: u64,
    pub count: u64,
    /// The time that the states of each name take, without the gaps.
    pub shares: Vec<(usize, u64)>,
}

#[derive(Default)]
pub struct Row {
    pub name: String,
    pub blocks: Vec<Block>,
}

#[derive(Default)]
pub struct Timeline {
    pub rows: BTreeMap<Track, Row>,
    pub names: HashMap<String, usize>,
    blocks: usize,
    /// Neighbours that together last no longer are joined.
    pub grain: u64,
    /// One in 2 to the power of `thinnings`.
    pub arrows: Vec<[Point; 2]>,
    thinnings: u32,
}

impl Block {
    /// Returns whether it has taken in the next one.
    fn absorb(&mut self, next: &Self, grain: u64) -> bool {
        // A phase comes after those that it encloses.
        let (start, end) = (self.start.min(next.start), self.end.max(next.end));
        let fits = end - start <= grain;
        if fits {
            (self.start, self.end, self.count) = (start, end, self.count.saturating_add(next.count));
            for &(name, busy) in &next.shares {
                match self.shares.iter_mut().find(|share| share.0 == name) {
                    Some(share) => share.1 = share.1.saturating_add(busy),
                    None => self.shares.push((name, busy)),
                }
            }
        }
        fits
    }
}

impl Timeline {
    pub fn take(&mut self, item: &Item) {
        match item {
            Item::Track { track, name } => self.rows.entry(*track).or_default().name = (*name).into(),
            // The calls within a call are callbacks', but the phases within a phase are the point.
            Item::State(state) if state.depth == 0 || state.is_phase => self.add(state),
            // Every so many would keep to one direction of an exchange, so they are picked at random.
            &Item::Arrow(Arrow { tail, head, .. }) if fastrand::u64(..).trailing_zeros() >= self.thinnings => {
                self.arrows.push([tail, head]);
                if self.arrows.len() > ARROWS {
                    self.arrows.retain(|_| fastrand::bool());
                    self.thinnings += 1;
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, &State { track, name, start, end, count, busy, .. }: &State) {
        let next = self.names.len();
        let name = self.names.get(name).copied().unwrap_or_else(|| *self.names.entry(name.into()).or_insert(next));
        let (block, blocks) =
            (Block { start, end, count, shares: vec![(name, busy)] }, &mut self.rows.entry(track).or_default().blocks);
        if !blocks.last_mut().is_some_and(|last| last.absorb(&block, self.grain)) {
            blocks.push(block);
            self.blocks += 1;
        }
        while self.blocks > BLOCKS.max(BLOCKS_PER_ROW * self.rows.len()) {
            self.grain = self.grain.saturating_mul(2).max(1000);
            self.rows.values_mut().for_each(|row| row.blocks.dedup_by(|next, last| last.absorb(next, self.grain)));
            self.blocks = self.rows.values().map(|row| row.blocks.len()).sum();
        }
    }
}
