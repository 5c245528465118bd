//! `mpijavac`: runs `javac` with `mpi.jar` on the class path.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

const CLASS_PATH_FLAGS: [&str; 3] = ["-cp", "-classpath", "--class-path"];
const SHOW_FLAGS: [&str; 4] = ["-show", "--show", "-showme", "--showme"];

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("mpijavac: {error:#}");
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    let program = env::current_exe().context("cannot find the installation")?;
    let prefix = program.ancestors().nth(2).context("the wrapper is not in an installation's bin folder")?;

    // As in javac, the last flag overrides the others, and any flag the variable.
    let mut class_path = env::var_os("CLASSPATH").unwrap_or_else(|| ".".into());
    let (mut shows, mut others, mut arguments) = (false, Vec::new(), env::args_os().skip(1));
    while let Some(argument) = arguments.next() {
        let text = argument.to_str().unwrap_or_default();
        if CLASS_PATH_FLAGS.contains(&text) {
            class_path = arguments.next().with_context(|| format!("{text} needs a class path"))?;
        } else if let Some(path) = text.strip_prefix("--class-path=") {
            class_path = path.into();
        } else if SHOW_FLAGS.contains(&text) {
            shows = true;
        } else {
            others.push(argument);
        }
    }
    let class_path = OsString::from_iter([prefix.join("lib/mpi.jar").into(), ":".into(), class_path]);
    let command = [vec!["javac".into(), "-cp".into(), class_path], others].concat();
    if shows {
        return Ok(writeln!(io::stdout(), "{}", shell_words::join(command.iter().map(|word| word.to_string_lossy())))?);
    }
    Err(Command::new(&command[0]).args(&command[1..]).exec()).context("cannot run 'javac'")
}
