//! An object's database. Values cross as JSON, so a statement costs one crossing each way.

use crate::json::{Document, ToJson, Writer};

pub trait Sql {
    /// Runs `statement` with a JSON array of parameters. Answers a JSON array of rows, each an array.
    fn execute(&self, statement: &str, parameters: &str) -> Result<String, String>;
}

impl dyn Sql + '_ {
    pub(super) fn run(&self, statement: &str, parameters: &[&dyn ToJson]) -> Result<String, String> {
        self.execute(statement, &list(parameters))
    }

    pub(super) fn rows(&self, statement: &str, parameters: &[&dyn ToJson]) -> Result<Document, String> {
        Document::parse(self.run(statement, parameters)?).map_err(super::text)
    }
}

/// A JSON array: a statement's parameters, or a call's arguments.
pub(super) fn list(values: &[&dyn ToJson]) -> String {
    Writer::default().value(values).take()
}
