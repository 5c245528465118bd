//! Traces of MPI jobs.
//!
//! Each rank's [`Recorder`] writes a log into a folder beside the trace, and [`merge`] turns the logs into Trace Event
//! JSON. [`read`] walks either form:
//!
//! ```no_run
//! use tutti_trace::Item;
//!
//! tutti_trace::read("job.json".as_ref(), |item| {
//!     if let Item::State(state) = item {
//!         println!("rank {} spent {} ns in {}", state.track.process, state.end - state.start, state.name);
//!     }
//! })?;
//! # Ok::<(), tutti_trace::Error>(())
//! ```

mod format;
mod item;
mod json;
mod log;
mod profile;
mod recorder;
mod replace;
#[doc(hidden)]
pub mod table;
mod tape;
mod walk;
mod writer;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use format::{Header, Message, Tick};
pub use item::{Arrow, Collective, Item, Point, State, Track};
pub use profile::Profile;
pub use recorder::Recorder;
pub use replace::{Earlier, Kind};
use tutti_sys::unwind::Frame;
pub use writer::{MARK_BITS, Writer, now};

/// Says in words where a call with these frames was made, or gives nothing.
pub type Namer<'a> = &'a mut dyn FnMut(&[Frame]) -> String;

/// The [`Namer`] that reads no debug information.
pub fn offset_of(frames: &[Frame]) -> String {
    // With more than one, the library is linked in, and nothing here tells the user's from its own.
    if let [frame] = frames { format!("{}+{:#x}", frame.file_name(), frame.address) } else { String::new() }
}

pub type Result<T> = std::result::Result<T, Error>;

/// What is wrong with a file or a folder.
#[derive(Debug, thiserror::Error)]
#[error("'{}': {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    cause: String,
}

impl Error {
    fn new(path: &Path, cause: impl ToString) -> Self {
        Self { path: path.into(), cause: cause.to_string() }
    }

    fn no_log(folder: &Path) -> Self {
        Self::new(folder, "there is no log: no rank that shares this folder got through MPI_Init")
    }

    fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::new(path, cause)
    }
}

/// The folder that holds the logs of `trace`.
fn folder_of(trace: &Path) -> PathBuf {
    trace.with_added_extension("logs")
}

fn logs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(Error::at(folder))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == format::EXTENSION));
    Ok(paths)
}

/// Writes `trace` from its logs. Calls that never returned last until `ended`, if that is known.
/// Returns a sentence for each part that is missing or damaged.
pub fn merge(trace: &Path, ended: Option<SystemTime>, namer: Namer) -> Result<Vec<String>> {
    let logs = log::open_all(&folder_of(trace))?;
    let mut writer = json::Writer::new(replace::TRACE.create(trace)?).map_err(Error::at(trace))?;
    let flaws = walk::walk(&logs, ended, namer, &mut |item| writer.write(&item));
    writer.finish().map_err(Error::at(trace))?;
    Ok(flaws)
}

/// Shows `visit` each item of a trace, in the order of the times at which they end. `path` is the JSON or its folder
/// of logs, which are also read in place of JSON that has not been written yet.
/// Returns a sentence for each part that is missing or damaged.
pub fn read(path: &Path, visit: impl FnMut(Item)) -> Result<Vec<String>> {
    read_with(path, &mut offset_of, visit)
}

/// The same, with a `namer` for the call sites of logs.
pub fn read_with(path: &Path, namer: Namer, mut visit: impl FnMut(Item)) -> Result<Vec<String>> {
    let is_unmerged = fs::metadata(path).ok().is_none_or(|file| file.len() == 0) && folder_of(path).is_dir();
    match (path.is_dir(), is_unmerged) {
        (false, false) => json::read(path, &mut visit),
        (true, _) => Ok(walk::walk(&log::open_all(path)?, None, namer, &mut visit)),
        (false, true) => read_with(&folder_of(path), namer, visit),
    }
}
