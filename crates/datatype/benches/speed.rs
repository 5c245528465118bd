//! Packing, unpacking and reduction rates: `cargo bench -p tutti-datatype`.

use divan::Bencher;
use divan::counter::BytesCount;
use tutti_datatype::{Basic, Datatype, Op, Order};

const SHAPES: [&str; 4] = ["column", "face", "scattered", "particles"];
/// Messages are packed a chunk at a time.
const CHUNK: usize = 16384;

fn shape(name: &str) -> Datatype {
    const N: i64 = 16384;
    let double = Datatype::basic(Basic::Double);
    match name {
        "column" => Datatype::vector(N, 1, 4, &double),
        "face" => Datatype::subarray(&[66; 3], &[64, 64, 2], &[1; 3], Order::C, &double),
        "scattered" => {
            let gap = |i: u32| 4 + i64::from(i.wrapping_mul(2654435761) >> 29);
            let places: Vec<_> = (0..N as u32).scan(0, |at, i| Some(std::mem::replace(at, *at + gap(i)))).collect();
            Datatype::indexed_block(3, &places, &double)
        }
        _ => Datatype::structure(&[3, 2, 1], &[0, 32, 48], &[double.clone(), Basic::Int.into(), double])
            .and_then(|fields| Datatype::resized(0, 64, &fields))
            .and_then(|particle| Datatype::contiguous(N / 4, &particle)),
    }
    .unwrap()
}

fn in_chunks(bencher: Bencher, name: &str, copy: impl Fn(&Datatype, *mut u8, usize, *mut u8, usize)) {
    let datatype = shape(name);
    let (mut array, mut chunk) = (vec![1; datatype.extent() as usize], vec![2; CHUNK]);
    bencher.counter(BytesCount::new(datatype.size())).bench_local(|| {
        for offset in (0..datatype.size()).step_by(CHUNK) {
            copy(&datatype, array.as_mut_ptr(), offset, chunk.as_mut_ptr(), CHUNK.min(datatype.size() - offset));
        }
    });
}

#[divan::bench(args = SHAPES)]
fn pack(bencher: Bencher, name: &str) {
    // SAFETY: the array has the type's extent, and the chunk has `len` bytes.
    in_chunks(bencher, name, |datatype, array, offset, chunk, len| unsafe { datatype.pack(array, offset, chunk, len) });
}

#[divan::bench(args = SHAPES)]
fn unpack(bencher: Bencher, name: &str) {
    // SAFETY: the array has the type's extent, and the chunk has `len` bytes.
    in_chunks(bencher, name, |datatype, array, offset, chunk, len| unsafe {
        datatype.unpack(array, offset, chunk, len)
    });
}

#[divan::bench(consts = [1, 1024, 8192], args = [Basic::Double, Basic::Int, Basic::Float16, Basic::Bfloat16, Basic::LongDouble])]
fn sum<const COUNT: usize>(bencher: Bencher, basic: Basic) {
    let (kernel, bytes) = (Op::Sum.kernel(basic).unwrap(), COUNT * basic.size());
    let (incoming, mut total) = (vec![0; bytes], vec![0; bytes]);
    let total = total.as_mut_ptr();
    // SAFETY: both arrays have `bytes` bytes.
    bencher.counter(BytesCount::new(bytes)).bench_local(|| unsafe { kernel(incoming.as_ptr(), total, total, bytes) });
}

fn main() {
    divan::main();
}
