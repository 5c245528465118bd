//! Slurm's short form for a list of nodes, such as `gpu_a[098-100,120],rack[1-2]n[1-4]`.

use anyhow::{Context, Result, ensure};

/// Bounds the memory that a mistyped range can take.
const MOST_NODES: usize = 1 << 20;

/// The names in Slurm's order: the last range of a name turns fastest, and then the others from the left.
pub fn expand(list: &str) -> Result<Vec<String>> {
    let mut is_in_brackets = false;
    let is_separator = |letter: char| {
        is_in_brackets = letter == '[' || is_in_brackets && letter != ']';
        !is_in_brackets && (letter == ',' || letter.is_ascii_whitespace())
    };
    let mut names = Vec::new();
    for pattern in list.split(is_separator).filter(|pattern| !pattern.is_empty()) {
        names.extend(expand_pattern(pattern, MOST_NODES - names.len())?);
    }
    ensure!(!names.is_empty(), "it names no node");
    Ok(names)
}

/// The names that one pattern stands for, which may be at most `room`.
fn expand_pattern(pattern: &str, room: usize) -> Result<Vec<String>> {
    let (mut stems, mut rest) = (vec![String::new()], pattern);
    while let Some((text, after)) = rest.split_once('[') {
        let (ranges, after) = after.split_once(']').with_context(|| format!("'{pattern}' lacks a ']'"))?;
        let numbers = numbers(ranges, room / stems.len())?;
        let join = |stem: &String, number: &String| format!("{stem}{text}{number}");
        stems = if after.contains('[') {
            numbers.iter().flat_map(|number| stems.iter().map(move |stem| join(stem, number))).collect()
        } else {
            stems.iter().flat_map(|stem| numbers.iter().map(move |number| join(stem, number))).collect()
        };
        rest = after;
    }
    ensure!(stems.len() <= room, "it names more than {MOST_NODES} nodes");
    Ok(stems.into_iter().map(|stem| stem + rest).collect())
}

/// Reads `1,08-10`. Each number is padded to the width of its range's lower bound.
fn numbers(ranges: &str, room: usize) -> Result<Vec<String>> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let bounds = first.parse::<u64>().ok().zip(last.parse().ok()).filter(|(low, high)| low <= high);
        let (low, high) = bounds.with_context(|| format!("'{range}' is not a range of numbers"))?;
        ensure!(high - low < (room - numbers.len()) as u64, "it names more than {MOST_NODES} nodes");
        numbers.extend((low..=high).map(|number| format!("{number:0width$}", width = first.len())));
    }
    Ok(numbers)
}

#[cfg(test)]
mod tests {
    #[test]
    fn lists_are_expanded_as_slurm_does() {
        for (list, expected) in [
            ("n[098-100]", "n098 n099 n100"),
            ("n[9-10,007],nid[000999-001000]", "n9 n10 n007 nid000999 nid001000"),
            ("gpu_a[1-2],login.site b,,b", "gpu_a1 gpu_a2 login.site b b"),
            ("r[1-2]-n[01,3]", "r1-n01 r1-n3 r2-n01 r2-n3"),
            ("a[1-2]b[1-2]c[1-2]", "a1b1c1 a1b1c2 a2b1c1 a2b1c2 a1b2c1 a1b2c2 a2b2c1 a2b2c2"),
            ("[1-2]-ib", "1-ib 2-ib"),
            ("n[1-2", "'n[1-2' lacks a ']'"),
            ("n[2-1]", "'2-1' is not a range of numbers"),
            ("n[]", "'' is not a range of numbers"),
            ("n[1-2000]x[1-2000]", "it names more than 1048576 nodes"),
            (",", "it names no node"),
        ] {
            assert_eq!(super::expand(list).map_or_else(|error| error.to_string(), |names| names.join(" ")), expected);
        }
    }
}
