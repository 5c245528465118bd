//! `tutti`: questions about the installation and its jobs, and a way to put other programs on it.

mod program;
mod report;
mod status;

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use tutti_core::Settings;
use tutti_core::settings::TABLE;
use tutti_core::tool::{EVENT_TYPES, VARIABLES};

const USAGE: &str = "\
Usage: tutti info            print the version, the settings, and the variables and events of MPI_T
       tutti info PROGRAM    say whether a program that was built against another MPI library can run on Tutti
       tutti run -- COMMAND  run a command with Tutti in place of any library of the same ABI
       tutti status [PID]    say what the ranks of your jobs on this host are doing, or those of one mpiexec
       tutti report FILE.json [--html OUT]
                             print the profile of a trace, and write a page with its timeline
       tutti merge FILE.json make a trace from the logs in FILE.json.logs, if mpiexec has not";

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("tutti: {error:#}");
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    let paths: Vec<_> = env::args_os().skip(1).map(PathBuf::from).collect();
    let words: Vec<_> = paths.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let text = match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["info"] => info()?,
        ["info" | "run", "--help" | "-h"] => format!("{USAGE}\n"),
        ["info", _] => program::judge(&paths[1])?,
        ["run"] | ["run", "--"] => bail!("run needs a command\n{USAGE}"),
        ["run", "--", ..] => match program::run(&paths[2], &paths[3..])? {},
        ["run", first, ..] if !first.starts_with('-') => match program::run(&paths[1], &paths[2..])? {},
        ["status"] => status::of_all()?,
        ["status", pid] => status::of_one(pid)?,
        ["report", _] => report::make(&paths[1], None)?,
        ["report", _, "--html", _] => report::make(&paths[1], Some(&paths[3]))?,
        ["report", "--html", _, _] => report::make(&paths[3], Some(&paths[2]))?,
        ["merge", _] => tutti_trace::merge(&paths[1], None).map(report::warn).map(|()| String::new())?,
        ["help" | "--help" | "-h"] => format!("{USAGE}\n"),
        _ => bail!("'{}' is not a command\n{USAGE}", words.join(" ")),
    };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

/// The tables are in Markdown, and the manual holds them as they are.
fn info() -> Result<String> {
    let (defaults, chosen) = (Settings::default(), Settings::from_env()?);
    let mut text = format!("Tutti {}, an implementation of MPI 5.0\n", env!("CARGO_PKG_VERSION"));
    for setting in TABLE.iter().filter(|setting| (setting.get)(&chosen) != (setting.get)(&defaults)) {
        text += &format!("The environment sets {} to {}.\n", setting.name, (setting.get)(&chosen));
    }
    let settings = TABLE.iter().map(|setting| {
        let values = Some((setting.words)().join(", ")).filter(|words| !words.is_empty());
        (
            setting.name,
            (setting.get)(&defaults),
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
