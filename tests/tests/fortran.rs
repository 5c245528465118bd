//! The three Fortran interfaces, and Fortran and C++ programs that were built against MPICH.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tutti_tests::{command, compile, has_tool, prefix, run};

const STRICT: [&str; 4] = ["-O2", "-Wall", "-Wextra", "-Werror"];

/// What makes a preprocessed test use `mpif.h`, `mpi` and `mpi_f08`.
const INTERFACES: [&[&str]; 3] = [&[], &["-DMODULE=mpi"], &["-DMODULE=mpi_f08", "-DHAS_HANDLE_TYPES"]];

/// Builds the files of `tests/fortran` that are named, with `check.f90`.
fn build(folder: &TempDir, wrapper: &str, flags: &[&str], files: &[&str]) -> PathBuf {
    let (tests, program) = (xtask::root().join("tests"), folder.path().join("program"));
    let mut compiler = command(wrapper);
    compiler.env("TUTTI_MPI_REAL", "8").args(flags).arg("-I").arg(tests.join("c")).arg("-o").arg(&program);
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
fn exact_sums_and_a_timed_wait() {
    passes(&[], &["extensions.f90"]);
}

#[test]
fn handles_of_both_modules() {
    INTERFACES[1..].iter().for_each(|interface| passes(interface, &["handles.F90"]));
}

#[test]
fn a_program_in_both_languages() {
    // The flag that the default command has is not one for C.
    passes(&["-fc=gfortran"], &["mixed.f90", "mixed.c"]);
}

#[test]
fn sentinels_in_plugins() {
    if !(has_tool("gfortran") && has_tool("mpifort.mpich")) {
        return;
    }
    let plugin = |wrapper, flags: &[&str]| {
        let folder = TempDir::new().unwrap();
        let file = build(&folder, wrapper, &[&["-w", "-shared", "-fPIC"], flags].concat(), &["sentinels.F90"]);
        (folder, file.into_os_string().into_string().unwrap())
    };
    let [(_a, header), (_b, module), (_c, f08)] = INTERFACES.map(|interface| plugin("mpifort", interface));
    let (_d, bare) = plugin("mpifort", &["-fno-underscoring"]);
    let (_e, symbolic) = plugin("mpifort", &["-Wl,-Bsymbolic"]);
    // These have common blocks of their own.
    let [(_f, mpich_header), (_g, mpich_module), (_h, mpich_f08)] =
        INTERFACES.map(|interface| plugin("mpifort.mpich", interface));
    let (_i, mpich_bare) = plugin("mpifort.mpich", &["-fno-underscoring"]);

    let host = compile(&xtask::root().join("tests/fortran/plugin_host.c"));
    let all = [&header, &module, &f08, &bare, &symbolic, &mpich_header, &mpich_module, &mpich_f08, &mpich_bare];
    for first in [&header, &mpich_header, &mpich_bare] {
        let mut mpiexec = command("mpiexec");
        mpiexec.env("LD_LIBRARY_PATH", prefix().join("lib")).args(["-n", "2"]).arg(&host).args([first, "close"]);
        run(mpiexec.args(["deep", &module, "close"]).args(all).args(["close", first])).succeeded();
    }
}

#[test]
fn flags_that_change_names_or_the_default_real() {
    for interface in INTERFACES {
        for flags in [&["-fno-underscoring"][..], &["-ff2c", "-fdefault-real-8"]] {
            // Without interfaces, the compiler warns that the buffers differ in type.
            passes(&[interface, flags, &["-w"]].concat(), &["flags.F90", "sentinels.F90"]);
        }
    }
}

#[test]
fn a_wider_default_real_needs_a_word_on_mpi_real() {
    if !has_tool("gfortran") {
        return;
    }
    let folder = TempDir::new().unwrap();
    let (source, program) = (folder.path().join("size.f90"), folder.path().join("size"));
    let build = |datatype: &str, choice: &str| {
        let call = format!("call MPI_Type_size({datatype}, n, i) ! not MPI_REAL");
        let lines = ["include 'mpif.h'", "call MPI_Init(i)", &call, "print '(i0)', n", "call MPI_Finalize(i)", "end"];
        std::fs::write(&source, lines.join("\n")).unwrap();
        let built = run(command("mpifort")
            .env("TUTTI_MPI_REAL", choice)
            .args(["-fdefault-real-8", "-o"])
            .args([&program, &source]));
        if built.status == 0 { launch(&program, "1") } else { built.stderr }
    };
    assert!(build("mpi_real", "").contains("uses MPI_REAL, which -fdefault-real-8 makes ambiguous"));
    assert_eq!([build("mpi_real", "4"), build("mpi_real", "8"), build("mpi_real8", "")], ["4\n", "8\n", "8\n"]);
}

#[test]
fn flags_that_cannot_be_served_fail_to_build() {
    if !has_tool("gfortran") {
        return;
    }
    let (source, include) = (xtask::root().join("tests/fortran/sentinels.F90"), prefix().join("include"));
    for (flag, need) in [
        ("-fdefault-integer-8", "integer_of_4_bytes"),
        ("-finteger-4-integer-8", "integer_of_4_bytes"),
        ("-fdefault-real-16", "real_of_4_or_8_bytes"),
        ("-freal-4-real-8", "real4_of_4_bytes"),
        ("-freal-8-real-4", "real8_of_8_bytes"),
        ("-freal-8-real-16", "real8_of_8_bytes"),
    ] {
        let refuses = |compiler: &mut Command, reason: String| {
            let outcome = run(compiler.args(["-fsyntax-only", "-w", flag]).arg(&source));
            assert!(outcome.status != 0 && outcome.stderr.contains(&reason), "{flag}: {outcome}");
        };
        // The wrapper speaks for the modules. The header needs no wrapper.
        refuses(command("mpifort").arg("-DMODULE=mpi"), format!("{flag} would give wrong answers"));
        refuses(
            command("gfortran").arg("-fallow-argument-mismatch").arg("-I").arg(&include),
            format!("mpi_needs_{need}"),
        );
    }
    run(command("mpifort").args(["-fsyntax-only", "-w", "-fdefault-integer-8", "-fno-default-integer-8"]).arg(&source))
        .succeeded();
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
