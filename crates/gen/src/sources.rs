//! Finds the declarations in the sources of `tutti-capi`.

use std::fs;
use std::path::Path;

use syn::Item;
use walkdir::WalkDir;

use crate::Abi;
use crate::procedure::{self, Procedure};

/// The folder of the declarations.
pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../capi/src");

/// The procedures that `abi` has, by name. Panics if the sources cannot be read or parsed.
pub fn procedures(abi: Abi) -> Vec<Procedure> {
    let mut procedures = Vec::new();
    for entry in WalkDir::new(SOURCES) {
        let path = entry.unwrap_or_else(|error| panic!("cannot list {SOURCES}: {error}")).into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            procedures.extend(declared_in(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display())));
        }
    }
    procedures.retain(|procedure| procedure.abis.contains(&abi));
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
