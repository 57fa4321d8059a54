//! A suite's prompts: written in place, in files, or in the catalog.

use std::rc::Rc;

use super::source::{Fault, Loaded, Source, extension_of};
use super::{Loader, Template, one_or_many, refers_to};
use crate::chat::ModelKind;
use crate::eval::values::{Members, parse, stringify, text_of};
use crate::json::{Fields, Json, Kind, Node};

const SEPARATOR: &str = "---";
const EXTENSIONS: [&str; 7] = ["txt", "md", "j2", "json", "jsonl", "yaml", "yml"];
const UNSUPPORTED_EXTENSIONS: [&str; 6] = ["js", "cjs", "mjs", "ts", "py", "csv"];
const UNSUPPORTED_SCHEMES: [&str; 4] = ["exec:", "portkey://", "langfuse://", "helicone://"];

pub struct Prompt {
    /// For results. It stays the same when the text is edited, so that runs can be compared.
    pub name: String,
    /// What `prompts` filters match.
    references: Vec<String>,
    pub source: String,
    pub body: PromptBody,
    /// Fields of the request, which win over the provider's.
    pub config: Members,
    /// Set for a decision, whose state is the rendered prompt.
    pub questions: Option<Json>,
}

pub enum PromptBody {
    Written(Template),
    /// A prompt of the catalog, by name.
    Stored(String),
}

/// A prompt's text, and the file that it came from.
struct Draft {
    name: Option<String>,
    text: String,
}

impl Prompt {
    pub(super) fn is_among(&self, wanted: Option<&[String]>) -> bool {
        let matches = |reference: &String| self.references.iter().any(|name| refers_to(reference, name));
        wanted.is_none_or(|wanted| wanted.iter().any(matches))
    }

    pub(super) fn variables(&self) -> Vec<String> {
        match &self.body {
            PromptBody::Written(template) => template.variables(),
            PromptBody::Stored(_) => Vec::new(),
        }
    }
}

impl Loader<'_> {
    pub(super) fn prompts(&mut self, source: &Source, list: Node) -> Vec<Rc<Prompt>> {
        let mut prompts = Vec::new();
        let is_map = list.kind() == Kind::Object && !list.get("raw").or(list.get("id")).is_set();
        let entries: Vec<_> = match is_map {
            true => list.members().map(|(written, label)| (written, Some(text_of(label)))).collect(),
            false => one_or_many(list).into_iter().map(|entry| (entry, None)).collect(),
        };
        for (entry, label) in entries {
            let read = self.prompt_entry(entry, label, prompts.len());
            prompts.extend(self.keep(source, read).into_iter().flatten().map(Rc::new));
        }
        prompts
    }

    fn prompt_entry(
        &mut self,
        entry: Node,
        mut label: Option<String>,
        earlier: usize,
    ) -> Loaded<Vec<Prompt>> {
        let (mut written, mut config) = (entry, Members::new());
        if entry.kind() == Kind::Object {
            let mut fields = Fields::new(entry)?;
            let [raw, id, own_label, own_config, _] =
                fields.nodes(&["raw", "id", "label", "config", "questions"]);
            fields.finish()?;
            written = raw.or(id).if_set().ok_or_else(|| Fault::at(entry, "a prompt needs `raw` or `id`"))?;
            label = own_label.if_set().map(text_of);
            config = self.request_fields(own_config, &[])?;
        }
        let questions = entry.get("questions").if_set().and_then(Node::as_json);
        let text = text_of(written);
        let id = entry.get("id").as_string();
        if let Some(name) = text.strip_prefix("catalog://") {
            let mut prompt = self.stored_prompt(name, written, questions)?;
            prompt.references.extend(label.iter().chain(&id).cloned());
            return Ok(vec![Prompt { name: label.unwrap_or(prompt.name), config, ..prompt }]);
        }
        let drafts = self.drafts(text, written)?;
        let is_lone = drafts.len() == 1;
        let mut prompts = Vec::new();
        for Draft { name, text } in drafts {
            let template = self.prompt_template(&text).map_err(|why| match &name {
                Some(name) => Fault::in_file(name, None, why),
                None => Fault::at(written, why),
            })?;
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
                body: PromptBody::Written(template),
                config: config.clone(),
                questions: questions.clone(),
            });
        }
        Ok(prompts)
    }

    fn stored_prompt(&mut self, name: &str, place: Node, questions: Option<Json>) -> Loaded<Prompt> {
        let Some(stored) = self.catalog.prompts.get(name).cloned() else {
            let hint = crate::json::suggestion(name, self.catalog.prompts.keys().map(String::as_str));
            return Err(Fault::at(place, format!("the catalog has no prompt `{name}`{hint}")));
        };
        if stored.kind == Some(ModelKind::Decision) && questions.is_none() {
            return Err(Fault::at(place, "a decision prompt needs its `questions` beside its `id`"));
        }
        let sources: Vec<_> = stored.templates.iter().map(|template| template.source.as_str()).collect();
        let named = sources.iter().filter_map(|source| {
            crate::prompt::Standalone::compile(source, Default::default()).ok().map(|it| it.variables())
        });
        self.used_variables.extend(named.flatten());
        Ok(Prompt {
            name: name.into(),
            references: vec![name.into()],
            source: sources.join("\n\n"),
            body: PromptBody::Stored(name.into()),
            config: Members::new(),
            questions,
        })
    }

    fn drafts(&mut self, text: String, place: Node) -> Loaded<Vec<Draft>> {
        if let Some(scheme) = UNSUPPORTED_SCHEMES.iter().find(|scheme| text.starts_with(**scheme)) {
            return Err(Fault::at(place, format!("`{scheme}` prompts are not supported")));
        }
        let is_known =
            |extension: &str| EXTENSIONS.iter().chain(&UNSUPPORTED_EXTENSIONS).any(|it| *it == extension);
        let is_bare_path =
            !text.contains(char::is_whitespace) && !text.contains("{{") && is_known(&extension_of(&text));
        if !text.starts_with("file://") && !is_bare_path {
            return Ok(vec![Draft { name: None, text }]);
        }
        let mut drafts = Vec::new();
        for path in self.paths(&text, place)? {
            let texts = self.prompts_in(&path, place)?;
            if texts.is_empty() {
                return Err(Fault::in_file(&path, None, "the file has no prompt"));
            }
            let is_lone = texts.len() == 1;
            drafts.extend(texts.into_iter().zip(1..).map(|(text, number)| Draft {
                name: Some(if is_lone { path.clone() } else { format!("{path}: {number}") }),
                text,
            }));
        }
        Ok(drafts)
    }

    fn prompts_in(&mut self, path: &str, place: Node) -> Loaded<Vec<String>> {
        let extension = extension_of(path);
        if !EXTENSIONS.contains(&extension.as_str()) {
            let message = format!("`.{extension}` prompts are not supported; use {}", EXTENSIONS.join(", "));
            return Err(Fault::at(place, message));
        }
        let text = self.text(path, place)?;
        let lines: Vec<_> = text.lines().collect();
        let mut texts = match extension.as_str() {
            "txt" => {
                lines.split(|line| line.trim() == SEPARATOR).map(|it| it.join("\n").trim().into()).collect()
            }
            "jsonl" => lines.iter().map(|line| line.to_string()).collect(),
            "json" | "yaml" | "yml" => vec![self.structured_prompt(path, &text, place)?],
            _ => vec![text.to_string()],
        };
        texts.retain(|text| !text.trim().is_empty());
        Ok(texts)
    }

    /// Messages may take their content from other files. What is not yet JSON or YAML may be once rendered.
    fn structured_prompt(&mut self, path: &str, text: &str, place: Node) -> Loaded<String> {
        let json = match Source::yaml(path, text) {
            Ok(source) if extension_of(path) != "json" || parse(text).is_some() => source,
            Err(fault) if !super::template::has_tags(text) => return Err(fault),
            _ => return Ok(text.into()),
        };
        let mut failure = None;
        let whole = stringify(json.root(), true, &mut |string| match string.strip_prefix("file://") {
            Some(inner) => self.text(inner.trim_start_matches("./"), place).map_or_else(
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
}
