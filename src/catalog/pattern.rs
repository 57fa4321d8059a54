//! Names with a `*`, which stands for any text, slashes included, or for none.

const WILDCARD: char = '*';

pub fn is_pattern(name: &str) -> bool {
    name.contains(WILDCARD)
}

/// Whether a key with these `routes` may ask for `name`. Names are compared as they are written, so
/// leave to use a model by one name is no leave to use it by another.
pub fn permits(routes: &[String], name: &str) -> bool {
    routes.iter().any(|route| route == name || capture(route, name).is_some())
}

/// The part of `name` that the pattern's `*` stands for. None if it does not match, or is no pattern.
pub fn capture<'n>(pattern: &str, name: &'n str) -> Option<&'n str> {
    let (prefix, suffix) = pattern.split_once(WILDCARD)?;
    name.strip_prefix(prefix)?.strip_suffix(suffix)
}

pub(super) fn fill(pattern: &str, captured: &str) -> String {
    pattern.replacen(WILDCARD, captured, 1)
}

pub(super) fn check(name: &str) -> Result<(), String> {
    if name.matches(WILDCARD).count() > 1 {
        return Err("a pattern can hold only one `*`".into());
    }
    Ok(())
}
