//! CSV that a spreadsheet opens as it was meant.

/// Without this mark at the start of a file, Excel reads it in the system's own encoding.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A cell of free text. What a spreadsheet would run as a formula gets a `'` first.
#[cfg(feature = "tools")]
pub fn text(value: &str) -> String {
    quoted(value, starts_formula(value) && !value.parse().is_ok_and(f64::is_finite))
}

/// A cell that identifies something. It also gets a `'` if a spreadsheet would change it by reading it as a
/// number or a date, as it does `007`, `1e5`, `3-4` and an id of 18 digits.
#[cfg(feature = "server")]
pub fn name(value: &str) -> String {
    /// Longer numbers are shown, and saved again, with an exponent.
    const KEPT_DIGITS: usize = 11;
    let is_kept = value.len() <= KEPT_DIGITS && value.parse::<u64>().is_ok_and(|it| it.to_string() == value);
    let is_numeric = value.contains(|letter: char| letter.is_ascii_digit())
        && value.chars().all(|letter| letter.is_ascii_digit() || "+-.,/:%$() eE".contains(letter));
    quoted(value, starts_formula(value) || (is_numeric && !is_kept))
}

fn starts_formula(value: &str) -> bool {
    value.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// Always in quotes, since a spreadsheet may also split at `;` or a tab.
fn quoted(value: &str, is_guarded: bool) -> String {
    let guard = if is_guarded { "'" } else { "" };
    format!("\"{guard}{}\"", value.replace('"', "\"\""))
}
