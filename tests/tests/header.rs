//! Compiles the generated headers, and holds them against MPICH's.
//!
//! The comparison takes MPICH 5's headers if they are there. Debian's `libmpich-dev` does for the MPICH ABI alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{env, fs};

use tempfile::TempDir;
use tutti_gen::{Abi, Value, constants, header};
use tutti_tests::{command, exports, has_tool, mpich_5, run, skip};

const LAYOUT: &[&str] = &[
    "sizeof(MPI_Status)",
    "_Alignof(MPI_Status)",
    "offsetof(MPI_Status, MPI_SOURCE)",
    "offsetof(MPI_Status, MPI_TAG)",
    "offsetof(MPI_Status, MPI_ERROR)",
    "sizeof(MPI_T_cb_safety)",
    "sizeof(MPI_T_source_order)",
    "sizeof(MPI_Aint)",
    "sizeof(MPI_Count)",
    "sizeof(MPI_Offset)",
    "sizeof(MPI_Comm)",
    "sizeof(MPI_File)",
];

/// Which of C's 64-bit types these are has changed between MPICH's releases, with no effect on a call.
const SPELLINGS: &[&str] = &[
    "_Generic((MPI_Aint)0, long: 1, long long: 2)",
    "_Generic((MPI_Count)0, long: 1, long long: 2)",
    "_Generic((MPI_Offset)0, long: 1, long long: 2)",
];

/// What all libraries of the MPICH ABI define.
const FAMILY: &[&str] = &[
    "MPICH",
    "MPICH_NAME",
    "MPICH_NUMVERSION",
    "MPICH_CALC_VERSION(4, 3, 2, MPICH_RELEASE_TYPE_RC, 1)",
    "ROMIO_VERSION",
];

const FORTRAN_LAYOUT: &[&str] = &[
    "sizeof(MPI_Fint)",
    "sizeof(MPI_F08_status)",
    "offsetof(MPI_F08_status, MPI_SOURCE)",
    "offsetof(MPI_F08_status, MPI_TAG)",
    "offsetof(MPI_F08_status, MPI_ERROR)",
];

/// What Fortran programs of the MPICH ABI import from the C library.
const FOR_FORTRAN: &[&str] = &[
    "MPIR_C_MPI_UNWEIGHTED",
    "MPIR_C_MPI_WEIGHTS_EMPTY",
    "MPIR_F08_MPI_BOTTOM",
    "MPIR_F08_MPI_IN_PLACE",
    "MPIR_F08_MPI_STATUSES_IGNORE_OBJ",
    "MPIR_F08_MPI_STATUS_IGNORE_OBJ",
    "MPIR_fortran_false",
    "MPIR_fortran_true",
];

/// What `fgmpi.h` declares.
const FOR_FGMPI: &[&str] = &[
    "FGmpiexec",
    "MPIX_Get_collocated_size",
    "MPIX_Get_collocated_startrank",
    "MPIX_Get_n_size",
    "MPIX_Usleep",
    "MPIX_Yield",
];

/// A new folder that holds our header.
fn folder(abi: Abi) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("mpi.h"), header(abi)).unwrap();
    folder
}

/// Gives `source` to the C compiler, and returns what that prints.
fn cc(folder: &TempDir, flags: &[&str], source: &str) -> String {
    let file = folder.path().join("source.c");
    fs::write(&file, source).unwrap();
    run(command("cc").args(flags).arg(file).arg("-I").arg(folder.path())).succeeded().stdout
}

/// The values of `expressions` in a program that is built with `flags`.
fn evaluate(folder: &TempDir, flags: &[&str], expressions: &[String]) -> BTreeMap<String, String> {
    let prints: String = expressions.iter().map(|each| format!("printf(\"%ld\\n\", (long)({each}));\n")).collect();
    let source = format!("#include <stddef.h>\n#include <stdio.h>\n#include <mpi.h>\nint main(void) {{\n{prints}}}\n");
    let program = folder.path().join("values");
    cc(folder, &[flags, &["-o", program.to_str().unwrap()]].concat(), &source);
    expressions.iter().cloned().zip(run(&mut command(program)).succeeded().stdout.lines().map(String::from)).collect()
}

fn mpich_include() -> Option<PathBuf> {
    let debian = format!("/usr/include/{}-linux-gnu/mpich", env::consts::ARCH);
    mpich_5().map(|prefix| prefix.join("include")).or_else(|| Some(PathBuf::from(debian)).filter(|path| path.exists()))
}

fn compare(abi: Abi, flags: &[&str]) {
    let folder = folder(abi);
    let theirs = cc(&folder, &[flags, &["-E", "-dD"]].concat(), "#include <mpi.h>\n");
    let words: BTreeSet<_> = theirs.split(|c: char| !c.is_alphanumeric() && c != '_').collect();

    // An MPICH from before MPI 5.0 lacks some constants, numbers its extensions differently, and has null for the
    // types that it was built without.
    let is_current = evaluate(&folder, flags, &["MPI_VERSION".into()])["MPI_VERSION"] == "5";
    let is_comparable =
        |name: &&str| is_current || words.contains(name) && !name.ends_with("VERSION") && !name.starts_with("MPIX_");
    let constants = constants(abi);
    let numbers = constants.iter().filter(|each| matches!(each.value, Value::Number(_)));
    let names = numbers.map(|each| each.name).filter(|name| is_comparable(name) && *name != "MPIX_SUM_EXACT");
    let mut expressions: Vec<_> = names.clone().map(String::from).collect();
    if is_current {
        expressions
            .extend(names.map(|name| format!("sizeof({name})")).chain(SPELLINGS.iter().map(|&each| each.into())));
    }
    if is_current && abi == Abi::Mpich {
        expressions.extend(FAMILY.iter().map(|&each| each.into()));
    }
    let fortran = if abi == Abi::Mpich { FORTRAN_LAYOUT } else { &[] };
    expressions.extend(LAYOUT.iter().chain(fortran).map(|&each| each.to_owned()));

    let (ours, mut differing) = (evaluate(&folder, &[], &expressions), evaluate(&folder, flags, &expressions));
    differing.retain(|name, value| ours[name] != *value && (is_current || *value != ours["MPI_DATATYPE_NULL"]));
    assert!(differing.is_empty(), "MPICH has other values: {differing:?}");

    // C refuses a second declaration of a function with another type.
    if is_current {
        // MPICH 5.0 predates the erratum that gave these an `int` count, and a twin, in the standard ABI.
        let is_amended =
            |name: &str| abi == Abi::Standard && (name.ends_with("Psend_init") || name.ends_with("Precv_init"));
        let again: String = prototypes(&header(abi))
            .filter(|(name, _)| !is_amended(name) && !name.ends_with("MPIX_Request_on_complete"))
            .map(|(name, line)| format!("#undef {name}\n{line}\n"))
            .collect();
        cc(&folder, &[flags, &["-fsyntax-only"]].concat(), &format!("#include <mpi.h>\n{again}"));
    }
}

/// The name and the line of each function in a header.
fn prototypes(header: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = header.lines().filter(|line| line.ends_with(");") && !line.starts_with(['t', ' ']));
    lines.filter_map(|line| Some((line.split([' ', '(']).nth(1)?, line)))
}

#[test]
fn abis_match_mpich() {
    let Some(include) = mpich_include() else { return skip("MPICH's mpi.h") };
    let path = format!("-I{}", include.display());
    compare(Abi::Mpich, &[&path]);
    if include.join("mpi_abi.h").exists() {
        compare(Abi::Standard, &[&path, "-DMPI_ABI"]);
    }
}

#[test]
fn headers_compile_in_every_dialect() {
    if !has_tool("c++") {
        return;
    }
    for abi in [Abi::Mpich, Abi::Standard] {
        let uses: String = constants(abi).iter().map(|each| format!("(void){};\n", each.name)).collect();
        let (folder, source) = (folder(abi), format!("#include <mpi.h>\nint main(void) {{\n{uses}return 0;\n}}\n"));
        for dialect in ["c89", "c99", "c11", "c2x", "c++98", "c++11", "c++20"] {
            let (language, standard) = (if dialect.contains('+') { "-xc++" } else { "-xc" }, format!("-std={dialect}"));
            cc(&folder, &[language, &standard, "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"], &source);
        }
    }
}

#[test]
fn each_library_exports_what_its_header_declares() {
    for (abi, undeclared) in [(Abi::Mpich, FOR_FORTRAN), (Abi::Standard, &[])] {
        let header = header(abi);
        let variables = constants(abi).into_iter().filter(|each| matches!(each.value, Value::Variable));
        let names = prototypes(&header).map(|(name, _)| name).chain(variables.map(|each| each.name));
        let expected: BTreeSet<_> =
            names.chain(undeclared.iter().chain(FOR_FGMPI).copied()).map(String::from).collect();
        assert!(expected.contains("PMPI_Send_c"));
        let mut exported = exports(abi);
        exported.retain(|name| abi != Abi::Mpich || !name.starts_with("tutti_fortran_"));
        exported.retain(|name| !name.starts_with("tutti_fine_"));
        assert_eq!(&exported ^ &expected, BTreeSet::new());
    }
}
