//! The compiler wrappers. One program serves them all: it is installed under each name, and finds the headers
//! and libraries relative to itself, so that the tree can be moved.

mod fortran_kinds;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

struct Language {
    compiler: &'static str,
    /// Variables that name another compiler, the strongest first.
    variables: [&'static str; 2],
    /// The start of an argument that does the same.
    flag: &'static str,
}

const C: Language = Language { compiler: "cc", variables: ["TUTTI_CC", "MPICH_CC"], flag: "-cc=" };
const CXX: Language = Language { compiler: "c++", variables: ["TUTTI_CXX", "MPICH_CXX"], flag: "-cxx=" };
/// With `mpif.h`, one procedure takes buffers of many types, which gfortran otherwise refuses.
const FORTRAN: Language =
    Language { compiler: "gfortran -fallow-argument-mismatch", variables: ["TUTTI_FC", "MPICH_FC"], flag: "-fc=" };

struct Wrapper {
    name: &'static str,
    language: Language,
    /// The folder of `mpi.h` within the tree.
    include: &'static str,
    libraries: &'static [&'static str],
}

const WRAPPERS: &[Wrapper] = &[
    Wrapper { name: "mpicc", language: C, include: "include", libraries: &["mpi"] },
    Wrapper { name: "mpicxx", language: CXX, include: "include", libraries: &["mpi"] },
    Wrapper { name: "mpifort", language: FORTRAN, include: "include", libraries: &["mpifort", "mpi"] },
    Wrapper { name: "mpicc_abi", language: C, include: "include/mpi_abi", libraries: &["mpi_abi"] },
    Wrapper { name: "mpicxx_abi", language: CXX, include: "include/mpi_abi", libraries: &["mpi_abi"] },
];

/// With any of these the compiler stops before linking.
const NO_LINK: [&str; 6] = ["-c", "-E", "-S", "-M", "-MM", "-fsyntax-only"];

/// What a build system wants printed, in place of a compilation.
#[derive(Clone, Copy)]
enum Query {
    Command,
    CompileCommand,
    CompileFlags,
    LinkFlags,
    IncludeFolder,
    LibraryFolder,
    Library,
    Version,
}

impl Query {
    /// Knows MPICH's spellings and Open MPI's.
    fn from_flag(flag: &str) -> Option<Self> {
        Some(match flag.strip_prefix("--").or(flag.strip_prefix('-'))? {
            "show" | "showme" | "link-info" | "link_info" => Self::Command,
            "compile-info" | "compile_info" => Self::CompileCommand,
            "showme:compile" | "show-compile-info" => Self::CompileFlags,
            "showme:link" | "show-link-info" => Self::LinkFlags,
            "showme:incdirs" => Self::IncludeFolder,
            "showme:libdirs" => Self::LibraryFolder,
            "showme:libs" => Self::Library,
            "showme:version" => Self::Version,
            _ => return None,
        })
    }
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("{}: {error:#}", env::args_os().next().unwrap_or_default().display());
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    let program = env::current_exe().context("cannot find the installation")?;
    let wrapper = WRAPPERS.iter().find(|wrapper| program.ends_with(wrapper.name));
    let wrapper = wrapper.with_context(|| format!("{} is not the name of a compiler wrapper", program.display()))?;
    let prefix = program.ancestors().nth(2).context("the wrapper is not in an installation's bin folder")?;
    let (include, lib) = (prefix.join(wrapper.include), prefix.join("lib"));

    let language = &wrapper.language;
    let mut compiler = language.variables.iter().find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()));
    let (mut query, mut arguments) = (None, Vec::new());
    for argument in env::args_os().skip(1) {
        let text = argument.to_str().unwrap_or_default();
        if let Some(asked) = Query::from_flag(text) {
            query = Some(asked);
        } else if let Some(chosen) = text.strip_prefix(language.flag) {
            compiler = Some(chosen.to_owned());
        } else {
            arguments.push(argument);
        }
    }
    let is_usual = compiler.is_none();
    let compiler = compiler.as_deref().unwrap_or(language.compiler);
    let mut words =
        shell_words::split(compiler).with_context(|| format!("cannot read the compiler's name '{compiler}'"))?;
    ensure!(!words.is_empty(), "the compiler's name is empty");
    // Without it, a function with a large array could step over the guard of a fine-grain rank's stack.
    words.extend(is_usual.then(|| "-fstack-clash-protection".into()));

    let mut compile_flags = vec![path_flag("-I", &include)];
    if wrapper.name == "mpifort" {
        let flags = words.iter().map(String::as_str).chain(arguments.iter().filter_map(|argument| argument.to_str()));
        if fortran_kinds::has_8_byte_real(flags)? && fortran_kinds::widens_mpi_real(&arguments)? {
            compile_flags.insert(0, path_flag("-I", &include.join("mpi_real8")));
        }
    }
    let link_flags = link_flags(&lib, wrapper.libraries);
    // Link flags would turn a bare `-v` into an attempt to link nothing.
    let links = !arguments.iter().any(|argument| NO_LINK.iter().any(|flag| argument == flag))
        && (query.is_some() || arguments.iter().any(|argument| argument != "-v"));
    let mut command: Vec<OsString> = words.into_iter().map(Into::into).collect();
    command.extend(compile_flags.iter().cloned().chain(arguments));
    if links && !matches!(query, Some(Query::CompileCommand)) {
        command.extend(link_flags.iter().cloned());
    }

    let answer = match query {
        None => {
            let error = Command::new(&command[0]).args(&command[1..]).exec();
            return Err(error).context(format!("cannot run '{compiler}' ({} names another)", language.variables[0]));
        }
        Some(Query::Command | Query::CompileCommand) => command,
        Some(Query::CompileFlags) => compile_flags,
        Some(Query::LinkFlags) => link_flags,
        Some(Query::IncludeFolder) => vec![include.into()],
        Some(Query::LibraryFolder) => vec![lib.into()],
        Some(Query::Library) => wrapper.libraries.iter().map(Into::into).collect(),
        Some(Query::Version) => vec!["Tutti".into(), env!("CARGO_PKG_VERSION").into()],
    };
    Ok(writeln!(io::stdout(), "{}", shell_words::join(answer.iter().map(|word| word.to_string_lossy())))?)
}

fn link_flags(lib: &Path, libraries: &[&str]) -> Vec<OsString> {
    // Build systems know `-Wl,` best, but it splits a path at its commas.
    let rpath = if lib.to_string_lossy().contains(',') {
        vec!["-Xlinker".into(), path_flag("-rpath=", lib)]
    } else {
        vec![path_flag("-Wl,-rpath,", lib)]
    };
    [vec![path_flag("-L", lib)], rpath, libraries.iter().map(|library| format!("-l{library}").into()).collect()]
        .concat()
}

fn path_flag(flag: &str, path: &Path) -> OsString {
    OsString::from_iter([flag.as_ref(), path.as_os_str()])
}
