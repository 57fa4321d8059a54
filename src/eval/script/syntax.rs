//! Finding syntax errors before any call.
//!
//! Only the host can parse these languages, and it answers asynchronously. So reading a suite collects its
//! snippets, which are then checked together. If one is wrong the suite is read again, to give it its place.

use indexmap::IndexMap;

use super::code::Signature;
use super::runner::{Returned, Runner, javascript_job};
use crate::eval::host::ProgramJob;
use crate::eval::read::{Fault, Loaded, Loader};
use crate::eval::values::object;
use crate::json::{Json, Node, Writer};

const PYTHON_START: &str = r#"{"python":"#;
const PYTHON_CHECK: &str = "
def error_in(snippet):
    try:
        compile(snippet['python'], 'the script', 'exec')
    except SyntaxError as error:
        return f\"{error.msg}, at `{(error.text or '').strip()}`\"

def main(snippets):
    return [error_in(snippet) for snippet in snippets]
";

/// `signature` is None for a file.
pub fn check_javascript(
    loader: &mut Loader,
    code: &str,
    signature: Option<Signature>,
    place: Node,
) -> Loaded<()> {
    let mut snippet = javascript_job(code, signature);
    note(loader, snippet.end_object().take(), "the script", place)
}

pub fn check_python(loader: &mut Loader, code: &str, place: Node) -> Loaded<()> {
    note(loader, object([("python", &code)]).raw().into(), "the script", place)
}

pub fn check_pattern(loader: &mut Loader, pattern: &str, place: Node) -> Loaded<()> {
    note(loader, object([("pattern", &pattern)]).raw().into(), "the pattern", place)
}

fn note(loader: &mut Loader, snippet: String, what: &str, place: Node) -> Loaded<()> {
    match loader.found.snippets.entry(snippet).or_default() {
        Some(error) => Err(Fault::at(place, format!("{what} has a syntax error: {error}"))),
        None => Ok(()),
    }
}

/// The snippets that are wrong, each with its error. Those that this host cannot check are taken as right.
pub async fn find_syntax_errors(loader: &Loader<'_>) -> IndexMap<String, Option<String>> {
    let runner = Runner::new(loader.around, loader.options, None);
    let (python, javascript): (Vec<_>, Vec<_>) =
        loader.found.snippets.keys().partition(|snippet| snippet.starts_with(PYTHON_START));
    let mut errors = IndexMap::new();
    if !javascript.is_empty() {
        let checked = runner.check_javascript(&list(&javascript)).await;
        errors.extend(wrong(&javascript, checked));
    }
    if !python.is_empty() {
        let job = ProgramJob::Python {
            path: None,
            code: Some(PYTHON_CHECK.into()),
            name: Some("main".into()),
            arguments: vec![list(&python)],
            executable: None,
            workers: None,
        };
        errors.extend(wrong(&python, runner.run_program(&job).await));
    }
    errors
}

fn list(snippets: &[&String]) -> Json {
    let mut out = Writer::default();
    out.array();
    for snippet in snippets {
        out.raw(snippet);
    }
    out.end_array().take_json()
}

fn wrong(snippets: &[&String], checked: Result<Returned, String>) -> Vec<(String, Option<String>)> {
    let Ok(checked) = checked else { return Vec::new() };
    let errors = snippets.iter().zip(checked.value().items()).filter(|(_, error)| error.is_set());
    errors.map(|(snippet, error)| (snippet.to_string(), error.as_string())).collect()
}
