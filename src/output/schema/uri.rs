//! Resolving an `$id` or a `$ref` against its base, by RFC 3986. The addresses are only ever compared.

/// Neither argument has a fragment.
pub fn resolve(base: &str, reference: &str) -> String {
    if reference.is_empty() {
        return base.into();
    }
    if reference.split('/').next().is_some_and(|first| first.contains(':')) {
        return reference.into();
    }
    let base = base.split_once('?').map_or(base, |(before_query, _)| before_query);
    let (scheme, rest) = base.split_once(':').unwrap_or(("", base));
    if reference.starts_with("//") {
        return format!("{scheme}:{reference}");
    }
    let authority =
        rest.strip_prefix("//").map_or(0, |host| "//".len() + host.find('/').unwrap_or(host.len()));
    let (authority, path) = rest.split_at_checked(authority).unwrap_or(("", rest));
    let folder = match path.rsplit_once('/') {
        Some((folder, _)) if !reference.starts_with('/') => folder,
        _ => "",
    };
    let mut segments = Vec::new();
    for segment in folder.split('/').chain(reference.split('/')) {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            name => segments.push(name),
        }
    }
    let ending = if reference.ends_with('/') && !segments.is_empty() { "/" } else { "" };
    format!("{scheme}:{authority}/{}{ending}", segments.join("/"))
}
