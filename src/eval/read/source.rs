//! The files that a suite is made of, and faults that point into them.

use std::rc::Rc;

use crate::catalog::CatalogError;
use crate::catalog::files::{SourceFile, Yaml};
use crate::eval::result::SuiteProblem;
use crate::json::{Document, Kind, Node, Problem};
use crate::limits;

pub enum Fault {
    /// In the document being read, which will give it a file and a line.
    Here(Problem),
    Placed(SuiteProblem),
}

pub type Loaded<T> = Result<T, Fault>;

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self::Here(problem)
    }
}

impl From<CatalogError> for SuiteProblem {
    fn from(CatalogError { file, line, path, message, .. }: CatalogError) -> Self {
        Self { file, line, path, message }
    }
}

impl From<CatalogError> for Fault {
    fn from(error: CatalogError) -> Self {
        Self::Placed(error.into())
    }
}

impl Fault {
    pub fn at(node: Node, message: impl Into<String>) -> Self {
        Problem::at(node, message).into()
    }

    pub fn in_file(file: &str, line: Option<u32>, message: impl Into<String>) -> Self {
        Self::Placed(SuiteProblem {
            file: Some(file.into()),
            line,
            message: message.into(),
            path: String::new(),
        })
    }
}

/// A whole YAML or JSON file, or one row of a file of rows.
pub struct Source {
    name: Rc<str>,
    lines: Lines,
    document: Document,
}

enum Lines {
    Yaml(Yaml),
    /// Found only when something is wrong.
    Json,
    Row(u32),
    /// A program made it.
    None,
}

impl Source {
    pub fn yaml(name: &str, text: &str) -> Loaded<Self> {
        if let Ok(document) = Document::parse(text) {
            return Ok(Self { name: name.into(), lines: Lines::Json, document });
        }
        let yaml = Yaml::parse(&SourceFile { name: name.into(), text: text.into() })?;
        let document =
            Document::parse(yaml.json()).map_err(|why| Fault::in_file(name, None, why.to_string()))?;
        Ok(Self { name: name.into(), lines: Lines::Yaml(yaml), document })
    }

    pub fn row(name: &str, line: u32, json: &str) -> Loaded<Self> {
        let document = Document::parse(json)
            .map_err(|why| Fault::in_file(name, Some(line), format!("invalid JSON: {why}")))?;
        Ok(Self { name: name.into(), lines: Lines::Row(line), document })
    }

    /// What a program returned.
    pub fn generated(name: &str, json: &str) -> Loaded<Self> {
        let document = Document::parse(json).map_err(|why| Fault::in_file(name, None, why.to_string()))?;
        Ok(Self { name: name.into(), lines: Lines::None, document })
    }

    pub fn root(&self) -> Node<'_> {
        self.document.root()
    }

    pub fn place(&self, fault: Fault) -> SuiteProblem {
        let problem = match fault {
            Fault::Placed(placed) => return placed,
            Fault::Here(problem) => problem,
        };
        let (path, message) = (problem.place(), problem.message.clone());
        let line = match &self.lines {
            Lines::Yaml(yaml) => yaml.locate(problem).line,
            Lines::Json => {
                let file = SourceFile { name: String::new(), text: self.document.source().into() };
                Yaml::parse(&file).ok().and_then(|yaml| yaml.locate(problem).line)
            }
            Lines::Row(line) => Some(*line),
            Lines::None => None,
        };
        SuiteProblem { file: Some(self.name.to_string()), line, path, message }
    }

    /// Reads the whole, and places what is wrong in it.
    pub fn read<T>(&self, read: impl FnOnce(Node) -> Loaded<T>) -> Loaded<T> {
        read(self.root()).map_err(|fault| Fault::Placed(self.place(fault)))
    }

    /// Follows `{ $ref: "#/assertionTemplates/name" }`.
    pub fn resolve<'d>(&'d self, node: Node<'d>) -> Loaded<Node<'d>> {
        let Some(reference) = node.get("$ref").as_str() else { return Ok(node) };
        let step = |here: Node<'d>, part: &str| match part.parse() {
            Ok(index) => here.at(index).or(here.get(part)),
            Err(_) => here.get(&part.replace("~1", "/").replace("~0", "~")),
        };
        let target =
            reference.strip_prefix("#/").and_then(|path| path.split('/').fold(self.root(), step).if_set());
        target.ok_or_else(|| Fault::at(node, format!("`{reference}` names nothing in this file")))
    }
}

/// A UTF-8 file's text, with `\n` between its lines.
pub fn decode_text(name: &str, bytes: &[u8]) -> Loaded<String> {
    let refusal = |line, message: &str| Err(Fault::in_file(name, line, message));
    if bytes.len() > limits::REQUEST_BYTES {
        return refusal(
            None,
            &format!("the file is larger than {} MB; split it", limits::REQUEST_BYTES >> 20),
        );
    }
    let (text, is_whole) =
        bytes.utf8_chunks().next().map_or(("", true), |it| (it.valid(), it.invalid().is_empty()));
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    // UTF-16 of plain letters is valid UTF-8, with a NUL beside each.
    if is_whole && !text.contains('\0') {
        return Ok(text);
    }
    let line = text.split('\0').next().unwrap_or_default().split('\n').count() as u32;
    refusal(Some(line), "this is not UTF-8 text; save it as UTF-8 (in Excel, as \"CSV UTF-8\")")
}

/// In lower case, without the dot and without a `:function` after it.
pub fn extension_of(path: &str) -> String {
    let after_dot = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    after_dot.split([':', '#']).next().unwrap_or_default().to_ascii_lowercase()
}

/// `path` as seen from `folder`, with each `..` that can be resolved taken out.
pub fn join(folder: &str, path: &str) -> String {
    if path.starts_with('/') {
        return path.into();
    }
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split_terminator('/').chain(path.split('/')) {
        match (part, parts.last()) {
            (".", _) => {}
            ("..", Some(&last)) if last != ".." && !last.is_empty() => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// A list's items, or the lone value.
pub fn one_or_many(node: Node<'_>) -> Vec<Node<'_>> {
    if node.kind() == Kind::Array { node.items().collect() } else { node.if_set().into_iter().collect() }
}

/// Refuses the first of `keys` that the object has.
pub fn refuse_keys(object: Node, keys: &[&str]) -> Loaded<()> {
    match keys.iter().find(|key| object.get(key).is_set()) {
        Some(key) => Err(Fault::at(object.get(key), format!("`{key}` is not supported"))),
        None => Ok(()),
    }
}

/// Where unknown keys are let through, refuses one that is only a slip away from a known key.
pub fn refuse_misspelling<'k>(key: Node, known: impl IntoIterator<Item = &'k str>) -> Loaded<()> {
    let name = key.as_string().unwrap_or_default();
    // Short words are often two edits apart, as `top_a` and `stop` are.
    let most_edits = match name.len() {
        0..=5 => 0,
        6..=9 => 1,
        _ => 2,
    };
    let nearest = known.into_iter().map(|it| (strsim::osa_distance(&name, it), it)).min();
    match nearest {
        Some((edits @ 1.., meant)) if edits <= most_edits => {
            Err(Fault::at(key, format!("unknown key `{name}`; did you mean `{meant}`?")))
        }
        _ => Ok(()),
    }
}

/// Whether `reference` is `name`, a prefix of it that ends in `*`, or its part before a colon.
pub fn refers_to(reference: &str, name: &str) -> bool {
    match reference.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name.strip_prefix(reference).is_some_and(|rest| rest.is_empty() || rest.starts_with(':')),
    }
}
