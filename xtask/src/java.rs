//! Builds `mpi.jar` from `bindings/java`.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tutti_gen::{Abi, Constant, Value};

use crate::Profile;

/// The oldest Java that the package runs on.
const RELEASE: &str = "17";

/// Brings `mpi.jar` up to date in Cargo's folder for `profile`. Returns false if that needs a JDK and there is none.
pub fn build(profile: Profile) -> Result<bool> {
    let mut sources: Vec<PathBuf> = Vec::new();
    for entry in fs::read_dir(crate::root().join("bindings/java/mpi"))? {
        sources.push(entry?.path());
    }
    sources.sort();
    let (constants, mut hasher) = (constants(), DefaultHasher::new());
    (&constants, sources.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?).hash(&mut hasher);
    let digest = hasher.finish().to_string();

    let folder = crate::target().join(profile.folder());
    let (jar, stamp) = (folder.join("mpi.jar"), folder.join("mpi.jar.digest"));
    if jar.exists() && fs::read_to_string(&stamp).is_ok_and(|built| built == digest) {
        return Ok(true);
    }
    if !has_jdk() {
        return Ok(false);
    }
    // Several tests may install at once.
    let scratch = folder.join(format!("java-{}", std::process::id()));
    fs::create_dir_all(&scratch)?;
    fs::write(scratch.join("Abi.java"), constants)?;
    let built = compile(&sources, &scratch, profile).and_then(|draft| Ok(fs::rename(draft, jar)?));
    fs::remove_dir_all(scratch)?;
    built?;
    fs::write(stamp, digest)?;
    Ok(true)
}

/// Whether the `PATH` has a `javac` that is new enough.
pub fn has_jdk() -> bool {
    Command::new("javac").args(["--release", RELEASE, "-version"]).output().is_ok_and(|output| output.status.success())
}

fn compile(sources: &[PathBuf], scratch: &Path, profile: Profile) -> Result<PathBuf> {
    let mut javac = Command::new("javac");
    // Linking concatenations at run time would add tens of milliseconds to each rank's start.
    javac.args(["--release", RELEASE, "-XDstringConcat=inline", "-Xlint:all", "-d", "classes", "Abi.java"]);
    // A warning that a later JDK brings must not stop a user's installation.
    javac.args((profile == Profile::Dev).then_some("-Werror"));
    crate::run(javac.args(sources).env_remove("CLASSPATH").current_dir(scratch))?;
    crate::run(Command::new("jar").args(["--create", "--file=mpi.jar", "-C", "classes", "."]).current_dir(scratch))?;
    Ok(scratch.join("mpi.jar"))
}

/// The class that has the numeric constants of `libmpi.so.12`, under their C names.
fn constants() -> String {
    let field = |Constant { name, value, .. }| match value {
        Value::Number(number) => Some(format!("    static final int {name} = {number};\n")),
        _ => None,
    };
    let fields: String = tutti_gen::constants(Abi::Mpich).into_iter().filter_map(field).collect();
    format!("package mpi;\n\nfinal class Abi {{\n{fields}}}\n")
}
