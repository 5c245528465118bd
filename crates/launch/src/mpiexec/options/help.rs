//! The [flags](super::flags) as text for a terminal. The man page is made from that, by its layout.

use std::fmt::Write;

use super::flags::{Flag, GROUPS};

const COLUMN: usize = 33;
const WIDTH: usize = 100;

impl Flag {
    fn usage(&self) -> String {
        format!("{} {}", self.names.replace(' ', ", "), self.values).trim_end().to_owned()
    }
}

pub fn text() -> String {
    let mut rows = String::new();
    for (heading, flags) in GROUPS {
        _ = write!(rows, "\n{heading}:\n");
        for flag in flags {
            let mut lines = vec![String::new()];
            for word in flag.usage().split_inclusive(", ") {
                lines.extend((lines[lines.len() - 1].len() + word.len() > WIDTH).then(String::new));
                lines.last_mut().expect("there is a line").push_str(word);
            }
            let usage = Vec::from_iter(lines.iter().map(|line| line.trim_end())).join("\n  ");
            let gap = if usage.len() > COLUMN { format!("\n  {:COLUMN$}", "") } else { String::new() };
            _ = writeln!(rows, "  {usage:COLUMN$}{gap}  {}", flag.help);
        }
    }
    format!(include_str!("help.txt"), flags = rows)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::flags::REFUSED;
    use super::*;

    fn quoted(names: &str) -> String {
        Vec::from_iter(names.split(' ').map(|name| format!("`{name}`"))).join(", ")
    }

    #[test]
    fn the_manual_has_the_tables() {
        let row = |flag: &Flag| {
            let values = if flag.values.is_empty() { String::new() } else { format!(" `{}`", flag.values) };
            format!("| {}{values} | {} |\n", quoted(flag.names), flag.help)
        };
        let table = |(heading, flags): (_, &[Flag])| {
            format!("\n| {heading} | |\n|---|---|\n{}", String::from_iter(flags.iter().map(row)))
        };
        let refused = REFUSED.iter().map(|(names, advice)| format!("| {} | {advice} |\n", quoted(names)));
        let tables =
            format!("{}\n| Refused | Instead |\n|---|---|\n{}", GROUPS.map(table).concat(), String::from_iter(refused));
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/flags.md")).unwrap();
        assert!(manual.ends_with(&tables), "docs/flags.md must end in this:\n{tables}");
    }

    #[test]
    fn no_name_has_two_meanings() {
        let honoured = GROUPS.iter().flat_map(|(_, flags)| flags.iter().map(|flag| flag.names));
        let (names, mut seen) = (honoured.chain(REFUSED.iter().map(|(names, _)| *names)), BTreeSet::new());
        for name in names.flat_map(|names| names.split(' ')) {
            assert!(seen.insert(name.trim_start_matches('-')), "{name}");
        }
    }
}
