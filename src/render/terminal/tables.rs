//! Tables. comfy-table draws them at their natural width, so it never breaks a name. What does not fit goes on a line of its own.

use std::borrow::Cow;

use anstyle::Style;
use comfy_table::{Table, presets};

use super::links::Link;
use super::screen::{BOLD, LongLine, PLAIN, Screen};
use crate::text::{display_width, printable};

const COLUMN_GAP: usize = 2;
/// A column that is wrapped to less than this cannot be read.
pub(super) const NARROWEST_COLUMN: usize = 24;

type RowLinks<'a> = &'a dyn Fn(usize) -> Option<Link>;

pub(super) struct TableRow {
    pub style: Style,
    pub cells: Vec<String>,
}

impl Screen {
    /// Rows that begin with a name. Where they are too wide, each name gets a line of its own, so that no cell is cut.
    pub fn table(&mut self, headers: &[&str], rows: Vec<Vec<String>>) {
        self.table_with_links(headers, rows, &|_| None);
    }

    /// `link_of` is given the index of each row.
    pub(super) fn table_with_links(&mut self, headers: &[&str], rows: Vec<Vec<String>>, link_of: RowLinks) {
        let rows = with_headers(headers, rows);
        let widths = column_widths(&rows);
        if span_of(&widths) <= self.width || COLUMN_GAP + span_of(&widths[1..]) > self.width {
            return self.side_by_side_or_records(&rows, &widths, link_of);
        }
        let rest = draw(rows.iter().map(|row| &row.cells[1..]));
        // Two headings, one below the other, would read as a row.
        let first_shown = if self.is_browsed() && headers.len() == 2 { 1 } else { 0 };
        for (index, (row, line)) in rows.iter().zip(rest.lines()).enumerate().skip(first_shown) {
            self.link(|| link_of(index.checked_sub(1)?));
            self.paragraph(0, row.style, &row.cells[0]);
            if !line.trim().is_empty() {
                self.drawn_line(COLUMN_GAP, row.style, &line);
            }
        }
    }

    /// A table if its cells fit side by side, and else each row as a list of names and values.
    pub fn table_or_records(&mut self, headers: &[&str], rows: Vec<Vec<String>>) {
        let rows = with_headers(headers, rows);
        self.side_by_side_or_records(&rows, &column_widths(&rows), &|_| None);
    }

    fn side_by_side_or_records(&mut self, rows: &[TableRow], widths: &[usize], link_of: RowLinks) {
        if span_of(widths) <= self.width {
            let table = draw(rows.iter().map(|row| &row.cells[..]));
            for (index, (row, line)) in rows.iter().zip(table.lines()).enumerate() {
                self.link(|| link_of(index.checked_sub(1)?));
                self.drawn_line(0, row.style, &line);
            }
            return;
        }
        let headers = &rows[0].cells;
        let name_width =
            headers.iter().map(|header| display_width(header)).max().unwrap_or(0).min(self.width / 2) + COLUMN_GAP;
        for (index, row) in rows[1..].iter().enumerate() {
            self.link(|| link_of(index));
            for (name, cell) in headers.iter().zip(&row.cells) {
                self.hanging(0, name_width, &[(BOLD, &format!("{name:<name_width$}")), (PLAIN, cell)]);
            }
            self.gap();
        }
    }

    /// How wide one column can be, beside all the others.
    pub(super) fn room_for_column(&self, indent: usize, rows: &[TableRow], column: usize) -> usize {
        let mut widths = column_widths(rows);
        widths[column] = 0;
        self.width.saturating_sub(indent + span_of(&widths))
    }

    /// A table with one column of sentences, which wrap. `below` may add lines under each row.
    pub(super) fn table_with_notes(
        &mut self,
        indent: usize,
        rows: &[TableRow],
        column: usize,
        mut below: impl FnMut(&mut Self, usize),
    ) {
        let room = self.room_for_column(indent, rows, column);
        let fits_on_one_line = |text: &str| display_width(&printable(text)) <= room;
        let fits = |text: &str| fits_on_one_line(text) || text.split(' ').all(fits_on_one_line);
        let (mut lines, mut heights) = (Vec::new(), Vec::new());
        for row in rows {
            let text = &row.cells[column];
            if fits_on_one_line(text) {
                heights.push(1);
                lines.push(row.cells.iter().map(Cow::from).collect());
                continue;
            }
            let wrapped = if fits(text) { LongLine::of(text).wrapped(room, 0) } else { vec![String::new()] };
            heights.push(wrapped.len());
            for (number, text) in wrapped.into_iter().enumerate() {
                let mut cells: Vec<Cow<str>> =
                    row.cells.iter().map(|cell| if number == 0 { cell } else { "" }.into()).collect();
                cells[column] = text.into();
                lines.push(cells);
            }
        }
        let table = draw(lines.iter().map(Vec::as_slice));
        let mut drawn = table.lines();
        for (index, row) in rows.iter().enumerate() {
            drawn.by_ref().take(heights[index]).for_each(|line| self.drawn_line(indent, row.style, &line));
            if !fits(&row.cells[column]) {
                self.paragraph(indent + 2 * COLUMN_GAP, row.style, &row.cells[column]);
            }
            below(self, index);
        }
    }

    fn drawn_line(&mut self, indent: usize, style: Style, line: &str) {
        self.push(&format!("{:indent$}{style}{}{style:#}", "", line.trim_ascii_end()));
    }
}

fn with_headers(headers: &[&str], rows: Vec<Vec<String>>) -> Vec<TableRow> {
    let header = TableRow { style: BOLD, cells: headers.iter().map(ToString::to_string).collect() };
    [header].into_iter().chain(rows.into_iter().map(|cells| TableRow { style: PLAIN, cells })).collect()
}

/// Each row is one line of it.
fn draw<'r, T: AsRef<str> + 'r>(rows: impl Iterator<Item = &'r [T]>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    for cells in rows {
        table.add_row(cells.iter().map(|cell| printable(cell.as_ref())));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, COLUMN_GAP as u16));
    }
    table
}

fn column_widths(rows: &[TableRow]) -> Vec<usize> {
    // comfy-table gives an empty column the width of one character.
    let mut widths = vec![1; rows.iter().map(|row| row.cells.len()).max().unwrap_or(0)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(&row.cells) {
            *width = display_width(&printable(cell)).max(*width);
        }
    }
    widths
}

fn span_of(widths: &[usize]) -> usize {
    widths.iter().sum::<usize>() + COLUMN_GAP * widths.len().saturating_sub(1)
}
