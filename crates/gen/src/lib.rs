//! Makes `mpi.h`, the C exports, the Fortran bindings and the ABI constants from the two places where they are written
//! down: the table in `constants.txt`, and the functions of `tutti-capi` that carry `#[mpi(...)]`.
//!
//! # Declaring a procedure
//!
//! ```text
//! #[mpi(Comm_rank)]
//! fn rank(comm: Comm, rank: Out<i32>) -> Result<()> { ... }
//! ```
//!
//! The parameters have the standard's names and order, and their types are the kinds listed in `kind.rs`. This exports
//! `MPI_Comm_rank` and `PMPI_Comm_rank`, which take the gate, decode and check each argument, run the body, and raise
//! its error on the first communicator, window or file among the parameters. If a kind is wider in the large-count interface, the
//! `_c` twins are exported too. A body that returns a plain value is called with no gate and no checks.
//!
//! | In the attribute | Meaning |
//! |---|---|
//! | `A, B` | Several procedures with one signature and body. A name that ends in `_x` has only the wide form. |
//! | `A(x), B(y)` | The same, with `x` or `y` passed as the body's first parameter, which C does not see. |
//! | `fast_path(A)` | The function `A` of `fast_path` is tried first. |
//! | `native(A)` | The standard ABI leaves `A` out. The two others, each one library's own, are the *native* ABIs. |
//! | `removed(A)` | The same, for an MPI-1 name, which also has no `_c` twin and no `const`. |
//! | `mpich_only(A)`, `open_mpi_only(A)` | Only that ABI has `A`. |
//! | `wide_if_native(A)` | In a native ABI, `A` itself has the wide form, and there is no twin. |
//! | `fortran(A)` | Fortran's `A` has this signature and body, and calls it as `tutti_fortran_A`. C has no such name. |
//! | `Handle_a` | One procedure for each kind of handle, whose name takes the place of `Handle`, in the signature too. |
//! | `collective` | An argument that cannot be decoded fails the call on the other ranks too. A `Form` implies it. |
//! | `anytime` | The procedures may be called before `MPI_Init` and after `MPI_Finalize`. |
//! | `pure` | As `anytime`, and the body runs without the gate, so it must not touch the library's state. |
//!
//! A procedure whose name starts with `T_` needs `MPI_T_init_thread` and not `MPI_Init`, and only returns its errors.
//!
//! Two parameter types are not C parameters. `Width` tells the body whether it was called through the `_c` twin. A
//! last parameter of type `Form` makes the three names `A, Ia, A_init` the blocking, nonblocking and persistent forms
//! of a collective, and stands for the `info` and `request` parameters that these add.

mod constants;
mod export;
pub mod fortran;
mod header;
mod kind;
mod objects;
mod procedure;
mod sources;

pub use constants::{Constant, Value, constants, rust_constants};
pub use export::exports;
pub use header::{header, prototypes};
pub use objects::{Object, objects, rust_objects};
pub use sources::SOURCES;

/// A binary interface: a set of constants, handle types and struct layouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// That of `libmpi.so.12`, which MPICH and its derivatives share.
    Mpich,
    /// That of `libmpi_abi.so.1`, which MPI 5.0 defines.
    Standard,
    /// That of `libmpi.so.40`, which Open MPI has had since version 3. Tutti has no header for it.
    OpenMpi,
}

impl Abi {
    pub const ALL: [Self; 3] = [Self::Mpich, Self::Standard, Self::OpenMpi];

    /// The value of `cfg(abi)` in the crates that are built once for each.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Mpich => "mpich",
            Self::Standard => "standard",
            Self::OpenMpi => "open_mpi",
        }
    }

    /// The name by which programs load the library.
    pub const fn soname(self) -> &'static str {
        match self {
            Self::Mpich => "libmpi.so.12",
            Self::Standard => "libmpi_abi.so.1",
            Self::OpenMpi => "libmpi.so.40",
        }
    }

    /// For a build script: finds the ABI by the name of the package, and tells the compiler.
    pub fn configure(package: &str) -> Self {
        let abi = match package {
            "tutti-abi" => Self::Standard,
            _ if package.contains("open-mpi") => Self::OpenMpi,
            _ => Self::Mpich,
        };
        let names = Self::ALL.map(|abi| format!("{:?}", abi.name())).join(", ");
        println!("cargo::rustc-check-cfg=cfg(abi, values({names}))\ncargo::rustc-cfg=abi={:?}", abi.name());
        abi
    }
}
