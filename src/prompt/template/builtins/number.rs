//! Builtins on numbers.

use super::call::Invocation;
use crate::prompt::template::fault::Outcome;
use crate::prompt::template::value::Value;

pub fn round(call: &Invocation) -> Outcome<Value> {
    let factor = 10f64.powf(call.number_or(0, 0.0));
    let scaled = call.subject.to_number() * factor;
    let rounded = match &*call.text_or(1, "")? {
        "ceil" => scaled.ceil(),
        "floor" => scaled.floor(),
        _ if scaled - scaled.floor() >= 0.5 => scaled.ceil(),
        _ => scaled.floor(),
    };
    Ok((rounded / factor).into())
}

/// The whole number that the text starts with.
pub fn int(call: &Invocation) -> Outcome<Value> {
    let text = call.text()?;
    let base = call.count_or(1, 10).clamp(2, 36) as u32;
    let text = text.trim_start();
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let digits = unsigned.chars().map_while(|digit| digit.to_digit(base)).map(f64::from);
    Ok(match (call.subject, digits.reduce(|total, digit| total * f64::from(base) + digit)) {
        (Value::Number(_, Some(written)), _) if !written.contains(['.', 'e', 'E']) => call.subject.clone(),
        (Value::Number(number, _), _) if base == 10 => number.trunc().into(),
        (_, Some(number)) => if text.starts_with('-') { -number } else { number }.into(),
        (_, None) => call.argument(0),
    })
}

/// The number that the text starts with.
pub fn float(call: &Invocation) -> Outcome<Value> {
    const LONGEST: usize = 64;
    let text = call.text()?;
    let text = text.trim_start();
    let length = text.bytes().take(LONGEST).take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
    let number = (1..=length).rev().find_map(|end| text.get(..end)?.parse::<f64>().ok());
    Ok(number.map_or_else(|| call.argument(0), Value::from))
}

pub fn fixed(call: &Invocation) -> Outcome<Value> {
    let (number, digits) = (call.subject.to_number(), call.count_or(0, 0).min(100));
    // JavaScript rounds an exact half away from zero, and Rust to the even digit.
    let is_half = (number.abs() * 2f64.powi(digits as i32 + 1)) % 2.0 == 1.0;
    let number = if is_half { number.abs().next_up().copysign(number) } else { number };
    call.new_text(&format!("{number:.digits$}"))
}
