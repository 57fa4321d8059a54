//! A suite's prompts: written in place, in files, made by programs, or in the catalog.

use std::rc::Rc;

use super::sheet::rows;
use crate::chat::ModelKind;
use crate::eval::providers::Config;
use crate::eval::read::{Fault, Loaded, Loader, Source, extension_of, one_or_many, refers_to};
use crate::eval::script::{Script, is_script_file, read_command, read_program};
use crate::eval::template::{Template, has_tags};
use crate::eval::values::{parse, stringify, text_of};
use crate::json::{Fields, Json, Kind, Node, suggestion};
use crate::prompt::Standalone;

/// The variable that holds the turns so far.
pub const CONVERSATION: &str = "_conversation";
const SEPARATOR: &str = "---";
const EXTENSIONS: [&str; 8] = ["txt", "md", "j2", "json", "jsonl", "yaml", "yml", "csv"];
/// Files that are run as commands.
const COMMAND_EXTENSIONS: [&str; 6] = ["sh", "bash", "rb", "pl", "bat", "cmd"];
const UNSUPPORTED_SCHEMES: [&str; 3] = ["portkey://", "langfuse://", "helicone://"];

pub struct Prompt {
    /// For results. It stays the same when the text is edited, so that runs can be compared.
    pub name: String,
    /// What `prompts` filters match.
    references: Vec<String>,
    pub source: String,
    pub body: PromptBody,
    /// Fields of the request, which win over the provider's.
    pub config: Config,
    /// Set for a decision, whose state is the rendered prompt.
    pub questions: Option<Json>,
}

pub enum PromptBody {
    Written(Template),
    /// A prompt of the catalog, by name.
    Stored(String),
    /// It gives the template for each case.
    Program(Script),
}

/// A prompt's text, and the file that it came from.
struct Draft {
    name: Option<String>,
    text: String,
    program: Option<Script>,
}

impl Prompt {
    pub fn is_among(&self, wanted: Option<&[String]>) -> bool {
        let matches = |reference: &String| self.references.iter().any(|name| refers_to(reference, name));
        wanted.is_none_or(|wanted| wanted.iter().any(matches))
    }

    pub fn variables(&self) -> Vec<String> {
        match &self.body {
            PromptBody::Written(template) => template.variables(),
            PromptBody::Stored(_) | PromptBody::Program(_) => Vec::new(),
        }
    }
}

pub fn read_prompts(loader: &mut Loader, source: &Source, list: Node) -> Vec<Rc<Prompt>> {
    let mut prompts = Vec::new();
    let is_map = list.kind() == Kind::Object && !list.get("raw").or(list.get("id")).is_set();
    let entries: Vec<_> = match is_map {
        true => list.members().map(|(written, label)| (written, Some(text_of(label)))).collect(),
        false => one_or_many(list).into_iter().map(|entry| (entry, None)).collect(),
    };
    for (entry, label) in entries {
        let read = prompt_entry(loader, entry, label, prompts.len());
        prompts.extend(loader.keep(source, read).into_iter().flatten().map(Rc::new));
    }
    prompts
}

fn prompt_entry(
    loader: &mut Loader,
    entry: Node,
    mut label: Option<String>,
    earlier: usize,
) -> Loaded<Vec<Prompt>> {
    let (mut written, mut config) = (entry, Config::default());
    if entry.kind() == Kind::Object {
        let mut fields = Fields::new(entry)?;
        let [raw, id, own_label, own_config, _] =
            fields.nodes(&["raw", "id", "label", "config", "questions"]);
        fields.finish()?;
        written = raw.or(id).if_set().ok_or_else(|| Fault::at(entry, "a prompt needs `raw` or `id`"))?;
        label = own_label.if_set().map(text_of);
        config = Config::read(loader, own_config, &|_| true)?;
    }
    let questions = entry.get("questions").if_set().and_then(Node::as_json);
    let text = text_of(written);
    let id = entry.get("id").as_string();
    if let Some(name) = text.strip_prefix("catalog://") {
        let mut prompt = stored_prompt(loader, name, written, questions)?;
        prompt.references.extend(label.iter().chain(&id).cloned());
        return Ok(vec![Prompt { name: label.unwrap_or(prompt.name), config, ..prompt }]);
    }
    let drafts = drafts(loader, text, written)?;
    let is_lone = drafts.len() == 1;
    let mut prompts = Vec::new();
    for Draft { name, text, program } in drafts {
        let body = match program {
            Some(script) => PromptBody::Program(script),
            None => PromptBody::Written(loader.prompt_template(&text).map_err(|why| match &name {
                Some(name) => Fault::in_file(name, None, why),
                None => Fault::at(written, why),
            })?),
        };
        let name = match (label.clone(), name) {
            (Some(label), Some(name)) if !is_lone => format!("{label}: {name}"),
            (label, name) => {
                label.or(name).or(id.clone()).unwrap_or_else(|| format!("Prompt {}", earlier + 1))
            }
        };
        prompts.push(Prompt {
            references: [name.clone(), text.clone()].into_iter().chain(id.clone()).collect(),
            name,
            source: text,
            body,
            config: config.clone(),
            questions: questions.clone(),
        });
    }
    Ok(prompts)
}

fn stored_prompt(loader: &mut Loader, name: &str, place: Node, questions: Option<Json>) -> Loaded<Prompt> {
    let Some(stored) = loader.catalog.prompts.get(name).cloned() else {
        let hint = suggestion(name, loader.catalog.prompts.keys().map(String::as_str));
        return Err(Fault::at(place, format!("the catalog has no prompt `{name}`{hint}")));
    };
    if stored.kind == Some(ModelKind::Decision) && questions.is_none() {
        return Err(Fault::at(place, "a decision prompt needs its `questions` beside its `id`"));
    }
    let sources: Vec<_> = stored.templates.iter().map(|template| template.source.as_str()).collect();
    let named = sources
        .iter()
        .filter_map(|source| Standalone::compile(source, Default::default()).ok().map(|it| it.variables()));
    loader.used_variables.extend(named.flatten());
    Ok(Prompt {
        name: name.into(),
        references: vec![name.into()],
        source: sources.join("\n\n"),
        body: PromptBody::Stored(name.into()),
        config: Config::default(),
        questions,
    })
}

fn drafts(loader: &mut Loader, text: String, place: Node) -> Loaded<Vec<Draft>> {
    if let Some(scheme) = UNSUPPORTED_SCHEMES.iter().find(|scheme| text.starts_with(**scheme)) {
        return Err(Fault::at(place, format!("`{scheme}` prompts are not supported")));
    }
    let program = |script: Script| {
        let text = script.source();
        Draft { name: Some(text.trim_start_matches("file://").into()), text, program: Some(script) }
    };
    if let Some(line) = text.strip_prefix("exec:") {
        return Ok(vec![program(Script::Command(read_command(loader, line, place)?))]);
    }
    let is_known = is_script_file(&text) || EXTENSIONS.contains(&extension_of(&text).as_str());
    let is_bare_path = is_known && !text.contains(char::is_whitespace) && !text.contains("{{");
    if !text.starts_with("file://") && !is_bare_path {
        return Ok(vec![Draft { name: None, text, program: None }]);
    }
    let mut drafts = Vec::new();
    for path in loader.paths(&text, place)? {
        if is_script_file(&path) {
            let file = read_program(loader, &path, place)?;
            if file.code.contains(CONVERSATION) {
                loader.used_variables.insert(CONVERSATION.into());
            }
            drafts.push(program(Script::File(file)));
            continue;
        }
        if COMMAND_EXTENSIONS.contains(&extension_of(&path).as_str()) {
            loader.bytes(&path, place)?;
            drafts.push(program(Script::Command(read_command(loader, &format!("\"./{path}\""), place)?)));
            continue;
        }
        let texts = prompts_in(loader, &path, place)?;
        if texts.is_empty() {
            return Err(Fault::in_file(&path, None, "the file has no prompt"));
        }
        let is_lone = texts.len() == 1;
        drafts.extend(texts.into_iter().zip(1..).map(|(text, number)| Draft {
            name: Some(if is_lone { path.clone() } else { format!("{path}: {number}") }),
            text,
            program: None,
        }));
    }
    Ok(drafts)
}

fn prompts_in(loader: &mut Loader, path: &str, place: Node) -> Loaded<Vec<String>> {
    let extension = extension_of(path);
    if !EXTENSIONS.contains(&extension.as_str()) {
        let message = format!("`.{extension}` prompts are not supported; use {}", EXTENSIONS.join(", "));
        return Err(Fault::at(place, message));
    }
    let text = loader.text(path, place)?;
    let lines: Vec<_> = text.lines().collect();
    let mut texts = match extension.as_str() {
        "txt" => lines.split(|line| line.trim() == SEPARATOR).map(|it| it.join("\n").trim().into()).collect(),
        "csv" => prompts_in_table(path, &text)?,
        "jsonl" => lines.iter().map(|line| line.to_string()).collect(),
        "json" | "yaml" | "yml" => vec![structured_prompt(loader, path, &text, place)?],
        _ => vec![text.to_string()],
    };
    texts.retain(|text| !text.trim().is_empty());
    Ok(texts)
}

/// Messages may take their content from other files. What is not yet JSON or YAML may be once rendered.
fn structured_prompt(loader: &mut Loader, path: &str, text: &str, place: Node) -> Loaded<String> {
    let json = match Source::yaml(path, text) {
        Ok(source) if extension_of(path) != "json" || parse(text).is_some() => source,
        Err(fault) if !has_tags(text) => return Err(fault),
        _ => return Ok(text.into()),
    };
    let mut failure = None;
    let whole = stringify(json.root(), true, &mut |string| match string.strip_prefix("file://") {
        Some(inner) => loader.text(inner.trim_start_matches("./"), place).map_or_else(
            |fault| {
                failure = Some(fault);
                String::new()
            },
            |text| text.to_string(),
        ),
        None => string,
    });
    failure.map_or(Ok(whole), Err)
}

/// The column `prompt`, or else each line.
fn prompts_in_table(path: &str, text: &str) -> Loaded<Vec<String>> {
    let header = rows(text, b',').next().and_then(Result::ok).map_or_else(Vec::new, |row| row.cells);
    let column = header.iter().position(|name| name.eq_ignore_ascii_case("prompt"));
    let Some(column) = column else { return Ok(text.lines().map(String::from).collect()) };
    let mut prompts = Vec::new();
    for row in rows(text, b',').skip(1) {
        let row =
            row.map_err(|open| Fault::in_file(path, Some(open.0), "a quote opens here and is not closed"))?;
        if row.cells.len() > header.len() {
            return Err(Fault::in_file(
                path,
                Some(row.line),
                "put quotes around a prompt that holds a comma",
            ));
        }
        prompts.extend(row.cells.into_iter().nth(column));
    }
    Ok(prompts)
}
