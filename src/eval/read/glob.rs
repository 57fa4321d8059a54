//! Globs, as regular expressions. The glob crates lack braces, or let `?` match a byte and not a letter.

use crate::eval::host::Files;

pub fn is_glob(path: &str) -> bool {
    path.contains(['*', '?', '{', '['])
}

/// The files that match, in order of name.
pub fn expand_glob(files: &dyn Files, glob: &str) -> Result<Vec<String>, String> {
    let fixed: Vec<_> = glob.split('/').take_while(|part| !is_glob(part)).collect();
    let depth = match glob.contains("**") {
        true => usize::MAX,
        false => glob.matches('/').count().saturating_sub(fixed.len()),
    };
    let pattern = regex_lite::Regex::new(&as_regex(glob)).map_err(|_| "a bracket in it is not closed")?;
    let mut paths = files.list(&fixed.join("/"), depth)?;
    paths.retain(|path| pattern.is_match(path));
    paths.sort();
    Ok(paths)
}

fn as_regex(glob: &str) -> String {
    let mut pattern = String::from("^");
    let (mut letters, mut open_braces, mut in_brackets) = (glob.chars(), 0, false);
    while let Some(letter) = letters.next() {
        open_braces += i32::from(letter == '{') - i32::from(letter == '}');
        in_brackets = (in_brackets || letter == '[') && letter != ']';
        match letter {
            '*' if letters.as_str().starts_with("*/") => {
                letters.nth(1);
                pattern.push_str("(?:.*/)?");
            }
            '*' if letters.as_str() == "*" => pattern.push_str(".*"),
            '*' => pattern.push_str("[^/]*"),
            '?' => pattern.push_str("[^/]"),
            '{' => pattern.push_str("(?:"),
            '}' => pattern.push(')'),
            ',' if open_braces > 0 => pattern.push('|'),
            '!' if pattern.ends_with('[') => pattern.push('^'),
            _ if in_brackets || letter == ']' => pattern.push(letter),
            _ => pattern.push_str(&regex_lite::escape(&letter.to_string())),
        }
    }
    pattern + "$"
}
