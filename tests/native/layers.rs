//! A module imports only from those that `src/lib.rs` declares above it.

use std::fs;
use std::path::Path;

use regex_lite::Regex;

fn sources(path: &Path) -> Vec<(String, String)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![(path.display().to_string(), fs::read_to_string(path).unwrap())],
    }
}

/// The top-level modules that a source names, as in `crate::a::B` or `crate::{a, b::{C, D}}`.
fn imports(source: &str) -> Vec<String> {
    let tails = Regex::new(r"(\w)::(\{[^{}]*\}|\w+)").unwrap();
    let mut source = source.replace("crate::", "crate@");
    while tails.is_match(&source) {
        source = tails.replace_all(&source, "$1").into_owned();
    }
    let heads = Regex::new(r"crate@(\w+|\{[^}]*)").unwrap();
    let lists = heads.captures_iter(&source).map(|found| found[1].replace(['{', ','], " "));
    lists.collect::<Vec<_>>().join(" ").split_whitespace().map(Into::into).collect()
}

#[test]
fn imports_point_one_way() {
    assert_eq!(imports("use crate::a::b::C; use crate::{d, e::{F, g::H}};"), ["a", "d", "e"]);
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let declared = Regex::new(r"mod (\w+);").unwrap();
    let mut allowed = Vec::new();
    for module in declared.captures_iter(include_str!("../../src/lib.rs")) {
        allowed.push(module[1].to_owned());
        let folder = root.join(&module[1]);
        for (path, source) in sources(&if folder.is_dir() { folder } else { folder.with_extension("rs") }) {
            for import in imports(&source) {
                assert!(allowed.contains(&import), "{path} imports `{import}`, which is declared below it");
            }
        }
    }
}
