//! Being a Durable Object: an [`Object`] on the database that `js/worker/state.ts` provides.

use wasm_bindgen::prelude::*;

use crate::gateway::state::records::Tidy;
use crate::gateway::state::{Object, Row, Sql, StateCall, StateResponse, StorageError, Value};
use crate::json::{Document, Kind, Node, Problem, Writer, decode_str, encode};
use crate::web::describe;

// Values cross as JSON, so a statement costs one crossing each way.
#[wasm_bindgen]
extern "C" {
    /// `js/worker/database.ts`.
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

#[wasm_bindgen]
pub struct StoredObject(Object);

#[wasm_bindgen]
impl StoredObject {
    #[wasm_bindgen(constructor)]
    pub fn new(database: Database) -> Self {
        Self(Object::new(Box::new(database)))
    }

    #[wasm_bindgen(js_name = shouldWait)]
    pub fn should_wait(&mut self) -> bool {
        self.0.should_wait()
    }

    /// Takes each call as JSON, and returns each one's outcome as JSON.
    pub fn commit(&mut self, calls: Vec<String>, now_ms: f64) -> Vec<String> {
        let mut readable = Vec::with_capacity(calls.len());
        let mut problems = Vec::with_capacity(calls.len());
        for text in calls {
            problems.push(decode_str::<StateCall>(&text).map(|call| readable.push(call)).err());
        }
        let mut outcomes = self.0.commit(&readable, now_ms as u64).into_iter();
        let outcome_of = |problem: Option<Problem>| -> Option<Result<StateResponse, StorageError>> {
            match problem {
                Some(problem) => Some(Err(problem.into())),
                None => outcomes.next(),
            }
        };
        problems.into_iter().filter_map(outcome_of).map(|outcome| encode(&outcome)).collect()
    }

    /// For the object's alarm.
    pub fn tidy(&mut self, now_ms: f64) -> Result<(), JsError> {
        let call = StateCall { request: Tidy {}.into(), expects_data: false };
        match self.0.commit(&[call], now_ms as u64).pop() {
            Some(Err(error)) => Err(JsError::new(&error.to_string())),
            _ => Ok(()),
        }
    }

    #[wasm_bindgen(js_name = takeAlarm)]
    pub fn take_alarm(&mut self) -> Option<f64> {
        self.0.take_alarm().map(|at_ms| at_ms as f64)
    }
}
