//! The trace of a job. The ranks write their logs beside it, and we merge them however the job ends.

use std::env;
use std::io::{self, Write};
use std::path::{self, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use tutti_places::Places;
use tutti_trace::Earlier;

use crate::options::Options;
use crate::signals;

pub const SETTING: &str = "TUTTI_TRACE";

pub struct Trace(PathBuf);

/// A trace that has been found fit to write.
pub struct Prepared(Earlier);

impl Trace {
    /// The one that a flag or our environment names. Every rank is told its whole path, wherever that rank works.
    pub fn asked_for(options: &mut Options) -> Result<Option<Self>> {
        let variables = &mut options.environment.variables;
        let given = variables.iter().rfind(|(name, _)| name == SETTING).map(|(_, file)| file.clone());
        let Some(file) = given.or_else(|| env::var_os(SETTING)).filter(|file| !file.is_empty()) else {
            return Ok(None);
        };
        // The ranks ignore spaces around a setting.
        let name = file.as_encoded_bytes();
        ensure!(name.trim_ascii_end() == name, "the name of the trace {file:?} must not end in a space");
        let file = path::absolute(&file).with_context(|| format!("cannot find the folder of '{}'", file.display()))?;
        variables.push((SETTING.into(), file.clone().into()));
        Ok(Some(Self(file)))
    }

    /// A trace that cannot be written is refused before the job has spent any time.
    pub fn prepare(&self) -> Result<Prepared> {
        Earlier::find(&self.0).map(Prepared).context("cannot write the trace")
    }
}

impl Prepared {
    /// Rank 0 has removed the earlier logs already, unless it is not traced or does not share the folder.
    fn replace_earlier(&self) -> tutti_trace::Result<Vec<String>> {
        self.0.check_superseded()?;
        self.0.remove()?;
        let mut places = Places::default();
        tutti_trace::merge(self.0.trace(), Some(SystemTime::now()), &mut |frames| places.caller(frames))
    }

    /// Says what is amiss, and returns whether there is a trace.
    pub fn merge(&self) -> bool {
        let merged = signals::released(|| self.replace_earlier());
        let is_written = merged.is_ok();
        for flaw in merged.unwrap_or_else(|error| vec![format!("cannot write the trace: {error}")]) {
            // If standard error is gone, the status is all that is left to say.
            let _ = writeln!(io::stderr(), "mpiexec: {flaw}");
        }
        is_written
    }
}
