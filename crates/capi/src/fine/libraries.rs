//! Which memory each rank gets a copy of: the variables of the program, and of the shared libraries that are safe to copy.

use std::ffi::{CString, c_int, c_void};
use std::mem;
use std::ops::Range;

use tutti_sys::image::{Image, address_of};

use super::vetting::starts_threads;

/// The distribution's libraries are left alone. They are written for several threads, and some have large tables.
const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

/// The program, and then the libraries whose variables each rank has for itself.
pub fn copied() -> Vec<Image> {
    let mut libraries = Image::all();
    let program = libraries.remove(0);
    libraries.retain(|library| !library.variables().is_empty());
    // A constructor has run already, and may have left pointers to memory that the ranks would then share.
    let is_plain = |library: &Image| {
        let is_of_system = SYSTEM_FOLDERS.iter().any(|folder| library.path.starts_with(folder));
        !(is_of_system || library.is_of_tutti() || library.has_own_constructors() || starts_threads(library))
    };
    let (mut plain, mut shared): (Vec<_>, Vec<_>) = libraries.into_iter().partition(is_plain);
    // What a shared library uses, such as an allocator, must be shared too.
    while let Some(user) = shared.pop().filter(|_| !plain.is_empty()) {
        let used =
            Vec::from_iter(user.imports().filter_map(|name| CString::new(name).ok()).map(|name| address_of(&name)));
        shared.extend(plain.extract_if(.., |library| used.iter().any(|at| library.contains(at.addr()))));
    }
    plain.insert(0, program);
    plain
}

/// The variables of such a list, with those that the program holds for the libraries in it.
pub fn variables(copied: &[Image]) -> Vec<Range<usize>> {
    let held = copied[0].held().filter(|(name, _)| copied[1..].iter().any(|library| library.defines(name)));
    copied.iter().flat_map(Image::variables).chain(held.map(|(_, range)| range)).collect()
}

/// Where C++ lists the exceptions that this thread is handling, since a rank may wait in a handler.
pub fn exceptions() -> Option<Range<usize>> {
    // SAFETY: the C++ ABI fixes the function, and that its result starts with a pointer and a count. Null is `None`.
    let find =
        unsafe { mem::transmute::<*mut c_void, Option<extern "C" fn() -> usize>>(address_of(c"__cxa_get_globals")) }?;
    Some(find()..find() + size_of::<usize>() + size_of::<c_int>())
}

/// Joins the ranges that touch or overlap.
pub fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    ranges
}
