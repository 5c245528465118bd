//! Whether the machine has a driver, and whether the program has loaded it, which it may do at any time.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use libloading::os::unix::Library;

use crate::driver::{Driver, Result};

pub(crate) const SONAME: &str = "libcuda.so.1";

static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
/// How many libraries the process had ever loaded when the driver was last found missing.
static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);

/// Takes the driver from the file `name`, if the process has loaded that.
fn adopt(name: &OsStr) -> Result<(), libloading::Error> {
    // SAFETY: a library that is loaded already runs no code.
    let library = unsafe { Library::open(Some(name), libc::RTLD_NOW | libc::RTLD_NOLOAD) }?;
    DRIVER.get_or_init(|| Driver::new(library));
    Ok(())
}

/// Whether the program could load a driver. This does not.
pub fn is_installed() -> bool {
    // The loader has no complaint about a file that it finds but may not load.
    static IS_INSTALLED: LazyLock<bool> = LazyLock::new(|| {
        matches!(adopt(SONAME.as_ref()), Ok(()) | Err(libloading::Error::DlOpenUnknown))
            || Path::new("/dev/nvidiactl").exists()
    });
    *IS_INSTALLED
}

/// Whether it has.
pub fn is_loaded() -> bool {
    driver().is_some()
}

#[derive(Default)]
struct Search {
    loads: u64,
    file: Option<Box<OsStr>>,
}

unsafe extern "C" fn visit(library: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
    // SAFETY: the loader describes a library, and passes on what `driver` gave it.
    let (library, search) = unsafe { (&*library, &mut *search.cast::<Search>()) };
    search.loads = library.dlpi_adds;
    if search.loads == LOADS_SEEN.load(Relaxed) {
        return 1;
    }
    // SAFETY: the name is a string.
    let file = OsStr::from_bytes(unsafe { CStr::from_ptr(library.dlpi_name) }.to_bytes());
    let is_driver = Path::new(file).file_name().is_some_and(|name| name.as_bytes().starts_with(b"libcuda.so"));
    search.file = is_driver.then(|| file.into());
    is_driver.into()
}

/// While no library has been loaded since the last call, this costs one uncontended lock.
pub(crate) fn driver() -> Option<&'static Result<Driver>> {
    if DRIVER.get().is_none() {
        let mut search = Search::default();
        // SAFETY: the callback takes a `Search`.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        if search.file.is_none_or(|file| adopt(&file).is_err()) {
            LOADS_SEEN.store(search.loads, Relaxed);
        }
    }
    DRIVER.get()
}
