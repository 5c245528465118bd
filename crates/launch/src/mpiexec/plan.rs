//! `--dry-run`: what a job would start, and where.

use std::fmt::Write;

use anyhow::Result;

use crate::job;
use crate::options::Options;
use crate::ranks::binding::Binding;

/// No host is asked, so all are taken to be like this one.
pub fn describe(options: &Options) -> Result<String> {
    let (_, launch, shares) = job::first_world(options)?;
    let (mut text, mut lines) = (String::new(), Vec::new());
    for (number, (section, recipe)) in options.sections.iter().zip(&launch.recipes).enumerate() {
        let quoted = |word: &std::ffi::OsString| shell_words::quote(&word.to_string_lossy()).into_owned();
        let variables = options.environment.assignments().chain(section.environment.assignments());
        let words = variables
            .map(|(name, value)| format!("{}={}", name.display(), quoted(value)))
            .chain(section.command.iter().map(quoted));
        let folder = recipe.folder.as_ref().map(|folder| format!(", in {}", quoted(folder))).unwrap_or_default();
        _ = writeln!(text, "program {number}{folder}: {}", Vec::from_iter(words).join(" "));
    }
    for share in &shares {
        let described = Binding::new(&launch, share)?.describe(&launch, share);
        lines.extend(share.ranks.iter().zip(described));
    }
    lines.sort();
    for ((_, program), line) in lines {
        _ = writeln!(text, "{line}, program {program}");
    }
    Ok(text)
}
