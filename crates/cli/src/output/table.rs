//! Columns that fit a width. No word is ever cut, so that a name can be copied.

use comfy_table::{ColumnConstraint, Width, presets};
use unicode_width::UnicodeWidthStr;

const GAP: u16 = 2;

/// A column that is empty in every row is left out. Where the rest are too wide, the widest are wrapped between words.
/// Where even that does not do, each row becomes a few lines.
pub(crate) struct Table {
    head: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        Self { head: head.map(str::to_owned).into(), rows: rows.into_iter().map(Vec::from).collect() }
    }

    /// The lines of the head, and those of the body. Each cell passes through `shown`.
    pub(super) fn lines(&self, room: usize, shown: impl Fn(&str) -> String) -> (Vec<String>, Vec<String>) {
        let is_used = |column: &usize| self.rows.iter().any(|row| !row[*column].is_empty());
        let columns: Vec<usize> = (0..self.head.len()).filter(is_used).collect();
        let cells = |row: &Vec<String>| -> Vec<String> { columns.iter().map(|column| shown(&row[*column])).collect() };
        let table = Self { head: cells(&self.head), rows: self.rows.iter().map(cells).collect() };
        match table.widths(room) {
            Some(widths) => table.in_columns(&widths),
            None => (Vec::new(), table.stacked(room)),
        }
    }

    /// `None` if the longest words do not fit side by side.
    fn widths(&self, room: usize) -> Option<Vec<usize>> {
        let widest = |column: usize, measure: fn(&str) -> usize| {
            self.rows.iter().map(|row| measure(&row[column])).max().unwrap_or(0).max(self.head[column].width())
        };
        let longest_word = |cell: &str| cell.split(' ').map(str::width).max().unwrap_or(0);
        let columns = 0..self.head.len();
        let least: Vec<usize> = columns.clone().map(|column| widest(column, longest_word)).collect();
        let mut widths: Vec<usize> = columns.clone().map(|column| widest(column, str::width).min(room)).collect();
        let room = room.checked_sub(usize::from(GAP) * columns.len().saturating_sub(1))?;
        if least.iter().sum::<usize>() > room {
            return None;
        }
        while widths.iter().sum::<usize>() > room {
            let loosest = columns.clone().max_by_key(|column| widths[*column] - least[*column])?;
            widths[loosest] -= 1;
        }
        Some(widths)
    }

    fn in_columns(&self, widths: &[usize]) -> (Vec<String>, Vec<String>) {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(&self.head).add_rows(&self.rows);
        for (column, width) in table.column_iter_mut().zip(widths) {
            let width = u16::try_from(*width).unwrap_or(u16::MAX).saturating_add(GAP);
            column.set_padding((0, GAP)).set_constraint(ColumnConstraint::Absolute(Width::Fixed(width)));
        }
        let mut lines = table.lines().map(|line| line.trim_end().to_owned());
        let head = lines.next().filter(|line| !line.is_empty());
        (head.into_iter().collect(), lines.filter(|line| !line.is_empty()).collect())
    }

    /// Each row's first cell on a line of its own, and the others below it, each after its heading.
    fn stacked(&self, room: usize) -> Vec<String> {
        let mut lines = Vec::new();
        for row in &self.rows {
            let others = self.head.iter().zip(row).skip(1).filter(|(_, cell)| !cell.is_empty());
            let others: Vec<String> =
                others.map(|(head, cell)| format!("{} {cell}", head.to_lowercase()).trim().to_owned()).collect();
            let set_in = super::page::wrapping(room).initial_indent("  ").subsequent_indent("  ");
            lines.extend(textwrap::wrap(&row[0], super::page::wrapping(room)).into_iter().map(String::from));
            lines.extend(textwrap::wrap(&others.join(", "), set_in).into_iter().map(String::from));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(cell: &str) -> (Vec<String>, Vec<String>) {
        Table::new(["NAME", "NOTE", "N"], [[cell.to_owned(), String::new(), "12".to_owned()]]).lines(14, str::to_owned)
    }

    #[test]
    fn a_wide_cell_is_wrapped_between_words_and_an_empty_column_dropped() {
        let (head, body) = lines("界界界 a-long-one");
        assert_eq!(head, ["NAME        N"]);
        assert_eq!(body, ["界界界      12", "a-long-one"]);
    }

    #[test]
    fn a_name_that_leaves_no_room_gets_a_line_of_its_own() {
        assert_eq!(lines("a-longer-name").1, ["a-longer-name", "  n 12"]);
    }
}
