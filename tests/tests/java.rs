//! The Java package: the programs of `tests/java`, the example, and the ways in which `java` and `javac` find the jar.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;
use tutti_tests::{command, compile, prefix, run, skip};

/// The folder of all the compiled programs. Without a JDK, the calling test is recorded as skipped.
fn classes() -> Option<&'static Path> {
    static CLASSES: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        xtask::java::has_jdk().then(|| {
            let (root, classes) = (xtask::root(), xtask::target().join("debug/programs/java"));
            let mut javac = command("mpijavac");
            javac.args(["-Xlint:all", "-Werror", "-d"]).arg(&classes);
            javac.args(fs::read_dir(root.join("tests/java")).unwrap().map(|entry| entry.unwrap().path()));
            run(javac.args([root.join("examples/Heat.java"), root.join("bench/PingPong.java")])).succeeded();
            classes
        })
    });
    if CLASSES.is_none() {
        skip("JDK 17");
    }
    CLASSES.as_deref()
}

fn java(prefix: &Path, ranks: &str) -> Command {
    let mut mpiexec = command(prefix.join("bin/mpiexec"));
    mpiexec.args(["-n", ranks, "java"]).env_remove("CLASSPATH");
    mpiexec
}

macro_rules! programs {
    ($($test:ident: $class:literal on $ranks:literal,)*) => {$(
        #[test]
        fn $test() {
            let Some(classes) = classes() else { return };
            let outcome = run(java(prefix(), $ranks).args(["-Xcheck:jni", "-cp"]).arg(classes).arg($class)).succeeded();
            // The checker of native calls writes its warnings here too.
            assert_eq!(outcome.stdout, "ok\n");
        }
    )*};
}

programs! {
    buffers: "Buffers" on "2",
    collectives: "Collectives" on "3",
    communicators: "Communicators" on "4",
    datatypes: "Datatypes" on "1",
    files: "Files" on "2",
    idioms: "Idioms" on "2",
    messages: "Messages" on "2",
    processes: "Processes" on "2",
    windows: "Windows" on "2",
}

#[test]
fn heat_gives_the_answer_of_c() {
    let Some(classes) = classes() else { return };
    let expected = run(command(compile(&xtask::root().join("examples/heat.c"))).arg("50")).succeeded().stdout;
    for ranks in ["1", "4"] {
        assert_eq!(
            run(java(prefix(), ranks).arg("-cp").arg(classes).args(["Heat", "50"])).succeeded().stdout,
            expected
        );
    }
}

#[test]
fn a_moved_installation_adds_its_jar_to_any_class_path() {
    let Some(classes) = classes() else { return };
    let folder = TempDir::new().unwrap();
    let (moved, jar, source) = ["a moved tree", "heat.jar", "User.java"].map(|name| folder.path().join(name)).into();
    run(command("cp").arg("-a").args([prefix(), &moved])).succeeded();
    run(command("jar").arg("-cfe").arg(&jar).args(["Heat", "-C"]).arg(classes).arg("Heat.class")).succeeded();
    for mpiexec in [
        java(&moved, "2").arg("-jar").arg(&jar),
        java(&moved, "2").env("CLASSPATH", &jar).arg("Heat"),
        command(moved.join("bin/mpiexec")).arg("-wdir").arg(classes).args(["java", "Heat"]).env_remove("CLASSPATH"),
    ] {
        assert!(run(mpiexec.arg("8")).succeeded().stdout.ends_with(": ok\n"));
    }

    fs::write(&source, "class User { Heat heat; mpi.Comm comm; }").unwrap();
    let mpijavac = || command(moved.join("bin/mpijavac"));
    run(mpijavac().arg("-cp").arg(&jar).arg(&source)).succeeded();
    run(mpijavac().env("CLASSPATH", &jar).arg(&source)).succeeded();
    let shown = run(mpijavac().args(["-show", "--class-path=own", "A.java"])).succeeded().stdout;
    assert_eq!(shown, format!("javac -cp '{}/lib/mpi.jar:own' A.java\n", moved.display()));
}
