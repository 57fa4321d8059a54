//! The head of a request or a response as one string, so that all of it crosses together (`js/host/head.ts`).

use crate::host::check_header;

/// Refuses what would break a line. `fetch` would too, but would quote the text, which may be a key.
pub(super) fn write_head(
    url_or_status: &str,
    headers: &[(impl AsRef<str>, String)],
) -> Result<String, String> {
    if url_or_status.as_bytes().contains(&b'\n') {
        return Err("its URL holds a line break".into());
    }
    let mut head = String::with_capacity(512);
    head.push_str(url_or_status);
    for (name, value) in headers {
        let name = name.as_ref();
        check_header(name, value)?;
        head.push('\n');
        head.push_str(name);
        head.push(':');
        head.push_str(value);
    }
    head.push('\n');
    Ok(head)
}
