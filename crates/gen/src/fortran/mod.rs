//! Writes the Fortran interfaces, and the entry points and symbols of the library behind them.
//!
//! The binary interface is that of gfortran and MPICH, names of modules included, so that one library serves programs
//! built against either. A second library has Open MPI's, for programs that were built with its modules.

mod constants;
mod dummy;
mod entry;
mod interface;
mod symbols;

pub use constants::{DefaultReal, include_file};
pub use entry::entry_points;
pub use interface::modules;
pub use symbols::link_script;

use self::dummy::{Base, Dummy};
use crate::procedure::{Audience, Procedure};
use crate::{Abi, kind, sources};

/// The two calling conventions.
#[derive(Clone, Copy, PartialEq)]
enum Binding {
    /// `mpif.h` and `use mpi`, where a buffer is an address.
    Classic,
    /// `use mpi_f08`, where a buffer is an array descriptor, except in Open MPI's ABI.
    F08,
}

/// A procedure as Fortran sees it.
struct Routine {
    abi: Abi,
    c: Procedure,
    dummies: Vec<Dummy>,
}

fn routines(abi: Abi) -> Vec<Routine> {
    let mut procedures = sources::procedures(abi);
    procedures.sort_by_key(|each| (each.name.clone(), each.audience != Audience::Fortran));
    procedures.dedup_by(|a, b| a.name == b.name);
    let only_in_c = ["_c2f", "_f2c", "_c2f08", "_f082c", "_toint", "_fromint", "_on_complete"];
    procedures.retain(|each| !each.name.starts_with("MPI_T_") && !only_in_c.iter().any(|end| each.name.ends_with(end)));
    // Open MPI has no large counts. Its handles pass through copies, which would be gone when a shrink completes.
    procedures.retain(|each| abi != Abi::OpenMpi || !(each.name.ends_with("_c") || each.name == "MPIX_Comm_ishrink"));
    let routine = |c: Procedure| {
        let dummies = c.parameters.iter().filter_map(|parameter| Dummy::of(&c, parameter)).collect();
        Routine { abi, c, dummies }
    };
    procedures.into_iter().map(routine).collect()
}

/// The names of the derived types that hold handles.
fn handle_types() -> impl Iterator<Item = &'static str> {
    kind::HANDLES.iter().map(|row| row.0)
}

impl Routine {
    fn is_large(&self) -> bool {
        self.c.name.ends_with("_c")
    }

    fn is_in(&self, binding: Binding) -> bool {
        let is_deprecated = self.c.name.starts_with("MPI_Attr_") || self.c.name.starts_with("MPI_Keyval_");
        match binding {
            Binding::Classic => !self.is_large(),
            Binding::F08 => self.c.audience != Audience::Legacy && !is_deprecated,
        }
    }

    fn has(&self, name: &str) -> bool {
        self.dummies.iter().any(|dummy| dummy.name == name)
    }

    fn has_ierror(&self, binding: Binding) -> bool {
        self.c.returns.is_none() && (self.is_mpich_f08(binding) || self.c.name != "MPI_Pcontrol")
    }

    fn is_mpich_f08(&self, binding: Binding) -> bool {
        binding == Binding::F08 && self.abi == Abi::Mpich
    }

    /// What the standard appends to the name of a specific procedure.
    fn suffix(&self, binding: Binding) -> &'static str {
        match binding {
            Binding::Classic => "",
            Binding::F08 if self.abi == Abi::Mpich && self.dummies.iter().any(|dummy| dummy.base == Base::Choice) => {
                "_f08ts"
            }
            Binding::F08 => "_f08",
        }
    }

    /// The symbol that gfortran makes of the specific procedure.
    fn symbol(&self, binding: Binding) -> String {
        format!("{}{}_", self.c.name.to_lowercase(), self.suffix(binding))
    }
}
