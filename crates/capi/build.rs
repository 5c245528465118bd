//! Names the library and writes the constants of its ABI. It serves `tutti-capi`, `tutti-abi` and `tutti-open-mpi`.

use std::path::PathBuf;
use std::{env, fs};

use tutti_gen::Abi;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (abi, folder) = (Abi::configure(env!("CARGO_PKG_NAME")), PathBuf::from(env::var("OUT_DIR")?));
    println!("cargo::rerun-if-changed=../capi/build.rs");
    // Some clients close the library and open it again, which must not forget that MPI was initialised.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{},-z,nodelete", abi.soname());
    fs::write(folder.join("objects.rs"), tutti_gen::rust_objects(abi))?;
    Ok(fs::write(folder.join("constants.rs"), tutti_gen::rust_constants(abi))?)
}
