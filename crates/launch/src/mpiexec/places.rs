//! Turns the frames of a rank's stack into the user's functions, files and lines.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use tutti_boot::stack::{Frame, Occasion, Stack};

/// How many places of a crash are shown.
const DEPTH: usize = 10;
const OWN_FILES: [&str; 2] = ["libmpi", "libtutti"];
/// A Rust program has the library's functions in its own file, among those of Rust's own.
const OWN_FUNCTIONS: [&str; 5] = ["tutti_", "core::", "std::", "alloc::", "pollster::"];

/// It keeps the files open that it has read.
#[derive(Default)]
pub struct Places {
    files: BTreeMap<(PathBuf, u64), Option<Loader>>,
    known: BTreeMap<Frame, Vec<String>>,
}

impl Places {
    /// The caller of MPI, or for a crash the places from there up to `main`.
    pub fn of(&mut self, stack: &Stack) -> Vec<String> {
        let (depth, mut places) = (if stack.occasion == Occasion::Crash { DEPTH } else { 1 }, Vec::new());
        for frame in &stack.frames {
            if !self.known.contains_key(frame) {
                let found = self.look_up(frame);
                self.known.insert(frame.clone(), found);
            }
            places.extend_from_slice(&self.known[frame]);
            if places.len() >= depth || places.last().is_some_and(|place| place.starts_with("main ")) {
                break;
            }
        }
        places.truncate(depth);
        places
    }

    /// Inlining gives a frame several places. Those in Tutti are left out.
    fn look_up(&mut self, Frame { file, size, address }: &Frame) -> Vec<String> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if OWN_FILES.iter().any(|own| name.starts_with(own)) {
            return Vec::new();
        }
        let loader = self.files.entry((file.clone(), *size)).or_insert_with(|| load(file, *size)).as_ref();
        let mut found = Vec::new();
        if let Some(mut inlined) = loader.and_then(|loader| loader.find_frames(*address).ok()) {
            while let Ok(Some(frame)) = inlined.next() {
                let function = frame.function.and_then(|function| Some(function.demangle().ok()?.into_owned()));
                found.push((function, frame.location.and_then(|at| Some(format!("{}:{}", at.file?, at.line?)))));
            }
        }
        found.resize(found.len().max(1), (None, None));
        let symbol = loader
            .and_then(|loader| loader.find_symbol(*address))
            .map(|it| addr2line::demangle_auto(Cow::from(it), None));
        let described = found.into_iter().filter_map(|(function, line)| {
            let function = function.or(symbol.as_deref().map(Into::into)).unwrap_or("a function".into());
            let is_own = OWN_FUNCTIONS
                .iter()
                .any(|own| function.trim_start_matches('<').starts_with(own) && name_is_rust(&function));
            // These names are the user's text, and must not steer the terminal.
            (!is_own).then(|| {
                format!("{function} ({})", line.unwrap_or(format!("{name}+{address:#x}")))
                    .replace(char::is_control, "?")
            })
        });
        described.collect()
    }
}

/// C++ has a `std::` too, but its names end in their parameters.
fn name_is_rust(function: &str) -> bool {
    function.contains("::") && !function.contains('(')
}

/// A rank on another host or in a container may have another file under that name.
fn load(file: &Path, size: u64) -> Option<Loader> {
    file.metadata()
        .ok()
        .filter(|metadata| metadata.is_file() && metadata.len() == size)
        .and_then(|_| Loader::new(file).ok())
}
