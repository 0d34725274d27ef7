//! Columns that fit a width.

use comfy_table::{ContentArrangement, presets};
use nodecast_core::printable;

const GAP: u16 = 2;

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
        let is_used = |column: &usize| self.rows.iter().any(|row| !row[*column].is_empty());
        let columns: Vec<usize> = (0..self.head.len()).filter(is_used).collect();
        let cells = |row: &[String]| -> Vec<String> { columns.iter().map(|column| row[*column].clone()).collect() };

        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        // The gap after the last column is trimmed off, so it needs no room.
        table.set_width(u16::try_from(room).unwrap_or(u16::MAX).saturating_add(GAP));
        let mut head = comfy_table::Row::from(cells(&self.head));
        head.max_height(1);
        table.set_header(head).add_rows(self.rows.iter().map(|row| cells(row)));
        for column in table.column_iter_mut() {
            column.set_padding((0, GAP));
        }

        let mut lines = table.lines().map(|line| line.trim_end().to_owned());
        let head = lines.next().filter(|line| !line.is_empty());
        (head.into_iter().collect(), lines.filter(|line| !line.is_empty()).collect())
    }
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
