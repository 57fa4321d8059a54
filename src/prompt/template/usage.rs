//! What a template asks of its data, found without rendering it.

use indexmap::{IndexMap, IndexSet};

use super::tree::{Body, Compiled, Expression, Operation, Statement};
use super::value::{Name, Value};

#[derive(Default)]
pub struct Usage {
    /// The variables that it reads, each with whether it must be given.
    pub variables: IndexMap<Name, bool>,
    /// The variables that it sets, which the prompts that it includes can see.
    pub locals: IndexSet<Name>,
    /// The prompts that it includes, imports or extends by a fixed name.
    pub includes: Vec<Include>,
    /// It includes a prompt whose name is computed.
    pub is_open: bool,
}

pub struct Include {
    pub name: Name,
    /// The variables that have been tested on the way to it.
    pub tested: Vec<Name>,
}

impl Usage {
    /// `replaced_blocks` are those that a template which extends this one has of its own.
    pub fn of(template: &Compiled, replaced_blocks: &[Name]) -> Self {
        let mut walk = Walk { usage: Self::default(), tested: Vec::new() };
        walk.body(&template.body);
        for (name, body) in &template.blocks {
            let outer = walk.tested.len();
            // A replaced block runs only if `super()` calls it.
            if replaced_blocks.contains(name) {
                walk.tested.extend(template.variables.iter().cloned());
            }
            walk.body(body);
            walk.tested.truncate(outer);
        }
        walk.usage.variables.retain(|name, _| template.variables.contains(name));
        walk.usage
    }
}

impl Compiled {
    pub fn block_names(&self) -> impl Iterator<Item = Name> {
        self.blocks.iter().map(|(name, _)| name.clone())
    }
}

/// Compiling has bounded the tree's depth.
struct Walk {
    usage: Usage,
    /// The variables that the conditions around this point have tested.
    tested: Vec<Name>,
}

impl Walk {
    fn body(&mut self, body: &Body) {
        for statement in body {
            let outer = self.tested.len();
            self.statement(statement);
            self.tested.truncate(outer);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Print(value) => self.read(value),
            Statement::If(branches, otherwise) => {
                for (condition, body) in branches {
                    self.test(condition);
                    self.body(body);
                }
                self.body(otherwise);
            }
            Statement::For(each) => {
                self.usage.locals.extend(each.names.iter().cloned().chain(["loop".into()]));
                self.read(&each.items);
                if let Some(condition) = &each.condition {
                    self.test(condition);
                }
                self.body(&each.body);
                self.body(&each.otherwise);
            }
            Statement::Set(names, value) => self.assign(names, value),
            Statement::With(assignments, body) => {
                for (names, value) in assignments {
                    self.assign(names, value);
                }
                self.body(body);
            }
            Statement::Include { name, .. } | Statement::Extends(name) => self.include(name),
            Statement::Text(_) | Statement::Block(_) | Statement::Break | Statement::Continue => {}
        }
    }

    fn assign(&mut self, names: &[Name], value: &Expression) {
        self.usage.locals.extend(names.iter().cloned());
        self.read(value);
    }

    fn include(&mut self, name: &Expression) {
        if let Operation::Constant(Value::Text(name)) = &name.operation {
            self.usage.includes.push(Include { name: name.clone(), tested: self.tested.clone() });
        } else {
            self.usage.is_open = true;
            self.read(name);
        }
    }

    /// Reads an expression in which anything may be undefined. Its variables stay in `tested`.
    fn test(&mut self, condition: &Expression) {
        if let Operation::Variable(name) = &condition.operation {
            self.usage.variables.entry(name.clone()).or_insert(false);
            self.tested.push(name.clone());
        }
        for operand in &condition.operands {
            self.test(operand);
        }
    }

    fn read(&mut self, expression: &Expression) {
        let outer = self.tested.len();
        let tested_operands = match &expression.operation {
            Operation::Variable(name) => {
                *self.usage.variables.entry(name.clone()).or_insert(false) |= !self.tested.contains(name);
                0
            }
            Operation::Capture(body) => {
                self.body(body);
                0
            }
            Operation::Macro(definition) => {
                for default in definition.parameters.iter().filter_map(|(_, default)| default.as_ref()) {
                    self.read(default);
                }
                self.body(&definition.body);
                0
            }
            Operation::Import => {
                for name in &expression.operands {
                    self.include(name);
                }
                0
            }
            Operation::Not | Operation::And | Operation::Or | Operation::Choose => 1,
            Operation::Apply(builtin) if builtin.takes_undefined => 1,
            Operation::Binary(operator) if operator.is_test() => 2,
            _ => 0,
        };
        for (index, operand) in expression.operands.iter().enumerate() {
            if index < tested_operands { self.test(operand) } else { self.read(operand) }
        }
        self.tested.truncate(outer);
    }
}
