//! Writes `mpi.h`.

use crate::kind::HANDLES;
use crate::procedure::{Audience, Procedure};
use crate::sources::procedures;
use crate::{Abi, Constant, Value, constants};

/// The text of `mpi.h` for `abi`, with the procedures that the sources of `tutti-capi` declare.
///
/// # Panics
/// If those sources cannot be read or parsed, or the ABI is Open MPI's.
pub fn header(abi: Abi) -> String {
    let types = match abi {
        Abi::Mpich => include_str!("c/mpich_types.h"),
        Abi::Standard => include_str!("c/standard_types.h"),
        Abi::OpenMpi => panic!("programs of this ABI are built with Open MPI's own header"),
    };
    let constants = constants(abi);
    let sections = constants.chunk_by(|a, b| a.section == b.section);
    let sections: String = sections.map(section).collect();
    include_str!("c/mpi.h.in")
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@TYPES@", &format!("{}\n{types}", handle_types(abi)))
        .replace("@CONSTANTS@", &sections)
        .replace("@PROCEDURES@", &prototypes(abi))
}

/// A line for each procedure of `abi`, and then for each of the profiling interface.
pub fn prototypes(abi: Abi) -> String {
    let mut procedures = procedures(abi);
    procedures.retain(|procedure| procedure.audience != Audience::Fortran);
    ["", "P"].iter().flat_map(|prefix| procedures.iter().map(|procedure| prototype(procedure, prefix))).collect()
}

/// Struct tags are part of the ABI, since C++ mangles them into the names of functions that take a handle.
fn handle_types(abi: Abi) -> String {
    let typedef = |&(name, _): &(&str, _)| match abi {
        Abi::Mpich if name == "MPI_File" => "typedef struct ADIOI_FileD *MPI_File;\n".to_owned(),
        Abi::Mpich => format!("typedef int {name};\n"),
        _ => format!("typedef struct {} *{name};\n", name.replace("MPI_", "MPI_ABI_")),
    };
    HANDLES.iter().map(typedef).collect()
}

fn section(constants: &[Constant]) -> String {
    let definition = |&Constant { name, c_type, value, .. }| match value {
        Value::Number(number) if c_type == "int" && number.starts_with('-') => format!("#define {name} ({number})\n"),
        Value::Number(number) if c_type == "int" => format!("#define {name} {number}\n"),
        Value::Number(value) | Value::Function(value) => format!("#define {name} (({c_type}){value})\n"),
        Value::Variable => format!("extern {c_type} const {name};\n"),
        Value::Object(..) => unreachable!("no ABI with a header has objects"),
    };
    format!("\n/* {} */\n{}", constants[0].section, constants.iter().map(definition).collect::<String>())
}

fn prototype(procedure: &Procedure, prefix: &str) -> String {
    let parameters: Vec<_> = procedure.parameters.iter().map(|each| each.c.named(&each.name.to_string())).collect();
    let parameters = if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") };
    let returns = procedure.returns.as_ref().map_or("int", |c| c.base());
    format!("{returns} {prefix}{}({parameters});\n", procedure.name)
}
