//! JSON Schema, drafts 7 and 2020-12. What cannot be checked is refused when the schema is compiled.

mod alternatives;
mod assertions;
mod check;
mod compile;
mod decimal;
mod format;
mod pointer;
mod references;
mod rules;
mod types;
mod uri;
mod values;

use super::violation::Violation;
use crate::json::{Json, Node, Problem};
use rules::Subschemas;
pub use types::Types;
pub use values::{canonical, members_of};

#[derive(Debug)]
pub struct Schema(Subschemas);

impl Schema {
    pub fn compile(schema: &Json) -> Result<Self, Problem> {
        compile::compile(schema.document()?.root()).map(Self)
    }

    pub fn validate(&self, value: Node) -> Vec<Violation> {
        check::validate(&self.0, value)
    }
}
