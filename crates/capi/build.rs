//! Names the library and writes the constants of its ABI.

use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(standard_abi)");
    // Some clients close the library and open it again, which must not forget that MPI was initialised.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libmpi.so.12,-z,nodelete");
    let constants = tutti_gen::rust_constants(tutti_gen::Abi::Mpich);
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("constants.rs"), constants)?)
}
