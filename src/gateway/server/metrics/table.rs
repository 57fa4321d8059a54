//! Values by their labels, with a bound on how many there can be.

use std::hash::{Hash, Hasher};

use indexmap::{Equivalent, IndexMap};

use crate::limits::METRIC_LABEL_BYTES;

/// Stands for any value of a label that there is no room for.
pub(super) const OTHER: &str = "other";

#[derive(Clone)]
pub(super) struct Table<const LABELS: usize, Row> {
    names: [&'static str; LABELS],
    max_rows: usize,
    rows: IndexMap<[String; LABELS], Row>,
    /// Counts what came once the table was full.
    overflow: Option<Row>,
}

/// Finds a row without copying its labels.
struct Values<'a, const LABELS: usize>([&'a str; LABELS]);

impl<const LABELS: usize> Hash for Values<'_, LABELS> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

impl<const LABELS: usize> Equivalent<[String; LABELS]> for Values<'_, LABELS> {
    fn equivalent(&self, key: &[String; LABELS]) -> bool {
        self.0 == *key
    }
}

impl<const LABELS: usize, Row: Default> Table<LABELS, Row> {
    pub fn new(names: [&'static str; LABELS], max_rows: usize) -> Self {
        Self { names, max_rows, rows: IndexMap::new(), overflow: None }
    }

    pub fn has(&self, values: [&str; LABELS]) -> bool {
        self.rows.contains_key(&Values(values.map(shortened)))
    }

    pub fn update(&mut self, values: [&str; LABELS], change: impl FnOnce(&mut Row)) {
        let values = values.map(shortened);
        if let Some(row) = self.rows.get_mut(&Values(values)) {
            change(row);
        } else if self.rows.len() < self.max_rows && values != [OTHER; LABELS] {
            change(self.rows.entry(values.map(String::from)).or_default());
        } else {
            change(self.overflow.get_or_insert_default());
        }
    }

    /// Each row, after its labels as they stand between a series' braces.
    pub fn rows(&self) -> Vec<(String, &Row)> {
        let named = self.rows.iter().map(|(values, row)| (values.each_ref().map(String::as_str), row));
        let rows = named.chain(self.overflow.iter().map(|row| ([OTHER; LABELS], row)));
        let label = |(name, value): (&&str, &str)| format!("{name}=\"{}\"", escaped(value));
        rows.map(|(values, row)| {
            (self.names.iter().zip(values).map(label).collect::<Vec<_>>().join(","), row)
        })
        .collect()
    }
}

fn shortened(value: &str) -> &str {
    value.split_at(value.floor_char_boundary(METRIC_LABEL_BYTES)).0
}

fn escaped(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
