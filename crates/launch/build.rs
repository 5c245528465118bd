//! Compiles the MPIR interface, with the debug information that debuggers look for.

fn main() {
    const SOURCE: &str = "src/mpiexec/mpir.c";
    println!("cargo::rerun-if-changed={SOURCE}");
    cc::Build::new().file(SOURCE).debug(true).opt_level(0).warnings_into_errors(true).compile("mpir");
}
