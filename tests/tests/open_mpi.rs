//! Holds the libraries of Open MPI's ABI against the real ones. `c.rs` runs the C tests on them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tutti_gen::{Value, constants, objects};
use tutti_tests::open_mpi::{NEEDED, VERSIONS, installation, libraries, mpicc, with_header, words};
use tutti_tests::{Abi, command, compile, compile_for, compile_with, defined_in, has_tool, run, skip};

const LIBRARIES: [&str; 4] =
    ["libmpi.so.40", "libmpi_mpifh.so.40", "libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40"];

fn installations() -> Vec<PathBuf> {
    let found = Vec::from_iter(VERSIONS.into_iter().filter_map(installation));
    if found.is_empty() {
        skip(NEEDED);
    }
    found
}

/// Builds a program as Open MPI's wrappers would, against the real libraries. What those need in turn is not here.
fn build(folder: &TempDir, compiler: &str, theirs: &Path, flags: &[&str], sources: &[PathBuf]) -> PathBuf {
    let (program, mut compiler) = (folder.path().join("program"), with_header(compiler, theirs));
    compiler.args(["-w", "-I"]).arg(theirs.join("include")).arg("-I").arg(xtask::root().join("tests/c")).args(sources);
    compiler.args(flags).args(["-Wl,--allow-shlib-undefined", "-L"]).arg(theirs.join("lib"));
    run(compiler.args(LIBRARIES.map(|name| format!("-l:{name}"))).arg("-o").arg(&program)).succeeded();
    program
}

/// Gives what the job prints. The loader would warn of an object that has the wrong size.
fn launch(program: &Path, arguments: &[&str]) -> String {
    libraries();
    let outcome = run(command("tutti").args(["run", "mpiexec"]).args(arguments).arg(program)).succeeded();
    assert_eq!(outcome.stderr, "");
    outcome.stdout
}

#[test]
fn every_constant_has_its_real_value() {
    let (installations, constants, objects) = (installations(), constants(Abi::OpenMpi), objects(Abi::OpenMpi));
    let mut unseen =
        Vec::from_iter(constants.iter().map(|constant| constant.name).filter(|_| !installations.is_empty()));
    for theirs in installations {
        let (known, folder) = (words(&theirs), TempDir::new().unwrap());
        let numbers = ["handles", "io-handles"]
            .map(|name| fs::read_to_string(theirs.join(format!("include/mpif-{name}.h"))).unwrap())
            .concat();
        let mut checks = String::new();
        for constant in constants.iter().filter(|constant| known.contains(constant.name)) {
            let name = constant.name;
            checks += &match constant.value {
                Value::Number(value) | Value::Function(value) => format!("CHECK_EQ({name}, {value});\n"),
                Value::Variable => format!("CHECK({name} != NULL);\n"),
                Value::Object(object, number) => {
                    let is_named = numbers.contains(&format!("({name}="));
                    assert!(!is_named || numbers.contains(&format!("({name}={number})")), "{name}");
                    let symbol = objects.iter().find(|each| each.name == object).unwrap().symbol();
                    let kind = constant.c_type.replace("Datatype", "Type");
                    format!(
                        "CHECK_EQ({name}, &{symbol}); CHECK_EQ({kind}_c2f({name}), {number}); CHECK({kind}_f2c({number}) == {name});\n"
                    )
                }
            };
        }
        let source = folder.path().join("constants.c");
        fs::write(
            &source,
            format!("#include \"check.h\"\nint main(void) {{\nCHECK_EQ(sizeof(MPI_Status), 24);\n{checks}}}\n"),
        )
        .unwrap();
        launch(&build(&folder, "cc", &theirs, &[], &[source]), &[]);
        unseen.retain(|&name| !known.contains(name));
    }
    let is_later = |name: &&str| ["MPI_T_", "MPIX_"].iter().any(|start| name.starts_with(start));
    let others = Vec::from_iter(unseen.into_iter().filter(|name| !is_later(name))).join(" ");
    // These have no value in either header: types that gfortran lacked there, and names from MPI 4.1 on.
    let lacking = "MPI_REAL2 MPI_COMPLEX4 MPI_INTEGER16 MPI_ERR_ERRHANDLER MPI_ERR_ABI MPI_COMBINER_VALUE_INDEX \
        MPI_COMM_TYPE_RESOURCE_GUIDED MPI_BUFFER_AUTOMATIC";
    assert!(others.is_empty() || others == lacking, "{others}");
}

#[test]
fn every_public_symbol_is_there_with_its_size() {
    for theirs in installations() {
        let all_in =
            |folder: &Path| BTreeMap::from_iter(LIBRARIES.iter().flat_map(|name| defined_in(&folder.join(name))));
        let (ours, header) = (all_in(&libraries()), words(&theirs));
        let in_c = defined_in(&theirs.join("lib/libmpi.so.40"));
        let is_public = |name: &str| {
            let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
            starts(&["MPI_", "PMPI_", "MPIX_", "PMPIX_", "OMPI_C_"]) && in_c.contains_key(name)
                || starts(&["ompi_"]) && header.contains(name)
                || starts(&["mpi_", "pmpi_", "mpix_", "pmpix_"]) && name.ends_with('_')
                || starts(&["__mpi_", "ompi_f08_"])
        };
        let mut wrong = all_in(&theirs.join("lib"));
        wrong.retain(|name, size| is_public(name) && ours.get(name) != Some(size));
        assert!(wrong.is_empty(), "{wrong:?}");
    }
}

#[test]
fn fortran_programs() {
    let Some(theirs) = installation(4) else { return skip(NEEDED) };
    let f08 = || vec!["-DMODULE=mpi_f08", "-DHAS_HANDLE_TYPES"];
    // For the programs that call what Open MPI 4 lacks.
    let ours = format!("-L{}", libraries().display());
    let later = format!("--include={}", installation(5).unwrap().join("include/mpi.h").display());
    let programs: [(&[&str], Vec<&str>); 8] = [
        (&["include_file.f"], vec![&ours]),
        (&["callbacks.f90"], vec![]),
        (&["callbacks.f90"], vec!["-fno-pie", "-no-pie"]),
        (&["handles.F90"], vec!["-DMODULE=mpi"]),
        (&["handles.F90"], f08()),
        (&["mixed.f90", "mixed.c"], vec![&ours, &later]),
        (&["flags.F90", "sentinels.F90"], vec![]),
        (&["flags.F90", "sentinels.F90"], f08()),
    ];
    for (files, mut flags) in programs.into_iter().filter(|_| has_tool("gfortran")) {
        let sources = ["check.f90"].iter().chain(files).map(|file| xtask::root().join("tests/fortran").join(file));
        flags.push("-fallow-argument-mismatch");
        let folder = TempDir::new().unwrap();
        assert_eq!(
            launch(&build(&folder, "gfortran", &theirs, &flags, &Vec::from_iter(sources)), &["-n", "3"]),
            "",
            "{files:?}"
        );
    }
}

#[test]
fn a_cxx_program_that_binds_everything_at_load() {
    let Some(theirs) = installation(4) else { return skip(NEEDED) };
    if has_tool("c++") {
        let (folder, source) = (TempDir::new().unwrap(), xtask::root().join("tests/project/name.cpp"));
        let program = build(&folder, "c++", &theirs, &["-Wl,-z,now", "-l:libmpi_cxx.so.40"], &[source]);
        assert_eq!(launch(&program, &["-n", "2"]), "Tutti 2\n");
        let verdict = run(command("tutti").arg("info").arg(program)).succeeded().stdout;
        assert!(verdict.contains("can run on Tutti") && verdict.contains("open_mpi/libmpi_cxx.so.40"), "{verdict}");
    }
}

#[test]
fn one_job_has_a_rank_of_each_abi() {
    for name in ["point_to_point", "collectives", "windows", "files"] {
        let Some(mpicc) = mpicc(5, &libraries()) else { return skip(NEEDED) };
        let source = xtask::root().join(format!("tests/c/{name}.c"));
        let theirs = compile_with(mpicc, "mixed", &source);
        let mut mpiexec = command("mpiexec");
        run(mpiexec.arg(theirs).arg(":").arg(compile(&source)).arg(":").arg(compile_for(Abi::Standard, &source)))
            .succeeded();
    }
}
