//! Values as text, and as JSON.

use std::rc::Rc;

use super::fault::Outcome;
use super::meter::Meter;
use super::value::Value;
use crate::json::escape_into;

impl Value {
    /// Null prints nothing; lists and objects print as JSON.
    pub fn print(&self, out: &mut String, meter: &Meter) -> Outcome<()> {
        match self {
            Self::Undefined(_) | Self::Null => Ok(()),
            Self::Boolean(truth) => meter.append(out, if *truth { "true" } else { "false" }),
            Self::Text(text) | Self::Number(_, Some(text)) => meter.append(out, text),
            Self::Number(number, None) => meter.append(out, &digits(*number)),
            Self::List(..) | Self::Object(..) => self.dump(out, "", 0, meter),
            Self::Loop { .. } => Err("`loop` cannot be printed; print `loop.index`, for one".into()),
            Self::Macro(..) | Self::Pattern(_) => Err(format!("{} cannot be printed", self.kind()).into()),
        }
    }

    pub fn to_text(&self, meter: &Meter) -> Outcome<Rc<str>> {
        if let Self::Text(text) = self {
            return Ok(text.clone());
        }
        let mut out = String::new();
        self.print(&mut out, meter).map(|()| out.into())
    }

    /// Writes what `JSON.stringify(value, null, indent)` would.
    pub fn dump(&self, out: &mut String, indent: &str, level: usize, meter: &Meter) -> Outcome<()> {
        let line = |out: &mut String, level: usize| {
            if indent.is_empty() {
                return Ok(());
            }
            meter.append(out, "\n")?;
            (0..level).try_for_each(|_| meter.append(out, indent))
        };
        let (brackets, members): (_, &mut dyn Iterator<Item = (Option<&Rc<str>>, &Self)>) = match self {
            Self::List(items, _) => (["[", "]"], &mut items.iter().map(|item| (None, item))),
            Self::Object(members, _) => {
                (["{", "}"], &mut members.iter().map(|(key, value)| (Some(key), value)))
            }
            Self::Text(text) => return quote(out, text, meter),
            Self::Number(number, None) if !number.is_finite() => return meter.append(out, "null"),
            Self::Undefined(_) | Self::Null => return meter.append(out, "null"),
            other => return other.print(out, meter),
        };
        meter.append(out, brackets[0])?;
        let mut is_empty = true;
        for (key, value) in members {
            meter.steps(1)?;
            if key.is_some() && matches!(value, Self::Undefined(_)) {
                continue;
            }
            meter.append(out, if std::mem::take(&mut is_empty) { "" } else { "," })?;
            line(out, level + 1)?;
            if let Some(key) = key {
                quote(out, key, meter)?;
                meter.append(out, if indent.is_empty() { ":" } else { ": " })?;
            }
            value.dump(out, indent, level + 1, meter)?;
        }
        if !is_empty {
            line(out, level)?;
        }
        meter.append(out, brackets[1])
    }
}

/// In pieces, so that the meter sees the growth from escapes before much memory is taken.
fn quote(out: &mut String, mut text: &str, meter: &Meter) -> Outcome<()> {
    const PIECE: usize = 1 << 16;
    meter.append(out, "\"")?;
    let mut escaped = String::new();
    while let Some((piece, rest)) = text.split_at_checked(text.floor_char_boundary(PIECE).max(1)) {
        escaped.clear();
        escape_into(&mut escaped, piece);
        meter.append(out, &escaped)?;
        text = rest;
    }
    meter.append(out, "\"")
}

/// As JavaScript writes a number.
fn digits(number: f64) -> String {
    match number.abs() {
        0.0 => "0".into(),
        f64::INFINITY => if number < 0.0 { "-Infinity" } else { "Infinity" }.into(),
        1e21.. => format!("{number:e}").replace('e', "e+"),
        ..1e-6 => format!("{number:e}"),
        _ => number.to_string(),
    }
}
