//! A test's variables: files read in, lists expanded, and templates in them rendered.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::source::{Fault, Loaded, extension_of};
use super::template::has_tags;
use super::{Loader, one_or_many, template_data};
use crate::eval::values::{Members, json_text, text_of, text_of_json};
use crate::json::{Json, Kind, Node, Problem};
use crate::limits;

const IMAGES: [(&str, &str); 5] =
    [("png", "png"), ("jpg", "jpeg"), ("jpeg", "jpeg"), ("gif", "gif"), ("webp", "webp")];
const AUDIO: [&str; 4] = ["mp3", "wav", "ogg", "flac"];
const UNSUPPORTED_EXTENSIONS: [&str; 6] = ["js", "cjs", "mjs", "ts", "py", "pdf"];
/// How long a chain of variables that name one another may be.
const PASSES: usize = 5;

impl Loader<'_> {
    /// An object, or the files that hold one.
    pub(super) fn vars(&mut self, written: Node) -> Loaded<Members> {
        let mut vars = Members::new();
        for part in one_or_many(written) {
            let Some(reference) = part.as_str() else {
                vars.extend(self.written_vars(part)?);
                continue;
            };
            for path in self.paths(&reference, part)? {
                vars.extend(self.source(&path, part)?.read(|root| self.written_vars(root))?);
            }
        }
        Ok(vars)
    }

    fn written_vars(&mut self, object: Node) -> Loaded<Members> {
        if object.kind() != Kind::Object {
            return Err(Problem::expected(object, "an object of variables").into());
        }
        object.members().map(|(name, value)| Ok((text_of(name), self.var(value)?))).collect()
    }

    /// A glob gives a list, and so a case for each file.
    fn var(&mut self, value: Node) -> Loaded<Json> {
        if !value.raw().contains("file://") || value.kind() == Kind::Object {
            return Ok(value.as_json().unwrap_or_default());
        }
        let mut values = Vec::new();
        for item in one_or_many(value) {
            match item.as_str().filter(|text| text.starts_with("file://")) {
                Some(reference) => {
                    for path in self.paths(&reference, item)? {
                        values.push(json_text(&self.file_var(&path, item)?));
                    }
                }
                None => values.extend(item.as_json()),
            }
        }
        Ok(match values.as_slice() {
            [lone] if value.kind() == Kind::String => lone.clone(),
            several => Json::from_serialize(&several),
        })
    }

    fn file_var(&mut self, path: &str, place: Node) -> Loaded<String> {
        let extension = extension_of(path);
        if let Some((_, format)) = IMAGES.iter().find(|(known, _)| *known == extension) {
            return Ok(format!("data:image/{format};base64,{}", STANDARD.encode(self.bytes(path, place)?)));
        }
        match extension.as_str() {
            audio if AUDIO.contains(&audio) => Ok(STANDARD.encode(self.bytes(path, place)?)),
            "yaml" | "yml" => Ok(text_of(self.source(path, place)?.root())),
            other if UNSUPPORTED_EXTENSIONS.contains(&other) => {
                Err(Fault::at(place, format!("`.{other}` files are not supported as variables")))
            }
            _ => Ok(self.text(path, place)?.trim().into()),
        }
    }

    /// Every choice of one item from each list that starts with text.
    pub(super) fn combinations(
        &mut self,
        vars: Members,
        keeps_lists: bool,
        room: usize,
    ) -> Result<Vec<Members>, String> {
        let mut combinations = vec![Members::new()];
        for (name, value) in vars {
            let list =
                (!keeps_lists && value.raw().starts_with('[')).then(|| value.document().ok()).flatten();
            let Some(list) = list.filter(|list| list.root().at(0).kind() == Kind::String) else {
                combinations.iter_mut().for_each(|vars| drop(vars.insert(name.clone(), value.clone())));
                continue;
            };
            if combinations.len().saturating_mul(list.root().items().count()) > room {
                return Err(format!("the list `{name}` expands the suite past {} cases", limits::EVAL_CELLS));
            }
            let with =
                |vars: &Members, item| vars.clone().into_iter().chain([(name.clone(), item)]).collect();
            let items = || list.root().items().filter_map(Node::as_json);
            combinations =
                combinations.iter().flat_map(|vars| items().map(|item| with(vars, item))).collect();
        }
        combinations.iter_mut().for_each(|vars| self.render_vars(vars));
        Ok(combinations)
    }

    /// Text that only looks like a template, or names what is not there, stays as it is.
    fn render_vars(&mut self, vars: &mut Members) {
        let mut pending = Vec::new();
        for (name, value) in vars.iter_mut().filter(|(_, value)| value.raw().starts_with('"')) {
            if value.raw().ends_with("\\n\"") {
                let text = text_of_json(value);
                *value = json_text(text.strip_suffix('\n').unwrap_or(&text));
            }
            if has_tags(value.raw())
                && let Ok(template) = self.template(&text_of_json(value))
            {
                pending.push((name.clone(), template.variables(), template));
            }
        }
        pending.retain(|(_, reads, _)| reads.iter().all(|name| name == "env" || vars.contains_key(name)));
        for _ in 0..PASSES.min(pending.len()) {
            let waiting: indexmap::IndexSet<_> = pending.iter().map(|(name, ..)| name.clone()).collect();
            let data = template_data(vars, &self.env_json());
            for (name, _, template) in
                pending.extract_if(.., |(_, reads, _)| !reads.iter().any(|it| waiting.contains(it)))
            {
                vars.extend(template.render(&data).ok().map(|text| (name, json_text(&text))));
            }
        }
    }
}
