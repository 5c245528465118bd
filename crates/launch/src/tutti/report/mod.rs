//! `tutti report`: one pass over a trace feeds the profile, the waits and the timeline. None grows with its length.

mod page;
mod profile;
mod timeline;
mod waits;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tutti_trace::Item;

use profile::{Profile, Table};
use timeline::Timeline;
use waits::Waits;

/// Returns the profile as text, and writes the page if one is wanted.
pub fn make(trace: &Path, html: Option<&Path>) -> Result<String> {
    let (mut profile, mut waits) = (Profile::default(), Waits::default());
    let mut timeline = html.map(|_| Timeline::default());
    let flaws = tutti_trace::read(trace, |item: Item| {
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
    Ok(summary + "\n" + &tables.iter().map(lay_out).collect::<String>())
}

pub fn warn(flaws: Vec<String>) {
    flaws.iter().for_each(|flaw| eprintln!("tutti: {}", printable(flaw)));
}

/// A name that the user gave must not move the cursor or start a line.
fn printable(text: &str) -> String {
    text.chars()
        .map(|letter| if letter.is_control() { letter.escape_default().collect() } else { String::from(letter) })
        .collect()
}

/// The last column is text, and the others are set to the right.
fn lay_out(table: &Table) -> String {
    let head = table.columns.iter().map(|&column| column.to_owned()).collect();
    let rows = table.rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect());
    let rows: Vec<Vec<String>> = std::iter::once(head).chain(rows).collect();
    let last = table.columns.len() - 1;
    let widths = Vec::from_iter((0..last).map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0)));
    let mut text = format!("\n{}\n", table.title);
    for row in &rows {
        text.extend(row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:>width$}")));
        text += &format!("  {}\n", row[last]);
    }
    text
}
