//! What went wrong in a template, and where.

use std::fmt;

use crate::chat::Error;

pub type Outcome<T> = Result<T, Fault>;

/// A template's error, with its place.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnostic {
    pub message: String,
    pub file: Option<String>,
    /// From 1; 0 when the error has no place.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// The source line, and a caret beneath it.
    pub excerpt: String,
}

/// Boxed, since every level of the evaluator's recursion holds several.
pub struct Fault(pub Box<Diagnostic>);

impl Fault {
    /// Points at `offset`, unless something deeper has placed it.
    pub fn at(mut self, source: &str, origin: Option<&(String, usize)>, offset: usize) -> Self {
        const WIDTH: usize = 240;
        if self.0.line > 0 {
            return self;
        }
        let (before, after) = source.split_at_checked(offset).unwrap_or((source, ""));
        let lead = before.rsplit('\n').next().unwrap_or_default();
        let rest = after.lines().next().unwrap_or_default();
        let column = lead.chars().count();
        let skipped =
            if column + rest.chars().count() > WIDTH { column.saturating_sub(WIDTH / 2) } else { 0 };
        let letters = lead.chars().chain(rest.chars()).skip(skipped).take(WIDTH);
        let shown: String = letters.map(|letter| if letter.is_control() { ' ' } else { letter }).collect();
        self.0.file = origin.map(|(file, _)| file.clone());
        self.0.line = before.matches('\n').count() + origin.map_or(1, |(_, first)| (*first).max(1));
        self.0.column = column + 1;
        self.0.excerpt = format!("  {shown}\n  {}^", " ".repeat(column - skipped));
        self
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self(Box::new(Diagnostic { message, ..Diagnostic::default() }))
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { message, file, line, column, excerpt } = self;
        match file {
            _ if *line == 0 => out.write_str(message),
            Some(file) => write!(out, "{file}:{line}:{column}: {message}\n{excerpt}"),
            None => write!(out, "{line}:{column}: {message}\n{excerpt}"),
        }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::invalid(diagnostic.to_string()).with_code("template")
    }
}
