//! Names the library and writes the constants of its ABI. It serves both `tutti-capi` and `tutti-abi`.

use std::path::Path;
use std::{env, fs};

use tutti_gen::Abi;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let abi = if env!("CARGO_PKG_NAME") == "tutti-abi" { Abi::Standard } else { Abi::Mpich };
    println!("cargo::rerun-if-changed=../capi/build.rs");
    println!("cargo::rustc-check-cfg=cfg(standard_abi)");
    if abi == Abi::Standard {
        println!("cargo::rustc-cfg=standard_abi");
    }
    // Some clients close the library and open it again, which must not forget that MPI was initialised.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{},-z,nodelete", abi.soname());
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("constants.rs"), tutti_gen::rust_constants(abi))?)
}
