//! A command's result as named fields and lists of rows, which print as JSON, CSV or Markdown.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::escape;

/// Of the JSON. Fields may be added without raising it.
const FORMAT_VERSION: u32 = 1;
/// In these, null is a value and an empty cell means absent.
const VALUE_COLUMNS: [&str; 3] = ["before", "after", "value"];

/// Takes rows that are written as they are made, because there are too many to keep.
pub type RowSink<'a> = &'a mut dyn FnMut(&RawValue) -> Result<()>;

/// Rows are kept as text: a million of them would not fit in memory as trees.
pub struct RowList {
    name: &'static str,
    /// The fields that CSV and Markdown show.
    columns: Vec<String>,
    rows: Vec<Box<RawValue>>,
}

impl RowList {
    pub fn new(name: &'static str, columns: &[impl ToString]) -> Self {
        Self { name, columns: columns.iter().map(ToString::to_string).collect(), rows: Vec::new() }
    }

    pub fn only_in_json(name: &'static str) -> Self {
        Self { name, columns: Vec::new(), rows: Vec::new() }
    }

    pub fn of<T: Serialize>(
        name: &'static str,
        columns: &[impl ToString],
        rows: impl IntoIterator<Item = T>,
    ) -> Result<Self> {
        let mut list = Self::new(name, columns);
        rows.into_iter().try_for_each(|row| list.push(row))?;
        Ok(list)
    }

    pub fn push(&mut self, row: impl Serialize) -> Result<()> {
        self.rows.push(to_raw_value(&row)?);
        Ok(())
    }

    /// The rows, and then those that `more` adds.
    pub fn csv(&self, out: &mut dyn Write, more: RowStream) -> Result<()> {
        let mut text = csv::Writer::from_writer(out);
        text.write_record(self.columns.iter().map(|column| escape::csv(column).into_owned()))?;
        let safe = |(text, is_string): (String, bool)| if is_string { escape::csv(&text).into_owned() } else { text };
        let mut write = |row: &RawValue| Ok(text.write_record(self.cells(row)?.into_iter().map(safe))?);
        self.rows.iter().try_for_each(|row| write(row))?;
        more(&mut write)?;
        Ok(text.flush()?)
    }

    /// Each cell's text, and whether it is a string.
    fn cells(&self, row: &RawValue) -> Result<Vec<(String, bool)>> {
        let fields: HashMap<String, &RawValue> = serde_json::from_str(row.get())?;
        let cell = |column: &String| match fields.get(column).map(|raw| raw.get()) {
            Some(json) if json.starts_with('"') => Ok((serde_json::from_str(json)?, true)),
            Some("null" | "[]") if !VALUE_COLUMNS.contains(&column.as_str()) => Ok((String::new(), false)),
            json => Ok((escape::json(json.unwrap_or_default()).into_owned(), false)),
        };
        self.columns.iter().map(cell).collect()
    }
}

#[derive(Default)]
pub struct Document {
    fields: Vec<(String, Box<RawValue>)>,
    lists: Vec<RowList>,
    caption: Option<String>,
}

impl Document {
    pub fn of(list: RowList) -> Self {
        Self::default().list(list)
    }

    pub fn list(mut self, list: RowList) -> Self {
        self.lists.push(list);
        self
    }

    /// What Markdown says below its tables, where JSON has fields.
    pub fn caption(self, caption: String) -> Self {
        Self { caption: Some(caption), ..self }
    }

    /// Only JSON shows it, unless the document has no list.
    pub fn field(mut self, name: &str, value: impl Serialize) -> Result<Self> {
        self.fields.push((name.to_owned(), to_raw_value(&value)?));
        Ok(self)
    }

    pub fn list_as_field(self, list: RowList) -> Result<Self> {
        self.field(list.name, &list.rows)
    }

    /// Adds each field of a struct or object.
    pub fn fields(self, object: impl Serialize) -> Result<Self> {
        let object = serde_json::to_value(object)?;
        object.as_object().into_iter().flatten().try_fold(self, |document, (name, value)| document.field(name, value))
    }

    /// One row to a line, so that `grep` works on it.
    pub fn write_json(&self, out: &mut dyn Write, warnings: &[String]) -> Result<()> {
        self.stream_json(out, warnings, &[])
    }

    /// `streams` are further lists, whose rows are written as they are made.
    pub fn stream_json(&self, out: &mut dyn Write, warnings: &[String], streams: &[(&str, RowStream)]) -> Result<()> {
        write!(
            out,
            "{{\n  \"format_version\": {FORMAT_VERSION},\n  \"warnings\": {}",
            escape::json(&serde_json::to_string(warnings)?)
        )?;
        for (name, value) in &self.fields {
            write!(out, ",\n  \"{name}\": {}", escape::json(value.get()))?;
        }
        for list in &self.lists {
            write_json_list(out, list.name, &|write| list.rows.iter().try_for_each(|row| write(row)))?;
        }
        for (name, rows) in streams {
            write_json_list(out, name, rows)?;
        }
        Ok(writeln!(out, "\n}}")?)
    }

    /// The first list: a CSV file is one table.
    pub fn write_csv(mut self, out: &mut dyn Write) -> Result<()> {
        let mut text = Vec::new();
        self.tables()?.swap_remove(0).csv(&mut text, &|_| Ok(()))?;
        Ok(out.write_all(&text)?)
    }

    pub fn write_markdown(mut self, out: &mut dyn Write) -> Result<()> {
        let line = |cells: Vec<String>| {
            format!("| {} |", cells.iter().map(|cell| escape::markdown(cell)).collect::<Vec<_>>().join(" | "))
        };
        for (index, list) in
            self.tables()?.iter().enumerate().filter(|(index, list)| *index == 0 || !list.rows.is_empty())
        {
            if index > 0 {
                writeln!(out, "\n**{}**\n", list.name)?;
            }
            writeln!(out, "{}\n|{}", line(list.columns.clone()), " --- |".repeat(list.columns.len()))?;
            for row in &list.rows {
                writeln!(out, "{}", line(list.cells(row)?.into_iter().map(|(text, _)| text).collect()))?;
            }
        }
        Ok(self.caption.iter().try_for_each(|caption| writeln!(out, "\n{}", escape::markdown(caption)))?)
    }

    fn tables(&mut self) -> Result<Vec<RowList>> {
        if !self.lists.is_empty() {
            return Ok(std::mem::take(&mut self.lists));
        }
        let columns: Vec<&String> = self.fields.iter().map(|(name, _)| name).collect();
        Ok(vec![RowList::of(
            "result",
            &columns,
            [self.fields.iter().map(|(name, value)| (name, value)).collect::<HashMap<_, _>>()],
        )?])
    }
}

pub type RowStream<'a> = &'a dyn Fn(RowSink) -> Result<()>;

fn write_json_list(out: &mut dyn Write, name: &str, rows: RowStream) -> Result<()> {
    write!(out, ",\n  \"{name}\": [")?;
    let mut comma = "";
    rows(&mut |row| Ok(write!(out, "{}\n    {}", std::mem::replace(&mut comma, ","), escape::json(row.get()))?))?;
    Ok(write!(out, "{}]", if comma.is_empty() { "" } else { "\n  " })?)
}
