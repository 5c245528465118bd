//! `tutti report`: one pass over a trace feeds the profile, the waits and the timeline. None grows with its length.

mod page;
mod profile;
mod timeline;
mod waits;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tutti_places::Places;
use tutti_trace::Item;
use tutti_trace::table::{Table, printable};

use profile::Profile;
use timeline::Timeline;
use waits::Waits;

/// Returns the profile as text, and writes the page if one is wanted.
pub fn make(trace: &Path, html: Option<&Path>) -> Result<String> {
    let (mut profile, mut waits) = (Profile::default(), Waits::default());
    let mut timeline = html.map(|_| Timeline::default());
    let mut places = Places::default();
    let flaws = tutti_trace::read_with(trace, &mut |frames| places.caller(frames), |item: Item| {
        profile.take(&item);
        waits.take(&item);
        timeline.iter_mut().for_each(|timeline| timeline.take(&item));
    })?;
    let waits = waits.finish();
    let (summary, tables) = (profile.summary(), profile.tables(&waits));
    if let Some((html, timeline)) = html.zip(timeline) {
        let title = trace.file_name().unwrap_or_default().to_string_lossy();
        let text = page::render(
            &title,
            &[std::slice::from_ref(&summary), &flaws].concat(),
            &tables,
            &profile,
            &waits,
            &timeline,
        );
        let mut file = page::kind().create(html).context("cannot write the page")?;
        file.write_all(text.as_bytes()).with_context(|| format!("cannot write '{}'", html.display()))?;
    }
    warn(flaws);
    Ok(summary + "\n" + &tables.iter().map(Table::lay_out).collect::<String>())
}

pub fn warn(flaws: Vec<String>) {
    flaws.iter().for_each(|flaw| eprintln!("tutti: {}", printable(flaw)));
}
