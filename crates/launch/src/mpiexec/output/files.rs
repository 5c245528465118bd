//! Output that goes to files. A file is open only while it is written, so a job of any size needs one descriptor.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::lines::Merger;
use crate::message::Source;

#[derive(Default)]
pub struct Files {
    /// The file of each source that has not ended.
    paths: BTreeMap<Source, PathBuf>,
    /// Those that this job has written to. An older file is replaced only then.
    begun: BTreeSet<PathBuf>,
    /// For the files in which a line is unfinished. Several sources may share one.
    mergers: BTreeMap<PathBuf, Merger>,
    /// The first failure, in words.
    pub error: Option<String>,
}

impl Files {
    pub fn open(&mut self, source: Source, path: PathBuf) {
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        self.note(&path, made);
        self.paths.insert(source, path);
    }

    /// Forgets a source that never ran.
    pub fn cancel(&mut self, source: Source) {
        self.paths.remove(&source);
    }

    /// As [`Merger::push`]. `empty` gives a merger for a file that has none.
    pub fn push(&mut self, source: Source, bytes: &[u8], now: Instant, empty: impl FnOnce() -> Merger) {
        let path = if bytes.is_empty() { self.paths.remove(&source) } else { self.paths.get(&source).cloned() };
        if let Some(path) = path {
            self.mergers.entry(path).or_insert_with(empty).push(source, bytes, now);
        }
    }

    /// Writes what is due, and says when more will be.
    pub fn flush(&mut self, now: Instant) -> Option<Instant> {
        let mut next = None;
        for (path, mut merger) in std::mem::take(&mut self.mergers) {
            next = next.into_iter().chain(merger.advance(now)).min();
            let is_new = self.begun.insert(path.clone());
            if is_new || !merger.ready.is_empty() {
                let file =
                    if is_new { File::create(&path) } else { File::options().append(true).create(true).open(&path) };
                self.note(&path, file.and_then(|mut file| file.write_all(merger.ready.make_contiguous())));
                merger.ready.clear();
            }
            if !merger.is_settled() || merger.is_mid_line() {
                self.mergers.insert(path, merger);
            }
        }
        next
    }

    pub fn is_settled(&self) -> bool {
        self.mergers.values().all(|merger| merger.is_settled() && merger.ready.is_empty())
    }

    fn note(&mut self, path: &Path, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            self.error.get_or_insert_with(|| format!("'{}': {error}", path.display()));
        }
    }
}
