//! Lets a program run fine-grain ranks, which takes a library that is loaded ahead of the C library.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result, ensure};

const SETTING: &str = "TUTTI_NFG";
const LIBRARY: &str = "libtutti_fine.so";

/// Adds that library to the variables of a program, if they ask for such ranks.
pub fn preload(variables: &mut BTreeMap<OsString, OsString>) -> Result<()> {
    if variables.get(OsStr::new(SETTING)).is_none_or(|count| count.is_empty() || count == "0") {
        return Ok(());
    }
    let launcher = env::current_exe().context("cannot find the installation")?;
    let folder = launcher.ancestors().nth(2).unwrap_or(&launcher).join("lib");
    let library = folder.join(LIBRARY);
    ensure!(library.is_file(), "fine-grain ranks need {}: use the mpiexec of a whole installation", library.display());
    let mut append = |name: &str, item: &OsStr| {
        let list = variables.entry(name.into()).or_default();
        list.push(if list.is_empty() { "" } else { ":" });
        list.push(item);
    };
    // The loader splits `LD_PRELOAD` at spaces too.
    if folder.as_os_str().as_encoded_bytes().contains(&b' ') {
        append("LD_LIBRARY_PATH", folder.as_ref());
        append("LD_PRELOAD", LIBRARY.as_ref());
    } else {
        append("LD_PRELOAD", library.as_ref());
    }
    Ok(())
}
