//! Particular datatypes: conventions, extremes and bad arguments.

use std::ptr;

use tutti_datatype::Basic::{self, *};
use tutti_datatype::{Constructor, Datatype, Distribution, Error, ErrorKind, Order, StructBounds, TypeClass};

const INT: &Datatype = &Datatype::basic(Int);

fn structure<const N: usize>(fields: [(Datatype, isize); N]) -> Datatype {
    let (types, places): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
    Datatype::structure(&[1; N], &places, &types).unwrap()
}

fn bounds(datatype: &Datatype) -> (isize, isize) {
    (datatype.lb(), datatype.extent())
}

#[test]
fn empty_types_have_no_bounds() {
    for empty in [
        Datatype::indexed(&[0], &[7], INT),
        Datatype::indexed_block(3, &[], INT),
        Datatype::vector(3, 0, 5, INT),
        Datatype::structure(&[], &[], &[]),
    ] {
        let empty = empty.unwrap();
        assert_eq!((empty.size(), bounds(&empty), empty.true_lb(), empty.true_extent()), (0, (0, 0), 0, 0));
        assert_eq!((empty.elements_in(0), empty.elements_in(4), empty.runs(0, 4).count()), (Some(0), None, 0));
    }
}

#[test]
fn pairs_are_laid_out_as_c_structs() {
    for (pair, size, extent) in
        [(FloatInt, 8, 8), (DoubleInt, 12, 16), (ShortInt, 6, 8), (LongDoubleInt, 20, 32), (TwoDoublePrecision, 16, 16)]
    {
        let pair = Datatype::basic(pair);
        assert_eq!((pair.size(), pair.extent(), pair.elements_in(size as u64)), (size, extent, Some(2)));
    }
}

#[test]
fn markers_stick() {
    let marked = structure([(Lb.into(), -3), (Int.into(), 0), (Ub.into(), 6)]);
    assert_eq!((bounds(&marked), marked.true_extent(), marked.element()), ((-3, 9), 4, Some(Int)));
    assert_eq!(bounds(&Datatype::contiguous(3, &marked).unwrap()), (-3, 27));
    assert_eq!(bounds(&structure([(marked, 0), (Char.into(), 20)])), (-3, 9));
    assert_eq!(bounds(&structure([(Lb.into(), 6), (Int.into(), 0), (Ub.into(), -3)])), (6, -9));
}

#[test]
fn each_rule_gives_a_struct_its_bounds() {
    let resized = |extent, old: Datatype| Datatype::resized(0, extent, &old).unwrap();
    let record = || resized(9, structure([(Double.into(), 0), (Char.into(), 8)]));
    let (packed, basic) = (record(), Datatype::basic);
    for (types, second_at, standard, mpich) in [
        ([packed.clone(), packed.clone()], 9, 18, 18),
        ([packed.clone(), record()], 9, 18, 18),
        ([packed, basic(Char)], 20, 9, 24),
        ([resized(8, basic(Double)), resized(1, basic(Char))], 8, 9, 16),
        ([basic(Double), basic(Double)], 9, 24, 17),
        ([basic(Double), Datatype::dup(&basic(Double)).unwrap()], 9, 24, 17),
        ([basic(Double), basic(Char)], 8, 16, 16),
    ] {
        for (rule, extent) in [(StructBounds::Standard, standard), (StructBounds::Mpich, mpich)] {
            let made = Datatype::structure_by(rule, &[1, 1], &[0, second_at], &types).unwrap();
            let sent = Datatype::from_bytes(&made.to_bytes()).unwrap();
            assert_eq!([bounds(&made), bounds(&sent)], [(0, extent); 2], "{rule:?} {types:?}");
        }
    }
}

#[test]
fn a_struct_keeps_its_rule_in_a_file() {
    let types = [Datatype::resized(0, 6, INT).unwrap(), Char.into()];
    for (rule, extent) in [(StructBounds::Standard, 6), (StructBounds::Mpich, 21)] {
        let made = Datatype::structure_by(rule, &[1, 1], &[0, 20], &types).unwrap();
        assert_eq!(made.with_sizes(&|basic| Ok::<_, Error>(basic.size())).unwrap().extent(), extent);
    }
}

#[test]
fn displacements_may_be_addresses() {
    let (number, mut other, mut packed) = (7i32, 0i32, [0u8; 4]);
    let at = |address: *const i32| structure([(Int.into(), address.expose_provenance() as isize)]);
    // SAFETY: each type names one live integer.
    unsafe {
        at(&number).pack(ptr::null(), 0, packed.as_mut_ptr(), 4);
        at(&raw mut other).unpack(ptr::null_mut(), 0, packed.as_ptr(), 4);
    }
    assert_eq!(other, 7);
}

#[test]
fn huge_counts_stay_symbolic() {
    let row = Datatype::vector(1 << 33, 1, 2, INT).unwrap();
    let huge = Datatype::hvector(1 << 20, 1, 1 << 40, &row).unwrap();
    assert_eq!((huge.size(), huge.elements_in((1 << 54) + 8)), (1 << 55, Some((1 << 52) + 2)));
    let last = (((1 << 20) - 1) << 40) + (1 << 36) - 8;
    assert_eq!(huge.runs(huge.size() - 6, 6).collect::<Vec<_>>(), [(last - 6, 2), (last, 4)]);
    assert!(huge.to_bytes().len() < 64);
}

#[test]
fn one_stride_at_two_lengths_survives_its_description() {
    let short = Datatype::vector(20, 1, 2, INT).unwrap();
    let both = structure([(Datatype::hvector(3, 1, 160, &short).unwrap(), 1000), (short, 0)]);
    let copy = Datatype::from_bytes(&both.to_bytes()).unwrap();
    assert!(copy.runs(0, 640).eq(both.runs(0, 640)));
}

#[test]
fn nesting_is_not_limited_by_the_stack() {
    const DEPTH: usize = 50_000;
    let mut nested = Datatype::vector(20, 1, 2, &Short.into()).unwrap();
    for level in 0..DEPTH {
        nested = structure([(Datatype::dup(&nested).unwrap(), 0), (Char.into(), 80 + 2 * level as isize)]);
    }
    let array: Vec<_> = (0..nested.extent()).map(|i| i as u8).collect();
    let (mut packed, mut external) = (vec![0; nested.size()], vec![0; nested.size()]);
    let copy = Datatype::from_bytes(&nested.to_bytes()).unwrap();
    // SAFETY: the array has the type's extent, and the outputs its size.
    unsafe {
        copy.pack(array.as_ptr(), 0, packed.as_mut_ptr(), packed.len());
        nested.pack_external32(array.as_ptr(), 1, external.as_mut_ptr());
    }
    assert!(packed[40..].iter().eq(array[80..].iter().step_by(2)));
    assert_eq!(packed[40..], external[40..]);
    assert_eq!(nested.elements_in(6), Some(3));
}

/// Checks both directions between native bytes and their external32 form.
fn check_external32(basic: Basic, native: &[u8], external: &[u8]) {
    let (datatype, count) = (Datatype::basic(basic), native.len() / basic.size());
    assert_eq!(count * datatype.external32_size(), external.len());
    let (mut packed, mut unpacked) = (vec![0xff; external.len()], vec![0xff; native.len()]);
    // SAFETY: the buffers have the sizes just checked.
    unsafe {
        datatype.pack_external32(native.as_ptr(), count, packed.as_mut_ptr());
        datatype.unpack_external32(unpacked.as_mut_ptr(), count, external.as_ptr());
    }
    assert_eq!((&packed[..], &unpacked[..]), (external, native));
}

#[test]
fn external32_has_the_standard_formats() {
    let longs = [1i32, 2, 3, 4, -5];
    check_external32(Long, &longs.map(|n| i64::from(n).to_ne_bytes()).concat(), &longs.map(i32::to_be_bytes).concat());
    check_external32(UnsignedLong, &0xffff_fffeu64.to_ne_bytes(), &[0xff, 0xff, 0xff, 0xfe]);
    check_external32(Wchar, &0x20acu32.to_ne_bytes(), &[0x20, 0xac]);
    let parts = [1.5f32, -2.0];
    check_external32(CFloatComplex, &parts.map(f32::to_ne_bytes).concat(), &parts.map(f32::to_be_bytes).concat());

    // One, and minus three.
    let quads = [0x3fffu128 << 112, 0xc000_8000 << 96];
    let native = if cfg!(target_arch = "x86_64") { [0x3fff_8000 << 48, 0xc000_c000 << 48] } else { quads };
    for basic in [LongDouble, CLongDoubleComplex] {
        check_external32(basic, &native.map(u128::to_ne_bytes).concat(), &quads.map(u128::to_be_bytes).concat());
    }
}

#[test]
fn types_are_found_by_their_properties() {
    assert_eq!(Datatype::f90_real(Some(7), None).unwrap().element(), Some(Real8));
    assert_eq!(Datatype::f90_complex(None, Some(37)).unwrap().element(), Some(Complex8));
    assert_eq!(Datatype::f90_integer(10).unwrap().element(), Some(Integer8));
    assert_eq!(Datatype::match_size(TypeClass::Complex, 16), Ok(Complex16.into()));
    assert_eq!(Datatype::value_index(&Double.into(), INT), Some(DoubleInt.into()));
    assert_eq!(Datatype::value_index(INT, &Double.into()), None);
}

#[test]
fn arguments_are_kept_as_given() {
    let indexed = Datatype::indexed(&[2, 0], &[5, -1], INT).unwrap();
    let given = Constructor::Indexed { blocklengths: vec![2, 0], displacements: vec![5, -1], old: INT.clone() };
    assert_eq!((indexed.constructor(), INT.constructor()), (Some(&given), None));
}

#[test]
fn bad_arguments_are_named() {
    let blocks = |rank, darg, processes| {
        Datatype::darray(2, rank, &[10], &[Distribution::Block], &[Some(darg)], &[processes], Order::C, INT)
    };
    let cases: [(Result<Datatype, Error>, &str); 14] = [
        (Datatype::vector(1, -2, 1, INT), "blocklength is -2"),
        (Datatype::indexed(&[1, -3], &[0, 1], INT), "array_of_blocklengths[1] is -3"),
        (Datatype::structure(&[1], &[0], &[]), "array_of_types has 0"),
        (Datatype::subarray(&[4, 4], &[2, 5], &[0, 0], Order::C, INT), "array_of_subsizes[1] is 5"),
        (Datatype::subarray(&[4], &[2], &[3], Order::C, INT), "array_of_starts[0] is 3"),
        (blocks(2, 5, 2), "rank is 2"),
        (blocks(0, 4, 2), "array_of_dargs[0] is 4"),
        (blocks(0, 5, 3), "array_of_psizes is [3]"),
        (Datatype::contiguous(1 << 61, INT), "64 bits"),
        (Datatype::vector(2, 1, i64::MAX, INT), "64 bits"),
        (Datatype::hindexed_block(1, &[isize::MIN, 0], INT), "64 bits"),
        (Datatype::resized(1, isize::MAX, INT), "64 bits"),
        (Datatype::f90_real(Some(34), None), "34"),
        (Datatype::match_size(TypeClass::Real, 3), "size is 3"),
    ];
    for (result, words) in cases {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::Argument && error.to_string().contains(words), "{error}");
    }
    assert_eq!(Datatype::contiguous(-1, INT).unwrap_err().kind(), ErrorKind::Count);
}

#[test]
fn indices_may_lie_far_apart() {
    let places: Vec<_> = (0..40).map(|i| (i * i - 700) << 28).collect();
    let (equal, listed) = (Datatype::hindexed(&[1; 40], &places, INT), Datatype::hindexed_block(1, &places, INT));
    for datatype in [equal.unwrap(), listed.unwrap()] {
        assert!(datatype.runs(0, 160).eq(places.iter().map(|&at| (at, 4))));
    }
}

#[test]
fn progression_finds_the_worst_step_at_any_depth() {
    use tutti_datatype::Progression::{Ascending, Descending, Overlapping};
    let int = Datatype::basic(Basic::Int);
    let many = Datatype::vector(1_000_000_000, 1, 2, &int).unwrap();
    let twice = |second| Datatype::structure(&[1, 1], &[0, second], &[many.clone(), int.clone()]).unwrap();
    let scattered: Vec<_> = (0..40).map(|index| index * index).chain([3]).collect();
    for (datatype, expected) in [
        (many.clone(), Ascending),
        (twice(many.extent()), Ascending),
        (twice(many.extent() - 1), Overlapping),
        (twice(4), Descending),
        (Datatype::hvector(100, 1, 2, &int).unwrap(), Overlapping),
        (Datatype::contiguous(50, &Datatype::vector(100, 1, -1, &int).unwrap()).unwrap(), Descending),
        (Datatype::indexed_block(1, &scattered[..40], &int).unwrap(), Ascending),
        (Datatype::indexed_block(1, &scattered, &int).unwrap(), Descending),
    ] {
        assert_eq!(datatype.progression(), expected, "{datatype:?}");
    }
}
