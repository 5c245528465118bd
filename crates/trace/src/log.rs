//! Opens the logs of a trace, and puts them on one clock.

use std::fs::File;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use rustc_hash::FxHashMap;

use crate::format::{Header, MAGIC, TICKS_AT, Tick, VERSION};
use crate::{Error, Result};

pub struct Log {
    pub path: PathBuf,
    pub header: Header,
    /// Its number in the trace.
    pub process: u32,
    ticks: [Tick; 2],
    bytes: Mmap,
    records_at: usize,
}

/// In the order of their processes.
pub struct Logs {
    pub logs: Vec<Log>,
    pub flaws: Vec<String>,
}

impl Log {
    /// Gives nothing for a log that was cut short before its first record.
    fn open(path: &Path) -> Result<Option<Self>> {
        // SAFETY: a rank that still runs only fills in blanks, and any bytes are safe to decode.
        let bytes = File::open(path).and_then(|file| unsafe { Mmap::map(&file) }).map_err(Error::at(path))?;
        if !bytes.starts_with(&MAGIC[..bytes.len().min(MAGIC.len())]) {
            return Err(Error::new(path, "this is not a log of Tutti's"));
        }
        let Some(version) = bytes.get(MAGIC.len()..).and_then(<[u8]>::first_chunk) else { return Ok(None) };
        let version = u32::from_le_bytes(*version);
        if !(1..=VERSION).contains(&version) {
            return Err(Error::new(
                path,
                format!("the log has version {version}, and this Tutti reads up to {VERSION}"),
            ));
        }
        let Ok(((ticks, header), records)) = postcard::take_from_bytes(&bytes[TICKS_AT..]) else { return Ok(None) };
        Ok(Some(Self { path: path.into(), header, process: 0, ticks, records_at: bytes.len() - records.len(), bytes }))
    }

    pub fn records(&self) -> &[u8] {
        &self.bytes[self.records_at..]
    }

    /// The common time of a local one.
    pub fn align(&self, local: u64) -> u64 {
        /// Clocks differ in rate by less than this. More is the error of two readings that are close together.
        const DRIFT_MAX: f64 = 1e-3;
        let [first, last] = self.ticks;
        let since = |later: u64, earlier: u64| later.wrapping_sub(earlier) as i64;
        let (local_span, common_span) = (since(last.local, first.local), since(last.common, first.common));
        let drift = (common_span as f64 / local_span as f64 - 1.0).clamp(-DRIFT_MAX, DRIFT_MAX);
        let elapsed = since(local, first.local);
        // With one reading the drift is not a number, which the cast makes zero.
        first.common.saturating_add_signed(elapsed.saturating_add((elapsed as f64 * drift) as i64))
    }
}

pub fn open_all(folder: &Path) -> Result<Logs> {
    let (mut logs, mut flaws) = (Vec::new(), Vec::new());
    for path in crate::logs_in(folder)? {
        match Log::open(&path)? {
            Some(log) => logs.push(log),
            None => flaws.push(Error::new(&path, "the log ends in its header").to_string()),
        }
    }
    if logs.is_empty() {
        return Err(Error::no_log(folder));
    }

    // A node's first rank has compared its clock with that of rank 0.
    logs.sort_by_key(|log| log.header.rank);
    let (mut clocks, mut starts) = (FxHashMap::default(), FxHashMap::default());
    for log in &mut logs {
        log.ticks = *clocks.entry((log.header.job, log.header.node)).or_insert(log.ticks);
        starts.entry(log.header.job).or_insert(log.align(log.header.start));
    }

    logs.sort_by_key(|log| (starts[&log.header.job], log.header.job));
    let mut first = 0_u32;
    for job in logs.chunk_by_mut(|a, b| a.header.job == b.header.job) {
        job.iter_mut().for_each(|log| log.process = first.saturating_add(log.header.rank));
        let size = job[0].header.size;
        first = first.saturating_add(size);
        if job.len() < size as usize {
            flaws.push(Error::new(folder, format!("only {} of {size} ranks have a log here", job.len())).to_string());
        }
    }
    Ok(Logs { logs, flaws })
}
