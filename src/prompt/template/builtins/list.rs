//! Builtins on lists and objects.

use std::rc::Rc;

use super::call::{Builtin, Invocation, find};
use super::text::split_after;
use crate::prompt::template::fault::Outcome;
use crate::prompt::template::operator::Operator;
use crate::prompt::template::value::{Members, Value};

/// A list of what `convert` keeps of `items`.
fn gather(
    call: &Invocation,
    items: &[Value],
    convert: &mut dyn FnMut(&Value) -> Outcome<Option<Value>>,
) -> Outcome<Value> {
    let mut kept = Vec::new();
    for item in items {
        kept.extend(convert(item)?);
    }
    call.list(kept)
}

pub fn range(call: &Invocation) -> Outcome<Value> {
    let first = call.number_or(0, 0.0);
    let (start, stop) = call.given(1).map_or((0.0, first), |stop| (first, stop.to_number()));
    let step = Some(call.number_or(2, 1.0)).filter(|step| *step != 0.0).unwrap_or(1.0);
    let count = ((stop - start) / step).ceil() as usize;
    call.meter.slots(count)?;
    Ok(Value::List(Rc::new((0..count).map(|index| (start + index as f64 * step).into()).collect()), 1))
}

/// Part of a list or a text. A negative bound counts from the end.
pub fn slice(call: &Invocation) -> Outcome<Value> {
    let length = call.subject.length().unwrap_or(0) as f64;
    let bound = |index, default| {
        let at = call.number_or(index, default).trunc();
        (if at < 0.0 { length + at } else { at.min(length) }) as usize
    };
    let (start, end) = (bound(0, 0.0), bound(1, length));
    match call.subject {
        Value::Text(text) => call.new_text(split_after(split_after(text, end).0, start).1),
        other => call.list(other.items(call.meter)?.get(start..end).unwrap_or_default().to_vec()),
    }
}

pub fn substring(call: &Invocation) -> Outcome<Value> {
    let (start, end) = (call.count_or(0, 0), call.count_or(1, usize::MAX));
    slice(&Invocation { arguments: &[start.min(end).into(), start.max(end).into()], ..*call })
}

pub fn join(call: &Invocation, default: &str) -> Outcome<Value> {
    let (mut out, separator) = (String::new(), call.text_or(0, default)?);
    for (index, item) in call.items()?.iter().enumerate() {
        call.meter.append(&mut out, if index == 0 { "" } else { &separator })?;
        call.attribute(item, 1)?.print(&mut out, call.meter)?;
    }
    Ok(out.as_str().into())
}

pub fn concat(call: &Invocation) -> Outcome<Value> {
    match (call.subject, call.argument(0)) {
        (Value::List(..), Value::List(..)) => call.operate(Operator::Add),
        (Value::List(..), item) => Operator::Add.apply(call.subject, &call.list(vec![item])?, call.meter),
        _ => call.operate(Operator::Join),
    }
}

pub fn to_list(call: &Invocation) -> Outcome<Value> {
    let Value::Object(members, _) = call.subject else { return call.list(call.items()?.to_vec()) };
    let mut entries = Vec::new();
    for (key, value) in members.iter() {
        let entry =
            Members::from([("key".into(), Value::Text(key.clone())), ("value".into(), value.clone())]);
        entries.push(Value::object(entry, call.meter)?);
    }
    call.list(entries)
}

pub fn entries(call: &Invocation) -> Outcome<Value> {
    call.list(call.subject.pairs(call.meter)?.to_vec())
}

pub fn values(call: &Invocation) -> Outcome<Value> {
    gather(call, &call.items()?, &mut |key| call.subject.member(key, call.meter).map(Some))
}

pub fn reverse(call: &Invocation) -> Outcome<Value> {
    match call.subject {
        Value::Text(text) => call.new_text(&text.chars().rev().collect::<String>()),
        _ => call.list(call.items()?.iter().rev().cloned().collect()),
    }
}

pub fn sort(call: &Invocation) -> Outcome<Value> {
    sorted(call, &call.items()?, call.flag(0), call.flag(1), &|item| call.attribute(item, 2))
}

pub fn sort_members(call: &Invocation) -> Outcome<Value> {
    let side = Value::from(usize::from(&*call.text_or(1, "key")? == "value"));
    sorted(call, &call.subject.pairs(call.meter)?, false, call.flag(0), &|pair| {
        pair.member(&side, call.meter)
    })
}

/// Numbers come before text, so that the order is total whatever the list mixes.
fn sorted(
    call: &Invocation,
    items: &[Value],
    reverse: bool,
    case_sensitive: bool,
    key: &dyn Fn(&Value) -> Outcome<Value>,
) -> Outcome<Value> {
    let comparisons = items.len().max(2).ilog2() as usize;
    let mut keyed = Vec::new();
    for item in items {
        let key = key(item)?;
        call.meter.slots(1)?;
        call.meter.read((key.bytes() + 4).saturating_mul(comparisons.max(4)))?;
        keyed.push(match key {
            Value::Text(text) => {
                (Some(if case_sensitive { text } else { text.to_lowercase().into() }), 0.0, item)
            }
            other => (None, other.to_number(), item),
        });
    }
    keyed.sort_by(|left, right| {
        let order = left.0.cmp(&right.0).then(left.1.total_cmp(&right.1));
        if reverse { order.reverse() } else { order }
    });
    call.list(keyed.into_iter().map(|(.., item)| item.clone()).collect())
}

pub fn sum(call: &Invocation) -> Outcome<Value> {
    let mut total = 0.0;
    for item in call.items()?.iter() {
        total += call.attribute(item, 0)?.to_number();
    }
    Ok((call.number_or(1, 0.0) + total).into())
}

pub fn unique(call: &Invocation) -> Outcome<Value> {
    let mut seen = Members::new();
    gather(call, &call.items()?, &mut |item| {
        let mut key = String::new();
        item.dump(&mut key, "", 0, call.meter)?;
        call.meter.slots(2)?;
        Ok(seen.insert(key.into(), Value::Null).is_none().then(|| item.clone()))
    })
}

/// A list of `items`, filled up to `length` with the second argument if there is one.
fn row(call: &Invocation, items: &[Value], length: usize) -> Outcome<Value> {
    let mut row = items.to_vec();
    if let Some(fill) = call.given(1) {
        call.meter.slots(length)?;
        row.resize(length, fill.clone());
    }
    call.list(row)
}

pub fn batch(call: &Invocation) -> Outcome<Value> {
    let (mut rows, length) = (Vec::new(), call.count_or(0, 1).max(1));
    for items in call.items()?.chunks(length) {
        rows.push(row(call, items, length)?);
    }
    call.list(rows)
}

pub fn columns(call: &Invocation) -> Outcome<Value> {
    let (items, count) = (call.items()?, call.count_or(0, 1).max(1));
    let (shortest, longer) = (items.len() / count, items.len() % count);
    let start = |index: usize| index * shortest + index.min(longer);
    let mut columns = Vec::new();
    for index in 0..count {
        columns.push(row(call, items.get(start(index)..start(index + 1)).unwrap_or_default(), shortest + 1)?);
    }
    call.list(columns)
}

pub fn group(call: &Invocation) -> Outcome<Value> {
    let mut groups = Members::new();
    for item in call.items()?.iter() {
        let key = call.attribute(item, 0)?.to_text(call.meter)?;
        call.meter.slots(2)?;
        if let Value::List(group, depth) = groups.entry(key).or_insert_with(|| Value::List(Rc::default(), 1))
        {
            Rc::make_mut(group).push(item.clone());
            *depth = call.subject.depth().max(1);
        }
    }
    Value::object(groups, call.meter)
}

pub fn map(call: &Invocation, filters: &'static [Builtin]) -> Outcome<Value> {
    let filter = call.given(0).map(|name| find(filters, "filter", &name.to_text(call.meter)?)).transpose()?;
    gather(call, &call.items()?, &mut |item| {
        let value = call.attribute(item, 1)?;
        filter.map_or(Ok(value.clone()), |filter| filter.call(&value, &[], call.meter)).map(Some)
    })
}

/// The items for which a test gives `wanted`. With `by_attribute`, the first argument names what is tested.
pub fn select(
    call: &Invocation,
    tests: &'static [Builtin],
    by_attribute: bool,
    wanted: bool,
) -> Outcome<Value> {
    let first = usize::from(by_attribute);
    let test = find(tests, "test", &call.text_or(first, "truthy")?)?;
    let arguments = call.arguments.get(first + 1..).unwrap_or_default();
    gather(call, &call.items()?, &mut |item| {
        let tested = if by_attribute { call.attribute(item, 0)? } else { item.clone() };
        Ok((test.call(&tested, arguments, call.meter)?.is_true() == wanted).then(|| item.clone()))
    })
}
