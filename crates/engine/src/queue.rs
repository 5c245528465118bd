//! The queue that matching searches, of posted receives or of unexpected messages.
//!
//! Entries stay in order of arrival. Nearly always the one wanted is at or near the head, so a search
//! looks there first; only a search that has to go deep builds a hash index, and pays for it once.

/// How many entries a search looks at before it uses an index.
const SHALLOW: usize = 8;
const END: u32 = u32::MAX;

/// A source and a tag, either of which is all ones for "any".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u64);

const ANY_TAG: u64 = u32::MAX as u64;
const ANY_SOURCE: u64 = ANY_TAG << 32;
/// The sets of wildcards that have an index each.
const INDEXED: [u64; 3] = [0, ANY_TAG, ANY_SOURCE];

impl Key {
    /// No rank is `u32::MAX` and no tag is -1.
    #[inline(always)]
    pub fn new(source: Option<u32>, tag: Option<i32>) -> Self {
        Self(u64::from(source.unwrap_or(u32::MAX)) << 32 | u64::from(tag.unwrap_or(-1) as u32))
    }

    #[inline(always)]
    pub fn exact(source: u32, tag: i32) -> Self {
        Self::new(Some(source), Some(tag))
    }

    #[inline(always)]
    fn wildcards(self) -> u64 {
        let part = |mask| if self.0 & mask == mask { mask } else { 0 };
        part(ANY_TAG) | part(ANY_SOURCE)
    }

    /// Whether this pattern matches the key of a message.
    #[inline(always)]
    pub fn matches(self, message: Self) -> bool {
        self == message || self.0 == message.0 | self.wildcards()
    }

    pub fn source(self) -> Option<u32> {
        Some((self.0 >> 32) as u32).filter(|&source| source != u32::MAX)
    }

    pub fn tag(self) -> i32 {
        self.0 as i32
    }
}

/// Chains the entries whose keys have the same hash once some wildcards are applied. Each chain is in order of arrival.
#[derive(Default)]
struct Index {
    /// The first and last position of each chain. Their number is a power of two.
    chains: Vec<(u32, u32)>,
    /// By position, for the entries that have been indexed.
    next: Vec<u32>,
}

impl Index {
    #[inline(always)]
    fn chain(&self, key: u64) -> usize {
        // Multiplying by the golden ratio spreads consecutive tags and ranks evenly.
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (self.chains.len().leading_zeros() + 1)) as usize
    }

    /// Adds the entries that have come since the last search.
    #[inline(never)]
    fn catch_up<T>(&mut self, entries: &[(Key, Option<T>)], wildcards: u64) {
        if self.next.is_empty() || entries.len() > self.chains.len() {
            self.next.clear();
            self.chains.clear();
            self.chains.resize(entries.len().next_power_of_two().max(SHALLOW), (END, END));
        }
        let known = self.next.len();
        self.next.resize(entries.len(), END);
        for (position, (key, _)) in (known as u32..).zip(&entries[known..]).filter(|(_, (_, item))| item.is_some()) {
            let chain = self.chain(key.0 | wildcards);
            let (first, last) = &mut self.chains[chain];
            *if *first == END { first } else { &mut self.next[*last as usize] } = position;
            *last = position;
        }
    }
}

pub struct Queue<T> {
    /// A removed entry leaves `None`, so that positions hold until the queue is compacted.
    entries: Vec<(Key, Option<T>)>,
    /// The position of the first entry that is still there.
    head: usize,
    len: usize,
    has_patterns: bool,
    indexes: Option<Box<[Index; INDEXED.len()]>>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), head: 0, len: 0, has_patterns: false, indexes: None }
    }
}

impl<T> Queue<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn push(&mut self, key: Key, item: T) {
        if self.entries.len() > 2 * self.len + SHALLOW / 2 {
            self.compact();
        }
        self.has_patterns |= key.wildcards() != 0;
        self.entries.push((key, Some(item)));
        self.len += 1;
    }

    #[inline(never)]
    fn compact(&mut self) {
        self.entries.retain(|(_, item)| item.is_some());
        self.head = 0;
        self.forget_indexes();
    }

    #[inline(always)]
    fn forget_indexes(&mut self) {
        for index in self.indexes.iter_mut().flat_map(|indexes| indexes.iter_mut()) {
            index.next.clear();
        }
    }

    #[inline(always)]
    pub fn get(&self, position: usize) -> &T {
        self.entries[position].1.as_ref().expect("a search gives a live position")
    }

    #[inline(always)]
    pub fn remove(&mut self, position: usize) -> T {
        let item = self.entries[position].1.take().expect("a search gives a live position");
        self.close_gap(position);
        item
    }

    /// As [`Self::remove`], without moving the entry, which [`Self::get`] must have given.
    #[inline(always)]
    pub fn discard(&mut self, position: usize) {
        self.entries[position].1 = None;
        self.close_gap(position);
    }

    #[inline(always)]
    fn close_gap(&mut self, position: usize) {
        self.len -= 1;
        if self.len == 0 {
            // SAFETY: nothing is left to drop, so there is no need to visit each entry.
            unsafe { self.entries.set_len(0) };
            (self.head, self.has_patterns) = (0, false);
            self.forget_indexes();
        } else if position == self.head {
            self.head += 1;
            while self.entries[self.head].1.is_none() {
                self.head += 1;
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.entries().map(|(_, item)| item)
    }

    pub fn entries(&self) -> impl Iterator<Item = (Key, &T)> {
        self.entries.iter().filter_map(|(key, item)| Some((*key, item.as_ref()?)))
    }

    pub fn into_items(self) -> impl Iterator<Item = T> {
        self.entries.into_iter().filter_map(|(_, item)| item)
    }

    /// The first entry that `wanted` picks, by a plain scan.
    pub fn position(&self, mut wanted: impl FnMut(Key, &T) -> bool) -> Option<usize> {
        (self.head..self.entries.len()).find(|&at| {
            let (key, item) = &self.entries[at];
            item.as_ref().is_some_and(|item| wanted(*key, item))
        })
    }

    /// In a queue of messages, the first that `pattern` matches.
    #[inline(always)]
    pub fn find_message(&mut self, pattern: Key) -> Option<usize> {
        self.search(
            |key| pattern.matches(key),
            #[inline(always)]
            |queue| match pattern.wildcards() {
                0 => queue.look_up(0, pattern.0),
                _ => queue.look_up_pattern(pattern),
            },
        )
    }

    #[inline(never)]
    fn look_up_pattern(&mut self, pattern: Key) -> Option<usize> {
        self.look_up(pattern.wildcards(), pattern.0)
    }

    /// In a queue of patterns, the first that matches `message`.
    #[inline(always)]
    pub fn find_pattern(&mut self, message: Key) -> Option<usize> {
        self.search(
            |key| key.matches(message),
            #[inline(always)]
            |queue| {
                if queue.has_patterns { queue.look_up_among_patterns(message) } else { queue.look_up(0, message.0) }
            },
        )
    }

    #[inline(never)]
    fn look_up_among_patterns(&mut self, message: Key) -> Option<usize> {
        [0, ANY_TAG, ANY_SOURCE, u64::MAX].iter().filter_map(|wildcards| self.look_up(0, message.0 | wildcards)).min()
    }

    #[inline(always)]
    fn search(
        &mut self,
        matches: impl Fn(Key) -> bool,
        deep: impl FnOnce(&mut Self) -> Option<usize>,
    ) -> Option<usize> {
        if matches(self.entries.get(self.head)?.0) {
            Some(self.head)
        } else if self.entries.len() - self.head <= SHALLOW {
            self.position(|key, _| matches(key))
        } else {
            deep(self)
        }
    }

    /// The first entry whose key is `wanted` once `wildcards` are applied to it.
    #[inline(always)]
    fn look_up(&mut self, wildcards: u64, wanted: u64) -> Option<usize> {
        let which = INDEXED.iter().position(|&set| set == wildcards).expect("two wildcards match the head");
        let index = &mut self.indexes.get_or_insert_default()[which];
        if index.next.len() < self.entries.len() {
            index.catch_up(&self.entries, wildcards);
        }
        let chain = index.chain(wanted);
        let (mut before, mut at) = (END, index.chains[chain].0);
        while at != END {
            let ((key, item), after) = (&self.entries[at as usize], index.next[at as usize]);
            match item {
                Some(_) if key.0 | wildcards == wanted => return Some(at as usize),
                // The last of a chain stays, removed or not, for later entries to hang on.
                None if after != END && before == END => index.chains[chain].0 = after,
                None if after != END => index.next[before as usize] = after,
                _ => before = at,
            }
            at = after;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pushes and searches at random beside a plain list, with the patterns either in the queue or in the searches.
    fn agrees_with_a_list(holds_patterns: bool) {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut queue, mut list) = (Queue::default(), Vec::new());
            let (range, wild, pushes) = (rng.u32(1..12), rng.u8(..100), rng.u8(100..160));
            for item in 0..1000 {
                let is_push = rng.u8(..) < pushes;
                let mut part = || (is_push != holds_patterns || rng.u8(..) >= wild).then(|| rng.u32(..range));
                let key = Key::new(part(), part().map(|tag| tag as i32));
                if is_push {
                    queue.push(key, item);
                    list.push((key, item));
                    continue;
                }
                let found = if holds_patterns { queue.find_pattern(key) } else { queue.find_message(key) };
                let expected =
                    list.iter().position(|&(k, _)| if holds_patterns { k.matches(key) } else { key.matches(k) });
                assert_eq!(found.map(|at| queue.remove(at)), expected.map(|at| list.remove(at).1), "seed {seed}");
            }
        }
    }

    #[test]
    fn a_message_finds_the_first_receive() {
        agrees_with_a_list(true);
    }

    #[test]
    fn a_receive_finds_the_first_message() {
        agrees_with_a_list(false);
    }
}
