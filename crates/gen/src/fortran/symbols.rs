//! The other names of the entry points, and what programs that use a module expect the library to hold.

use super::constants::{callbacks, handles};
use super::{Binding, Routine, handle_types, routines};
use crate::Abi;

/// MPICH's specific procedures of `MPI_SIZEOF` in `use mpi`, by size. Each has a twin for arrays, whose name ends in `v`.
const SIZEOFS: [(usize, &[&str]); 5] = [
    (1, &["ch", "ch1", "i1"]),
    (2, &["i2"]),
    (4, &["i", "i4", "l", "l4", "r", "r4"]),
    (8, &["i8", "d", "r8", "cx", "cx8"]),
    (16, &["cx16"]),
];
const F08_SIZEOFS: &str =
    "character logical xint8 xint16 xint32 xint64 xreal32 xreal64 xreal128 xcomplex32 xcomplex64 xcomplex128";

/// Open MPI's, by size. Each has a form for every rank of array.
const OPEN_MPI_SIZEOFS: [(usize, &str); 6] = [
    (1, "character int8"),
    (2, "int16 real16"),
    (4, "int32 logical real32 complex16"),
    (8, "int64 real64 complex32"),
    (16, "real128 complex64"),
    (32, "complex128"),
];

/// The modules that define the handle types: that of `mpi_f08`, and a second one that `use mpi` has too.
fn type_modules(abi: Abi) -> [&'static str; 2] {
    ["mpi_f08_types", if abi == Abi::Mpich { "mpi_constants" } else { "mpi_types" }]
}

/// Rust for the variables that gfortran makes of a module's derived types and of its constants of those types.
pub fn module_data(abi: Abi) -> String {
    let (status_size, starts): (_, &[_]) = match abi {
        Abi::OpenMpi => (6, &["__mpi_f08_types_MOD_", "ompi_f08_"]),
        _ => (5, &["__mpi_f08_compile_constants_MOD_"]),
    };
    let types =
        handle_types().map(|name| (name, 1)).chain([("MPI_Status", status_size)]).flat_map(|(name, integers)| {
            let name = name.to_lowercase().replace("mpi_", "Mpi_");
            type_modules(abi).map(|module| format!("derived_type!({module:?}, {module:?}, {name:?}, {integers});\n"))
        });
    let constants = handles(abi).flat_map(|(name, _, value)| {
        let name = name.to_lowercase();
        let symbols = starts.iter().map(move |start| match *start {
            "ompi_f08_" => format!("{start}{}", name.trim_end_matches("_t")),
            _ => format!("{start}{name}"),
        });
        symbols.map(move |symbol| format!("#[unsafe(no_mangle)] static {symbol}: i32 = {value};\n"))
    });
    let borrowed = ["C_ptr", "C_funptr"].into_iter().filter(|_| abi == Abi::OpenMpi);
    let borrowed =
        borrowed.map(|name| format!("derived_type!(\"mpi_f08_types\", \"__iso_c_binding\", {name:?}, 2);\n"));
    types.chain(borrowed).chain(constants).collect()
}

/// A linker script that gives the library's functions their further names, which costs no code.
pub fn link_script(abi: Abi) -> String {
    let routines = routines(abi);
    let aliases = routines.iter().flat_map(Routine::aliases).chain(support_aliases(abi));
    aliases.filter(|(alias, target)| alias != target).map(|(alias, target)| format!("{alias} = {target};\n")).collect()
}

/// The symbols that gfortran's flags make of an external procedure.
fn underscorings(name: &str) -> Vec<String> {
    ["_", "__", ""].map(|ending| name.to_lowercase() + ending).into()
}

/// Those that other compilers make too, which can use `mpif.h`.
fn spellings(name: &str) -> Vec<String> {
    [underscorings(name), vec![name.to_uppercase()]].concat()
}

impl Routine {
    fn aliases(&self) -> Vec<(String, String)> {
        let mut aliases = Vec::new();
        for binding in [Binding::Classic, Binding::F08].into_iter().filter(|&binding| self.is_in(binding)) {
            let (name, suffix) = (self.c.name.to_lowercase(), self.suffix(binding));
            let mut names =
                if binding == Binding::Classic { spellings(&name) } else { underscorings(&format!("{name}{suffix}")) };
            if binding == Binding::Classic && self.has("baseptr") {
                names.extend(spellings(&format!("{name}_cptr")));
            }
            if binding == Binding::Classic && self.abi == Abi::OpenMpi && self.c.returns.is_some() {
                names.extend(spellings(&format!("{name}_f90")));
            }
            // MPICH 4.0 has other names for the large-count procedures, and all MPICHs for `PMPI_` in `mpi_f08`.
            names.extend(name.strip_suffix("_c").map(|name| format!("{name}{suffix}_large_")));
            let target = self.symbol(self.defining(binding));
            for name in names {
                let p = if name.starts_with('M') { 'P' } else { 'p' };
                aliases.push((format!("{p}{name}"), format!("p{target}")));
                if self.is_mpich_f08(binding) && name.ends_with('_') && !name.ends_with("__") {
                    aliases.push((format!("p{}", name.replacen('_', "r_", 1)), format!("p{target}")));
                }
                aliases.push((name, target.clone()));
            }
            // Open MPI 5's module misspells this one.
            if self.abi == Abi::OpenMpi && binding == Binding::F08 && name == "mpi_neighbor_alltoallv_init" {
                aliases.push(("pmpi_ineighbor_alltoallv_init_f08_".into(), format!("p{target}")));
            }
            if binding == Binding::F08 && self.has("f08_status") {
                aliases.extend(["", "p"].map(|p| (format!("__mpi_f08_types_MOD_{p}{name}"), format!("{p}{target}"))));
            }
        }
        aliases
    }
}

/// The names of the functions of `tutti-fortran` that have no C procedure behind them.
fn support_aliases(abi: Abi) -> Vec<(String, String)> {
    let mut aliases = Vec::new();
    let mut add = |names: Vec<String>, target: &str| {
        aliases.extend(names.into_iter().map(|name| (name, format!("tutti_{target}"))));
    };
    let external = |name: &str| [spellings(name), spellings(&format!("P{name}"))].concat();
    for name in callbacks() {
        let target = match name {
            "MPI_DUP_FN" => "dup_integer",
            _ if name.ends_with("DUP_FN") => "dup",
            _ if name.ends_with("COPY_FN") => "null_copy",
            _ if name.ends_with("DELETE_FN") => "null_delete",
            _ => "null_conversion",
        };
        add(external(name), target);
        add(vec![format!("__mpi_f08_callbacks_MOD_{}", name.to_lowercase())], target);
    }
    add(external("MPI_F_sync_reg"), "sync_reg");
    let kinds = handle_types().map(|name| name["MPI_".len()..].to_lowercase());
    if abi == Abi::OpenMpi {
        add(external("MPI_F_sync_reg_f08"), "sync_reg");
        for (kind, module) in kinds.flat_map(|kind| type_modules(abi).map(|module| (kind.clone(), module))) {
            add(vec![format!("__{module}_MOD_ompi_{kind}_op_eq")], "eq");
            add(vec![format!("__{module}_MOD_ompi_{kind}_op_ne")], "neq");
        }
        for (size, types) in OPEN_MPI_SIZEOFS {
            let ranks = || (1..=15).map(|rank| format!("r{rank}")).chain(["scalar".into()]);
            let forms = types.split(' ').flat_map(|name| ranks().map(move |rank| format!("mpi_sizeof_{name}_{rank}_")));
            add(forms.flat_map(|form| [format!("p{form}"), form]).collect(), &format!("size_is_{size}"));
        }
        return aliases;
    }
    add(["mpi", "pmpi", "pmpir"].map(|start| underscorings(&format!("{start}_f_sync_reg_f08ts"))).concat(), "sync_reg");
    for name in kinds {
        for test in ["eq", "neq"] {
            let forms = [test.to_owned(), format!("f08_{test}_f"), format!("f_{test}_f08")];
            add(forms.map(|form| format!("__mpi_f08_types_MOD_mpi_{name}_{form}")).into(), test);
            add(vec![format!("__mpi_constants_MOD_{name}{test}")], test);
        }
    }
    for (size, names) in SIZEOFS {
        let twins = names.iter().flat_map(|name| ["", "v"].map(|v| format!("__mpi_sizeofs_MOD_mpi_sizeof_{name}{v}")));
        add(twins.collect(), &format!("size_is_{size}"));
    }
    add(F08_SIZEOFS.split(' ').map(|name| format!("__mpi_f08_types_MOD_mpi_sizeof_{name}")).collect(), "sizeof");
    add(underscorings("MPI_Sizeof_f08ts"), "sizeof");
    aliases
}
