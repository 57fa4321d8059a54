//! An object's database. Values cross as JSON, so a statement costs one crossing each way.

use crate::json::{Document, ToJson, Writer};

/// The most that a Durable Object's statement may have.
const MOST_PARAMETERS: usize = 100;

/// `parameters` is a JSON array.
pub trait Sql {
    /// Answers a JSON array of rows, each an array.
    fn query(&self, statement: &str, parameters: &str) -> Result<String, String>;

    /// For a statement that answers nothing, which saves reading its rows.
    fn execute(&self, statement: &str, parameters: &str) -> Result<(), String>;
}

impl dyn Sql + '_ {
    pub(super) fn run(&self, statement: &str, parameters: &[&dyn ToJson]) -> Result<(), String> {
        self.execute(statement, &list(parameters))
    }

    pub(super) fn rows(&self, statement: &str, parameters: &[&dyn ToJson]) -> Result<Document, String> {
        Document::parse(self.query(statement, &list(parameters))?).map_err(super::text)
    }

    pub(super) fn finds_any(&self, statement: &str, parameters: &[&dyn ToJson]) -> Result<bool, String> {
        Ok(self.query(statement, &list(parameters))? != "[]")
    }

    /// Runs `statement` with `rows` in place of its `ROWS`, since a statement costs far more than a row.
    pub(super) fn run_for<const COLUMNS: usize>(
        &self,
        statement: &str,
        rows: &[Row<COLUMNS>],
    ) -> Result<(), String> {
        rows.chunks(MOST_PARAMETERS / COLUMNS).try_for_each(|rows| {
            let places = format!("({})", ["?"; COLUMNS].join(","));
            let mut parameters = Writer::default();
            rows.iter().fold(parameters.array(), |out, row| out.raw(&row.0)).end_array();
            let values = format!("VALUES {}", vec![places; rows.len()].join(","));
            self.execute(&statement.replace("ROWS", &values), parameters.as_str())
        })
    }
}

/// One row's parameters.
pub(super) struct Row<const COLUMNS: usize>(String);

impl<const COLUMNS: usize> Row<COLUMNS> {
    pub fn new(values: [&dyn ToJson; COLUMNS]) -> Self {
        Self(values.iter().fold(&mut Writer::default(), |out, value| out.value(value)).take())
    }
}

/// A JSON array: a statement's parameters, or a call's arguments.
pub(super) fn list(values: &[&dyn ToJson]) -> String {
    Writer::default().value(values).take()
}
