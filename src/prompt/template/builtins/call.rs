//! A builtin, and one call of it.

use std::rc::Rc;

use crate::json::suggestion;
use crate::prompt::template::fault::Outcome;
use crate::prompt::template::meter::Meter;
use crate::prompt::template::operator::Operator;
use crate::prompt::template::value::Value;

pub struct Builtin {
    /// Its name and any other spellings, with spaces between.
    pub(super) names: &'static str,
    /// With spaces between.
    pub(super) parameters: &'static str,
    pub(super) run: fn(&Invocation) -> Outcome<Value>,
    /// Whether asking about an undefined value is its purpose.
    pub takes_undefined: bool,
}

pub fn find(table: &'static [Builtin], kind: &str, name: &str) -> Outcome<&'static Builtin> {
    table.iter().find(|builtin| builtin.names.split(' ').any(|known| known == name)).ok_or_else(|| {
        let hint = suggestion(name, table.iter().flat_map(|builtin| builtin.names.split(' ')));
        format!("there is no {kind} `{name}`{hint}").into()
    })
}

impl Builtin {
    pub fn parameters(&self) -> impl Iterator<Item = &'static str> {
        self.parameters.split_terminator(' ')
    }

    pub fn usage(&self) -> String {
        let name = self.names.split(' ').next().unwrap_or_default();
        format!("the arguments do not fit `{name}({})`", self.parameters.replace(' ', ", "))
    }

    pub fn call(&self, subject: &Value, arguments: &[Value], meter: &Meter) -> Outcome<Value> {
        if arguments.len() > self.parameters().count() {
            return Err(self.usage().into());
        }
        meter.steps(1)?;
        meter.read(arguments.iter().map(Value::bytes).fold(subject.bytes(), usize::saturating_add))?;
        (self.run)(&Invocation { subject, arguments, meter })
    }
}

pub(super) struct Invocation<'a> {
    pub subject: &'a Value,
    pub arguments: &'a [Value],
    pub meter: &'a Meter,
}

impl Invocation<'_> {
    pub fn argument(&self, index: usize) -> Value {
        self.arguments.get(index).cloned().unwrap_or(Value::NOTHING)
    }

    pub fn given(&self, index: usize) -> Option<&Value> {
        self.arguments.get(index).filter(|argument| argument.is_set())
    }

    pub fn flag(&self, index: usize) -> bool {
        self.argument(index).is_true()
    }

    pub fn number_or(&self, index: usize, default: f64) -> f64 {
        self.given(index).map_or(default, Value::to_number)
    }

    pub fn count_or(&self, index: usize, default: usize) -> usize {
        self.given(index).map_or(default, |count| count.to_number() as usize)
    }

    pub fn text_or(&self, index: usize, default: &str) -> Outcome<Rc<str>> {
        self.given(index).map_or(Ok(default.into()), |text| text.to_text(self.meter))
    }

    /// The subject as text.
    pub fn text(&self) -> Outcome<Rc<str>> {
        self.subject.to_text(self.meter)
    }

    /// The subject's items, paid for as if each were visited.
    pub fn items(&self) -> Outcome<Rc<Vec<Value>>> {
        let items = self.subject.items(self.meter)?;
        self.meter.steps(items.len()).map(|()| items)
    }

    pub fn new_text(&self, text: &str) -> Outcome<Value> {
        Value::text(text, self.meter)
    }

    pub fn list(&self, items: Vec<Value>) -> Outcome<Value> {
        Value::list(items, self.meter)
    }

    /// Applies `operator` to the subject and the first argument.
    pub fn operate(&self, operator: Operator) -> Outcome<Value> {
        operator.apply(self.subject, &self.argument(0), self.meter)
    }

    /// The part of `item` that argument `index` names, such as `author.name`; without one, the item.
    pub fn attribute(&self, item: &Value, index: usize) -> Outcome<Value> {
        let mut value = item.clone();
        for key in self.text_or(index, "")?.split_terminator('.') {
            value = value.member(&self.new_text(key)?, self.meter)?;
        }
        self.meter.read(value.bytes()).map(|()| value)
    }
}
