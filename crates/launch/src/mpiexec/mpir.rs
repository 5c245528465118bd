//! Shows the ranks of the first world to a debugger of `mpiexec`, through `mpir.c`.
//!
//! A debugger stops us once all have started. None gets through `MPI_Init` meanwhile, since we answer nobody.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int};

#[repr(C)]
struct Description {
    host_name: *const c_char,
    executable_name: *const c_char,
    pid: c_int,
}

unsafe extern "C" {
    static mut MPIR_being_debugged: c_int;
    fn tutti_show_ranks(table: *const Description, size: c_int);
}

/// Whether a debugger has started us.
pub fn is_debugged() -> bool {
    // SAFETY: only a debugger writes it, while we are stopped.
    unsafe { (&raw const MPIR_being_debugged).read_volatile() != 0 }
}

#[derive(Default)]
pub struct Table(BTreeMap<u32, Description>);

impl Table {
    /// Adds ranks that run `program` on `host`, each with its process id.
    pub fn add(&mut self, host: &str, program: CString, ranks: &[(u32, u32)]) {
        // A debugger may attach at any time, so nothing here is ever freed.
        let [host_name, executable_name] =
            [CString::new(host).unwrap_or_default(), program].map(|name| name.into_raw().cast_const());
        self.0.extend(
            ranks.iter().map(|&(rank, pid)| (rank, Description { host_name, executable_name, pid: pid as c_int })),
        );
    }

    pub fn show(self) {
        let table = Vec::from_iter(self.0.into_values()).leak();
        // SAFETY: it only stores the two.
        unsafe { tutti_show_ranks(table.as_ptr(), table.len() as c_int) };
    }
}
