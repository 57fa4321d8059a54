//! Arithmetic and comparison, as JavaScript does them.

use std::cmp::Ordering;
use std::rc::Rc;

use super::fault::Outcome;
use super::meter::Meter;
use super::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Join,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    Equal,
    NotEqual,
    Same,
    NotSame,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
}

impl Operator {
    /// Whether it only tests its operands, which may then be undefined.
    pub fn is_test(self) -> bool {
        self as u8 >= Self::Equal as u8
    }

    pub fn apply(self, left: &Value, right: &Value, meter: &Meter) -> Outcome<Value> {
        meter.read(left.bytes() + right.bytes())?;
        let calculate =
            |operation: fn(f64, f64) -> f64| operation(left.to_number(), right.to_number()).into();
        let compare = |test: fn(Ordering) -> bool| order(left, right).is_some_and(test).into();
        Ok(match (self, left, right) {
            (Self::Add, Value::List(first, _), Value::List(second, _)) => {
                Value::list([first.as_slice(), second].concat(), meter)?
            }
            (Self::Join, ..) | (Self::Add, Value::Text(_), _) | (Self::Add, _, Value::Text(_)) => {
                let mut joined = String::new();
                left.print(&mut joined, meter)?;
                right.print(&mut joined, meter)?;
                joined.as_str().into()
            }
            (Self::Multiply, Value::Text(text), Value::Number(times, _))
                if left.to_number().is_nan() || text.trim().is_empty() =>
            {
                meter.repeat(text, *times as usize)?.as_str().into()
            }
            (Self::Add, ..) => calculate(|a, b| a + b),
            (Self::Subtract, ..) => calculate(|a, b| a - b),
            (Self::Multiply, ..) => calculate(|a, b| a * b),
            (Self::Divide, ..) => calculate(|a, b| a / b),
            (Self::FloorDivide, ..) => calculate(|a, b| (a / b).floor()),
            (Self::Remainder, ..) => calculate(|a, b| a % b),
            (Self::Power, ..) => calculate(f64::powf),
            (Self::Equal, ..) => equal(left, right).into(),
            (Self::NotEqual, ..) => (!equal(left, right)).into(),
            (Self::Same, ..) => same(left, right).into(),
            (Self::NotSame, ..) => (!same(left, right)).into(),
            (Self::Less, ..) => compare(Ordering::is_lt),
            (Self::AtMost, ..) => compare(Ordering::is_le),
            (Self::Greater, ..) => compare(Ordering::is_gt),
            (Self::AtLeast, ..) => compare(Ordering::is_ge),
            (Self::In, _, Value::Object(members, _)) => members.contains_key(&left.to_text(meter)?).into(),
            (Self::In, ..) => position(right, left, meter)?.is_some().into(),
        })
    }
}

/// Where `sought` first is in a list or a text.
pub fn position(within: &Value, sought: &Value, meter: &Meter) -> Outcome<Option<usize>> {
    if let Value::Text(text) = within {
        let found = text.find(&*sought.to_text(meter)?).filter(|_| sought.is_set());
        return Ok(found.and_then(|at| text.get(..at)).map(|before| before.chars().count()));
    }
    for (index, item) in within.items(meter)?.iter().enumerate() {
        meter.read(16 + item.bytes().min(sought.bytes()))?;
        if same(item, sought) {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// `===`, except that whole numbers too long for a double are compared by their digits.
fn same(left: &Value, right: &Value) -> bool {
    let is_whole = |digits: &str| !digits.contains(['.', 'e', 'E']);
    match (left, right) {
        (Value::Undefined(_), Value::Undefined(_)) | (Value::Null, Value::Null) => true,
        (Value::Boolean(left), Value::Boolean(right)) => left == right,
        (Value::Number(_, Some(left)), Value::Number(_, Some(right)))
            if is_whole(left) && is_whole(right) =>
        {
            left == right
        }
        (Value::Number(left, _), Value::Number(right, _)) => left == right,
        (Value::Text(left), Value::Text(right)) => left == right,
        (Value::List(left, _), Value::List(right, _)) => Rc::ptr_eq(left, right),
        (Value::Object(left, _), Value::Object(right, _)) => Rc::ptr_eq(left, right),
        _ => false,
    }
}

fn equal(left: &Value, right: &Value) -> bool {
    if !left.is_set() || !right.is_set() {
        return left.is_set() == right.is_set();
    }
    if std::mem::discriminant(left) == std::mem::discriminant(right) {
        return same(left, right);
    }
    left.to_number() == right.to_number()
}

fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        _ => left.to_number().partial_cmp(&right.to_number()),
    }
}
