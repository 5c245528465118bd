//! The trace of a job. The ranks write their logs beside it, and we merge them however the job ends.

use std::env;
use std::io::{self, Write};
use std::path::{self, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use crate::options::Options;
use crate::signals;

pub const SETTING: &str = "TUTTI_TRACE";

pub struct Trace(PathBuf);

impl Trace {
    /// The one that a flag or our environment names. Every rank is told its whole path, wherever that rank works.
    pub fn asked_for(options: &mut Options) -> Result<Option<Self>> {
        let variables = &mut options.environment.variables;
        let given = variables.iter().rfind(|(name, _)| name == SETTING).map(|(_, file)| file.clone());
        let Some(file) = given.or_else(|| env::var_os(SETTING)).filter(|file| !file.is_empty()) else {
            return Ok(None);
        };
        let file = path::absolute(&file).with_context(|| format!("cannot find the folder of '{}'", file.display()))?;
        let text = file.to_str().filter(|text| text.trim_end() == *text);
        let text =
            text.with_context(|| format!("the trace {file:?} must be named in UTF-8, with no space at the end"))?;
        variables.push((SETTING.into(), text.into()));
        Ok(Some(Self(file)))
    }

    /// A trace that cannot be written is refused before the job has spent any time.
    pub fn prepare(&self) -> Result<()> {
        tutti_trace::prepare(&self.0).context("cannot write the trace")
    }

    /// Says what is amiss, and returns whether there is a trace.
    pub fn merge(&self) -> bool {
        let merged = signals::released(|| tutti_trace::merge(&self.0, Some(SystemTime::now())));
        let is_written = merged.is_ok();
        for flaw in merged.unwrap_or_else(|error| vec![format!("cannot write the trace: {error}")]) {
            // If standard error is gone, the status is all that is left to say.
            let _ = writeln!(io::stderr(), "mpiexec: {flaw}");
        }
        is_written
    }
}
