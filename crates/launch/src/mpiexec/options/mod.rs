//! The command line: the standard's `mpiexec` grammar with the flags of Open MPI, Hydra and Intel MPI.
//!
//! Those are long words after one dash or two, some with two values, in sections parted by `:`. No flag crate
//! reads that, so [a table](flags) does.

mod environment;
mod flags;
mod help;
mod settle;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tutti_boot::INITIAL_ERRHANDLER;
use tutti_boot::wire::ADOPT_FLAG;
use tutti_core::settings::{InitialErrhandler, likeliest};

pub use environment::Environment;

use crate::hosts::Policy;
use crate::hosts::list::Entry;
use crate::hosts::remote::{AGENT_FLAG, Kind, Remote, STEP_AGENT_FLAG, VERSION};
use crate::output::pattern::Pattern;
use crate::output::style::Style;
use crate::placement::Placement;
use crate::placement::rankfile::Slot;
use crate::placement::words::Extras;
use crate::textfile;
use crate::trace::Trace;
use flags::{GROUPS, REFUSED};

const LONGEST_PATIENCE: Duration = Duration::from_secs(86_400);

/// What the command line asks for.
pub enum Request {
    Run(Box<Options>),
    Agent { is_in_step: bool },
    Print(String),
}

/// A job as the user described it.
#[derive(Default)]
pub struct Options {
    pub sections: Vec<Section>,
    pub environment: Environment,
    pub placement: Placement,
    /// From a rank file, the CPUs of each rank.
    pub slots: Vec<Slot>,
    pub reports_bindings: bool,
    pub is_dry_run: bool,
    pub style: Style,
    /// The rank that gets standard input.
    pub reader: Option<u32>,
    /// Whether that rank is to be started under gdb.
    pub debugs_reader: bool,
    pub lists_statuses: bool,
    pub pid_file: Option<PathBuf>,
    pub timeout: Option<Duration>,
    pub grace: Option<Duration>,
    pub tolerance: Option<Tolerance>,
    pub trace: Option<Trace>,
    pub universe_size: Option<u32>,
    /// Whether that is the number of slots.
    pub counts_universe: bool,
    pub hosts: Vec<Entry>,
    pub policy: Policy,
    pub remote: Remote,
    /// Whether the job is the process that started us, which we serve on our standard input.
    pub adopt: bool,
}

impl Options {
    /// The rank that reads standard input, if it is gdb or runs under that.
    pub fn debugged(&self) -> Option<u32> {
        let (reader, mut end) = (self.reader?, 0);
        let section = self.sections.iter().find(|section| {
            end += section.ranks;
            reader < end
        })?;
        let is_gdb = section.command.first().is_some_and(|program| program.as_bytes().ends_with(b"gdb"));
        (self.debugs_reader || is_gdb).then_some(reader)
    }
}

/// How a job that outlives a rank ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Tolerance {
    /// As in Open MPI: with the survivors' status.
    Forgiving,
    /// As in MPICH: with that of the first to die.
    Remembering,
}

/// One program of the job.
#[derive(Default)]
pub struct Section {
    pub ranks: u32,
    /// The numbers of ranks that it can do with, if not just that one.
    soft: Option<String>,
    /// Where it runs, if not on the job's hosts.
    pub hosts: Vec<Entry>,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub environment: Environment,
    pub folder: Option<PathBuf>,
    /// Folders to search for the program ahead of `PATH`.
    pub search_path: Option<OsString>,
}

#[derive(Default)]
struct Parser {
    /// The words still to read, the next one last.
    words: Vec<OsString>,
    options: Options,
    section: Section,
    extras: Extras,
    /// For the programs that name none.
    folder: Option<PathBuf>,
    search_path: Option<OsString>,
    /// Open MPI's, by name.
    parameters: Vec<(String, String)>,
    launcher: Option<Kind>,
    /// Whether the latest flag had two dashes.
    has_two_dashes: bool,
    is_in_file: bool,
    /// Whether a config file has given the programs.
    has_read_file: bool,
    answer: Option<String>,
}

/// Reads the words that follow the launcher's name.
pub fn parse(words: impl DoubleEndedIterator<Item = OsString>) -> Result<Request> {
    let mut parser = Parser { words: words.rev().collect(), ..Parser::default() };
    match &parser.words[..] {
        [version, flag] if flag == AGENT_FLAG || flag == STEP_AGENT_FLAG => {
            ensure!(version == VERSION, "this host has Tutti {VERSION}, not {}", version.display());
            return Ok(Request::Agent { is_in_step: flag == STEP_AGENT_FLAG });
        }
        [flag] if flag == ADOPT_FLAG => {
            let sections = vec![Section { ranks: 1, ..Section::default() }];
            return Ok(Request::Run(Box::new(Options { sections, adopt: true, ..Options::default() })));
        }
        _ => {}
    }
    parser.options.reader = Some(0);
    parser.read_words()?;
    if let Some(text) = parser.answer {
        return Ok(Request::Print(text));
    }
    if !(parser.has_read_file && parser.section.command.is_empty()) {
        parser.end_section()?;
    }
    Ok(Request::Run(Box::new(parser.settle()?)))
}

impl Parser {
    fn read_words(&mut self) -> Result<()> {
        while self.answer.is_none()
            && let Some(word) = self.words.pop()
        {
            if word == ":" {
                self.end_section()?;
            } else if !self.section.command.is_empty() || !word.as_bytes().starts_with(b"-") {
                self.section.command.push(word);
            } else if word == "--" {
                self.section.command.extend(self.words.pop());
            } else {
                self.flag(&word)?;
            }
        }
        Ok(())
    }

    fn flag(&mut self, word: &OsStr) -> Result<()> {
        let (spelling, attached) = split_at_equals(word);
        let spelling = spelling.to_string_lossy();
        let matches =
            |names: &str| names.split(' ').any(|name| name.trim_start_matches('-') == spelling.trim_start_matches('-'));
        if let Some((_, advice)) = REFUSED.iter().find(|(names, _)| matches(names)) {
            bail!("{spelling} is not supported: {advice}");
        }
        let flags = || GROUPS.iter().flat_map(|(_, flags)| *flags);
        let flag = flags().find(|flag| matches(flag.names)).with_context(|| {
            let meant = likeliest(&spelling, flags().flat_map(|flag| flag.names.split(' ')));
            let hint = meant.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
            format!("unknown flag '{spelling}'{hint}")
        })?;
        ensure!(attached.is_none() || !flag.values.is_empty(), "{spelling} takes no value");
        self.words.extend(attached);
        self.has_two_dashes = spelling.starts_with("--");
        (flag.apply)(self).with_context(|| format!("{spelling} {}", flag.values))
    }

    /// Each line is a program with its flags, or flags for the next one, in a shell's words. A `\` continues it.
    fn config_file(&mut self) -> Result<()> {
        ensure!(!self.is_in_file, "a config file cannot name another");
        let (path, rest) = (PathBuf::from(self.value()?), std::mem::take(&mut self.words));
        (self.is_in_file, self.has_read_file) = (true, true);
        textfile::read(&path, |text| {
            let mut lines = textfile::lines(text).filter(|(_, line)| !line.starts_with('#'));
            while let Some((number, start)) = lines.next() {
                let mut line = start.to_owned();
                while line.ends_with('\\') {
                    line = format!("{line}\n{}", lines.next().unwrap_or_default().1);
                }
                self.config_line(&line).with_context(|| format!("line {number}"))?;
            }
            ensure!(!self.options.sections.is_empty(), "it names no program");
            Ok(())
        })?;
        (self.is_in_file, self.words) = (false, rest);
        Ok(())
    }

    fn config_line(&mut self, line: &str) -> Result<()> {
        // The indentation of a continued line is gone, and with it any space between two words.
        let words = shell_words::split(&line.replace("\\\n", " "))?;
        ensure!(
            !words.iter().any(|word| word.contains([char::REPLACEMENT_CHARACTER, '\0'])),
            "it is not text in UTF-8"
        );
        self.words = words.into_iter().rev().map(Into::into).collect();
        self.read_words()?;
        if self.section.command.is_empty() {
            ensure!(self.section.ranks == 0, "no program to run");
            return Ok(());
        }
        self.end_section()
    }

    fn tuning_file(&mut self) -> Result<()> {
        // A file that another library would look for in its own folders does not matter here.
        let sets_variables = |path: &str| {
            textfile::read(path.as_ref(), |text| Ok(text.split_whitespace().any(|word| word == "-x"))).unwrap_or(false)
        };
        ensure!(!self.text()?.split(',').any(sets_variables), "the file sets variables: give them with -x");
        Ok(())
    }

    fn end_section(&mut self) -> Result<()> {
        ensure!(!self.section.command.is_empty(), "no program to run");
        self.options.sections.push(std::mem::take(&mut self.section));
        Ok(())
    }

    fn value(&mut self) -> Result<OsString> {
        self.words.pop().context("a value is missing")
    }

    fn text(&mut self) -> Result<String> {
        Ok(self.value()?.to_string_lossy().into_owned())
    }

    fn count(&mut self) -> Result<u32> {
        count(&self.text()?)
    }

    fn seconds(&mut self) -> Result<Duration> {
        seconds(&self.text()?)
    }

    fn pattern(&mut self) -> Result<Pattern> {
        Pattern::parse(&self.value()?)
    }

    /// Reads `NAME VALUE`, or `NAME=VALUE`.
    fn assignment(&mut self) -> Result<(OsString, OsString)> {
        let (name, value) = variable(&self.value()?)?;
        Ok((name, value.map_or_else(|| self.value(), Ok)?))
    }

    fn export(&mut self, word: &OsStr) -> Result<()> {
        match variable(word)? {
            (name, Some(value)) => self.options.environment.variables.push((name, value)),
            (name, None) => self.options.environment.variables.extend(environment::inherited(&name)),
        }
        Ok(())
    }

    fn output_folder(&mut self) -> Result<()> {
        let word = self.value()?;
        let kept =
            [":nocopy", ":NOCOPY"].iter().find_map(|qualifier| word.as_bytes().strip_suffix(qualifier.as_bytes()));
        self.options.style.send_to_files(kept.map_or(&*word, OsStr::from_bytes).as_ref(), true)?;
        self.options.style.copies = kept.is_none();
        Ok(())
    }

    fn reader(&mut self) -> Result<()> {
        self.options.reader = match self.text()?.as_str() {
            "none" => None,
            text => Some(text.parse().ok().with_context(|| {
                format!("'{text}' is not one rank or none; let that rank broadcast it, or give each a file")
            })?),
        };
        Ok(())
    }

    fn debugger(&mut self) -> Result<()> {
        let rank = self.words.last().and_then(|word| word.to_str()?.parse().ok());
        self.words.pop_if(|_| rank.is_some());
        (self.options.reader, self.options.debugs_reader) = (Some(rank.unwrap_or(0)), true);
        Ok(())
    }

    fn initial_errhandler(&mut self) -> Result<()> {
        let name = self.text()?;
        ensure!(
            name.parse::<InitialErrhandler>().is_ok(),
            "'{name}' is not mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return"
        );
        self.set(INITIAL_ERRHANDLER, name)
    }

    fn universe_size(&mut self) -> Result<()> {
        let text = self.text()?.to_lowercase();
        self.options.counts_universe = text == "system";
        self.options.universe_size = (text != "system" && text != "infinite").then(|| count(&text)).transpose()?;
        Ok(())
    }

    fn patience(&mut self) -> Result<()> {
        self.options.remote.patience = self.seconds()?;
        ensure!(
            (1..=LONGEST_PATIENCE.as_secs()).contains(&self.options.remote.patience.as_secs()),
            "it must be from a second to a day"
        );
        Ok(())
    }

    fn with_fault_tolerance(&mut self) -> Result<()> {
        match self.text()?.as_str() {
            "ulfm" | "mpi" => self.tolerate(Tolerance::Forgiving),
            "no" => Ok(()),
            other => bail!("'{other}' is not ulfm, mpi or no"),
        }
    }

    fn tolerate(&mut self, tolerance: Tolerance) -> Result<()> {
        self.options.tolerance = Some(tolerance);
        self.set("TUTTI_FAULT_TOLERANCE", "on")
    }

    /// Gives a setting of the library to every process.
    fn set(&mut self, setting: &str, value: impl Into<OsString>) -> Result<()> {
        self.options.environment.variables.push((setting.into(), value.into()));
        Ok(())
    }

    fn bind_to(&mut self, text: &str) -> Result<()> {
        self.options.placement.fills |= self.has_two_dashes && self.options.placement.map.is_none();
        self.options.placement.bind_to(text)
    }

    fn map_by(&mut self, text: &str) -> Result<()> {
        // Open MPI 5 and Hydra number the ranks of one map differently, and only their dashes tell them apart.
        self.options.placement.fills = self.has_two_dashes;
        self.options.placement.map_by(text, &mut self.extras)
    }
}

impl Section {
    /// Settles how many ranks it has, on hosts with so many `slots`.
    fn count_ranks(&mut self, slots: u32) -> Result<()> {
        let most = if self.ranks > 0 { self.ranks } else { slots };
        let Some(ranges) = &self.soft else {
            self.ranks = most;
            return Ok(());
        };
        let greatest = |triplet: &str| {
            let numbers: Vec<i64> =
                triplet.split(':').map(|number| number.parse::<i32>().ok().map(i64::from)).collect::<Option<_>>()?;
            let (first, last, step) = match numbers[..] {
                [only] => (only, only, 1),
                [first, last] => (first, last, 1),
                [first, last, step] if step != 0 => (first, last, step),
                _ => return None,
            };
            let (low, high) = if step > 0 { (first, last) } else { (last, first) };
            let top = high.min(most.into());
            Some(Some(top - (top - first).rem_euclid(step.abs())).filter(|&count| count >= low.max(1)))
        };
        let counts: Option<Vec<_>> = ranges.split(',').map(greatest).collect();
        let counts = counts.with_context(|| format!("-soft: '{ranges}' is not a list of A, A:B or A:B:C"))?;
        self.ranks = counts
            .into_iter()
            .flatten()
            .max()
            .with_context(|| format!("-soft: '{ranges}' has no number from 1 to {most}"))? as u32;
        Ok(())
    }
}

/// Reads `NAME`, or `NAME=VALUE`.
fn variable(word: &OsStr) -> Result<(OsString, Option<OsString>)> {
    let (name, value) = split_at_equals(word);
    ensure!(!name.is_empty(), "the name is empty");
    Ok((name, value))
}

/// Reads a number of ranks.
pub fn count(text: &str) -> Result<u32> {
    match text.parse::<i32>() {
        Ok(count @ 1..) => Ok(count.unsigned_abs()),
        _ => bail!("'{text}' is not a number from 1 to {}", i32::MAX),
    }
}

fn seconds(text: &str) -> Result<Duration> {
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.with_context(|| format!("'{text}' is not a number of seconds"))
}

fn split_at_equals(word: &OsStr) -> (OsString, Option<OsString>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
    (parts.next().unwrap_or_default(), parts.next())
}
