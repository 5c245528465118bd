//! Writes the entry points and the constants.

use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../../crates/capi/src");
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(folder.join("entry_points.rs"), tutti_gen::fortran::entry_points())?;
    Ok(fs::write(folder.join("constants.rs"), tutti_gen::rust_constants(tutti_gen::Abi::Mpich))?)
}
