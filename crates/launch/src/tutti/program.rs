//! `tutti run` and `tutti info PROGRAM`: programs that were built against another MPI library.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

const REDIRECT: &str = "lib/libtutti_redirect.so";
/// With an auditor, the loader lays out thread-local storage before it has seen the program's libraries. Those that
/// need theirs at a fixed place, as jemalloc does, must then fit in this reserve.
const TLS_RESERVE: &str = "glibc.rtld.optional_static_tls=8192";

/// Becomes the command.
pub fn run(program: &Path, arguments: &[OsString]) -> Result<Infallible> {
    let error = on_tutti(program, &prefix()?)?.args(arguments).exec();
    Err(error).with_context(|| format!("cannot run '{}'", program.display()))
}

/// Has the loader bind every symbol as `run` would, without running the program. One that does not fit is an error.
pub fn judge(program: &Path) -> Result<String> {
    let (prefix, name) = (prefix()?, program.display());
    let file = find(program).with_context(|| format!("cannot find '{name}'"))?;
    let mut ldd = on_tutti("ldd".as_ref(), &prefix)?;
    let output = ldd.env("LC_ALL", "C").arg("-r").arg(path::absolute(file)?).output().context("cannot run ldd")?;
    let listing = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "cannot tell what {name} loads: {}", listing.trim());

    // A plug-in gets its other symbols from the program that opens it.
    let is_plugin = program.file_name().unwrap_or_default().to_string_lossy().split('.').any(|part| part == "so");
    let (mut ours, mut faults) = (String::new(), BTreeSet::new());
    for line in listing.lines().map(str::trim) {
        if let Some(rest) = line.strip_prefix("undefined symbol: ") {
            let symbol = rest.split(['\t', ',']).next().unwrap_or(rest);
            if !is_plugin || symbol.contains("MPI") || symbol.contains("mpi_") {
                let note = if symbol.contains("N3MPI") || symbol.contains("NK3MPI") { REMOVED } else { "" };
                faults.insert(format!("  missing symbol {symbol}{note}"));
            }
        } else if let Some(library) = line.strip_suffix(" => not found") {
            faults.insert(format!("  missing library {library}{}", foreign_note(library.as_ref())));
        } else if let Some((entry, _address)) = line.rsplit_once(" (0x") {
            let library = Path::new(entry.split_once(" => ").map_or(entry, |(_, path)| path));
            if is_mpi(library) && library.starts_with(prefix.join("lib")) {
                ours += &format!("  {}\n", library.display());
            } else if is_mpi(library) {
                faults.insert(format!("  needs {}{}", library.display(), foreign_note(library)));
            }
        }
    }
    if !faults.is_empty() {
        bail!("{name} cannot run on Tutti:\n{}", Vec::from_iter(faults).join("\n"));
    }
    ensure!(
        !ours.is_empty(),
        "{name} loads no MPI library as it starts: it has one built in, opens one later, or uses none"
    );
    Ok(format!("{name} can run on Tutti. Under `tutti run` it loads:\n{ours}"))
}

const REMOVED: &str = " (of the C++ bindings, which MPI 3.0 removed)";

fn is_mpi(library: &Path) -> bool {
    let name = library.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split_once(".so").and_then(|(stem, _)| stem.strip_prefix("libmpi"));
    stem.is_some_and(|stem| ["", "ch", "fort", "chfort", "cxx", "chcxx"].contains(&stem) || stem.starts_with('_'))
}

fn foreign_note(library: &Path) -> &'static str {
    if is_mpi(library) { ", which is not this installation's ABI: build it again with Tutti's wrappers" } else { "" }
}

fn find(program: &Path) -> Option<PathBuf> {
    let path = env::var_os("PATH").filter(|_| program.components().count() == 1).unwrap_or_default();
    [program.into()]
        .into_iter()
        .chain(env::split_paths(&path).map(|folder| folder.join(program)))
        .find(|file| file.is_file())
}

fn prefix() -> Result<PathBuf> {
    let own = env::current_exe().context("cannot find the installation")?;
    let prefix = own.ancestors().nth(2).filter(|prefix| prefix.join(REDIRECT).is_file());
    Ok(prefix.with_context(|| format!("{} is not in an installation that has the libraries", own.display()))?.into())
}

/// A command that, with all that it starts, finds Tutti's programs and libraries before any others.
fn on_tutti(program: &Path, prefix: &Path) -> Result<Command> {
    let mut command = Command::new(program);
    let firsts =
        [("PATH", prefix.join("bin")), ("LD_AUDIT", prefix.join(REDIRECT)), ("GLIBC_TUNABLES", TLS_RESERVE.into())];
    for (name, first) in firsts {
        let old = env::var_os(name).filter(|list| !list.is_empty());
        let others = old.iter().flat_map(env::split_paths).filter(|other| *other != first);
        let list: OsString = env::join_paths([first.clone()].into_iter().chain(others))
            .with_context(|| format!("{} cannot go in {name}", first.display()))?;
        command.env(name, list);
    }
    Ok(command)
}
