//! Evaluates expressions.

use std::rc::Rc;

use super::builtins::{self, Builtin, METHODS};
use super::execute::{Closure, Machine};
use super::fault::Outcome;
use super::operator::Operator;
use super::tree::{Expression, Macro, Operation};
use super::value::{Members, Name, Value};

impl Machine<'_> {
    pub fn evaluate(&mut self, expression: &Expression) -> Outcome<Value> {
        let value = self.enter().and_then(|()| self.operate(expression));
        self.leave();
        match value {
            Ok(Value::Undefined(None)) if !matches!(expression.operation, Operation::Constant(_)) => {
                const LONGEST_NAME: usize = 100;
                let written = self.template.source.get(expression.span.clone()).unwrap_or_default();
                Ok(Value::Undefined(written.get(..written.floor_char_boundary(LONGEST_NAME)).map(Name::from)))
            }
            other => other.map_err(|fault| self.place(fault, expression)),
        }
    }

    /// Evaluates a condition, in which anything may be undefined.
    pub fn test(&mut self, condition: &Expression) -> Outcome<Value> {
        let outer = std::mem::replace(&mut self.testing, true);
        let value = self.evaluate(condition);
        self.testing = outer;
        value
    }

    /// Evaluates what may end up in the output, where an undefined value would pass unseen.
    fn operand(&mut self, expression: &Expression) -> Outcome<Value> {
        let value = self.evaluate(expression)?;
        if self.strict && !self.testing {
            self.require(&value, expression)?;
        }
        Ok(value)
    }

    fn operands(&mut self, expressions: &[Expression]) -> Outcome<Vec<Value>> {
        let mut values = Vec::with_capacity(expressions.len());
        for expression in expressions {
            values.push(self.operand(expression)?);
        }
        Ok(values)
    }

    fn operate(&mut self, expression: &Expression) -> Outcome<Value> {
        match (&expression.operation, expression.operands.as_slice()) {
            (Operation::Constant(value), _) => Ok(value.clone()),
            (Operation::Variable(name), _) => self.variable(name),
            (Operation::Member, [subject, key]) => self.member(subject, key),
            (Operation::Not, [condition]) => self.test(condition).map(|value| (!value.is_true()).into()),
            (Operation::And, [left, right]) => self.either(left, right, false),
            (Operation::Or, [left, right]) => self.either(left, right, true),
            (Operation::Choose, [condition, results @ ..]) => self.pick(condition, results),
            (Operation::Binary(operator), [left, right]) => self.binary(*operator, left, right),
            (Operation::List, items) => self.operands(items).and_then(|items| Value::list(items, self.meter)),
            (Operation::Object, members) => self.object(members),
            (Operation::Apply(builtin), [subject, arguments @ ..]) => self.apply(builtin, subject, arguments),
            (Operation::CustomFilter(name), operands) => self.custom_filter(name, operands),
            (Operation::Method(name), [subject, arguments @ ..]) => self.method(subject, name, arguments),
            (Operation::Push(name), [_, items @ ..]) => self.push(name, items),
            (Operation::Call, [callee, arguments @ ..]) => {
                self.evaluate(callee).and_then(|callee| self.call(&callee, arguments))
            }
            (Operation::Macro(definition), _) => self.define_macro(definition),
            (Operation::Capture(body), _) => self.capture(&mut |machine| machine.run(body).map(drop)),
            (Operation::Super, _) => self.inherited(),
            (Operation::Import, [name]) => self.import(name),
            _ => Err("only macros and filters take arguments by name".into()),
        }
    }

    fn custom_filter(&mut self, name: &str, operands: &[Expression]) -> Outcome<Value> {
        let values = self.operands(operands)?;
        self.context.filter(name, &values, self.meter)
    }

    fn variable(&mut self, name: &str) -> Outcome<Value> {
        self.meter.read(name.len())?;
        match self.local(name, false) {
            Some(value) => Ok(value.clone()),
            None => Ok(self.context.variable(name)?.unwrap_or(Value::NOTHING)),
        }
    }

    fn member(&mut self, subject: &Expression, key: &Expression) -> Outcome<Value> {
        match self.evaluate(subject)? {
            missing @ Value::Undefined(_) => Ok(missing),
            subject => subject.member(&self.evaluate(key)?, self.meter),
        }
    }

    fn either(&mut self, left: &Expression, right: &Expression, stops_on: bool) -> Outcome<Value> {
        let left = self.evaluate(left)?;
        if left.is_true() == stops_on { Ok(left) } else { self.evaluate(right) }
    }

    fn pick(&mut self, condition: &Expression, results: &[Expression]) -> Outcome<Value> {
        let result = results.get(usize::from(!self.test(condition)?.is_true()));
        result.map_or(Ok("".into()), |result| self.evaluate(result))
    }

    fn binary(&mut self, operator: Operator, left: &Expression, right: &Expression) -> Outcome<Value> {
        let read = if operator.is_test() { Self::test } else { Self::operand };
        operator.apply(&read(self, left)?, &read(self, right)?, self.meter)
    }

    fn object(&mut self, operands: &[Expression]) -> Outcome<Value> {
        let mut members = Members::new();
        for [key, value] in self.operands(operands)?.as_chunks().0 {
            self.meter.read(key.bytes())?;
            members.insert(key.to_text(self.meter)?, value.clone());
        }
        Value::object(members, self.meter)
    }

    fn apply(&mut self, builtin: &Builtin, subject: &Expression, arguments: &[Expression]) -> Outcome<Value> {
        let read = if builtin.takes_undefined { Self::evaluate } else { Self::operand };
        let subject = read(self, subject)?;
        let mut values = Vec::new();
        for argument in arguments {
            values.push(read(self, argument)?);
        }
        builtin.call(&subject, &values, self.meter)
    }

    fn method(&mut self, written: &Expression, name: &Name, arguments: &[Expression]) -> Outcome<Value> {
        let subject = self.evaluate(written)?;
        self.require(&subject, written)?;
        if let Value::Object(members, _) = &subject
            && let Some(callee @ Value::Macro(..)) = members.get(name)
        {
            return self.call(callee, arguments);
        }
        builtins::find(METHODS, "method", name)?.call(&subject, &self.operands(arguments)?, self.meter)
    }

    fn push(&mut self, name: &Name, items: &[Expression]) -> Outcome<Value> {
        let (items, meter) = (self.operands(items)?, self.meter);
        let Some(Value::List(list, depth)) = self.local(name, false) else {
            return Err(format!("`{name}` must first be set to a list in this template").into());
        };
        meter.slots(items.len() + if Rc::strong_count(list) > 1 { list.len() } else { 0 })?;
        *depth = Value::depth_around(items.iter().map(Value::depth).max())?.max(*depth);
        Rc::make_mut(list).extend(items);
        Ok(list.len().into())
    }

    fn define_macro(&mut self, definition: &Rc<Macro>) -> Outcome<Value> {
        self.meter.slots(1)?;
        self.macros.push(Closure {
            definition: definition.clone(),
            template: self.template.clone(),
            scope: self.scope,
        });
        Ok(Value::Macro(self.macros.len() - 1))
    }

    fn call(&mut self, callee: &Value, arguments: &[Expression]) -> Outcome<Value> {
        let closure = if let Value::Macro(index) = callee { self.macros.get(*index).cloned() } else { None };
        let Some(Closure { definition, template, scope: home }) = closure else {
            return Err(match callee {
                Value::Undefined(Some(name)) => format!("there is no macro or function `{name}`").into(),
                other => format!("{} cannot be called", other.kind()).into(),
            });
        };
        let mut given = Members::new();
        for (index, argument) in arguments.iter().enumerate() {
            let (name, value) = match (&argument.operation, argument.operands.first()) {
                (Operation::Keyword(name), Some(value)) => (Some(name), value),
                _ => (definition.parameters.get(index).map(|(name, _)| name), argument),
            };
            given.insert(name.ok_or("the macro takes fewer arguments")?.clone(), self.evaluate(value)?);
        }
        let outer = std::mem::replace(&mut self.template, template);
        let scope = self.open(Some(home), false);
        for (name, value) in &given {
            self.define(name, value.clone());
        }
        self.meter.steps(definition.parameters.len())?;
        for (name, default) in definition.parameters.iter().filter(|(name, _)| !given.contains_key(name)) {
            let value = default.as_ref().map_or(Ok(Value::NOTHING), |default| self.evaluate(default))?;
            self.define(name, value);
        }
        let text = self.capture(&mut |machine| machine.run(&definition.body).map(drop));
        self.close(scope);
        self.template = outer;
        text
    }

    fn inherited(&mut self) -> Outcome<Value> {
        let (name, index) = self.lineage.block.clone().ok_or("`super()` belongs inside a block")?;
        self.capture(&mut |machine| machine.block(&name, index + 1))
    }

    /// The variables and macros that a template sets. Their scope stays, for the macros to read.
    fn import(&mut self, name: &Expression) -> Outcome<Value> {
        let template = self.find(name)??;
        self.meter.slots(2)?;
        let (outer, opened) = self.open(None, false);
        self.capture(&mut |machine| machine.nested(template.clone()))?;
        self.scope = outer;
        Value::object(
            self.scopes.get(opened).map(|scope| scope.variables.clone()).unwrap_or_default(),
            self.meter,
        )
    }
}
