//! Turns the frames of a rank's stack into the user's functions, files and lines. Both `mpiexec` and `tutti` do.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use tutti_sys::unwind::Frame;

/// How many places of a stack are shown.
const DEPTH: usize = 10;
/// What Tutti calls to wait, and to copy.
const SYSTEM_FILES: [&str; 4] = ["libc.so", "libc-", "libpthread", "libfabric"];
/// A Rust program has the library's functions in its own file, among those of Rust's own.
const OWN_FUNCTIONS: [&str; 5] = ["tutti_", "core::", "std::", "alloc::", "pollster::"];
/// With line tables alone, an inlined function has no such prefix, and its source must tell. A stack starts in one of these.
const FIRST_SOURCES: [&str; 2] = ["boot/src/stack.rs:", "sys/src/unwind.rs:"];
const STANDARD_SOURCES: [&str; 2] = ["/rustc/", "/pollster-"];

/// It keeps the files open that it has read.
#[derive(Default)]
pub struct Places {
    files: BTreeMap<(PathBuf, u64), Option<Loader>>,
    known: BTreeMap<Frame, Vec<String>>,
    /// The folder of Tutti's crates when a Rust program was built.
    own_sources: Option<String>,
}

impl Places {
    /// The place of the program's call to MPI, or nothing.
    pub fn caller(&mut self, frames: &[Frame]) -> String {
        frames.iter().find_map(|frame| self.of(frame).first().cloned()).unwrap_or_default()
    }

    /// The places from the innermost up to `main`.
    pub fn stack(&mut self, frames: &[Frame]) -> Vec<String> {
        let in_system =
            frames.iter().take_while(|frame| SYSTEM_FILES.iter().any(|it| frame.file_name().starts_with(it))).count();
        let is_in_call = frames.get(in_system).is_some_and(|frame| self.of(frame).is_empty());
        let mut places = Vec::new();
        for frame in &frames[if is_in_call { in_system } else { 0 }..] {
            places.extend_from_slice(self.of(frame));
            if places.len() >= DEPTH || places.last().is_some_and(|place| place.starts_with("main ")) {
                break;
            }
        }
        places.truncate(DEPTH);
        places
    }

    fn of(&mut self, frame: &Frame) -> &[String] {
        if !self.known.contains_key(frame) {
            let found = self.look_up(frame);
            self.known.insert(frame.clone(), found);
        }
        &self.known[frame]
    }

    /// Inlining gives a frame several places. Those in Tutti are left out.
    fn look_up(&mut self, frame @ Frame { file, size, address }: &Frame) -> Vec<String> {
        let name = frame.file_name();
        if frame.is_in_library() {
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
        let folder_of =
            |line: &String| FIRST_SOURCES.iter().find_map(|first| line.split_once(first)).map(|parts| parts.0.into());
        self.own_sources = found.iter().find_map(|(_, line)| folder_of(line.as_ref()?)).or(self.own_sources.take());
        let is_own_source = |line: &String| {
            STANDARD_SOURCES.iter().any(|part| line.contains(part))
                || self.own_sources.iter().any(|own| line.starts_with(own))
        };
        let described = found.into_iter().filter_map(|(function, line)| {
            let function = function.or(symbol.as_deref().map(Into::into)).unwrap_or("a function".into());
            let is_own = OWN_FUNCTIONS
                .iter()
                .any(|own| function.trim_start_matches('<').starts_with(own) && name_is_rust(&function));
            // These names are the user's text, and must not steer the terminal.
            (!is_own && !line.as_ref().is_some_and(is_own_source)).then(|| {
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
