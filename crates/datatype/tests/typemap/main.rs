//! Random nested datatypes, held against their written-out type maps.

mod model;

use fastrand::Rng;
use model::{Map, Model};
use proptest::prelude::*;
use tutti_datatype::{Basic, Datatype, StructBounds};

/// A type, a count of it, and the displacement of each packed byte of that many.
fn draw(seed: u64) -> (Rng, Model, usize, Vec<isize>) {
    let mut rng = Rng::with_seed(seed);
    let depth = rng.u32(0..5);
    let rule = if rng.bool() { StructBounds::Standard } else { StructBounds::Mpich };
    let model = model::random(&mut rng, rule, depth);
    let count = rng.usize(1..if model.datatype.size() < 100 { 200 } else { 4 });
    let bytes = model.map.bytes(count);
    (rng, model, count, bytes)
}

/// Random memory around some displacements.
#[derive(Clone, PartialEq, Debug)]
struct Memory {
    bytes: Vec<u8>,
    first: isize,
}

impl Memory {
    fn around(places: &[isize], rng: &mut Rng) -> Memory {
        let first = places.iter().min().unwrap_or(&0) - rng.isize(64..80);
        let mut bytes = vec![0; (places.iter().max().unwrap_or(&0) + 64 - first) as usize];
        rng.fill(&mut bytes);
        Memory { bytes, first }
    }

    fn base(&mut self) -> *mut u8 {
        self.bytes.as_mut_ptr().wrapping_offset(-self.first)
    }

    fn at(&mut self, place: isize) -> &mut u8 {
        &mut self.bytes[(place - self.first) as usize]
    }
}

/// Pieces of `0..len`, as offsets and lengths, in random order.
fn fragments(len: usize, rng: &mut Rng) -> Vec<(usize, usize)> {
    let mut cuts: Vec<_> = (0..rng.usize(..12)).map(|_| rng.usize(..=len)).chain([0, len]).collect();
    cuts.sort();
    let mut fragments: Vec<_> = cuts.windows(2).map(|cut| (cut[0], cut[1] - cut[0])).collect();
    rng.shuffle(&mut fragments);
    fragments
}

fn merged(places: &[isize]) -> Vec<(isize, usize)> {
    places.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run.len())).collect()
}

fn check_queries(datatype: &Datatype, map: &Map) {
    let places = map.bytes(1);
    let low = places.iter().min().copied().unwrap_or(0);
    let high = places.iter().max().map_or(0, |last| last + 1);
    assert_eq!(datatype.size(), places.len());
    assert_eq!((datatype.lb(), datatype.extent()), (map.bounds.map_or(0, |bounds| bounds.0), map.extent()));
    assert_eq!((datatype.true_lb(), datatype.true_extent()), (low, high - low));
    assert_eq!(datatype.element(), if let [only] = map.origins[..] { Some(only) } else { None });
    for count in 0..3 {
        match merged(&map.bytes(count))[..] {
            [] => assert!(datatype.contiguous_at(count).is_some()),
            [(at, _)] => assert_eq!(datatype.contiguous_at(count), Some(at)),
            _ => assert_eq!(datatype.contiguous_at(count), None),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, max_shrink_iters: 0, ..Default::default() })]

    #[test]
    fn queries_match(seed: u64) {
        let (_, model, ..) = draw(seed);
        check_queries(&model.datatype, &model.map);
    }

    #[test]
    fn fragments_pack_in_any_order(seed: u64) {
        let (mut rng, model, _, places) = draw(seed);
        let mut memory = Memory::around(&places, &mut rng);
        for (offset, len) in fragments(places.len(), &mut rng) {
            let mut packed = vec![0xa5; len + 64];
            // SAFETY: the memory covers every displacement.
            unsafe { model.datatype.pack(memory.base(), offset, packed.as_mut_ptr(), len) };
            let expected = places[offset..][..len].iter().map(|&place| *memory.at(place)).chain([0xa5; 64]);
            prop_assert!(expected.eq(packed));
        }
    }

    #[test]
    fn fragments_unpack_in_any_order_and_spare_the_gaps(seed: u64) {
        let (mut rng, model, _, places) = draw(seed);
        let mut memory = Memory::around(&places, &mut rng);
        // Entries that overlap get the same bytes, so the order of the writes does not show.
        let (mut expected, mut source) = (memory.clone(), Memory::around(&places, &mut rng));
        for (offset, len) in fragments(places.len(), &mut rng) {
            let packed: Vec<_> = places[offset..][..len].iter().map(|&place| *source.at(place)).collect();
            places[offset..][..len].iter().for_each(|&place| *expected.at(place) = *source.at(place));
            // SAFETY: the memory covers every displacement.
            unsafe { model.datatype.unpack(memory.base(), offset, packed.as_ptr(), len) };
            prop_assert!(memory == expected);
        }
    }

    #[test]
    fn runs_are_merged(seed: u64) {
        let (mut rng, model, _, places) = draw(seed);
        for (offset, len) in fragments(places.len(), &mut rng) {
            prop_assert_eq!(model.datatype.runs(offset, len).collect::<Vec<_>>(), merged(&places[offset..][..len]));
        }
    }

    #[test]
    fn elements_are_counted(seed: u64) {
        let (_, Model { datatype, map }, ..) = draw(seed);
        let mut bytes = 0;
        for (elements, (_, basic)) in (1..).zip(map.entries.iter().chain(&map.entries)) {
            bytes += basic.size() as u64;
            prop_assert_eq!(datatype.elements_in(bytes), Some(elements));
            prop_assert_eq!(datatype.bytes_in_elements(elements), Some(bytes));
            prop_assert_eq!(datatype.elements_in(bytes - 1), (basic.size() == 1).then_some(elements - 1));
        }
    }

    #[test]
    fn external32_is_big_endian(seed: u64) {
        let (mut rng, Model { datatype, map }, count, places) = draw(seed);
        let (mut source, mut target) = (Memory::around(&places, &mut rng), Memory::around(&places, &mut rng));
        let (mut expected, mut restored) = (vec![], target.clone());
        for (i, &(at, basic)) in (0..count as isize).flat_map(|i| map.entries.iter().map(move |entry| (i, entry))) {
            let (at, kept) = (at + i * map.extent(), if basic == Basic::Long { 4 } else { basic.size() as isize });
            expected.extend((at..at + kept).rev().map(|place| *source.at(place)));
            let sign = (*source.at(at + kept - 1) as i8 >> 7) as u8;
            for place in at..at + basic.size() as isize {
                *restored.at(place) = if place < at + kept { *source.at(place) } else { sign };
            }
        }
        prop_assert_eq!(count * datatype.external32_size(), expected.len());
        let mut packed = vec![0; expected.len()];
        // SAFETY: both memories cover every displacement, and the packed size was just checked.
        unsafe {
            datatype.pack_external32(source.base(), count, packed.as_mut_ptr());
            datatype.unpack_external32(target.base(), count, packed.as_ptr());
        }
        prop_assert!(packed == expected);
        let overlaps = places.iter().collect::<std::collections::HashSet<_>>().len() < places.len();
        prop_assert!(overlaps || target == restored);
    }

    #[test]
    fn a_description_gives_the_same_layout(seed: u64) {
        let (_, model, _, places) = draw(seed);
        let copy = Datatype::from_bytes(&model.datatype.to_bytes()).unwrap();
        check_queries(&copy, &model.map);
        prop_assert_eq!(copy.runs(0, places.len()).collect::<Vec<_>>(), merged(&places));
    }

    #[test]
    fn a_damaged_description_is_refused_or_keeps_to_its_bounds(seed: u64) {
        let (mut rng, model, ..) = draw(seed);
        let mut bytes = model.datatype.to_bytes();
        let place = rng.usize(..bytes.len());
        prop_assert!(Datatype::from_bytes(&bytes[..place]).is_err());
        bytes[place] = rng.u8(..);
        if let Ok(read) = Datatype::from_bytes(&bytes) {
            for (at, len) in read.runs(0, read.size()).take(10_000) {
                prop_assert!(read.true_lb() <= at && at + len as isize <= read.true_lb() + read.true_extent());
            }
        }
    }
}
