//! Reduction kernels, held against plain arithmetic.

use fastrand::Rng;
use tutti_datatype::Basic::{self, *};
use tutti_datatype::Op;

/// Applies the kernel at odd addresses, into a third array and into each operand, and expects one result.
fn reduce(op: Op, basic: Basic, a: &[u8], b: &[u8]) -> Vec<u8> {
    let (kernel, len) = (op.kernel(basic).unwrap(), a.len());
    let [apart, into_a, into_b] = [2 * len + 3, 1, len + 2].map(|out| {
        let mut memory = [&[0xa5], a, &[0xa5], b, &[0xa5], a, &[0xa5; 64]].concat();
        let (before, base) = (memory.clone(), memory.as_mut_ptr());
        // SAFETY: all three arrays lie in `memory`, and `out` is an operand or apart from both.
        unsafe { kernel(base.add(1), base.add(len + 2), base.add(out), len) };
        assert!(memory[..out] == before[..out] && memory[out + len..] == before[out + len..]);
        memory[out..][..len].to_vec()
    });
    assert!(apart == into_a && apart == into_b, "{op:?} of {basic:?} depends on where the result goes");
    apart
}

/// Random elements, many of them zero, all ones, or a NaN with a payload.
fn random(rng: &mut Rng, basic: Basic, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count * basic.size()];
    for element in bytes.chunks_mut(basic.size()) {
        match rng.u8(..6) {
            0 => {}
            1 => element.fill(0xff),
            2 => (element.fill(0xff), element[0] = rng.u8(..)).1,
            _ => rng.fill(element),
        }
    }
    bytes
}

#[test]
fn results_do_not_depend_on_the_length() {
    let mut rng = Rng::with_seed(1);
    for (&op, &basic) in Op::ALL.iter().flat_map(|op| Basic::ALL.iter().map(move |basic| (op, basic))) {
        if op.kernel(basic).is_none() {
            continue;
        }
        let (a, b, size) = (random(&mut rng, basic, 130), random(&mut rng, basic, 130), basic.size());
        let singly: Vec<_> = a.chunks(size).zip(b.chunks(size)).flat_map(|(a, b)| reduce(op, basic, a, b)).collect();
        for len in (0..=130).map(|count| count * size) {
            assert!(reduce(op, basic, &a[..len], &b[..len]) == singly[..len], "{op:?} of {len} bytes of {basic:?}");
        }
    }
}

/// Holds operations against expressions in a Rust type, for each predefined type of that format.
macro_rules! check {
    ($type:ty, $basics:expr, $count:expr, |$a:ident, $b:ident| $($op:ident => $expected:expr),*) => {
        for basic in $basics {
            let mut rng = Rng::with_seed(2);
            let (a, b) = (random(&mut rng, basic, $count), random(&mut rng, basic, $count));
            let values = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&raw| <$type>::from_ne_bytes(raw)).collect::<Vec<_>>();
            $(for ((found, $a), $b) in values(&reduce(Op::$op, basic, &a, &b)).into_iter().zip(values(&a)).zip(values(&b)) {
                let expected: $type = $expected;
                let both_nan = found.partial_cmp(&found).is_none() && expected.partial_cmp(&expected).is_none();
                assert!(found == expected || both_nan, "{:?} of {basic:?} {} and {} is {found}", Op::$op, $a, $b);
            })*
        }
    };
}

#[test]
fn integers_wrap_and_keep_their_sign() {
    macro_rules! integers {
        ($($type:ty: $basics:expr;)*) => {$(
            check!($type, $basics, 1031, |a, b| Max => a.max(b), Min => a.min(b), Sum => a.wrapping_add(b),
                Prod => a.wrapping_mul(b), Band => a & b, Bor => a | b, Bxor => a ^ b, Land => (a != 0 && b != 0).into(),
                Lor => (a != 0 || b != 0).into(), Lxor => ((a != 0) != (b != 0)).into(), Replace => a, NoOp => b);
        )*};
    }
    integers! {
        std::ffi::c_char: [Char];
        i8: [SignedChar, Int8, Integer1];
        u8: [UnsignedChar, Uint8];
        i16: [Short, Int16, Integer2];
        u16: [UnsignedShort, Uint16];
        i32: [Int, Int32, Integer, Integer4];
        u32: [Unsigned, Uint32];
        i64: [Long, LongLong, Int64, Integer8, Aint, Offset, Count];
        u64: [UnsignedLong, UnsignedLongLong, Uint64];
        i128: [Integer16];
    }
    check!(u32, [Unsigned], (1 << 20) + 7, |a, b| Max => a.max(b), Min => a.min(b));
}

#[test]
fn floats_match_plain_arithmetic() {
    macro_rules! floats {
        ($($type:ty: $basics:expr;)*) => {$(
            check!($type, $basics, 20_000, |a, b| Sum => a + b, Prod => a * b,
                Max => if a > b { a } else { b }, Min => if a < b { a } else { b });
        )*};
    }
    floats! {
        half::f16: [Float16, Real2];
        half::bf16: [Bfloat16];
        f32: [Float, Real, Real4];
        f64: [Double, DoublePrecision, Real8];
    }
}

/// A whole number other than zero in the format of a real type, which must hold it exactly.
fn encode(real: Basic, value: i128) -> Vec<u8> {
    let (exponent, magnitude) = (value.unsigned_abs().ilog2(), value.unsigned_abs());
    let head = u128::from(value < 0) << 15 | u128::from(16383 + exponent);
    match real {
        Real2 => half::f16::from_f32(value as f32).to_ne_bytes().into(),
        Float => (value as f32).to_ne_bytes().into(),
        Double => (value as f64).to_ne_bytes().into(),
        LongDouble if cfg!(target_arch = "x86_64") => (head << 64 | magnitude << (63 - exponent)).to_ne_bytes().into(),
        LongDouble | Real16 => (head << 112 | (magnitude << (112 - exponent)) ^ (1 << 112)).to_ne_bytes().into(),
        _ => value.to_le_bytes()[..real.size()].into(),
    }
}

#[test]
fn wide_floats_keep_all_their_digits() {
    for (basic, big) in [(LongDouble, 1 << 61), (Real16, 1 << 110)] {
        for (op, expected) in [(Op::Sum, big - 2), (Op::Prod, -3 * big - 3), (Op::Max, big + 1), (Op::Min, -3)] {
            assert_eq!(reduce(op, basic, &encode(basic, big + 1), &encode(basic, -3)), encode(basic, expected));
        }
    }
}

#[test]
fn complex_numbers_add_and_multiply() {
    for (complex, real) in [
        (Complex4, Real2),
        (Complex, Float),
        (CDoubleComplex, Double),
        (CLongDoubleComplex, LongDouble),
        (Complex32, Real16),
    ] {
        let number = |re, im| [encode(real, re), encode(real, im)].concat().repeat(19);
        assert_eq!(reduce(Op::Sum, complex, &number(2, 3), &number(5, -7)), number(7, -4));
        assert_eq!(reduce(Op::Prod, complex, &number(2, 3), &number(5, -7)), number(31, 1));
    }
}

#[test]
fn ties_go_to_the_lower_index() {
    for (pair, value, index) in [
        (FloatInt, Float, Int),
        (DoubleInt, Double, Int),
        (LongInt, Long, Int),
        (ShortInt, Short, Int),
        (LongDoubleInt, LongDouble, Int),
        (TwoInt, Int, Int),
        (TwoInteger, Int, Int),
        (TwoReal, Float, Float),
        (TwoDoublePrecision, Double, Double),
    ] {
        let pairs =
            |pairs: [(i128, i128); 4]| pairs.map(|(v, i)| [encode(value, v), encode(index, i)].concat()).concat();
        let (a, b) = (pairs([(-1, 1), (5, 9), (3, 2), (3, 8)]), pairs([(2, 4), (-6, 3), (3, 7), (3, -5)]));
        assert_eq!(reduce(Op::MaxLoc, pair, &a, &b), pairs([(2, 4), (5, 9), (3, 2), (3, -5)]));
        assert_eq!(reduce(Op::MinLoc, pair, &a, &b), pairs([(-1, 1), (-6, 3), (3, 2), (3, -5)]));
    }
}

#[test]
fn operations_apply_only_to_their_types() {
    use Op::*;
    let rows: [(Basic, &[Op]); 6] = [
        (Byte, &[Band, Bor, Bxor, Replace, NoOp]),
        (CBool, &[Land, Lor, Lxor, Replace, NoOp]),
        (Complex, &[Sum, Prod, Replace, NoOp]),
        (TwoInt, &[MinLoc, MaxLoc, Replace, NoOp]),
        (Wchar, &[Replace, NoOp]),
        (Ub, &[]),
    ];
    for (basic, allowed) in rows {
        assert!(Op::ALL.iter().filter(|op| op.kernel(basic).is_some()).eq(allowed), "{basic:?}");
    }
    assert!(Band.kernel(Double).is_none() && MaxLoc.kernel(Int).is_none());
}

#[test]
fn floats_of_c_are_truth_values() {
    for basic in [Float, Double, LongDouble] {
        let (no, yes, other) = (vec![0; basic.size()], encode(basic, 1), encode(basic, -6));
        assert_eq!([Op::Land, Op::Lor, Op::Lxor].map(|op| reduce(op, basic, &other, &no)), [&no[..], &yes, &yes]);
        assert_eq!([Op::Land, Op::Lor, Op::Lxor].map(|op| reduce(op, basic, &other, &yes)), [&yes[..], &yes, &no]);
    }
}
