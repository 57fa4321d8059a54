//! The rules for keywords that hold no subschema.

use super::decimal::Decimal;
use super::format::FORMATS;
use super::rules::{Names, Pattern, Rule, Unit};
use super::types::Types;
use super::values::canonical;
use crate::json::{Kind, Node, Problem};
use crate::output::violation::clip;
use crate::regex::{Flags, Regex};

const KEYWORDS: &str = "$ref type nullable enum const minimum maximum exclusiveMinimum \
    exclusiveMaximum multipleOf minLength maxLength pattern format items prefixItems additionalItems \
    contains minContains maxContains minItems maxItems uniqueItems properties patternProperties \
    additionalProperties propertyNames required dependencies dependentRequired dependentSchemas \
    minProperties maxProperties allOf anyOf oneOf not if then else \
    unevaluatedProperties unevaluatedItems";

pub type Compiled<T> = Result<T, Problem>;

/// Annotations and unknown keywords have no rule, and nor do keywords that are read with a neighbour.
pub fn assertion(keyword: &str, value: Node, schema: Node) -> Compiled<Option<Rule>> {
    let at_least = |unit| count(value).map(|least| Rule::Count { unit, least, most: usize::MAX });
    let at_most = |unit| count(value).map(|most| Rule::Count { unit, least: 0, most });
    // Draft 4 and OpenAPI 3.0 make a bound exclusive with a flag beside it.
    let is_flagged = |flag| schema.get(flag).as_bool() == Some(true);
    Ok(Some(match keyword {
        "enum" => among(&mut of_kind(value, Kind::Array, "a list")?.items()),
        "const" => among(&mut std::iter::once(value)),
        "minimum" => bound(value, false, is_flagged("exclusiveMinimum"))?,
        "maximum" => bound(value, true, is_flagged("exclusiveMaximum"))?,
        "exclusiveMinimum" if value.kind() != Kind::Boolean => bound(value, false, true)?,
        "exclusiveMaximum" if value.kind() != Kind::Boolean => bound(value, true, true)?,
        "multipleOf" | "multiple_of" => {
            let divisor = number(value)?;
            divisor
                .as_divisor()
                .ok_or_else(|| Problem::expected(value, "a positive number of up to 18 digits"))?;
            Rule::MultipleOf { divisor, written: clip(value.raw()) }
        }
        "minLength" => at_least(Unit::Character)?,
        "maxLength" => at_most(Unit::Character)?,
        "minItems" => at_least(Unit::Item)?,
        "maxItems" => at_most(Unit::Item)?,
        "minProperties" => at_least(Unit::Property)?,
        "maxProperties" => at_most(Unit::Property)?,
        "uniqueItems" if of_kind(value, Kind::Boolean, "true or false")?.raw() == "true" => Rule::Unique,
        "pattern" => Rule::Pattern(pattern(&text(value)?, value)?),
        "format" => return format(value, schema),
        "$dynamicRef" | "$recursiveRef" => {
            return Err(Problem::at(value, format!("the keyword `{keyword}` cannot be checked; use `$ref`")));
        }
        // Pydantic writes a bound under its own name when a validator comes before it.
        "gt" | "ge" | "lt" | "le" if value.kind() == Kind::Number => {
            bound(value, keyword.starts_with('l'), keyword.ends_with('t'))?
        }
        _ => {
            return keyword_meant_by(keyword)
                .map_or(Ok(None), |meant| Err(misspelled("keyword", keyword, meant, value)));
        }
    }))
}

fn format(value: Node, schema: Node) -> Compiled<Option<Rule>> {
    let name = text(value)?;
    // Zod spells each of its formats out in a pattern.
    let is_spelled_out = schema.get("pattern").exists()
        || schema.get("allOf").items().any(|part| part.get("pattern").exists());
    let known = FORMATS.iter().find(|format| format.name == name);
    if known.is_none()
        && !is_spelled_out
        && let Some(meant) = FORMATS.iter().find(|format| plain(format.name) == plain(&name))
    {
        return Err(misspelled("format", &name, meant.name, value));
    }
    Ok(known.map(Rule::Format))
}

/// The keyword that `name` is a slip for.
fn keyword_meant_by(name: &str) -> Option<&'static str> {
    /// Shorter keywords are one letter from ordinary words, as `format` is from `formal`.
    const SHORTEST_WITH_TYPO: usize = 8;
    if KEYWORDS.split(' ').any(|known| known == name) {
        return None;
    }
    let written = plain(name);
    KEYWORDS.split(' ').filter(|known| known.len().abs_diff(written.len()) <= 1).find(|known| {
        strsim::osa_distance(&plain(known), &written) <= usize::from(known.len() >= SHORTEST_WITH_TYPO)
    })
}

fn plain(name: &str) -> String {
    name.replace(['_', '-'], "").to_ascii_lowercase()
}

/// An unknown name is a note, as the standard says. But one that is all but a known name was meant to be
/// checked, and passing over it would let wrong values through.
fn misspelled(kind: &str, name: &str, meant: &str, place: Node) -> Problem {
    Problem::at(place, format!("the {kind} `{name}` cannot be checked; did you mean `{meant}`?"))
}

pub fn pattern(source: &str, place: Node) -> Compiled<Pattern> {
    let written = clip(source);
    match Regex::new(source, Flags { unicode: true, ..Flags::default() }) {
        Ok(regex) => Ok(Pattern { regex, written }),
        Err(cause) => {
            Err(Problem::at(place, format!("the pattern `{written}` cannot be checked: it has {cause}")))
        }
    }
}

fn among(allowed: &mut dyn Iterator<Item = Node>) -> Rule {
    let (mut values, mut types, mut written) = (Names::new(), Types::NONE, Vec::new());
    for value in allowed {
        values.insert(canonical(value), 0);
        types = types.or(Types::of(value));
        written.push(value.raw());
    }
    let lead = if written.len() == 1 { "" } else { "one of " };
    Rule::Among { values, types, listed: format!("{lead}{}", clip(&written.join(", "))) }
}

fn bound(value: Node, is_upper: bool, is_exclusive: bool) -> Compiled<Rule> {
    Ok(Rule::Bound { limit: number(value)?, written: clip(value.raw()), is_upper, is_exclusive })
}

pub fn of_kind<'d>(node: Node<'d>, kind: Kind, expected: &str) -> Compiled<Node<'d>> {
    node.require_kind(kind, expected).map(|()| node)
}

pub fn text(node: Node) -> Compiled<String> {
    node.as_string().ok_or_else(|| Problem::expected(node, "text"))
}

fn number(node: Node) -> Compiled<Decimal> {
    of_kind(node, Kind::Number, "a number").map(|node| Decimal::parse(node.raw()))
}

pub fn count(node: Node) -> Compiled<usize> {
    let count = node.as_u64().ok_or_else(|| Problem::expected(node, "a whole number, 0 or more"))?;
    Ok(count.try_into().unwrap_or(usize::MAX))
}
