//! `cargo xtask bench extensions`: what exact sums, sleeping in an event loop and `--profile` cost.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use xtask::{Profile, cargo, install, root, run, target};

pub fn bench() -> Result<()> {
    let (prefix, programs) = (target().join("release/tutti"), target().join("release/programs"));
    install(&prefix, Profile::Release, xtask::Scope::OneAbi)?;
    run(cargo("build").args(["--release", "--package=tutti-mpi", "--example=awaiting"]))?;
    std::fs::create_dir_all(&programs)?;
    let compile = |name: &str| -> Result<PathBuf> {
        let (source, program) = (root().join("bench").join(name).with_extension("c"), programs.join(name));
        run(Command::new(prefix.join("bin/mpicc")).args(["-O2", "-o"]).args([&program, &source])).map(|()| program)
    };
    let (extensions, profiled) = (compile("extensions")?, compile("profiled")?);
    let jobs = [
        (&["-n", "2"][..], &extensions),
        (&["-n", "4"], &extensions),
        (&["-n", "2"], &target().join("release/examples/awaiting")),
        (&["-n", "1"], &profiled),
        (&["-n", "1", "--profile"], &profiled),
    ];
    jobs.into_iter().try_for_each(|(flags, program)| {
        run(Command::new(prefix.join("bin/mpiexec")).args(["--timeout", "120"]).args(flags).arg(program))
    })
}
