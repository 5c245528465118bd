//! Variables of the C and C++ libraries that are swapped with the program's, if it uses them.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{mem, ptr};

use tutti_sys::image::{Image, span_of};

use crate::ranks::PerRank;
use crate::{Pointer, Words};

const C_VARIABLES: [&CStr; 5] = [c"stdin", c"stdout", c"stderr", c"signgam", c"__signgam"];
const GETOPT_FUNCTIONS: [&CStr; 4] = [c"getopt", c"__posix_getopt", c"getopt_long", c"getopt_long_only"];
const GETOPT_VARIABLES: [&CStr; 4] = [c"optarg", c"optind", c"opterr", c"optopt"];
/// `std::cin` and its kin, with their formats, states and buffers.
const CXX_STREAMS: [&CStr; 8] =
    [c"_ZSt3cin", c"_ZSt4cout", c"_ZSt4cerr", c"_ZSt4clog", c"_ZSt4wcin", c"_ZSt5wcout", c"_ZSt5wcerr", c"_ZSt5wclog"];

/// The C library's own record of how far `getopt` has come.
#[repr(C)]
struct GetoptData {
    copies: [c_int; 3],
    argument: Pointer,
    has_begun: c_int,
    next_letter: Pointer,
    order_and_bounds: [c_int; 4],
}

/// Functions that return a static buffer, a call that gives its address, and its size.
type Buffer = (&'static [&'static CStr], fn() -> usize, usize);

unsafe extern "C" {
    fn asctime(time: *const libc::tm) -> *mut c_char;
    fn inet_ntoa(address: u32) -> *mut c_char;
    fn tmpnam(name: *mut c_char) -> *mut c_char;
    fn l64a(value: libc::c_long) -> *mut c_char;
    fn ecvt(value: f64, digits: c_int, point: *mut c_int, sign: *mut c_int) -> *mut c_char;
}

// SAFETY: each call has valid arguments.
const BUFFERS: [Buffer; 7] = unsafe {
    [
        (&[c"localtime", c"gmtime", c"ctime"], || libc::gmtime(&0).addr(), size_of::<libc::tm>()),
        (&[c"asctime", c"ctime"], || asctime(libc::gmtime(&0)).addr(), "Thu Jan  1 00:00:00 1970\n\0".len()),
        (&[c"inet_ntoa"], || inet_ntoa(0).addr(), "255.255.255.255\0".len()),
        (&[c"tmpnam"], || tmpnam(ptr::null_mut()).addr(), libc::L_tmpnam as usize),
        (&[c"localeconv"], || libc::localeconv().addr(), size_of::<libc::lconv>()),
        (&[c"l64a"], || l64a(1).addr(), "zzzzz1\0".len()),
        (&[c"ecvt"], || ecvt(1.0, 1, &mut 0, &mut 0).addr(), "12345678901234567\0".len()),
    ]
};

pub fn in_use() -> Result<Vec<Range<usize>>, &'static str> {
    let images = Image::all();
    let users = images.iter().filter(|image| !image.is_of_tutti());
    let names = BTreeSet::from_iter(users.flat_map(|image| image.imports().chain(image.held().map(|held| held.0))));
    let is_used = |name: &&CStr| names.contains(name.to_bytes());
    let mut ranges = Vec::from_iter(C_VARIABLES.into_iter().filter(is_used).filter_map(span_of));
    for (_, find, bytes) in BUFFERS.into_iter().filter(|(functions, ..)| functions.iter().any(is_used)) {
        ranges.extend(Some(find()).filter(|&start| start != 0).map(|start| start..start + bytes));
    }
    if GETOPT_FUNCTIONS.iter().any(is_used) {
        ranges
            .push(getopt_data(&images).ok_or("this C library's getopt cannot serve fine-grain ranks: leave out -nfg")?);
        ranges.extend(GETOPT_VARIABLES.into_iter().filter_map(span_of));
    }
    // The first `std::ios_base::Init` sets the streams up, which must happen before they are copied.
    if let Some(initialize) = function!(RTLD_NEXT, "_ZNSt8ios_base4InitC1Ev", fn(*mut u8)) {
        // SAFETY: the object is empty.
        unsafe { initialize(&mut 0) };
        ranges.extend(CXX_STREAMS.into_iter().filter(is_used).filter_map(span_of));
    }
    if is_used(&c"_ZNSt6locale6globalERKS_") {
        ranges.push(
            global_locale(&images).ok_or("this C++ library's locale cannot serve fine-grain ranks: leave out -nfg")?,
        );
    }
    Ok(ranges)
}

/// Finds a variable that has no public name: the word that holds `value`, in the library that has `function`.
fn find_word(images: &[Image], function: usize, value: usize) -> Option<usize> {
    const WORD: usize = size_of::<usize>();
    let ranges = images.iter().find(|image| image.contains(function))?.variables();
    let words = |range: Range<usize>| (range.start.next_multiple_of(WORD)..range.end / WORD * WORD).step_by(WORD);
    // SAFETY: these are the library's variables.
    ranges.into_iter().flat_map(words).find(|&at| unsafe { (at as *const usize).read_volatile() } == value)
}

/// `getopt` has no public reentrant twin. Stopped between two letters, it points at the second, which shows its record.
fn getopt_data(images: &[Image]) -> Option<Range<usize>> {
    let getopt = hidden!("getopt", fn(c_int, Words, *const c_char) -> c_int);
    let mut words = [c"".as_ptr().cast_mut(), c"-ab".as_ptr().cast_mut(), ptr::null_mut()];
    // SAFETY: with no word to move, the call writes to none. The record and the variables get their first values back.
    unsafe {
        let publics = GETOPT_VARIABLES.into_iter().filter_map(span_of);
        let publics = publics.map(|span| ptr::slice_from_raw_parts_mut(span.start as *mut u8, span.len()));
        let before = Vec::from_iter(publics.map(|public| (public, (*public).to_vec())));
        getopt(2, words.as_mut_ptr(), c"ab".as_ptr());
        before.iter().for_each(|(public, bytes)| (**public).copy_from_slice(bytes));
        let start = find_word(images, getopt as usize, words[1].addr() + 2)? - mem::offset_of!(GetoptData, next_letter);
        let data = (start as *mut GetoptData).as_mut().filter(|data| data.copies[0] == 1 && data.has_begun == 1)?;
        *data = mem::zeroed();
        Some(start..start + size_of::<GetoptData>())
    }
}

/// A `std::locale` is one pointer, but is returned through memory as this larger value is.
#[repr(C)]
struct Locale([usize; 3]);

/// Where `std::locale::global` keeps its locale, which shows when it is given a new one.
fn global_locale(images: &[Image]) -> Option<Range<usize>> {
    let global = function!(RTLD_NEXT, "_ZNSt6locale6globalERKS_", fn(*const Locale) -> Locale)?;
    let current = function!(RTLD_NEXT, "_ZNSt6localeC1Ev", fn(*mut Locale))?;
    let combine =
        function!(RTLD_NEXT, "_ZNSt6localeC1ERKS_S1_i", fn(*mut Locale, *const Locale, *const Locale, c_int))?;
    let (mut usual, mut copy) = (Locale([0; 3]), Locale([0; 3]));
    // SAFETY: these are two constructors and a static function, and the locales are never destroyed.
    unsafe {
        current(&mut usual);
        combine(&mut copy, &usual, &usual, 0);
        global(&copy);
        let found = find_word(images, global as usize, copy.0[0]);
        global(&usual);
        found.map(|start| start..start + size_of::<usize>())
    }
}

static IS_UNSYNCHRONIZED: PerRank<AtomicBool> = PerRank::new();

interpose! {
    /// `std::ios_base::sync_with_stdio`. The streams stay synchronised, as C++ allows: buffers would be shared.
    fn _ZNSt8ios_base15sync_with_stdioEb(is_wanted: bool) -> bool
        = |rank, _| !IS_UNSYNCHRONIZED.of(rank).fetch_or(!is_wanted, Relaxed);
}
