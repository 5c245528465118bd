//! The variables whose addresses stand for `MPI_IN_PLACE` and its kin.
//!
//! Every program or plugin with a common block may define it, so a process can hold several copies. The loader binds a
//! plugin to the first copy in the global scope, and to the plugin's own if there is none. So when this library is
//! loaded, it notes the copies that are in use, and then puts `libtutti_commons.so` in the global scope for all later
//! plugins. That library has nothing else, so no other name of a plugin changes its meaning.

use std::ffi::{CString, c_void};

use crate::address_map::AddressMap;
use crate::{NULL, Ref, abi};

std::arch::global_asm!(include_str!("commons.s"), options(raw));

/// Defines variables of `mpi_f08`. The linker may move them to the program, so they too are looked up by name.
macro_rules! module_variables {
    ($($name:ident: $type:ty,)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("__mpi_f08_link_constants_MOD_", stringify!($name)))]
            static mut VARIABLE: $type = 0;
        };
    )*};
}

module_variables! {
    mpi_argv_null: u8,
    mpi_argvs_null: u8,
    mpi_buffer_automatic: i32,
    mpi_errcodes_ignore: i32,
    mpi_unweighted: i32,
    mpi_weights_empty: i32,
}

// The C library has these.
unsafe extern "C" {
    static mut MPI_F_STATUS_IGNORE: Ref;
    static mut MPI_F_STATUSES_IGNORE: Ref;
    safe static MPI_UNWEIGHTED: Ref;
    safe static MPI_WEIGHTS_EMPTY: Ref;
}

/// Where a sentinel lies: a common block and the offset in it, and the variable of `mpi_f08`.
struct Sentinel(&'static str, usize, &'static str);

const BOTTOM: Sentinel = Sentinel("mpipriv1", 0, "MPIR_F08_MPI_BOTTOM");
const IN_PLACE: Sentinel = Sentinel("mpipriv1", 4, "MPIR_F08_MPI_IN_PLACE");
const AUTOMATIC: Sentinel = Sentinel("mpifcmba", 0, "__mpi_f08_link_constants_MOD_mpi_buffer_automatic");
const STATUS: Sentinel = Sentinel("mpipriv1", 8, "MPIR_F08_MPI_STATUS_IGNORE_OBJ");
const STATUSES: Sentinel = Sentinel("mpipriv2", 0, "MPIR_F08_MPI_STATUSES_IGNORE_OBJ");
const ERRCODES: Sentinel = Sentinel("mpipriv2", 20, "__mpi_f08_link_constants_MOD_mpi_errcodes_ignore");
const ARGVS: Sentinel = Sentinel("mpiprivc", 0, "__mpi_f08_link_constants_MOD_mpi_argvs_null");
const ARGV: Sentinel = Sentinel("mpiprivc", 1, "__mpi_f08_link_constants_MOD_mpi_argv_null");
const UNWEIGHTED: Sentinel = Sentinel("mpifcmb5", 0, "__mpi_f08_link_constants_MOD_mpi_unweighted");
const WEIGHTS_EMPTY: Sentinel = Sentinel("mpifcmb9", 0, "__mpi_f08_link_constants_MOD_mpi_weights_empty");

// Only `find_copies` writes to these, before any code that reads them can run.
static mut IN_C: AddressMap = AddressMap::EMPTY;
static mut F08_AUTOMATIC: Ref = NULL;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = find_copies;

extern "C" fn find_copies() {
    let loaded = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // SAFETY: the name is a C string, and no code runs for a library that is loaded already.
    let own = unsafe { libc::dlopen(c"libmpifort.so.12".as_ptr(), loaded) };
    // The first scope has what the code loaded so far uses. The second has what a plugin with `RTLD_DEEPBIND` will.
    let scopes = [libc::RTLD_DEFAULT, own];
    let meanings = [
        (BOTTOM, Ref::at(abi::BOTTOM)),
        (IN_PLACE, Ref::at(abi::IN_PLACE)),
        (AUTOMATIC, Ref::at(abi::BUFFER_AUTOMATIC)),
        (STATUS, Ref::at(abi::STATUS_IGNORE)),
        (STATUSES, Ref::at(abi::STATUS_IGNORE)),
        (ERRCODES, NULL),
        (ARGVS, NULL),
        (ARGV, NULL),
        (UNWEIGHTED, MPI_UNWEIGHTED),
        (WEIGHTS_EMPTY, MPI_WEIGHTS_EMPTY),
    ];
    let mut pairs = Vec::new();
    for (sentinel, in_c) in meanings {
        for scope in scopes {
            let copies = sentinel.in_common_blocks(scope).into_iter().chain([look_up(scope, sentinel.2)]);
            pairs.extend(copies.map(|copy| (copy, in_c)));
        }
    }
    // SAFETY: no code that reads these variables has run yet, and the name is a C string.
    unsafe {
        IN_C = AddressMap::new(&pairs);
        F08_AUTOMATIC = look_up(libc::RTLD_DEFAULT, AUTOMATIC.2);
        MPI_F_STATUS_IGNORE = STATUS.in_use();
        MPI_F_STATUSES_IGNORE = STATUSES.in_use();
        libc::dlopen(c"libtutti_commons.so".as_ptr(), loaded | libc::RTLD_GLOBAL);
    }
}

/// The address of a symbol that this library or the C library defines, if nothing before them does.
fn look_up(scope: *mut c_void, name: &str) -> Ref {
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

/// The place for the address of a detached buffer, which may be that of `MPI_BUFFER_AUTOMATIC`.
pub struct Detached(pub Ref);

impl Detached {
    pub fn place(&self) -> Ref {
        self.0
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        // SAFETY: the caller of the procedure passed a `c_ptr`, and the variable no longer changes.
        unsafe {
            if self.0.read::<Ref>() == Ref::at(abi::BUFFER_AUTOMATIC) {
                self.0.write(F08_AUTOMATIC);
            }
        }
    }
}
