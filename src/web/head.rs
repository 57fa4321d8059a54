//! The head of a request or a response as one string, so that all of it crosses together (`js/host/head.ts`).

/// Neither `first` nor any header may hold a line break.
pub(super) fn write_head(first: &str, headers: &[(impl AsRef<str>, String)]) -> String {
    let mut head = String::with_capacity(512);
    head.push_str(first);
    for (name, value) in headers {
        head.push('\n');
        head.push_str(name.as_ref());
        head.push(':');
        head.push_str(value);
    }
    head.push('\n');
    head
}
