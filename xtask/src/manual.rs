//! Makes a man page from what a program's `--help` prints, so that the two cannot disagree.
//!
//! The first line names the program. After it come headings, which end in a colon, prose, and indented rows. Two
//! spaces part a row's term from its meaning, which may be on the next line.

use std::io;
use std::path::Path;
use std::process::Command;

use roff::{Roff, bold, roman};

pub fn help_of(program: &Path) -> io::Result<String> {
    let output = Command::new(program).arg("--help").output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!("{} --help failed ({})", program.display(), output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

pub fn page(help: &str) -> String {
    let title = help.split([' ', ',']).next().unwrap_or_default().to_uppercase();
    let mut page = Roff::new();
    page.control("TH", [&title, "1", "\"\"", concat!("Tutti ", env!("CARGO_PKG_VERSION"))]).control("SH", ["NAME"]);
    let mut paragraphs = help.split("\n\n");
    page.text([roman(paragraphs.next().unwrap_or_default())]);
    for text in paragraphs {
        match text.split_once(":\n") {
            Some(("Usage", usage)) => page.control("SH", ["SYNOPSIS"]).text([roman(usage.trim())]),
            Some((heading, rows)) => list(page.control("SH", [&*heading.to_uppercase()]), rows),
            None => page.control("SH", ["DESCRIPTION"]).text([roman(text)]),
        };
    }
    page.render()
}

fn list<'a>(page: &'a mut Roff, rows: &str) -> &'a mut Roff {
    for row in rows.lines().map(|row| row.strip_prefix("  ").unwrap_or(row)) {
        let (term, meaning) = row.split_once("  ").unwrap_or((row, ""));
        if !term.is_empty() {
            page.control("TP", []).text([bold(term)]);
        }
        if !meaning.is_empty() {
            page.text([roman(meaning.trim())]);
        }
    }
    page
}
