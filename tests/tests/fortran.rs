//! The three Fortran interfaces, and Fortran and C++ programs that were built against MPICH.

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tutti_tests::{command, compile, has_tool, prefix, run};

const STRICT: [&str; 4] = ["-O2", "-Wall", "-Wextra", "-Werror"];

/// Builds the files of `tests/fortran` that are named, with `check.f90`.
fn build(folder: &TempDir, wrapper: &str, flags: &[&str], files: &[&str]) -> PathBuf {
    let (tests, program) = (xtask::root().join("tests"), folder.path().join("program"));
    let mut compiler = command(wrapper);
    compiler.args(flags).arg("-I").arg(tests.join("c")).arg("-o").arg(&program);
    run(compiler.args(files.iter().chain(&["check.f90"]).map(|file| tests.join("fortran").join(file)))).succeeded();
    program
}

fn launch(program: &Path, ranks: &str) -> String {
    let mut mpiexec = command("mpiexec");
    run(mpiexec.env("LD_LIBRARY_PATH", prefix().join("lib")).args(["-n", ranks]).arg(program)).succeeded().stdout
}

fn passes(flags: &[&str], files: &[&str]) {
    if has_tool("gfortran") {
        let folder = TempDir::new().unwrap();
        let program = build(&folder, "mpifort", &[&STRICT, flags].concat(), files);
        ["1", "3"].into_iter().for_each(|ranks| assert_eq!(launch(&program, ranks), ""));
    }
}

/// Debian's wrapper of this name builds the program, and only Tutti's libraries may be loaded with it.
fn runs_on_tutti(program: &Path, library: &str) {
    let loaded = run(command("ldd").env("LD_LIBRARY_PATH", prefix().join("lib")).arg(program)).succeeded().stdout;
    let mut libraries = loaded.lines().filter(|line| line.contains("libmpi"));
    assert!(loaded.contains(library) && libraries.all(|line| line.contains(prefix().to_str().unwrap())), "{loaded}");
    launch(program, "3");
}

#[test]
fn the_include_file() {
    // The compiler counts the constants that a program does not use against it.
    passes(&["-Wno-unused-parameter"], &["include_file.f"]);
}

#[test]
fn callbacks_of_the_module_mpi() {
    passes(&[], &["callbacks.f90"]);
}

#[test]
fn sentinels_in_a_program_at_a_fixed_address() {
    passes(&["-fno-pie", "-no-pie"], &["callbacks.f90"]);
}

#[test]
fn array_sections_of_the_module_mpi_f08() {
    passes(&[], &["sections.f90"]);
}

#[test]
fn a_program_in_both_languages() {
    // The flag that the default command has is not one for C.
    passes(&["-fc=gfortran"], &["mixed.f90", "mixed.c"]);
}

#[test]
fn fortran_programs_built_against_mpich() {
    if !(has_tool("gfortran") && has_tool("mpifort.mpich")) {
        return;
    }
    for files in [&["include_file.f"][..], &["callbacks.f90"], &["sections.f90"], &["mixed.f90", "mixed.c"]] {
        let folder = TempDir::new().unwrap();
        runs_on_tutti(&build(&folder, "mpifort.mpich", &["-O1"], files), "libmpichfort.so.12");
    }
}

#[test]
fn a_cxx_program_built_against_mpich() {
    if !(has_tool("c++") && has_tool("mpicxx.mpich")) {
        return;
    }
    let (tests, folder) = (xtask::root().join("tests"), TempDir::new().unwrap());
    let (program, mut mpicxx) = (folder.path().join("throwing"), command("mpicxx.mpich"));
    mpicxx.args(["-Wl,--no-as-needed", "-I"]).arg(tests.join("c")).arg("-o").arg(&program);
    run(mpicxx.arg(tests.join("clients/throwing.cpp"))).succeeded();
    runs_on_tutti(&program, "libmpichcxx.so.12");
}

#[test]
fn the_heat_example_gives_the_answer_of_c() {
    if !has_tool("gfortran") {
        return;
    }
    let folder = TempDir::new().unwrap();
    let fortran = build(&folder, "mpifort", &STRICT, &["../../examples/heat.f90"]);
    let answer = launch(&compile(&xtask::root().join("examples/heat.c")), "1");
    ["1", "4", "6"].into_iter().for_each(|ranks| assert_eq!(launch(&fortran, ranks), answer));
}
