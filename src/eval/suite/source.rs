//! The files that a suite is made of, and faults that point into them.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::catalog::CatalogError;
use crate::catalog::files::{SourceFile, Yaml};
use crate::eval::result::outcome;
use crate::json::{Document, Node, Problem};
use crate::limits;

/// Where `file://` leads. Paths are relative to the suite, with `/` between their parts.
pub trait Files {
    /// None when there is no such file.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String>;

    /// The paths of the files in `folder` and up to `depth` folders below it, each starting with `folder`.
    fn list(&self, folder: &str, depth: usize) -> Result<Vec<String>, String>;
}

outcome! {
    pub struct SuiteProblem as "SuiteProblem" {
        pub file: Option<String>,
        /// From 1.
        pub line: Option<u32>,
        /// Such as `tests[2].assert[0].type`.
        pub path: String,
        pub message: String,
    }
}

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
