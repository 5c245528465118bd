//! An auditor for the dynamic loader (see rtld-audit(7)), which answers every request for an MPI library with the
//! file of the same name in its own folder.
//!
//! `LD_LIBRARY_PATH` would lose to an RPATH and to a `dlopen` by path. `LD_PRELOAD` would put one ABI into programs
//! of another, and come before a profiler that the program links.

use std::ffi::{CStr, CString, OsStr, c_char, c_uint, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::OnceLock;

/// The loader's flag for a name as it was asked for, before any search.
const LA_SER_ORIG: c_uint = 1;

/// Each library, and the major version of its ABI.
const LIBRARIES: [(&str, &str); 13] = [
    ("libmpi.so", "12"),
    ("libmpich.so", "12"),
    ("libmpifort.so", "12"),
    ("libmpichfort.so", "12"),
    ("libmpicxx.so", "12"),
    ("libmpichcxx.so", "12"),
    ("libmpi_abi.so", "1"),
    ("libmpi_abi.so", "0"),
    ("libmpi.so", OPEN_MPI),
    ("libmpi_mpifh.so", OPEN_MPI),
    ("libmpi_usempi_ignore_tkr.so", OPEN_MPI),
    ("libmpi_usempif08.so", OPEN_MPI),
    ("libmpi_cxx.so", OPEN_MPI),
];
/// The libraries of this version are in the folder `open_mpi`.
const OPEN_MPI: &str = "40";

#[unsafe(no_mangle)]
extern "C" fn la_version(_newest: c_uint) -> c_uint {
    1
}

/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _cookie: *mut usize, flag: c_uint) -> *const c_char {
    // SAFETY: the caller's promise.
    let asked = unsafe { CStr::from_ptr(name) };
    (flag == LA_SER_ORIG).then(|| replacement(asked)).flatten().map_or(name, CStr::as_ptr)
}

fn replacement(asked: &CStr) -> Option<&'static CStr> {
    // The loader borrows the answer, and never says for how long.
    static PATHS: [OnceLock<Option<CString>>; LIBRARIES.len()] = [const { OnceLock::new() }; _];
    let file = as_path(asked).file_name()?.to_str()?;
    let rows = || {
        (0..LIBRARIES.len()).filter(|&index| {
            let (stem, major) = LIBRARIES[index];
            file.strip_prefix(stem)
                .is_some_and(|version| version.is_empty() || version.split('.').nth(1) == Some(major))
        })
    };
    // A name with no version comes from `dlopen`. It means the library that the program has already, or else any.
    let index = rows().find(|&index| PATHS[index].get().is_some()).or_else(|| rows().next())?;
    let (stem, major) = LIBRARIES[index];
    let folder = if major == OPEN_MPI { "open_mpi/" } else { "" };
    PATHS[index].get_or_init(|| neighbour(&format!("{folder}{stem}.{major}"))).as_deref()
}

/// The path of a file in this library's folder. If there is no such file, the program must fail to load rather
/// than run on another library unnoticed.
fn neighbour(file: &str) -> Option<CString> {
    // SAFETY: the record is plain pointers, and `dladdr` names a file that is never unloaded.
    let own = unsafe {
        let mut record: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(neighbour as *const c_void, &mut record) != 0).then(|| CStr::from_ptr(record.dli_fname))?
    };
    CString::new(as_path(own).with_file_name(file).into_os_string().into_vec()).ok()
}

fn as_path(text: &CStr) -> &Path {
    OsStr::from_bytes(text.to_bytes()).as_ref()
}
