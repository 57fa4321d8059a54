//! Every builtin, by name.

use super::call::{Builtin, Invocation};
use super::{list, number, pattern, text};
use crate::prompt::template::fault::Outcome;
use crate::prompt::template::operator::{Operator, position};
use crate::prompt::template::value::Value;

type Run = fn(&Invocation) -> Outcome<Value>;

const fn builtin(names: &'static str, parameters: &'static str, run: Run) -> Builtin {
    Builtin { names, parameters, run, takes_undefined: false }
}

const fn test(names: &'static str, parameters: &'static str, run: Run) -> Builtin {
    Builtin { names, parameters, run, takes_undefined: true }
}

pub static SLICE: Builtin = builtin("slice", "start end", list::slice);

pub static FUNCTIONS: &[Builtin] = &[builtin("range", "start stop step", list::range)];

pub static FILTERS: &[Builtin] = &[
    test("default d", "value boolean", |call| {
        let keeps =
            if call.flag(1) { call.subject.is_true() } else { !matches!(call.subject, Value::Undefined(_)) };
        Ok(if keeps { call.subject.clone() } else { call.arguments.first().cloned().unwrap_or("".into()) })
    }),
    builtin("safe", "", |call| Ok(call.subject.clone())),
    builtin("string", "", |call| call.text().map(Value::Text)),
    builtin("dump tojson", "indent", text::dump),
    builtin("load", "", text::load),
    builtin("upper", "", text::upper),
    builtin("lower", "", text::lower),
    builtin("capitalize", "", |call| call.new_text(&text::capitalized(&call.text()?))),
    builtin("title", "", text::title),
    builtin("trim", "", text::trim),
    builtin("truncate", "length killwords end", text::truncate),
    builtin("indent", "width first", text::indent),
    builtin("center", "width", text::center),
    builtin("replace", "old new count", |call| pattern::replace(call, call.number_or(2, -1.0), false)),
    builtin("escape e forceescape", "", text::escape),
    builtin("nl2br", "", text::line_breaks),
    builtin("striptags", "preserve_linebreaks", pattern::strip_tags),
    builtin("urlencode", "", text::url_encode),
    builtin("wordcount", "", text::word_count),
    builtin("abs", "", |call| Ok(call.subject.to_number().abs().into())),
    builtin("round", "precision method", number::round),
    builtin("int", "default base", number::int),
    builtin("float", "default", number::float),
    builtin("length count", "", |call| Ok(call.subject.length().unwrap_or(0).into())),
    builtin("first", "", |call| call.subject.member(&0.0.into(), call.meter)),
    builtin("last", "", |call| call.subject.member(&(-1.0).into(), call.meter)),
    builtin("join", "d attribute", |call| list::join(call, "")),
    builtin("list", "", list::to_list),
    builtin("items", "", list::entries),
    builtin("reverse", "", list::reverse),
    builtin("sort", "reverse case_sensitive attribute", list::sort),
    builtin("dictsort", "case_sensitive by", list::sort_members),
    builtin("min", "", |call| list::sort(call)?.member(&0.0.into(), call.meter)),
    builtin("max", "", |call| list::sort(call)?.member(&(-1.0).into(), call.meter)),
    builtin("sum", "attribute start", list::sum),
    builtin("unique", "", list::unique),
    builtin("batch", "linecount fill_with", list::batch),
    builtin("slice", "slices fill_with", list::columns),
    builtin("groupby", "attribute", list::group),
    builtin("map", "filter attribute", |call| list::map(call, FILTERS)),
    builtin("select", "test value", |call| list::select(call, TESTS, false, true)),
    builtin("reject", "test value", |call| list::select(call, TESTS, false, false)),
    builtin("selectattr", "attribute test value", |call| list::select(call, TESTS, true, true)),
    builtin("rejectattr", "attribute test value", |call| list::select(call, TESTS, true, false)),
];

pub static TESTS: &[Builtin] = &[
    test("defined", "", |call| Ok((!matches!(call.subject, Value::Undefined(_))).into())),
    test("undefined", "", |call| Ok(matches!(call.subject, Value::Undefined(_)).into())),
    test("null none", "", |call| Ok(matches!(call.subject, Value::Null).into())),
    test("boolean", "", |call| Ok(matches!(call.subject, Value::Boolean(_)).into())),
    test("number", "", |call| Ok(matches!(call.subject, Value::Number(..)).into())),
    test("string", "", |call| Ok(matches!(call.subject, Value::Text(_)).into())),
    test("mapping", "", |call| Ok(matches!(call.subject, Value::Object(..)).into())),
    test("iterable sequence", "", |call| Ok(matches!(call.subject, Value::List(..) | Value::Text(_)).into())),
    test("callable", "", |call| Ok(matches!(call.subject, Value::Macro(..)).into())),
    test("truthy", "", |call| Ok(call.subject.is_true().into())),
    test("falsy", "", |call| Ok((!call.subject.is_true()).into())),
    test("true", "", |call| Ok(matches!(call.subject, Value::Boolean(true)).into())),
    test("false", "", |call| Ok(matches!(call.subject, Value::Boolean(false)).into())),
    test("odd", "", |call| Ok((call.subject.to_number().abs() % 2.0 == 1.0).into())),
    test("even", "", |call| Ok((call.subject.to_number() % 2.0 == 0.0).into())),
    test("divisibleby", "value", |call| Ok((call.operate(Operator::Remainder)?.to_number() == 0.0).into())),
    test("lower", "", |call| Operator::Same.apply(call.subject, &text::lower(call)?, call.meter)),
    test("upper", "", |call| Operator::Same.apply(call.subject, &text::upper(call)?, call.meter)),
    test("eq equalto sameas", "value", |call| call.operate(Operator::Same)),
    test("ne", "value", |call| call.operate(Operator::NotSame)),
    test("lt lessthan", "value", |call| call.operate(Operator::Less)),
    test("le", "value", |call| call.operate(Operator::AtMost)),
    test("gt greaterthan", "value", |call| call.operate(Operator::Greater)),
    test("ge", "value", |call| call.operate(Operator::AtLeast)),
    test("in", "value", |call| call.operate(Operator::In)),
];

/// JavaScript's, and after them the Python spellings that Jinja users write.
pub static METHODS: &[Builtin] = &[
    builtin("toString", "", |call| call.text().map(Value::Text)),
    builtin("toUpperCase upper", "", text::upper),
    builtin("toLowerCase lower", "", text::lower),
    builtin("trim strip", "", text::trim),
    builtin("trimStart lstrip", "", |call| call.new_text(call.text()?.trim_start())),
    builtin("trimEnd rstrip", "", |call| call.new_text(call.text()?.trim_end())),
    builtin("startsWith startswith", "text", |call| {
        Ok(call.text()?.starts_with(&*call.text_or(0, "")?).into())
    }),
    builtin("endsWith endswith", "text", |call| Ok(call.text()?.ends_with(&*call.text_or(0, "")?).into())),
    builtin("includes", "value", |call| Operator::In.apply(&call.argument(0), call.subject, call.meter)),
    builtin("indexOf", "value", |call| {
        Ok(position(call.subject, &call.argument(0), call.meter)?.map_or((-1.0).into(), Value::from))
    }),
    builtin("at charAt", "index", |call| call.subject.member(&call.argument(0), call.meter)),
    builtin("slice", "start end", list::slice),
    builtin("substring", "start end", list::substring),
    builtin("split", "separator limit", pattern::split),
    builtin("replace", "old new", |call| pattern::replace(call, 1.0, true)),
    builtin("replaceAll", "old new", |call| pattern::replace(call, -1.0, true)),
    builtin("test", "text", pattern::test),
    builtin("repeat", "count", |call| {
        Ok(call.meter.repeat(&call.text()?, call.count_or(0, 0))?.as_str().into())
    }),
    builtin("padStart", "length fill", |call| {
        Operator::Join.apply(&text::padding(call)?, call.subject, call.meter)
    }),
    builtin("padEnd", "length fill", |call| {
        Operator::Join.apply(call.subject, &text::padding(call)?, call.meter)
    }),
    builtin("toFixed", "digits", number::fixed),
    builtin("join", "separator", |call| list::join(call, ",")),
    builtin("concat", "value", list::concat),
    builtin("items", "", list::entries),
    builtin("keys", "", |call| call.list(call.items()?.to_vec())),
    builtin("values", "", list::values),
    builtin("get", "key default", |call| match call.subject.member(&call.argument(0), call.meter)? {
        Value::Undefined(_) => Ok(call.arguments.get(1).cloned().unwrap_or(Value::Null)),
        found => Ok(found),
    }),
];
