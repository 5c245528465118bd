//! Each rank's own random numbers, from the C library's reentrant generators.

use std::ffi::{c_char, c_int, c_long, c_uint, c_ushort};
use std::ptr;
use std::sync::Mutex;

use crate::ranks::{PerRank, lock};

/// The C library's `struct random_data`.
#[derive(Default)]
#[repr(C)]
struct RandomData {
    cursors: [usize; 2],
    /// One word past the start of the array in use.
    state: usize,
    shape: [c_int; 3],
    end: usize,
}

/// Its `struct drand48_data`, which starts as zeros.
#[derive(Default)]
#[repr(C)]
struct Rand48 {
    seed: [c_ushort; 3],
    previous_seed: [c_ushort; 3],
    addend_and_flag: [c_ushort; 2],
    multiplier: u64,
}

#[derive(Default)]
struct Random {
    data: RandomData,
    /// The array that a process starts with has this size.
    array: [i32; 32],
}

static RANDOM: PerRank<Mutex<Random>> = PerRank::new();
static RAND48: PerRank<Mutex<Rand48>> = PerRank::new();

unsafe extern "C" {
    fn random_r(data: *mut RandomData, result: *mut i32) -> c_int;
    fn srandom_r(seed: c_uint, data: *mut RandomData) -> c_int;
    fn initstate_r(seed: c_uint, array: *mut c_char, bytes: usize, data: *mut RandomData) -> c_int;
    fn setstate_r(array: *mut c_char, data: *mut RandomData) -> c_int;
    fn srand48_r(seed: c_long, data: *mut Rand48) -> c_int;
    fn seed48_r(seed: *mut c_ushort, data: *mut Rand48) -> c_int;
    fn lcong48_r(parameters: *mut c_ushort, data: *mut Rand48) -> c_int;
}

fn with_random<T>(rank: usize, work: impl FnOnce(&mut RandomData) -> T) -> T {
    let Random { data, array } = &mut *lock(RANDOM.of(rank));
    if data.state == 0 {
        // SAFETY: the array has this size, and never moves.
        unsafe { initstate_r(1, array.as_mut_ptr().cast(), size_of_val(array), data) };
    }
    work(data)
}

fn next(rank: usize) -> i32 {
    let mut result = 0;
    // SAFETY: the generator has been set up.
    with_random(rank, |data| unsafe { random_r(data, &mut result) });
    result
}

/// Returns the array that was in use, or null if `change` fails.
fn change_array(rank: usize, change: impl FnOnce(&mut RandomData) -> c_int) -> *mut c_char {
    with_random(rank, |data| {
        let previous = (data.state - size_of::<i32>()) as *mut c_char;
        if change(data) == 0 { previous } else { ptr::null_mut() }
    })
}

interpose! {
    fn rand() -> c_int = |rank, _| next(rank);
    fn random() -> c_long = |rank, _| next(rank).into();
    fn srand(seed: c_uint) = |rank, _| _ = with_random(rank, |data| srandom_r(seed, data));
    fn srandom(seed: c_uint) = |rank, _| _ = with_random(rank, |data| srandom_r(seed, data));
    fn initstate(seed: c_uint, array: *mut c_char, bytes: usize) -> *mut c_char
        = |rank, _| change_array(rank, |data| initstate_r(seed, array, bytes, data));
    fn setstate(array: *mut c_char) -> *mut c_char = |rank, _| change_array(rank, |data| setstate_r(array, data));

    fn srand48(seed: c_long) = |rank, _| _ = srand48_r(seed, &mut *lock(RAND48.of(rank)));
    fn lcong48(parameters: *mut c_ushort) = |rank, _| _ = lcong48_r(parameters, &mut *lock(RAND48.of(rank)));
    fn seed48(seed: *mut c_ushort) -> *mut c_ushort = |rank, _| {
        let data = &mut *lock(RAND48.of(rank));
        seed48_r(seed, data);
        data.previous_seed.as_mut_ptr()
    };
}

/// Those that are given a seed still take the multiplier from the rank's state.
macro_rules! draws {
    ($($name:ident($($seed:ident)?) -> $output:ty = $reentrant:ident;)*) => {$(
        unsafe extern "C" {
            fn $reentrant($($seed: *mut c_ushort,)? data: *mut Rand48, result: *mut $output) -> c_int;
        }
        interpose! {
            fn $name($($seed: *mut c_ushort)?) -> $output = |rank, _| {
                let mut result = <$output>::default();
                $reentrant($($seed,)? &mut *lock(RAND48.of(rank)), &mut result);
                result
            };
        }
    )*};
}

draws! {
    drand48() -> f64 = drand48_r;
    lrand48() -> c_long = lrand48_r;
    mrand48() -> c_long = mrand48_r;
    erand48(seed) -> f64 = erand48_r;
    nrand48(seed) -> c_long = nrand48_r;
    jrand48(seed) -> c_long = jrand48_r;
}
