//! A module imports only from those that `src/lib.rs` declares above it, and files form no import circles.

use std::collections::{BTreeMap, BTreeSet};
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

/// Every module's source without its comments, by its path, such as `engine::chat`.
fn modules() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let comments = Regex::new(r"(?m)^\s*//.*").unwrap();
    let module = |(path, source): (String, String)| {
        let name = Path::new(&path).strip_prefix(&root).ok()?.to_str()?.strip_suffix(".rs")?;
        Some((
            name.trim_end_matches("/mod").replace('/', "::"),
            comments.replace_all(&source, "").into_owned(),
        ))
    };
    sources(&root).into_iter().filter_map(module).collect()
}

/// The paths that a source uses, with `a::{b, c}` written out. What it only exports again does not count.
fn paths(source: &str) -> Vec<String> {
    let exports = Regex::new(r"pub(\([^)]*\))? use [^;]*;").unwrap();
    let group = Regex::new(r"([\w:]+)::\{([^{}]*)\}").unwrap();
    let mut source = exports.replace_all(source, "").into_owned();
    while let Some(found) = group.captures(&source) {
        let items = found[2].split(',').map(str::trim).filter(|item| !item.is_empty());
        let items: Vec<_> = items.map(|item| format!("{}::{item}", &found[1])).collect();
        source = source.replacen(&found[0], &items.join(", "), 1);
    }
    Regex::new(r"\w+(::\w+)+").unwrap().find_iter(&source).map(|path| path.as_str().into()).collect()
}

/// The module that defines what `path` names, as seen from the module `from`.
fn definer<'a>(modules: &'a BTreeMap<String, String>, from: &str, path: &str) -> Option<&'a String> {
    let mut module: Vec<_> = from.split("::").collect();
    let mut item = None;
    for (place, segment) in path.split("::").enumerate() {
        match segment {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            "self" => {}
            _ if modules.contains_key(&[&module[..], &[segment]].concat().join("::")) => module.push(segment),
            _ if place == 0 => return None,
            _ => {
                item = Some(segment);
                break;
            }
        }
    }
    let (name, _) = modules.get_key_value(&module.join("::"))?;
    let Some(item) = item else { return Some(name) };
    let defines = |source: &str| {
        let mut definitions = source.lines().filter(|line| !line.starts_with("        "));
        definitions.any(|line| {
            let words: Vec<_> =
                line.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
            let keywords = ["struct", "enum", "trait", "type", "fn", "const", "static"];
            let is_method = line.starts_with(' ') && words.contains(&"fn");
            !is_method && words.windows(2).any(|pair| keywords.contains(&pair[0]) && pair[1] == item)
        })
    };
    let mut within =
        modules.iter().filter(|(other, _)| *other == name || other.starts_with(&format!("{name}::")));
    within.find(|(_, source)| source.contains(item) && defines(source)).map(|(other, _)| other)
}

/// The imports that lie on a circle, or between two, among the modules under `within`.
fn in_circles(modules: &BTreeMap<String, String>, within: &str) -> BTreeSet<(String, String)> {
    let mut imports = BTreeSet::new();
    for (from, source) in modules.iter().filter(|(name, _)| name.starts_with(within)) {
        let paths: BTreeSet<_> = paths(source).into_iter().collect();
        let used = paths.iter().filter_map(|path| definer(modules, from, path));
        imports.extend(used.filter(|to| *to != from).map(|to| (from.clone(), to.clone())));
    }
    loop {
        let before = imports.clone();
        imports.retain(|(from, to)| {
            before.iter().any(|(next, _)| next == to) && before.iter().any(|(_, previous)| previous == from)
        });
        if imports == before {
            return imports;
        }
    }
}

#[test]
fn a_circle_is_found_through_an_export() {
    let module = |(name, source): (&str, &str)| (name.to_owned(), source.to_owned());
    let modules = BTreeMap::from(
        [
            ("x", "pub use a::A; pub use b::B;"),
            ("x::a", "use super::{B, c::C};\npub struct A;"),
            ("x::b", "pub struct B(crate::x::A);"),
            ("x::c", "pub struct C;"),
        ]
        .map(module),
    );
    assert_eq!(in_circles(&modules, "x"), [("x::a", "x::b"), ("x::b", "x::a")].map(module).into());
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let modules = modules();
    let mut circles = Vec::new();
    for folder in [
        "host", "select", "prompt", "output", "record", "engine", "govern", "eval", "gateway", "web",
        "worker",
    ] {
        circles.extend(in_circles(&modules, folder).iter().map(|(from, to)| format!("{from} imports {to}")));
    }
    assert!(circles.is_empty(), "{}", circles.join("\n"));
}
