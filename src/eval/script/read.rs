//! Reading the scripts that a suite holds or names.

use super::code::{Language, Script, ScriptFile, Signature};
use super::syntax::{check_javascript, check_python};
use crate::eval::read::{Fault, Loaded, Loader, extension_of, join};
use crate::eval::template::Template;
use crate::eval::values::text_of;
use crate::json::Node;

const JAVASCRIPT: [&str; 3] = ["js", "cjs", "mjs"];
const TYPESCRIPT: [&str; 3] = ["ts", "cts", "mts"];

/// The path, and the function after its colon.
fn split_reference(reference: &str) -> (&str, Option<&str>) {
    let reference = reference.trim();
    let reference = reference.strip_prefix("file://").unwrap_or(reference);
    match reference.rsplit_once(':') {
        Some((path, name)) if language_of(path).is_some() && !name.contains(['/', '\\']) => {
            (path, Some(name))
        }
        _ => (reference, None),
    }
}

fn language_of(path: &str) -> Option<Language> {
    match extension_of(path).as_str() {
        "py" => Some(Language::Python),
        other if JAVASCRIPT.contains(&other) || TYPESCRIPT.contains(&other) => Some(Language::JavaScript),
        _ => None,
    }
}

/// Whether this is the path of a JavaScript, TypeScript or Python file, with or without a function.
pub fn is_script_file(reference: &str) -> bool {
    language_of(split_reference(reference).0).is_some()
}

/// Code written in place, or `file://` and a path. An assertion's code is a template, as its other values are.
pub fn read_script(
    loader: &mut Loader,
    written: Node,
    language: Language,
    signature: Signature,
) -> Loaded<Option<Script>> {
    if !written.is_set() {
        return Ok(None);
    }
    let text = text_of(written);
    if text.starts_with("package:") {
        return Err(Fault::at(
            written,
            "`package:` scripts are not supported; import it in a file of your own",
        ));
    }
    if text.starts_with("file://") {
        return read_file(loader, &text, written).map(Some);
    }
    let is_assertion = signature.python_name == Signature::ASSERTION.python_name;
    let code =
        if is_assertion { loader.template_at(&text, written)? } else { Template::Literal(text.into()) };
    match language {
        Language::JavaScript => require_sandbox(loader, written)?,
        Language::Python => require_programs(loader, "Python assertions", written)?,
    }
    // Code with variables in it is whole only once a case has filled them in.
    match (&code, language) {
        (Template::Literal(code), Language::JavaScript) => {
            check_javascript(loader, code, Some(signature), written)?
        }
        (Template::Literal(code), Language::Python) => {
            check_python(loader, &signature.python_module(code), written)?
        }
        _ => {}
    }
    Ok(Some(Script::Inline { language, code }))
}

/// A file that runs in the sandbox if it is JavaScript that loads no module.
pub fn read_file(loader: &mut Loader, reference: &str, place: Node) -> Loaded<Script> {
    let script = file(loader, reference, place)?;
    if !JAVASCRIPT.contains(&extension_of(&script.path).as_str()) || loads_modules(&script.code) {
        return read_program(loader, reference, place).map(Script::File);
    }
    require_sandbox(loader, place)?;
    if loader.options.allow_scripts != Some(true) {
        check_javascript(loader, &script.code, None, place)?;
    }
    Ok(Script::File(script))
}

/// A file that runs only with the user's rights.
pub fn read_program(loader: &mut Loader, reference: &str, place: Node) -> Loaded<ScriptFile> {
    let script = file(loader, reference, place)?;
    require_programs(loader, &script.path, place)?;
    if script.language == Language::Python {
        check_python(loader, &script.code, place)?;
    }
    Ok(script)
}

fn file(loader: &mut Loader, reference: &str, place: Node) -> Loaded<ScriptFile> {
    let (path, name) = split_reference(reference);
    let Some(language) = language_of(path) else {
        let message = format!(
            "`.{}` scripts are not supported; use JavaScript, TypeScript or Python",
            extension_of(path)
        );
        return Err(Fault::at(place, message));
    };
    let path = join("", &path.replace('\\', "/"));
    let code = loader.text(&path, place)?;
    loader.found.script_files.insert(path.clone());
    Ok(ScriptFile { language, path, name: name.map(String::from), code })
}

/// What follows `exec:`. Quotes keep words together, and there is no shell.
pub fn read_command(loader: &mut Loader, line: &str, place: Node) -> Loaded<Vec<String>> {
    let mut words = Vec::new();
    let mut rest = line.trim();
    while let Some(first) = rest.chars().next() {
        let split = match rest.strip_prefix(['"', '\'']) {
            Some(quoted) => quoted.split_once(first),
            None => rest.split_once(char::is_whitespace).or(Some((rest, ""))),
        };
        let (word, after) = split.ok_or_else(|| Fault::at(place, "a quote in the command is not closed"))?;
        words.push(word.to_owned());
        rest = after.trim_start();
    }
    if words.is_empty() {
        return Err(Fault::at(place, "`exec:` needs a command after it"));
    }
    require_programs(loader, line.trim(), place)?;
    Ok(words)
}

fn loads_modules(code: &str) -> bool {
    let mut lines = code.lines().map(str::trim_start).filter(|line| !line.starts_with(['/', '*']));
    lines.any(|line| {
        line.starts_with("import ") || line.contains("require(") || line.contains("await import(")
    })
}

fn require_programs(loader: &mut Loader, name: &str, place: Node) -> Loaded<()> {
    if loader.around.programs.is_none() {
        let message = format!("only the command line runs {name}, with `fairlead eval --allow-scripts`");
        return Err(Fault::at(place, message));
    }
    if loader.options.allow_scripts != Some(true) {
        loader.found.programs.insert(name.into());
    }
    Ok(())
}

pub fn require_sandbox(loader: &Loader, place: Node) -> Loaded<()> {
    if loader.around.sandbox.is_some() || loader.around.only_plans {
        return Ok(());
    }
    Err(Fault::at(place, "JavaScript and `regex` need a `sandbox`, which only Node has by default"))
}
