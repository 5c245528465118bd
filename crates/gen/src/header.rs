//! Writes `mpi.h`.

use std::fs;
use std::path::Path;

use syn::Item;
use walkdir::WalkDir;

use crate::kind::HANDLES;
use crate::procedure::{self, Procedure};
use crate::{Abi, Constant, Value, constants};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../capi/src");

/// The text of `mpi.h` for `abi`, with the procedures that the sources of `tutti-capi` declare.
///
/// # Panics
/// If those sources cannot be read or parsed.
pub fn header(abi: Abi) -> String {
    let types = match abi {
        Abi::Mpich => include_str!("c/mpich_types.h"),
        Abi::Standard => include_str!("c/standard_types.h"),
    };
    let constants = constants(abi);
    let sections = constants.chunk_by(|a, b| a.section == b.section);
    let sections: String = sections.map(section).collect();
    let prototypes = |prefix| -> String {
        let wanted = procedures().into_iter().filter(|procedure| procedure.only.is_none_or(|only| only == abi));
        wanted.map(|procedure| prototype(&procedure, prefix)).collect()
    };
    include_str!("c/mpi.h.in")
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@TYPES@", &format!("{}\n{types}", handle_types(abi)))
        .replace("@CONSTANTS@", &sections)
        .replace("@PROCEDURES@", &prototypes(""))
        .replace("@PROFILING@", &prototypes("P"))
}

/// Struct tags are part of the ABI, since C++ mangles them into the names of functions that take a handle.
fn handle_types(abi: Abi) -> String {
    let typedef = |&(name, _): &(&str, _)| match abi {
        Abi::Mpich if name == "MPI_File" => "typedef struct ADIOI_FileD *MPI_File;\n".to_owned(),
        Abi::Mpich => format!("typedef int {name};\n"),
        Abi::Standard => format!("typedef struct {} *{name};\n", name.replace("MPI_", "MPI_ABI_")),
    };
    HANDLES.iter().map(typedef).collect()
}

fn section(constants: &[Constant]) -> String {
    let definition = |&Constant { name, c_type, value, .. }| match value {
        Value::Number(number) if c_type == "int" && number.starts_with('-') => format!("#define {name} ({number})\n"),
        Value::Number(number) if c_type == "int" => format!("#define {name} {number}\n"),
        Value::Number(value) | Value::Function(value) => format!("#define {name} (({c_type}){value})\n"),
        Value::Variable => format!("extern {c_type} const {name};\n"),
    };
    format!("\n/* {} */\n{}", constants[0].section, constants.iter().map(definition).collect::<String>())
}

fn prototype(procedure: &Procedure, prefix: &str) -> String {
    let parameters: Vec<_> = procedure.parameters.iter().map(|each| each.c.named(&each.name.to_string())).collect();
    let parameters = if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") };
    let returns = procedure.returns.as_ref().map_or("int", |c| c.base());
    format!("{returns} {prefix}{}({parameters});\n", procedure.name)
}

fn procedures() -> Vec<Procedure> {
    let mut procedures = Vec::new();
    for entry in WalkDir::new(SOURCES) {
        let path = entry.unwrap_or_else(|error| panic!("cannot list {SOURCES}: {error}")).into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            procedures.extend(declared_in(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display())));
        }
    }
    procedures.sort_by(|a, b| a.name.cmp(&b.name));
    procedures
}

fn declared_in(path: &Path) -> Result<Vec<Procedure>, Box<dyn std::error::Error>> {
    let mut procedures = Vec::new();
    for item in syn::parse_file(&fs::read_to_string(path)?)?.items {
        let Item::Fn(function) = item else { continue };
        for attribute in function.attrs.iter().filter(|attribute| attribute.path().is_ident("mpi")) {
            procedures.extend(procedure::declared(attribute.meta.require_list()?.tokens.clone(), &function.sig)?);
        }
    }
    Ok(procedures)
}
