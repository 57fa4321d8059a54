//! One object's SQLite database.

use std::path::Path;

use fairlead::gateway::state::{Row, Sql, StorageError, Value};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Params, params_from_iter};

/// A save of several rows is a statement of its own for each number of rows.
const CACHED_STATEMENTS: usize = 64;

/// What a commit must survive. Every commit survives the end of the process.
#[derive(Clone, Copy)]
pub enum Durability {
    PowerLoss,
    ProcessExit,
}

pub struct Sqlite(Connection);

impl Sqlite {
    pub fn open(path: &Path, durability: Durability) -> Result<Self, StorageError> {
        let connection = Connection::open(path).map_err(failed)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        let synchronous = match durability {
            Durability::PowerLoss => "FULL",
            Durability::ProcessExit => "NORMAL",
        };
        // The folder's lock keeps other gateways out, so a transaction need not take and release its own.
        connection.pragma_update(None, "locking_mode", "EXCLUSIVE").map_err(failed)?;
        connection.pragma_update(None, "journal_mode", "WAL").map_err(failed)?;
        connection.pragma_update(None, "synchronous", synchronous).map_err(failed)?;
        Ok(Self(connection))
    }

    fn run(&self, statement: &str, parameters: &[Value]) -> Result<(), StorageError> {
        self.query(statement, parameters).map(drop)
    }
}

impl Sql for Sqlite {
    fn query(&self, statement: &str, parameters: &[Value]) -> Result<Vec<Row>, StorageError> {
        let mut statement = self.0.prepare_cached(statement).map_err(failed)?;
        statement.query_map(bind(parameters), read_row).and_then(Iterator::collect).map_err(failed)
    }

    fn execute(&self, statement: &str, parameters: &[Value]) -> Result<(), StorageError> {
        if parameters.is_empty() {
            return self.0.execute_batch(statement).map_err(failed);
        }
        self.run(statement, parameters)
    }

    fn transaction(&self, work: &mut dyn FnMut() -> Result<(), StorageError>) -> Result<(), StorageError> {
        self.run("BEGIN", &[])?;
        let outcome = work().and_then(|()| self.run("COMMIT", &[]));
        // After some errors, such as a full disk, SQLite has already rolled back.
        if !self.0.is_autocommit() {
            self.run("ROLLBACK", &[])?;
        }
        outcome
    }
}

fn failed(error: rusqlite::Error) -> StorageError {
    StorageError::Database(error.to_string())
}

fn bind<'a>(parameters: &'a [Value]) -> impl Params + 'a {
    params_from_iter(parameters.iter().map(|value| match value {
        Value::Null => ValueRef::Null,
        Value::Integer(number) => ValueRef::Integer(*number),
        Value::Real(number) => ValueRef::Real(*number),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
    }))
}

fn read_row(row: &rusqlite::Row) -> rusqlite::Result<Row> {
    let read = |index| {
        Ok(match row.get_ref(index)? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => Value::Integer(number),
            ValueRef::Real(number) => Value::Real(number),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                String::from_utf8_lossy(bytes).into_owned().into()
            }
        })
    };
    (0..row.as_ref().column_count()).map(read).collect::<rusqlite::Result<_>>().map(Row)
}
