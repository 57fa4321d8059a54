//! An object's database, as its host provides it.
//!
//! The same statements run on SQLite and on Postgres. `docs/architecture.md` lists what they may use.

use std::borrow::Cow;
use std::str::FromStr;

use serde::de::DeserializeOwned;

use super::error::{FormatVersions, Result, StorageError};
use crate::json::decode_str;

/// The most that a statement may have in a Durable Object.
const MAX_PARAMETERS: usize = 100;

/// One object's tables. The provided methods are SQLite's, and are all that another database must replace.
pub trait Sql {
    fn query(&self, statement: &str, parameters: &[Value]) -> Result<Vec<Row>>;

    /// Runs a statement that returns no rows. Without parameters, it may be several statements.
    fn execute(&self, statement: &str, parameters: &[Value]) -> Result<()>;

    /// Commits what `work` wrote if it succeeds, and rolls it back otherwise.
    fn transaction(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    /// A number that changes when another connection commits to this object.
    fn data_version(&self) -> Result<u64> {
        self.query("PRAGMA data_version", &[])?.first().map_or(Ok(0), |row| row.integer(0))
    }

    /// Describes all that this transaction changed, for [`Sql::missed_notes`] on other connections.
    fn leave_note(&self, _note: &dyn Fn() -> String) {}

    /// The notes of every commit since this connection's last transaction, in order. None if any is missing.
    fn missed_notes(&self) -> Option<Vec<String>> {
        None
    }

    /// SQLite stops early in each of a search's facets by itself. Postgres does so only in a lateral join.
    fn needs_lateral_join(&self) -> bool {
        false
    }

    /// Whether the object has ever been migrated.
    fn is_in_use(&self) -> Result<bool> {
        Ok(!self.query("SELECT 1 FROM sqlite_master WHERE name = 'versions'", &[])?.is_empty())
    }

    /// Whether the object has been migrated for this role.
    fn has_role(&self, role: &str) -> Result<bool> {
        Ok(self.is_in_use()?
            && !self.query("SELECT 1 FROM versions WHERE role = ?", &[role.into()])?.is_empty())
    }

    /// Runs those of a role's `steps` that are due. A database that a later build has written is left
    /// untouched.
    fn migrate(&self, role: &str, steps: &[&str]) -> Result<()> {
        self.execute(
            "CREATE TABLE IF NOT EXISTS versions (role TEXT PRIMARY KEY, version INTEGER NOT NULL)",
            &[],
        )?;
        let stored = match self.query("SELECT version FROM versions WHERE role = ?", &[role.into()])?.first()
        {
            Some(row) => row.integer(0)? as usize,
            None => 0,
        };
        let known = steps.len();
        let due = steps.get(stored..).ok_or(StorageError::NewerFormat(FormatVersions { stored, known }))?;
        for step in due {
            self.execute(step, &[])?;
        }
        if !due.is_empty() {
            self.execute("INSERT OR REPLACE INTO versions VALUES (?, ?)", &[role.into(), known.into()])?;
        }
        Ok(())
    }
}

impl dyn Sql + '_ {
    pub(super) fn first_row(&self, statement: &str, parameters: &[Value]) -> Result<Option<Row>> {
        Ok(self.query(statement, parameters)?.into_iter().next())
    }

    /// For a statement that always returns a row, such as an aggregate.
    pub(super) fn one_row(&self, statement: &str, parameters: &[Value]) -> Result<Row> {
        self.first_row(statement, parameters)?
            .ok_or_else(|| StorageError::Malformed(format!("`{statement}` found no row")))
    }

    pub(super) fn exists(&self, statement: &str, parameters: &[Value]) -> Result<bool> {
        Ok(self.first_row(statement, parameters)?.is_some())
    }

    /// Runs `statement` with a `VALUES` list of `rows` in place of the word `ROWS`. One statement for many
    /// rows is much faster than one for each.
    pub(super) fn execute_rows<const COLUMNS: usize>(
        &self,
        statement: &str,
        rows: &[[Value; COLUMNS]],
    ) -> Result<()> {
        for chunk in rows.chunks(MAX_PARAMETERS / COLUMNS) {
            let placeholders = format!("({})", ["?"; COLUMNS].join(","));
            let values = format!("VALUES {}", vec![placeholders; chunk.len()].join(","));
            self.execute(&statement.replace("ROWS", &values), chunk.as_flattened())?;
        }
        Ok(())
    }
}

/// A parameter or a column. Integers stay below 2^53, since they may pass through JavaScript.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
}

/// An array of [`Value`]s, from anything that converts to one.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::gateway::state::sql::Value::from($value)),*] };
}
pub(super) use values;

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Self::Integer(i64::try_from(number).unwrap_or(i64::MAX))
    }
}

impl From<usize> for Value<'_> {
    fn from(number: usize) -> Self {
        Self::from(number as u64)
    }
}

impl From<u32> for Value<'_> {
    fn from(number: u32) -> Self {
        Self::Integer(number.into())
    }
}

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Self::Integer(flag.into())
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A row of a query's result. Reading a column as the wrong type is an error, never an empty value.
#[derive(Clone, Debug)]
pub struct Row(pub Vec<Value<'static>>);

impl Row {
    pub fn text(&self, column: usize) -> Result<&str> {
        match self.0.get(column) {
            Some(Value::Text(text)) => Ok(text),
            _ => Err(wrong_type(column, "text")),
        }
    }

    pub fn integer(&self, column: usize) -> Result<u64> {
        match self.0.get(column) {
            Some(Value::Integer(number)) if *number >= 0 => Ok(*number as u64),
            Some(Value::Real(number)) if *number >= 0.0 => Ok(*number as u64),
            _ => Err(wrong_type(column, "a whole number")),
        }
    }

    pub fn flag(&self, column: usize) -> Result<bool> {
        Ok(self.integer(column)? != 0)
    }

    /// Reads a number that is stored as text because it may pass 2^53.
    pub(super) fn digits<T: FromStr>(&self, column: usize) -> Result<T> {
        self.text(column)?.parse().map_err(|_| wrong_type(column, "digits"))
    }

    pub(super) fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        Ok(decode_str(self.text(column)?)?)
    }

    /// Reads a column that may be null with one of the methods above.
    pub(super) fn optional<'r, T>(
        &'r self,
        column: usize,
        read: impl FnOnce(&'r Self, usize) -> Result<T>,
    ) -> Result<Option<T>> {
        match self.0.get(column) {
            Some(Value::Null) => Ok(None),
            _ => read(self, column).map(Some),
        }
    }
}

fn wrong_type(column: usize, expected: &str) -> StorageError {
    StorageError::Malformed(format!("column {column} does not hold {expected}"))
}
