//! `mpiexec`: starts the ranks of a job, serves them PMI-1, carries their output and sees them end.
//!
//! [`options`] reads the command line, and [`job`] is the one loop that decides everything. It gives orders to a
//! [`hosts::site`], which runs the [`ranks`] of this host and passes the rest to an [`hosts::agent`] on each other host.
//! [`worlds`], [`placement`], [`pmi`] and [`output::lines`] hold the rules, and touch no descriptor.

mod cause;
mod events;
mod hosts;
mod input;
mod inquiry;
mod job;
mod message;
mod mpir;
mod options;
mod output;
mod pid_file;
mod placement;
mod plan;
mod pmi;
mod ranks;
mod signals;
mod terminal;
mod textfile;
mod trace;
mod worlds;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::options::Request;

/// The status for a bad command line.
const USAGE_ERROR: u8 = 2;

fn main() -> ExitCode {
    let outcome = match options::parse(std::env::args_os().skip(1)) {
        Ok(Request::Run(options)) if options.is_dry_run => plan::describe(&options).and_then(|plan| print(&plan)),
        Ok(Request::Run(options)) => job::run(&options),
        Ok(Request::Agent { is_in_step }) => hosts::agent::run(is_in_step),
        Ok(Request::Print(text)) => print(&text),
        Err(error) => return complain(&format!("{error:#} (see mpiexec --help)"), USAGE_ERROR),
    };
    match outcome {
        Ok(status) => status.into(),
        Err(error) => complain(&format!("{error:#}"), 1),
    }
}

fn print(text: &str) -> Result<u8> {
    io::stdout().write_all(text.as_bytes())?;
    Ok(0)
}

fn complain(message: &str, status: u8) -> ExitCode {
    // If standard error is gone too, the status is all that is left to say.
    let _ = io::stderr().write_all(format!("mpiexec: {message}\n").as_bytes());
    status.into()
}
