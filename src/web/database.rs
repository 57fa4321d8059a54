//! An SQLite database that JavaScript provides: a Durable Object's, or a file that Node has open.

use wasm_bindgen::prelude::*;

use super::thrown::describe;
use crate::gateway::state::{Row, Sql, StorageError, Value};
use crate::json::{Document, Kind, Node, Problem, Writer};

// Values cross as JSON, so a statement costs one crossing each way.
#[wasm_bindgen]
extern "C" {
    /// `js/host/database.ts`.
    pub type Database;

    #[wasm_bindgen(method, catch, js_name = query)]
    fn query_json(this: &Database, statement: &str, parameters: &str) -> Result<String, JsValue>;

    #[wasm_bindgen(method, catch, js_name = execute)]
    fn execute_json(this: &Database, statement: &str, parameters: &str) -> Result<(), JsValue>;

    /// Commits if `work` returns true. Returns the reason if the database could not.
    #[wasm_bindgen(method, js_name = transaction)]
    fn run_transaction(this: &Database, work: &mut dyn FnMut() -> bool) -> Option<String>;
}

impl Sql for Database {
    fn query(&self, statement: &str, parameters: &[Value]) -> Result<Vec<Row>, StorageError> {
        let rows = self.query_json(statement, &write_values(parameters)).map_err(database_error)?;
        let rows = Document::parse(rows).map_err(Problem::from)?;
        rows.root()
            .items()
            .map(|row| row.items().map(read_value).collect::<Result<_, _>>().map(Row))
            .collect()
    }

    fn execute(&self, statement: &str, parameters: &[Value]) -> Result<(), StorageError> {
        self.execute_json(statement, &write_values(parameters)).map_err(database_error)
    }

    fn transaction(&self, work: &mut dyn FnMut() -> Result<(), StorageError>) -> Result<(), StorageError> {
        let mut outcome = Ok(());
        let failure = self.run_transaction(&mut || {
            outcome = work();
            outcome.is_ok()
        });
        outcome?;
        failure.map_or(Ok(()), |why| Err(StorageError::Database(why)))
    }
}

fn write_values(values: &[Value]) -> String {
    let mut out = Writer::default();
    out.array();
    for value in values {
        match value {
            Value::Null => out.raw("null"),
            Value::Integer(number) => out.value(number),
            Value::Real(number) => out.value(number),
            Value::Text(text) => out.value(&**text),
        };
    }
    out.end_array().take()
}

fn read_value(node: Node) -> Result<Value<'static>, StorageError> {
    let value = match node.kind() {
        Kind::Null => Some(Value::Null),
        Kind::Number => node.as_i64().map(Value::Integer).or_else(|| node.as_f64().map(Value::Real)),
        _ => node.as_string().map(Value::from),
    };
    Ok(value.ok_or_else(|| Problem::expected(node, "null, a number or text"))?)
}

fn database_error(error: JsValue) -> StorageError {
    StorageError::Database(describe(&error))
}
