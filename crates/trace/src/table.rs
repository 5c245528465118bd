//! Tables of text, and the units of their figures.

use serde::Serialize;

/// The most rows of a table that is cut short.
const ROWS: usize = 16;

#[derive(Serialize)]
pub struct Table {
    pub title: String,
    pub columns: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

/// With three figures, such as `172 s` or `1.25 ms`.
pub fn duration(nanoseconds: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let Some((scale, unit)) = units.into_iter().find(|&(scale, _)| nanoseconds as f64 >= 0.9995 * scale) else {
        return format!("{nanoseconds} ns");
    };
    let number = nanoseconds as f64 / scale;
    format!("{number:.*} {unit}", [9.995, 99.95].iter().filter(|&&limit| number < limit).count())
}

/// Such as `1.1 GiB`.
pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// A name that the user gave must not move the cursor or start a line.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|letter| if letter.is_control() { letter.escape_default().collect() } else { String::from(letter) })
        .collect()
}

impl Table {
    /// Keeps the first rows, and says so.
    pub fn top(
        title: &str,
        columns: &'static [&'static str],
        rows: impl ExactSizeIterator<Item = Vec<String>>,
    ) -> Self {
        let title =
            if rows.len() > ROWS { format!("{title} (the first {ROWS} of {})", rows.len()) } else { title.into() };
        Self { title, columns, rows: rows.take(ROWS).collect() }
    }

    /// The last column is text, and the others are set to the right. A table with no rows is left out.
    pub fn lay_out(&self) -> String {
        if self.rows.is_empty() {
            return String::new();
        }
        let head = self.columns.iter().map(|&column| column.to_owned()).collect();
        let rows = self.rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect());
        let rows: Vec<Vec<String>> = std::iter::once(head).chain(rows).collect();
        let last = self.columns.len() - 1;
        let widths =
            Vec::from_iter((0..last).map(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0)));
        let mut text = format!("\n{}\n", self.title);
        for row in &rows {
            text.extend(row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:>width$}")));
            text += &format!("  {}\n", row[last]);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_units() {
        let times = [999, 1250, 999_700, 17_240_000, 172_400_000_000].map(duration);
        assert_eq!(times, ["999 ns", "1.25 µs", "1.00 ms", "17.2 ms", "172 s"]);
        assert_eq!([110, 1_181_116_006].map(size), ["110 B", "1.1 GiB"]);
    }
}
