//! Programs that are compiled with Open MPI's own headers and modules, to run on Tutti's library of that ABI.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use tutti_gen::{Abi, Value};

use crate::{command, prefix_with, run};

/// What a test needs if [`installation`] gives nothing.
pub const NEEDED: &str = "Open MPI's headers (tests/open_mpi/fetch target/open_mpi)";
pub const VERSIONS: [usize; 2] = [4, 5];

/// The headers and libraries of this major version, which `tests/open_mpi/fetch` unpacks.
pub fn installation(version: usize) -> Option<PathBuf> {
    let folder = xtask::target().join("open_mpi");
    folder.join("complete").exists().then(|| folder.join(version.to_string()))
}

/// The folder of Tutti's libraries.
pub fn libraries() -> PathBuf {
    prefix_with(Abi::OpenMpi).join("lib/open_mpi")
}

/// A compiler that sees the header of `theirs`, with what MPI 3.0 removed.
pub fn with_header(compiler: &str, theirs: &Path) -> Command {
    let mut compiler = command(compiler);
    compiler
        .args(["-DOMPI_OMIT_MPI1_COMPAT_DECLS=0", "-Wno-deprecated-declarations", "-isystem"])
        .arg(theirs.join("include"));
    compiler
}

/// The names in that header.
pub fn words(theirs: &Path) -> BTreeSet<String> {
    let header =
        run(with_header("cc", theirs).args(["-E", "-dD"]).arg(theirs.join("include/mpi.h"))).succeeded().stdout;
    header.split(|letter: char| !letter.is_alphanumeric() && letter != '_').map(String::from).collect()
}

/// A C compiler that links to the libraries in `ours`. Its `mpi.h` is Open MPI's, and then what that lacks of MPI 5.0.
pub fn mpicc(version: usize, ours: &Path) -> Option<Command> {
    static FOLDERS: [OnceLock<PathBuf>; 2] = [const { OnceLock::new() }; 2];
    let theirs = installation(version)?;
    let folder = FOLDERS[version - VERSIONS[0]].get_or_init(|| {
        let folder = theirs.join("supplement");
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(folder.join("mpi.h"), supplement(&words(&theirs))))
            .unwrap();
        folder
    });
    let mut cc = with_header("cc", &theirs);
    // GCC takes that header's `MPI_UNWEIGHTED` for an array of no length.
    cc.args(["-Wno-stringop-overread", "-Wno-stringop-overflow", "-I"])
        .arg(folder)
        .arg(format!("-Wl,-rpath,{},--no-as-needed", ours.display()))
        .arg(ours.join("libmpi.so.40"));
    Some(cc)
}

fn supplement(known: &BTreeSet<String>) -> String {
    let mut text = format!("#pragma once\n#include_next <mpi.h>\n{}", include_str!("../open_mpi/later_types.h"));
    let objects = tutti_gen::objects(Abi::OpenMpi);
    for constant in tutti_gen::constants(Abi::OpenMpi).iter().filter(|constant| !known.contains(constant.name)) {
        let (name, c_type) = (constant.name, constant.c_type);
        match constant.value {
            Value::Number(number) => _ = writeln!(text, "#define {name} (({c_type}){number})"),
            Value::Object(object, _) => {
                let symbol = objects.iter().find(|each| each.name == object).unwrap().symbol();
                text.extend((!known.contains(&symbol)).then(|| format!("extern char {symbol};\n")));
                _ = writeln!(text, "#define {name} (({c_type})(void *)&{symbol})");
            }
            Value::Function(_) | Value::Variable => {}
        }
    }
    let is_new = |line: &&str| line.split([' ', '(']).nth(1).is_some_and(|name| !known.contains(name));
    text.extend(tutti_gen::prototypes(Abi::OpenMpi).split_inclusive('\n').filter(is_new));
    text
}
