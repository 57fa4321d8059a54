//! A template, parsed and checked.

use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexSet;

use super::builtins::Builtin;
use super::fault::Fault;
use super::operator::Operator;
use super::value::{Name, Value};

pub type Body = Vec<Statement>;

#[derive(Default)]
pub struct Compiled {
    pub source: String,
    /// The file that it was written in, if any, and the line there on which it starts.
    pub origin: Option<(String, usize)>,
    /// The variables that it reads without having set them, in order of first use.
    pub variables: IndexSet<Name>,
    /// The prompts that it must be able to include, each with the offset of its name.
    pub references: Vec<(Name, usize)>,
    /// Whether it reaches other prompts at all, by a computed name too.
    pub includes: bool,
    pub(super) body: Body,
    pub(super) blocks: Vec<(Name, Body)>,
}

impl Compiled {
    pub fn place(&self, fault: Fault, offset: usize) -> Fault {
        fault.at(&self.source, self.origin.as_ref(), offset)
    }
}

pub enum Statement {
    Text(Box<str>),
    Print(Expression),
    If(Vec<(Expression, Body)>, Body),
    For(Box<Loop>),
    /// Assigns to the nearest variables of these names, else makes them. Several names unpack a list.
    Set(Vec<Name>, Expression),
    With(Vec<(Vec<Name>, Expression)>, Body),
    Include {
        name: Expression,
        ignore_missing: bool,
    },
    Extends(Expression),
    Block(Name),
    Break,
    Continue,
}

pub struct Loop {
    pub names: Vec<Name>,
    pub items: Expression,
    pub condition: Option<Expression>,
    pub body: Body,
    pub otherwise: Body,
}

pub struct Macro {
    /// Each with its default.
    pub parameters: Vec<(Name, Option<Expression>)>,
    pub body: Body,
}

pub struct Expression {
    pub operation: Operation,
    pub operands: Vec<Expression>,
    /// Where it is in the source.
    pub span: Range<usize>,
}

pub enum Operation {
    Constant(Value),
    Variable(Name),
    Member,
    Not,
    And,
    Or,
    /// The condition, then the two results.
    Choose,
    Binary(Operator),
    List,
    /// Keys and values in turn.
    Object,
    /// A filter or test: the subject, then its arguments in the order of its parameters.
    Apply(&'static Builtin),
    /// A filter that the context supplies: the subject, then its arguments.
    CustomFilter(Name),
    Method(Name),
    /// `list.push(item)`, on the variable of this name.
    Push(Name),
    /// The macro, then its arguments.
    Call,
    /// An argument given by name.
    Keyword(Name),
    Super,
    Macro(Rc<Macro>),
    /// What the statements print.
    Capture(Body),
    Import,
}
