//! Turns the objects' statements and values into Postgres's, and its rows back.

use fairlead::gateway::state::{Row, Value};
use tokio_postgres::types::{ToSql, Type};

/// Key columns that can outgrow an index's entry. `format-1.sql` indexes their digests.
const DIGESTED_COLUMNS: [&str; 2] = ["model", "labels"];

pub struct Statement {
    pub text: String,
    parameters: Vec<(Box<dyn ToSql + Sync>, Type)>,
}

impl Statement {
    /// For a statement that was written for Postgres.
    pub fn new(text: &str, parameters: &[Value]) -> Self {
        Self { text: text.into(), parameters: parameters.iter().map(bind).collect() }
    }

    /// For a statement of an object's.
    pub fn translate(text: &str, parameters: &[Value]) -> Self {
        let text = number_parameters(&scope_conflict(&without_hint(text)), parameters);
        Self::new(&text, parameters)
    }

    pub fn parameters(&self) -> Vec<(&(dyn ToSql + Sync), Type)> {
        self.parameters.iter().map(|(value, kind)| (&**value, kind.clone())).collect()
    }
}

/// Drops what tells SQLite which index to use.
fn without_hint(text: &str) -> String {
    let text = text.replace(" NOT INDEXED", "");
    let mut pieces = text.split(" INDEXED BY ");
    let start = pieces.next().into_iter();
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    start.chain(pieces.map(|piece| piece.trim_start_matches(is_in_name))).collect()
}

/// Names an upsert's key as the table's index does, with the object first.
fn scope_conflict(text: &str) -> String {
    let Some((before, rest)) = text.split_once("ON CONFLICT (") else { return text.into() };
    let (key, after) = rest.split_once(')').unwrap_or((rest, ""));
    let indexed = |column: &str| match column.trim() {
        column if DIGESTED_COLUMNS.contains(&column) => format!(", digest({column})"),
        column => format!(", {column}"),
    };
    format!("{before}ON CONFLICT (object{}){after}", key.split(',').map(indexed).collect::<String>())
}

/// Replaces each `?` and `?N`. A null is written out, so that it takes the type that its place needs.
fn number_parameters(text: &str, parameters: &[Value]) -> String {
    let mut pieces = text.split('?');
    let mut numbered = String::from(pieces.next().unwrap_or_default());
    let mut highest: usize = 0;
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
        let number = digits.parse().unwrap_or(highest + 1);
        highest = highest.max(number);
        match parameters.get(number.wrapping_sub(1)) {
            Some(Value::Null) => numbered.push_str("NULL"),
            _ => numbered.push_str(&format!("${number}")),
        }
        numbered.push_str(rest);
    }
    numbered
}

fn bind(value: &Value) -> (Box<dyn ToSql + Sync>, Type) {
    match value {
        Value::Null => (Box::new(None::<String>), Type::TEXT),
        Value::Integer(number) => (Box::new(*number), Type::INT8),
        Value::Real(number) => (Box::new(*number), Type::FLOAT8),
        Value::Text(text) => (Box::new(escape(text)), Type::TEXT),
    }
}

pub fn read_row(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let read = |(index, column): (usize, &tokio_postgres::Column)| {
        let value = match *column.type_() {
            Type::BOOL => row.try_get::<_, Option<bool>>(index)?.map(Value::from),
            Type::INT4 => row.try_get::<_, Option<i32>>(index)?.map(|number| Value::Integer(number.into())),
            Type::INT8 => row.try_get::<_, Option<i64>>(index)?.map(Value::Integer),
            Type::FLOAT8 => row.try_get::<_, Option<f64>>(index)?.map(Value::Real),
            _ => row.try_get::<_, Option<&str>>(index)?.map(|text| unescape(text).into()),
        };
        Ok(value.unwrap_or(Value::Null))
    };
    row.columns().iter().enumerate().map(read).collect::<Result<_, _>>().map(Row)
}

/// Postgres's text cannot hold NUL, so U+0001 is its escape. Escaped texts sort as the originals do.
fn escape(text: &str) -> String {
    if memchr::memchr2(0, 1, text.as_bytes()).is_none() {
        return text.into();
    }
    text.replace('\u{1}', "\u{1}\u{2}").replace('\0', "\u{1}\u{1}")
}

fn unescape(text: &str) -> String {
    if !text.contains('\u{1}') {
        return text.into();
    }
    text.replace("\u{1}\u{1}", "\0").replace("\u{1}\u{2}", "\u{1}")
}
