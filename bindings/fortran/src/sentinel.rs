//! The variables whose addresses stand for `MPI_IN_PLACE` and its kin.
//!
//! Every program or plugin with a common block may define it, so a process can hold several copies. The loader binds a
//! plugin to the first copy in the global scope, and to the plugin's own if there is none. So when this library is
//! loaded, it notes the copies that are in use, and then puts the library [`COMMONS`] in the global scope for all later
//! plugins. That library has nothing else, so no other name of a plugin changes its meaning.

use std::ffi::{CString, c_void};

use crate::Ref;
use crate::address_map::AddressMap;
use crate::layout::{COMMONS, LIBRARY, STATUS, STATUSES, sentinels};

// The C library has these.
unsafe extern "C" {
    static mut MPI_F_STATUS_IGNORE: Ref;
    static mut MPI_F_STATUSES_IGNORE: Ref;
}

/// Where a sentinel lies: a common block and the offset in it, and the variable of `mpi_f08`.
pub struct Sentinel(pub &'static str, pub usize, pub &'static str);

// Only `find_copies` writes to it, before any code that reads it can run.
static mut IN_C: AddressMap = AddressMap::EMPTY;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = find_copies;

extern "C" fn find_copies() {
    let loaded = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // SAFETY: the name is a C string, and no code runs for a library that is loaded already.
    let own = unsafe { libc::dlopen(LIBRARY.as_ptr(), loaded) };
    // The first scope has what the code loaded so far uses. The second has what a plugin with `RTLD_DEEPBIND` will.
    let scopes = [libc::RTLD_DEFAULT, own];
    let mut pairs = Vec::new();
    for (sentinel, in_c) in sentinels() {
        for scope in scopes {
            let copies = sentinel.in_common_blocks(scope).into_iter().chain([look_up(scope, sentinel.2)]);
            pairs.extend(copies.map(|copy| (copy, in_c)));
        }
    }
    // SAFETY: no code that reads these variables has run yet, and the name is a C string.
    unsafe {
        IN_C = AddressMap::new(&pairs);
        MPI_F_STATUS_IGNORE = STATUS.in_use();
        MPI_F_STATUSES_IGNORE = STATUSES.in_use();
        libc::dlopen(COMMONS.as_ptr(), loaded | libc::RTLD_GLOBAL);
    }
}

/// The address of a symbol that this library or the C library defines, if nothing before them does.
pub fn look_up(scope: *mut c_void, name: &str) -> Ref {
    let name = CString::new(name).expect("a symbol has no zero");
    // SAFETY: the scope is one that the loader knows, and the name is a C string.
    Ref(unsafe { libc::dlsym(scope, name.as_ptr()) })
}

impl Sentinel {
    /// Its address in code that is compiled with `-funderscoring`, and in code that is compiled without.
    fn in_common_blocks(&self, scope: *mut c_void) -> [Ref; 2] {
        let Self(block, offset, _) = *self;
        ["_", ""].map(|ending| Ref(look_up(scope, &format!("{block}{ending}")).0.wrapping_byte_add(offset)))
    }

    /// The one address that C can be told. A copy outside this library shows which of the two names the program has.
    fn in_use(&self) -> Ref {
        let [usual, bare] = self.in_common_blocks(libc::RTLD_DEFAULT);
        if object_of(usual) == object_of(Ref(find_copies as _)) { bare } else { usual }
    }
}

/// The start of the program or library that holds an address.
fn object_of(address: Ref) -> *mut c_void {
    // SAFETY: the record is plain pointers, which `dladdr` fills in.
    unsafe {
        let mut record: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address.0, &mut record);
        record.dli_fbase
    }
}

/// What C takes for an argument that may be a sentinel. It has null for those that stand for no list.
#[inline(always)]
pub fn in_c(argument: Ref) -> Ref {
    let map = &raw const IN_C;
    // SAFETY: it does not change once the library is loaded.
    unsafe { (*map).translate(argument) }
}
