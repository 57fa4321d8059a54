//! What the lowering of statements and of expressions share.

use std::ops::Range;

use indexmap::IndexSet;
use minijinja::machinery::Span;

use crate::prompt::template::fault::{Fault, Outcome};
use crate::prompt::template::tree::{Compiled, Expression, Operation};
use crate::prompt::template::value::{Name, Value};

pub struct Lowering<'a> {
    pub source: &'a str,
    pub respelled: &'a str,
    pub compiled: Compiled,
    /// The variables that the template has set by this point.
    pub bound: IndexSet<Name>,
    pub is_custom_filter: &'a dyn Fn(&str) -> bool,
}

pub fn range(span: Span) -> Range<usize> {
    span.start_offset as usize..span.end_offset as usize
}

pub fn node(operation: Operation, operands: Vec<Expression>, span: Range<usize>) -> Expression {
    Expression { operation, operands, span }
}

pub fn constant(value: Value, span: Range<usize>) -> Expression {
    node(Operation::Constant(value), Vec::new(), span)
}

impl Lowering<'_> {
    pub fn refuse<T>(&self, message: impl Into<Fault>, span: Span) -> Outcome<T> {
        Err(self.compiled.place(message.into(), span.start_offset as usize))
    }

    /// A name from the parser, as it was spelled in the source.
    pub fn name(&self, parsed: &str) -> Name {
        let start = (parsed.as_ptr() as usize).wrapping_sub(self.respelled.as_ptr() as usize);
        self.source.get(start..start.saturating_add(parsed.len())).unwrap_or(parsed).into()
    }
}
