//! Lists of distinct numbers, stored as strided runs so that regular ones cost the same at any length.

use std::cell::OnceCell;
use std::fmt;
use std::hash::{Hash, Hasher};

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// With more runs than this, a table finds a number faster than a scan.
const SCAN_RUNS: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Run {
    /// The position of its first number.
    position: u32,
    len: u32,
    first: u32,
    stride: i32,
}

impl Run {
    #[inline(always)]
    fn get(&self, step: u32) -> u32 {
        self.first.wrapping_add(step.wrapping_mul(self.stride as u32))
    }

    fn position_of(&self, number: u32) -> Option<u32> {
        let (distance, stride) = (i64::from(number) - i64::from(self.first), i64::from(self.stride));
        let step = u32::try_from(distance / stride).ok()?;
        (distance % stride == 0 && step < self.len).then(|| self.position + step)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Sequence {
    /// Built greedily, so equal sequences have equal runs.
    runs: SmallVec<[Run; 1]>,
    /// A copy of the first run, which is mostly the only one.
    head: Run,
    len: u32,
    positions: OnceCell<FxHashMap<u32, u32>>,
}

impl Sequence {
    pub fn consecutive(first: u32, len: u32) -> Self {
        Self::from_runs(&[Run { position: 0, len, first, stride: 1 }])
    }

    /// The inverse of [`Self::runs`].
    pub fn from_runs(runs: &[Run]) -> Self {
        let (head, len) = (runs.first().copied().unwrap_or_default(), runs.iter().map(|run| run.len).sum());
        Self { runs: runs.into(), head, len, positions: OnceCell::new() }
    }

    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// The first number of each run, its stride and its length.
    pub fn strides(&self) -> impl Iterator<Item = (u32, i32, u32)> {
        self.runs.iter().map(|run| (run.first, run.stride, run.len))
    }

    /// Adds a number, before any has been looked up.
    pub fn push(&mut self, number: u32) {
        match self.runs.last_mut() {
            Some(run) if run.len == 1 => (run.stride, run.len) = (number.wrapping_sub(run.first) as i32, 2),
            Some(run) if run.get(run.len) == number => run.len += 1,
            _ => self.runs.push(Run { position: self.len, len: 1, first: number, stride: 1 }),
        }
        (self.head, self.len) = (self.runs[0], self.len + 1);
    }

    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.len
    }

    /// The number at `position`, which is below the length.
    #[inline(always)]
    pub fn get(&self, position: u32) -> u32 {
        debug_assert!(position < self.len);
        if position < self.head.len { self.head.get(position) } else { self.search(position) }
    }

    fn search(&self, position: u32) -> u32 {
        let run = &self.runs[self.runs.partition_point(|run| run.position <= position) - 1];
        run.get(position - run.position)
    }

    pub fn position_of(&self, number: u32) -> Option<u32> {
        if self.runs.len() <= SCAN_RUNS {
            return self.runs.iter().find_map(|run| run.position_of(number));
        }
        self.positions.get_or_init(|| self.iter().zip(0..).collect()).get(&number).copied()
    }

    /// Whether each number is one more than the last.
    pub fn is_consecutive(&self) -> bool {
        self.runs.len() <= 1 && self.head.stride == 1
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.runs.iter().flat_map(|run| (0..run.len).map(|step| run.get(step)))
    }
}

impl FromIterator<u32> for Sequence {
    fn from_iter<I: IntoIterator<Item = u32>>(numbers: I) -> Self {
        let mut sequence = Self::default();
        numbers.into_iter().for_each(|number| sequence.push(number));
        sequence
    }
}

/// Such as `0-3, 8, 10, ..., 20`. After a few runs it only counts.
impl fmt::Display for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const NAMED_RUNS: usize = 4;
        let name = |run: &Run| match (run.len, run.stride) {
            (2.., 1) => format!("{}-{}", run.first, run.get(run.len - 1)),
            (..=4, _) => Vec::from_iter((0..run.len).map(|step| run.get(step).to_string())).join(", "),
            _ => format!("{}, {}, ..., {}", run.first, run.get(1), run.get(run.len - 1)),
        };
        f.write_str(&Vec::from_iter(self.runs.iter().take(NAMED_RUNS).map(name)).join(", "))?;
        self.runs.get(NAMED_RUNS).map_or(Ok(()), |next| write!(f, " and {} more", self.len - next.position))
    }
}

impl PartialEq for Sequence {
    fn eq(&self, other: &Self) -> bool {
        self.runs == other.runs
    }
}

impl Hash for Sequence {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.runs.hash(hasher);
    }
}
