//! The command line: the standard's `mpiexec` grammar with the everyday flags of MPICH and Open MPI.
//!
//! Those are long words after one dash or two, some with two values, in sections parted by `:`. No flag crate
//! reads that, so a table does.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tutti_boot::wire::ADOPT_FLAG;
use tutti_core::Binding;
use tutti_core::settings::likeliest;

use crate::bind;
use crate::hostlist::{self, Entry};
use crate::hosts::Policy;
use crate::remote::{AGENT_FLAG, Kind, Remote, VERSION};
use crate::trace::{self, Trace};

/// What the command line asks for.
pub enum Request {
    Run(Box<Options>),
    Agent,
    Print(String),
}

/// A job as the user described it.
#[derive(Default)]
pub struct Options {
    pub sections: Vec<Section>,
    pub environment: Environment,
    pub binding: Option<Binding>,
    pub tag_output: bool,
    pub timeout: Option<Duration>,
    pub tolerance: Option<Tolerance>,
    pub trace: Option<Trace>,
    pub universe_size: Option<u32>,
    pub hosts: Vec<Entry>,
    pub policy: Policy,
    pub remote: Remote,
    /// Whether the job is the process that started us, which we serve on our standard input.
    pub adopt: bool,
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
    /// Where it runs, if not on the job's hosts.
    pub hosts: Vec<Entry>,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub environment: Environment,
    pub folder: Option<PathBuf>,
    /// Folders to search for the program ahead of `PATH`.
    pub search_path: Option<OsString>,
}

/// How the ranks' environment differs from the launcher's.
#[derive(Default)]
pub struct Environment {
    /// Whether the launcher's own variables are left out.
    pub isolated: bool,
    /// Those of the launcher's own that are passed on all the same.
    listed: Vec<(OsString, OsString)>,
    pub variables: Vec<(OsString, OsString)>,
}

struct Flag {
    names: &'static [&'static str],
    /// What follows the flag, as the help shows it.
    values: &'static str,
    help: &'static str,
    apply: fn(&mut Parser) -> Result<()>,
}

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    Flag { names: &["-n", "-np", "-c"], values: "N", help: "start N ranks of this program (default 1)",
        apply: |p| p.count().map(|count| p.section.ranks = count) },
    Flag { names: &["-wdir", "-wd"], values: "DIR", help: "run this program in DIR",
        apply: |p| p.value().map(|folder| p.section.folder = Some(folder.into())) },
    Flag { names: &["-path"], values: "DIRS", help: "look for this program in DIRS first",
        apply: |p| p.value().map(|folders| p.section.search_path = Some(folders)) },
    Flag { names: &["-env"], values: "NAME VALUE", help: "set a variable for this program",
        apply: |p| p.assignment().map(|pair| p.section.environment.variables.push(pair)) },
    Flag { names: &["-genv"], values: "NAME VALUE", help: "set a variable for every program",
        apply: |p| p.assignment().map(|pair| p.options.environment.variables.push(pair)) },
    Flag { names: &["-x"], values: "NAME[=VALUE]", help: "set or pass on a variable for every program",
        apply: Parser::export },
    Flag { names: &["-envlist"], values: "A,B", help: "pass on only these variables to this program",
        apply: |p| p.value().map(|names| p.section.environment.inherit_only(&names)) },
    Flag { names: &["-genvlist"], values: "A,B", help: "pass on only these variables to every program",
        apply: |p| p.value().map(|names| p.options.environment.inherit_only(&names)) },
    Flag { names: &["-envnone"], values: "", help: "pass on no variables to this program",
        apply: |p| enable(&mut p.section.environment.isolated) },
    Flag { names: &["-genvnone"], values: "", help: "pass on no variables to any program",
        apply: |p| enable(&mut p.options.environment.isolated) },
    Flag { names: &["-l", "-prepend-rank", "--tag-output"], values: "", help: "start each line with its rank",
        apply: |p| enable(&mut p.options.tag_output) },
    Flag { names: &["-bind-to"], values: "UNIT", help: "none, hwthread, core, socket or numa",
        apply: |p| bind::parse(&p.text()?).map(|unit| p.options.binding = Some(unit)) },
    Flag { names: &["--timeout"], values: "SECONDS", help: "end the job after this long (or MPIEXEC_TIMEOUT)",
        apply: |p| seconds(&p.text()?).map(|limit| p.options.timeout = Some(limit)) },
    Flag { names: &["--check"], values: "", help: "look for what works only by luck (sets TUTTI_CHECK)",
        apply: |p| p.set("TUTTI_CHECK", "on") },
    Flag { names: &["-nfg"], values: "F", help: "run F ranks in each process, as coroutines (sets TUTTI_NFG)",
        apply: |p| p.count().and_then(|count| p.set("TUTTI_NFG", count.to_string())) },
    Flag { names: &["--with-ft"], values: "ulfm", help: "let the job go on when a rank dies",
        apply: Parser::with_fault_tolerance },
    Flag { names: &["-disable-auto-cleanup"], values: "", help: "the same, but end with the dead rank's status",
        apply: |p| p.tolerate(Tolerance::Remembering) },
    Flag { names: &["--trace"], values: "FILE.json", help: "record calls and messages, for Perfetto and tutti report",
        apply: |p| p.value().and_then(|file| p.set(trace::SETTING, file)) },
    Flag { names: &["-usize"], values: "N", help: "the value of MPI_UNIVERSE_SIZE",
        apply: |p| p.count().map(|count| p.options.universe_size = Some(count)) },
    Flag { names: &["-hosts"], values: "HOST[:N],...", help: "run the job on these hosts, N ranks at a time",
        apply: |p| hostlist::from_flag(&p.text()?).map(|list| p.options.hosts.extend(list)) },
    Flag { names: &["-host", "-H"], values: "HOST[:N],...", help: "the same for this program",
        apply: |p| hostlist::from_flag(&p.text()?).map(|list| p.section.hosts.extend(list)) },
    Flag { names: &["-f", "--hostfile", "-machinefile"], values: "FILE", help: "read the job's hosts from FILE",
        apply: |p| hostlist::from_file(p.value()?.as_ref()).map(|list| p.options.hosts.extend(list)) },
    Flag { names: &["-ppn", "-N", "-npernode"], values: "N", help: "give each host N ranks at a time",
        apply: |p| p.count().map(|count| p.options.policy.per_host = Some(count)) },
    Flag { names: &["--map-by"], values: "HOW", help: "slot (fill each host), node (take turns) or ppr:N:node",
        apply: Parser::map_by },
    Flag { names: &["-launcher"], values: "KIND", help: "reach hosts by ssh or slurm, or fork pretend ones",
        apply: |p| p.text()?.parse().map(|kind| p.launcher = Some(kind)) },
    Flag { names: &["-launcher-exec"], values: "COMMAND", help: "run this in place of ssh or srun",
        apply: |p| Ok(shell_words::split(&p.text()?).map(|words| p.options.remote.program = words)?) },
    Flag { names: &["--host-timeout"], values: "SECONDS", help: "give up on a host that is silent this long (30)",
        apply: Parser::patience },
    Flag { names: &["-iface"], values: "NAME", help: "the network interface between hosts (sets TUTTI_IFACE)",
        apply: |p| p.value().and_then(|name| p.set("TUTTI_IFACE", name)) },
    Flag { names: &["--oversubscribe", "--allow-run-as-root", "--use-hwthread-cpus", "-envall", "-genvall"],
        values: "", help: "accepted: this is always so", apply: |_| Ok(()) },
    Flag { names: &["--mca"], values: "NAME VALUE", help: "accepted and ignored: a setting of Open MPI",
        apply: |p| p.value().and_then(|_| p.value()).map(drop) },
    Flag { names: &["-h", "--help"], values: "", help: "print this text",
        apply: |p| p.answer(help()) },
    Flag { names: &["-V", "--version"], values: "", help: "print the version",
        apply: |p| p.answer(format!("Tutti {VERSION} (mpiexec)\n")) },
];

#[derive(Default)]
struct Parser {
    /// The words still to read, the next one last.
    words: Vec<OsString>,
    options: Options,
    section: Section,
    launcher: Option<Kind>,
    answer: Option<String>,
}

/// Reads the words that follow the launcher's name.
pub fn parse(words: impl DoubleEndedIterator<Item = OsString>) -> Result<Request> {
    let mut parser = Parser { words: words.rev().collect(), ..Parser::default() };
    match &parser.words[..] {
        [version, flag] if flag == AGENT_FLAG => {
            ensure!(version == VERSION, "this host has Tutti {VERSION}, not {}", version.display());
            return Ok(Request::Agent);
        }
        [flag] if flag == ADOPT_FLAG => {
            let sections = vec![Section { ranks: 1, ..Section::default() }];
            return Ok(Request::Run(Box::new(Options { sections, adopt: true, ..Options::default() })));
        }
        _ => {}
    }
    while let Some(word) = parser.words.pop() {
        if word == ":" {
            parser.end_section()?;
        } else if !parser.section.command.is_empty() || !word.as_bytes().starts_with(b"-") {
            parser.section.command.push(word);
        } else if word == "--" {
            parser.section.command.extend(parser.words.pop());
        } else {
            parser.flag(&word)?;
        }
        if let Some(text) = parser.answer {
            return Ok(Request::Print(text));
        }
    }
    parser.end_section()?;

    let mut options = parser.options;
    let in_allocation = env::var_os("SLURM_JOB_ID").is_some() && options.remote.program.is_empty();
    options.remote.kind = parser.launcher.unwrap_or(if in_allocation { Kind::Slurm } else { Kind::Ssh });
    if options.remote.kind == Kind::Fork {
        ensure!(options.remote.program.is_empty(), "-launcher fork runs no -launcher-exec");
    }
    if options.hosts.is_empty() {
        options.hosts = std::mem::take(&mut options.sections[0].hosts);
    }
    if options.hosts.is_empty() {
        options.hosts = hostlist::from_slurm()?;
    }
    for section in options.sections.iter_mut().filter(|section| section.ranks == 0) {
        let list = if section.hosts.is_empty() { &options.hosts } else { &section.hosts };
        section.ranks = options.policy.capacity(list);
    }
    if let (None, Some(text)) = (options.timeout, env::var_os("MPIEXEC_TIMEOUT").filter(|text| !text.is_empty())) {
        options.timeout = Some(seconds(&text.to_string_lossy()).context("MPIEXEC_TIMEOUT")?);
    }
    options.timeout.take_if(|limit| limit.is_zero());
    options.trace = Trace::asked_for(&mut options)?;
    Ok(Request::Run(Box::new(options)))
}

impl Parser {
    fn flag(&mut self, word: &OsStr) -> Result<()> {
        let (spelling, attached) = split_at_equals(word);
        let spelling = spelling.to_string_lossy();
        let matches = |name: &&str| name.trim_start_matches('-') == spelling.trim_start_matches('-');
        let flag = FLAGS.iter().find(|flag| flag.names.iter().any(matches));
        let flag = flag.with_context(|| {
            let meant = likeliest(&spelling, FLAGS.iter().flat_map(|flag| flag.names).copied());
            let hint = meant.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
            format!("unknown flag '{spelling}'{hint}")
        })?;
        ensure!(attached.is_none() || !flag.values.is_empty(), "{spelling} takes no value");
        self.words.extend(attached);
        (flag.apply)(self).with_context(|| format!("{spelling} {}", flag.values))
    }

    fn end_section(&mut self) -> Result<()> {
        ensure!(!self.section.command.is_empty(), "no program to run");
        self.options.sections.push(std::mem::take(&mut self.section));
        Ok(())
    }

    fn answer(&mut self, text: String) -> Result<()> {
        self.answer = Some(text);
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

    /// Reads `NAME`, or `NAME=VALUE`.
    fn variable(&mut self) -> Result<(OsString, Option<OsString>)> {
        let (name, value) = split_at_equals(&self.value()?);
        ensure!(!name.is_empty(), "the name is empty");
        Ok((name, value))
    }

    /// Reads `NAME VALUE`, or `NAME=VALUE`.
    fn assignment(&mut self) -> Result<(OsString, OsString)> {
        let (name, value) = self.variable()?;
        Ok((name, value.map_or_else(|| self.value(), Ok)?))
    }

    fn export(&mut self) -> Result<()> {
        let (name, value) = self.variable()?;
        let value = value.or_else(|| inherited(&name));
        self.options.environment.variables.extend(value.map(|value| (name, value)));
        Ok(())
    }

    fn patience(&mut self) -> Result<()> {
        self.options.remote.patience = seconds(&self.text()?)?;
        ensure!((1..=86_400).contains(&self.options.remote.patience.as_secs()), "it must be from a second to a day");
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

    fn map_by(&mut self) -> Result<()> {
        let policy: Policy = self.text()?.parse()?;
        self.options.policy = Policy { per_host: policy.per_host.or(self.options.policy.per_host), ..policy };
        Ok(())
    }
}

impl Environment {
    /// The variables to set, in an order in which a value given by a flag wins.
    pub fn assignments(&self) -> impl Iterator<Item = &(OsString, OsString)> {
        self.listed.iter().chain(&self.variables)
    }

    fn inherit_only(&mut self, names: &OsStr) {
        self.isolated = true;
        let names = names.as_bytes().split(|&byte| byte == b',').map(OsStr::from_bytes);
        self.listed.extend(names.filter_map(|name| Some((name.to_owned(), inherited(name)?))));
    }
}

/// One of the launcher's variables. A job may ask for all of them, and `getenv` would search the whole list for each.
fn inherited(name: &OsStr) -> Option<OsString> {
    static VARIABLES: LazyLock<HashMap<OsString, OsString>> = LazyLock::new(|| env::vars_os().collect());
    VARIABLES.get(name).cloned()
}

fn enable(switch: &mut bool) -> Result<()> {
    *switch = true;
    Ok(())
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

/// The man page is made from this text, by its layout.
fn help() -> String {
    const COLUMN: usize = 33;
    let mut rows = String::new();
    for flag in FLAGS {
        let usage = format!("{} {}", flag.names.join(", "), flag.values);
        let usage = usage.trim_end();
        let gap = if usage.len() > COLUMN { format!("\n  {:COLUMN$}", "") } else { String::new() };
        writeln!(rows, "  {usage:COLUMN$}{gap}  {}", flag.help).expect("a string takes any text");
    }
    format!(include_str!("help.txt"), flags = rows)
}
