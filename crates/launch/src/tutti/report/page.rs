//! The page: a fixed document, and one JSON value that its script draws. Names reach it only as text.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;

use tutti_trace::table::Table;

use super::profile::Profile;
use super::timeline::{Block, Timeline};
use super::waits::Totals;

/// The most cells along a side of the heat map. With more ranks, neighbours share one.
const SIDE: usize = 128;
const OPENING: &str = include_str!("page.html");

/// A page is known by all that comes before its style.
pub fn kind() -> tutti_trace::Kind {
    let (head, _) = OPENING.split_once("<style>").expect("the page has a style");
    tutti_trace::Kind { name: "report", signature: head.as_bytes() }
}

pub fn render(
    title: &str,
    notes: &[String],
    tables: &[Table],
    profile: &Profile,
    waits: &Totals,
    timeline: &Timeline,
) -> String {
    let ranks = profile.ranks();
    let group = ranks.len().div_ceil(SIDE).max(1);
    let cell = |rank| ranks.partition_point(|&other| other < rank) / group;
    let mut cells = BTreeMap::<_, [f64; 3]>::new();
    for (&(from, to), sum) in &profile.traffic {
        let [bytes, messages, _] = cells.entry((cell(from), cell(to))).or_default();
        (*bytes, *messages) = (*bytes + sum.bytes as f64, *messages + sum.count as f64);
    }
    for (&(rank, other, _), &time) in waits {
        cells.entry((cell(other), cell(rank))).or_default()[2] += time as f64;
    }

    let rows = timeline.rows.iter().map(|(track, row)| {
        let numbers = |block: &Block| json!([block.start, block.end - block.start, block.count, block.shares]);
        json!({ "rank": track.process, "name": row.name, "blocks": Vec::from_iter(row.blocks.iter().map(numbers)) })
    });
    let places: HashMap<_, _> = timeline.rows.keys().zip(0_u64..).collect();
    let arrows = timeline.arrows.iter().map(|ends| ends.map(|end| (places.get(&end.track), end.time)));
    let names: BTreeMap<_, _> = timeline.names.iter().map(|(name, number)| (number, name)).collect();
    let data = json!({
        "title": title,
        "notes": notes,
        "tables": tables,
        "end": profile.end,
        "grain": timeline.grain,
        "names": Vec::from_iter(names.values()),
        "rows": Vec::from_iter(rows),
        "arrows": Vec::from_iter(arrows),
        "groups": Vec::from_iter(ranks.chunks(group).map(|ranks| (ranks.first(), ranks.last()))),
        "cells": Vec::from_iter(cells),
    });
    // Only a `<` can end a script element, and in JSON one can only be inside a string.
    let data = data.to_string().replace('<', r"\u003c");
    format!(
        "{}<script id=\"data\" type=\"application/json\">{data}</script>\n<script>\n{}</script>\n",
        OPENING,
        include_str!("page.js"),
    )
}
