//! Compiles the generated headers, and holds them against MPICH's.
//!
//! The comparison needs MPICH's `mpi.h`: from Debian's `libmpich-dev`, or in the folder that `MPICH_INCLUDE` names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tutti_gen::{Abi, Value, constants, header};

const LAYOUT: &[&str] = &[
    "sizeof(MPI_Status)",
    "_Alignof(MPI_Status)",
    "offsetof(MPI_Status, MPI_SOURCE)",
    "offsetof(MPI_Status, MPI_TAG)",
    "offsetof(MPI_Status, MPI_ERROR)",
    "sizeof(MPI_T_cb_safety)",
    "sizeof(MPI_T_source_order)",
    "_Generic((MPI_Aint)0, long: 1, long long: 2)",
    "_Generic((MPI_Count)0, long: 1, long long: 2)",
    "_Generic((MPI_Offset)0, long: 1, long long: 2)",
];

const FORTRAN_LAYOUT: &[&str] = &[
    "sizeof(MPI_Fint)",
    "sizeof(MPI_F08_status)",
    "offsetof(MPI_F08_status, MPI_SOURCE)",
    "offsetof(MPI_F08_status, MPI_TAG)",
    "offsetof(MPI_F08_status, MPI_ERROR)",
];

/// A new folder that holds our header.
fn folder(test: &str, abi: Abi) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{test}-{abi:?}"));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("mpi.h"), header(abi)).unwrap();
    folder
}

/// Runs a command for at most a minute, and returns its output or its complaints.
fn run(folder: &Path, command: &[&str]) -> Result<String, String> {
    let output = Command::new("timeout").arg("60").args(command).current_dir(folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// The values of `expressions` in a program that is built with `flags`.
fn evaluate(folder: &Path, flags: &[&str], expressions: &[String]) -> BTreeMap<String, String> {
    let prints: String = expressions.iter().map(|each| format!("printf(\"%ld\\n\", (long)({each}));\n")).collect();
    let program = format!("#include <stddef.h>\n#include <stdio.h>\n#include <mpi.h>\nint main(void) {{\n{prints}}}\n");
    fs::write(folder.join("values.c"), program).unwrap();
    run(folder, &[&["cc", "values.c", "-o", "values"], flags].concat()).unwrap();
    expressions.iter().cloned().zip(run(folder, &["./values"]).unwrap().lines().map(String::from)).collect()
}

fn mpich_include() -> Option<PathBuf> {
    let debian = format!("/usr/include/{}-linux-gnu/mpich", env::consts::ARCH);
    env::var_os("MPICH_INCLUDE").map(PathBuf::from).or_else(|| Some(PathBuf::from(debian)).filter(|path| path.exists()))
}

fn compare_with_mpich(abi: Abi) {
    let Some(include) = mpich_include().filter(|path| abi == Abi::Mpich || path.join("mpi_abi.h").exists()) else {
        return eprintln!("skipped: the comparison of the {abi:?} ABI, for want of MPICH's header");
    };
    let folder = folder("compare", abi);
    let flags = ["-I", include.to_str().unwrap(), if abi == Abi::Mpich { "-UMPI_ABI" } else { "-DMPI_ABI" }];
    fs::write(folder.join("empty.c"), "#include <mpi.h>\n").unwrap();
    let theirs = run(&folder, &[&["cc", "-E", "-dD", "empty.c"], &flags[..]].concat()).unwrap();
    let words: Vec<_> = theirs.split(|c: char| !c.is_alphanumeric() && c != '_').collect();

    // An MPICH from before MPI 5.0 lacks some constants, and has null for the types that it was built without.
    let is_current = evaluate(&folder, &flags, &["MPI_VERSION".into()])["MPI_VERSION"] == "5";
    let numbers = constants(abi).into_iter().filter(|each| matches!(each.value, Value::Number(_)));
    let names =
        numbers.map(|each| each.name).filter(|name| is_current || words.contains(name) && !name.ends_with("VERSION"));
    let mut expressions: Vec<_> = names.flat_map(|name| [name.into(), format!("sizeof({name})")]).collect();
    let fortran = if abi == Abi::Mpich { FORTRAN_LAYOUT } else { &[] };
    expressions.extend(LAYOUT.iter().chain(fortran).map(|&each| each.to_owned()));

    let (ours, mut expected) = (evaluate(&folder, &["-I."], &expressions), evaluate(&folder, &flags, &expressions));
    let null = ours["MPI_DATATYPE_NULL"].clone();
    expected.retain(|name, value| ours[name] != *value && (is_current || *value != null));
    assert!(expected.is_empty(), "MPICH has other values: {expected:?}");

    if is_current {
        redeclare_procedures(&folder, &flags, abi);
    }
}

/// Puts our prototypes after MPICH's: C refuses a second declaration of a function with another type.
fn redeclare_procedures(folder: &Path, flags: &[&str], abi: Abi) {
    let redeclare = |line: &str| {
        let name = line.split([' ', '(']).nth(1).filter(|name| name.starts_with("PMPI_"))?;
        Some(format!("#undef {name}\n{line}\n"))
    };
    let prototypes: String = header(abi).lines().filter_map(redeclare).collect();
    assert!(prototypes.contains("PMPI_Send_c("));
    fs::write(folder.join("again.c"), format!("#include <mpi.h>\n{prototypes}")).unwrap();
    run(folder, &[&["cc", "-fsyntax-only", "again.c"], flags].concat()).unwrap_or_else(|errors| panic!("{errors}"));
}

#[test]
fn mpich_abi_matches_mpich() {
    compare_with_mpich(Abi::Mpich);
}

#[test]
fn standard_abi_matches_mpich() {
    compare_with_mpich(Abi::Standard);
}

#[test]
fn headers_compile_in_every_dialect() {
    for abi in [Abi::Mpich, Abi::Standard] {
        let folder = folder("dialects", abi);
        let uses: String = constants(abi).iter().map(|each| format!("(void){};\n", each.name)).collect();
        fs::write(folder.join("use.c"), format!("#include \"mpi.h\"\nint main(void) {{\n{uses}return 0;\n}}\n"))
            .unwrap();
        for dialect in ["c89", "c99", "c11", "c2x", "c++98", "c++11", "c++20"] {
            let (compiler, standard) = (if dialect.contains('+') { "c++" } else { "cc" }, format!("-std={dialect}"));
            let strict = [compiler, &standard, "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "use.c"];
            run(&folder, &strict).unwrap_or_else(|errors| panic!("{abi:?} in {dialect}: {errors}"));
        }
    }
}
