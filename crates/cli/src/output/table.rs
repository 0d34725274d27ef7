//! Columns that fit a width.

use nodecast_core::printable;
use unicode_width::UnicodeWidthStr;

use super::page::wrapping;

const GAP: usize = 2;

/// A column that is empty in every row is left out. Where the rest are too wide, the widest are wrapped.
pub(crate) struct Table {
    head: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        let shown = |row: [String; N]| row.iter().map(|cell| printable(cell).into_owned()).collect();
        Self { head: shown(head.map(str::to_owned)), rows: rows.into_iter().map(shown).collect() }
    }

    /// The lines of the head, and those of the body.
    pub(super) fn lines(&self, room: usize) -> (Vec<String>, Vec<String>) {
        let widest = |column: usize| self.rows.iter().map(|row| row[column].width()).max().filter(|width| *width > 0);
        let mut columns: Vec<(usize, usize)> = (0..self.head.len())
            .filter_map(|column| Some((column, widest(column)?.max(self.head[column].width()).min(room))))
            .collect();
        while columns.iter().map(|(_, width)| width + GAP).sum::<usize>() > room + GAP {
            let Some((_, width)) = columns.iter_mut().max_by_key(|(_, width)| *width) else { break };
            *width -= 1;
        }
        (lay_out(&self.head, &columns), self.rows.iter().flat_map(|row| lay_out(row, &columns)).collect())
    }
}

fn lay_out(row: &[String], columns: &[(usize, usize)]) -> Vec<String> {
    let wrap =
        |&(column, width): &(usize, usize)| (textwrap::wrap(&row[column], wrapping(width).break_words(true)), width);
    let cells: Vec<_> = columns.iter().map(wrap).collect();
    let height = cells.iter().map(|(lines, _)| lines.len()).max().unwrap_or_default();
    let line = |index: usize| {
        let mut line = String::new();
        for (lines, width) in &cells {
            let text = lines.get(index).map_or("", AsRef::as_ref);
            line += text;
            line += &" ".repeat((width + GAP).saturating_sub(text.width()));
        }
        line.trim_end().to_owned()
    };
    (0..height).map(line).filter(|line| !line.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_cell_is_wrapped_and_an_empty_column_dropped() {
        let table = Table::new(["NAME", "NOTE", "N"], [["界".repeat(9), String::new(), "12".to_owned()]]);
        let (head, body) = table.lines(14);
        assert_eq!(head, ["NAME        N"]);
        assert_eq!(body, ["界界界界界  12", "界界界界"]);
    }
}
