//! How the user wants the ranks' output: labelled, merged, or in files.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::pattern::{Pattern, Piece, text};
use crate::placement::words::abbreviates;

#[derive(Clone, Default)]
pub struct Style {
    pub label: Option<Pattern>,
    pub has_dates: bool,
    pub merges_errors: bool,
    /// For output, and for errors.
    pub files: [Option<Pattern>; 2],
    /// Whether what goes to a file is shown too.
    pub copies: bool,
}

impl Style {
    pub fn label_with_rank(&mut self) {
        self.label = Some(Pattern(vec![text("["), Piece::Name, text("] ")]));
    }

    /// All that starts a line, if anything.
    pub fn prefix(&self) -> Option<Pattern> {
        let date = self.has_dates.then(|| [text("["), Piece::Date, text("] ")]).into_iter().flatten();
        let pieces = Vec::from_iter(date.chain(self.label.iter().flat_map(|label| label.0.clone())));
        (!pieces.is_empty()).then_some(Pattern(pieces))
    }

    /// Hydra's pattern for the file of one stream.
    pub fn send_to(&mut self, is_errors: bool, pattern: &OsStr) -> Result<()> {
        ensure!(!pattern.is_empty(), "the name is empty");
        self.files[usize::from(is_errors)] = Some(Pattern::parse(pattern)?);
        Ok(())
    }

    /// Reads Open MPI's `--output`: directives with commas between, each with qualifiers after colons.
    pub fn direct(&mut self, directives: &str) -> Result<()> {
        for word in directives.split([',', ':']).filter(|word| !word.is_empty()) {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            let name = name.to_lowercase();
            let is = |whole| abbreviates(&name, whole);
            match name.as_str() {
                "tag" | "rank" | "tag-fullname" => self.label_with_rank(),
                _ if is("tag-detailed") => {
                    self.label = Some(Pattern(vec![text("["), Piece::Name, text("]["), Piece::Host, text("] ")]))
                }
                _ if is("timestamp") => self.has_dates = true,
                _ if is("merge-stderr-to-stdout") => self.merges_errors = true,
                _ if is("directory") || is("filename") => self.send_to_files(value.as_ref(), is("directory"))?,
                _ if is("nocopy") => self.copies = false,
                // An unfinished line shows after a moment in any case.
                _ if is("raw") => {}
                _ => bail!("'{word}' is not tag, timestamp, merge, dir=FOLDER, file=NAME, nocopy or raw"),
            }
        }
        Ok(())
    }

    /// Open MPI's names: `PATH/1/rank.0/stdout` in a folder, or else `PATH.0.out`.
    pub fn send_to_files(&mut self, path: &Path, is_folder: bool) -> Result<()> {
        ensure!(!path.as_os_str().is_empty(), "the name is empty");
        self.files = ["out", "err"].map(|stream| {
            Some(Pattern(match is_folder {
                true => vec![
                    text(path),
                    text("/"),
                    Piece::World(1),
                    text("/rank."),
                    Piece::PaddedRank,
                    text("/std"),
                    text(stream),
                ],
                false => vec![text(path), text("."), Piece::Name, text("."), text(stream)],
            }))
        });
        self.copies = true;
        Ok(())
    }
}
