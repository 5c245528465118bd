//! `tutti`: questions about the installation and its jobs, and a way to put other programs on it.

mod doctor;
mod machine;
mod program;
mod report;
mod status;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tutti_boot::status::Question;
use tutti_core::Settings;
use tutti_core::settings::TABLE;
use tutti_core::tool::{EVENT_TYPES, VARIABLES};
use tutti_places::Places;

/// The layout from which the man page is made.
const HELP: &str = "{name} - {about}\n\nUsage:\n  {usage}\n\n{all-args}";

/// Questions about Tutti and its jobs, and a way to put other programs on it
#[derive(Parser)]
#[command(name = "tutti", bin_name = "tutti", version, help_template = HELP)]
enum Command {
    /// Print the version, the machine, the settings, and the variables and events of MPI_T
    Info {
        /// Instead, say whether this program, which was built against another MPI library, can run on Tutti
        program: Option<PathBuf>,
    },
    /// Run a command with Tutti in place of MPICH, Intel MPI, Open MPI and any library of the standard ABI
    Run {
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Say what the ranks of your jobs on this host are doing
    Status {
        /// Ask only the mpiexec with this process id
        pid: Option<u32>,
        /// Show the stack of each, even if it is not in MPI
        #[arg(long)]
        stacks: bool,
    },
    /// Say for each host what a job would run on and what would slow it, and time a message between hosts
    Doctor {
        /// The flags of mpiexec that give the hosts and reach them
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<OsString>,
    },
    #[command(hide = true)]
    Examine {
        #[arg(long)]
        one_machine: bool,
    },
    /// Print the profile of a trace
    Report {
        #[arg(value_name = "FILE.json")]
        trace: PathBuf,
        /// Also write a page with its timeline
        #[arg(long, value_name = "OUT")]
        html: Option<PathBuf>,
    },
    /// Make a trace from the logs in FILE.json.logs, if mpiexec has not
    Merge {
        #[arg(value_name = "FILE.json")]
        trace: PathBuf,
    },
}

fn main() -> ExitCode {
    match Command::try_parse().map(run) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => eprintln!("tutti: {error:#}"),
        // A wrong command line ends with 1, like every other failure.
        Err(misuse) if misuse.use_stderr() => eprint!("{misuse}"),
        Err(help) => help.exit(),
    }
    ExitCode::FAILURE
}

fn run(command: Command) -> Result<()> {
    let text = match command {
        Command::Info { program: None } => info()?,
        Command::Info { program: Some(program) } => program::judge(&program)?,
        Command::Run { command } => match program::run(command[0].as_ref(), &command[1..])? {},
        Command::Status { pid, stacks } => {
            let question = if stacks { Question::Stacks } else { Question::Status };
            pid.map_or_else(|| status::of_all(question), |pid| status::of_one(question, pid))?
        }
        Command::Doctor { flags } => match doctor::start(&flags)? {},
        Command::Examine { one_machine } => doctor::examine(one_machine)?,
        Command::Report { trace, html } => report::make(&trace, html.as_deref())?,
        Command::Merge { trace } => {
            let mut places = Places::default();
            tutti_trace::merge(&trace, None, &mut |frames| places.caller(frames))
                .map(report::warn)
                .map(|()| String::new())?
        }
    };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

/// The tables are in Markdown, and the manual holds them as they are.
fn info() -> Result<String> {
    let (defaults, chosen) = (Settings::default(), Settings::from_env()?);
    let mut text = format!("Tutti {}, an implementation of MPI 5.0\n", env!("CARGO_PKG_VERSION"));
    for setting in TABLE.iter().filter(|setting| (setting.get)(&chosen) != (setting.get)(&defaults)) {
        text += &format!("The environment sets {} to {}.\n", setting.name, (setting.get)(&chosen).display());
    }
    text += &machine::describe(&chosen.machine.whole());
    let settings = TABLE.iter().map(|setting| {
        let values = Some((setting.words)().join(", ")).filter(|words| !words.is_empty());
        (
            setting.name,
            (setting.get)(&defaults).display().to_string(),
            values.unwrap_or(if setting.is_text { "text" } else { "a number" }.into()),
            setting.about,
        )
    });
    let variables =
        VARIABLES.iter().map(|row| (row.name, row.category.to_string(), row.measure.to_string(), row.about));
    let events = EVENT_TYPES.iter().map(|row| (row.name, row.category.to_string(), row.elements.join(", "), row.about));
    text += &table("Settings", "Default | Values", settings);
    text += &table("Performance variables", "Category | Class", variables);
    text += &table("Events", "Category | Elements", events);
    Ok(text)
}

fn table<'a>(title: &str, columns: &str, rows: impl Iterator<Item = (&'a str, String, String, &'a str)>) -> String {
    let rows: String =
        rows.map(|(name, first, second, about)| format!("| `{name}` | {first} | {second} | {about} |\n")).collect();
    format!("\n## {title}\n\n| Name | {columns} | Meaning |\n|---|---|---|---|\n{rows}")
}
