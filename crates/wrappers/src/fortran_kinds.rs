//! gfortran's flags that change the size of a type, of which a compiled module cannot know.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::{env, fs};

use anyhow::{Result, bail};

/// The datatypes that the standard ties to the default `REAL`.
const OF_DEFAULT_REAL: [&str; 3] = ["MPI_REAL", "MPI_COMPLEX", "MPI_2REAL"];
const SOURCES: [&str; 7] = ["f", "for", "ftn", "f90", "f95", "f03", "f08"];

/// Whether `MPI_REAL` is to have 8 bytes, in a build whose default `REAL` has.
///
/// The standard says so, but other libraries keep it at 4, and programs count on either. A wrong guess would corrupt
/// their data, so a source among the `arguments` that uses it needs the user's word.
pub fn widens_mpi_real(arguments: &[OsString]) -> Result<bool> {
    match env::var("TUTTI_MPI_REAL").unwrap_or_default().as_str() {
        "" => {}
        size @ ("4" | "8") => return Ok(size == "8"),
        other => bail!("TUTTI_MPI_REAL is '{other}', but must be 4 or 8"),
    }
    let is_source =
        |path: &&Path| path.extension().is_some_and(|end| SOURCES.iter().any(|it| end.eq_ignore_ascii_case(it)));
    for path in arguments.iter().map(Path::new).filter(is_source) {
        // The compiler speaks of a file that cannot be read.
        let text = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).to_ascii_uppercase();
        let code = text.lines().filter_map(|line| line.split('!').next());
        let mut words = code.flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
        if let Some(name) = words.find(|word| OF_DEFAULT_REAL.contains(word)) {
            bail!(
                "{} uses {name}, which -fdefault-real-8 makes ambiguous: set TUTTI_MPI_REAL=4 if it describes REAL(4) \
                 data, as it does on other MPI libraries, or TUTTI_MPI_REAL=8 if it describes the default REAL",
                path.display()
            );
        }
    }
    Ok(false)
}

/// Whether `flags` give the default `REAL` 8 bytes. It is an error if they make a size that the library does not serve.
pub fn has_8_byte_real<'a>(flags: impl Iterator<Item = &'a str>) -> Result<bool> {
    let mut options = BTreeSet::new();
    for option in flags.filter_map(|flag| flag.strip_prefix("-f")) {
        match option.strip_prefix("no-") {
            Some(undone) => options.remove(undone),
            None => options.insert(option),
        };
    }
    for &option in &options {
        let need = match option {
            "default-integer-8" | "integer-4-integer-8" => "an INTEGER of 4 bytes",
            "default-real-10" | "default-real-16" => "a REAL of 4 or 8 bytes",
            _ if option.starts_with("real-4-real-") => "a REAL(4) of 4 bytes",
            _ if option.starts_with("real-8-real-") => "a REAL(8) of 8 bytes",
            _ => continue,
        };
        bail!("-f{option} would give wrong answers: Tutti's procedures and datatypes need {need}");
    }
    Ok(options.contains("default-real-8"))
}
