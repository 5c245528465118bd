//! Writes the entry points and the constants. It serves `tutti-fortran` and `tutti-open-mpi-fortran`.

use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (abi, folder) = (tutti_gen::Abi::configure(env!("CARGO_PKG_NAME")), PathBuf::from(env::var("OUT_DIR")?));
    println!("cargo::rerun-if-changed={}", tutti_gen::SOURCES);
    fs::write(folder.join("entry_points.rs"), tutti_gen::fortran::entry_points(abi))?;
    Ok(fs::write(folder.join("constants.rs"), tutti_gen::rust_constants(abi))?)
}
