//! A whole `libgfortran` for each rank: its units, their locks, its options and its random numbers.
//!
//! The library's variables take 2 KiB. They are swapped with the program's, and its constructors and destructors run
//! for each rank.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::OnceLock;
use std::{ptr, slice};

use tutti_sys::image::{Image, address_of};

struct Library {
    image: Image,
    /// Its variables, with the values that its constructors expect.
    blank: Vec<(Range<usize>, Box<[u8]>)>,
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

/// Call this before any code of the program's has run.
pub fn prepare() {
    let at = address_of(c"_gfortran_st_write").addr();
    // A library that is linked statically is part of the program, of which each rank has a copy anyway.
    let Some(image) = Image::all().into_iter().skip(1).find(|image| image.contains(at)) else { return };
    // SAFETY: the destructors only close the three standard units and delete a key, and the ranges are the library's.
    let blank = unsafe {
        image.destruct();
        let keep = |range: Range<usize>| (range.clone(), slice::from_raw_parts(range.start as _, range.len()).into());
        image.variables().into_iter().map(keep).collect()
    };
    LIBRARY.get_or_init(|| Library { image, blank });
    // A program that calls `FGmpiexec` may use the library before that.
    begin();
}

/// Makes the library's variables blank, and says where they are.
pub fn make_blank() -> Vec<Range<usize>> {
    let Some(library) = LIBRARY.get() else { return Vec::new() };
    // SAFETY: no unit means all of them. Whoever uses the library next constructs it first.
    unsafe {
        hidden!("_gfortran_flush_i4", fn(*const c_int))(ptr::null());
        for (range, bytes) in &library.blank {
            ptr::copy_nonoverlapping(bytes.as_ptr(), range.start as *mut u8, bytes.len());
        }
    }
    library.blank.iter().map(|(range, _)| range.clone()).collect()
}

pub fn contains(address: usize) -> bool {
    LIBRARY.get().is_some_and(|library| library.image.contains(address))
}

pub fn begin() {
    // SAFETY: the variables are blank, and these constructors take no arguments.
    LIBRARY.get().inspect(|library| unsafe { library.image.construct(0, ptr::null_mut()) });
}

/// Flushes and closes the rank's units.
pub fn end() {
    // SAFETY: the rank has constructed the library, and will not use it again.
    LIBRARY.get().inspect(|library| unsafe { library.image.destruct() });
}
