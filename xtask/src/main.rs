//! `cargo xtask`: install Tutti, try a program on it, test it, time it, or pack it.

mod extensions;
mod languages;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail, ensure};
use lexopt::prelude::*;
use xtask::{Profile, Scope, cargo, install, root, run, skips, target};

const USAGE: &str = "\
Usage: cargo xtask install --prefix DIR [--dev [--abi]]  build, and install a tree that can be moved
       cargo xtask run [-n N] [--release] FILE [ARG...]  compile a C, C++ or Fortran file and run it on N ranks
       cargo xtask test [--no-skip]                      run every test
       cargo xtask lab                                   test on verbs and NFS, in an emulated machine
       cargo xtask dist [--out DIR]                      make a tarball and a wheel
       cargo xtask bench [GROUP...]                      time Tutti beside other libraries (see its --help)
       cargo xtask bench extensions                      time exact sums, sleeping in an event loop, and --profile
       cargo xtask bench languages                       time a ping-pong from each language
       cargo xtask bench scaling                         count what calls cost on up to 12,800 simulated ranks
       cargo xtask conformance SUITE [TEST...]           run MPICH's or mpi4py's tests (see its --help)

--dev      build quickly and with debug assertions, not for speed, and leave out the other ABIs; the default of run
--release  build for speed, which takes minutes; the default of install
--abi      with --dev, build the libraries of the standard ABI and of Open MPI's too
--no-skip  fail if a test could not run for want of a tool";

fn main() -> ExitCode {
    let Err(error) = dispatch(lexopt::Parser::from_env()) else { return ExitCode::SUCCESS };
    eprintln!("xtask: {error:#}");
    ExitCode::FAILURE
}

fn dispatch(mut parser: lexopt::Parser) -> Result<()> {
    let task = parser.value().unwrap_or_default().string()?;
    if matches!(task.as_str(), "bench" | "conformance" | "dist") {
        let arguments = Vec::from_iter(parser.raw_args()?);
        return match (task.as_str(), arguments.as_slice()) {
            ("bench", [only]) if only == "extensions" => extensions::bench(),
            ("bench", [only]) if only == "languages" => languages::bench(),
            ("bench", [only]) if only == "scaling" => run(cargo("run").args(["-p=tutti-io", "--example=scaling"])),
            _ => tool(&task, &arguments),
        };
    }
    let (mut prefix, mut ranks, mut may_skip, mut wants_abi) = (None, OsString::from("1"), true, false);
    let mut profile = if task == "run" { Profile::Dev } else { Profile::Release };
    while let Some(argument) = parser.next()? {
        match (task.as_str(), argument) {
            ("install", Long("prefix")) => prefix = Some(PathBuf::from(parser.value()?)),
            ("install" | "run", Long("dev")) => profile = Profile::Dev,
            ("install" | "run", Long("release")) => profile = Profile::Release,
            ("install", Long("abi")) => wants_abi = true,
            ("run", Short('n')) => ranks = parser.value()?,
            ("run", Value(source)) => return run_program(source.as_ref(), parser.raw_args()?, ranks, profile),
            ("test", Long("no-skip")) => may_skip = false,
            (_, argument) => bail!("{}\n\n{USAGE}", argument.unexpected()),
        }
    }
    match task.as_str() {
        "install" => {
            let scope = if wants_abi || profile == Profile::Release { Scope::Whole } else { Scope::OneAbi };
            install(&prefix.context("install needs --prefix DIR")?, profile, scope)
        }
        "run" => bail!("run needs a source file"),
        "test" => test(&mut cargo("test"), may_skip),
        "lab" => lab(),
        "help" | "--help" | "-h" => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("'{task}' is not a task\n\n{USAGE}"),
    }
}

/// Becomes the module of that name in `tools/`.
fn tool(name: &str, arguments: &[OsString]) -> Result<()> {
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", root()).args(["-B", "-m", &format!("tools.{name}")]).args(arguments);
    Err(python.exec()).with_context(|| format!("{name} needs python3, which cannot be run"))
}

fn run_program(source: &Path, arguments: lexopt::RawArgs, ranks: OsString, profile: Profile) -> Result<()> {
    let name = source.file_stem().filter(|_| source.is_file());
    let name = name.with_context(|| format!("{} is not a file", source.display()))?;
    let folder = target().join(profile.folder());
    let (prefix, programs) = (folder.join("tutti"), folder.join("programs"));
    std::fs::create_dir_all(&programs)?;
    let program = programs.join(name);
    let wrapper = match source.extension().unwrap_or_default().as_encoded_bytes() {
        b"c" => "bin/mpicc",
        [b'f' | b'F', ..] => "bin/mpifort",
        _ => "bin/mpicxx",
    };
    install(&prefix, profile, if wrapper == "bin/mpifort" { Scope::Fortran } else { Scope::C })?;
    // The modules of a Fortran program go beside it, and not into the working folder.
    let modules = if wrapper == "bin/mpifort" { &["-J".as_ref(), programs.as_os_str()][..] } else { &[] };
    run(Command::new(prefix.join(wrapper)).args(modules).args(["-O2", "-o"]).args([&program, source]).arg("-lm"))?;
    let error = Command::new(prefix.join("bin/mpiexec")).arg("-n").arg(ranks).arg(program).args(arguments).exec();
    Err(error).context("cannot run mpiexec")
}

fn lab() -> Result<()> {
    let guest = std::env::var_os("GUEST_PREFIX").map_or_else(|| target().join("lab"), PathBuf::from);
    if !guest.join("initrd").exists() {
        run(Command::new(root().join("tests/lab/fetch")).arg(guest))?;
    }
    test(cargo("test").arg("--test=lab").envs([("WHOLE_LAB", "1"), ("RUST_TEST_THREADS", "1")]), false)
}

fn test(cargo_test: &mut Command, may_skip: bool) -> Result<()> {
    skips::take()?;
    let tests = run(cargo_test.args(["--workspace", "--no-fail-fast"]));
    let skipped = skips::take()?;
    eprint!("{skipped}");
    tests?;
    ensure!(may_skip || skipped.is_empty(), "tests were skipped, which --no-skip forbids");
    Ok(())
}
