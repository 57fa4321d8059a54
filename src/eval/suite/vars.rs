//! A test's variables: files read in, lists expanded, and templates in them rendered.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexSet;

use crate::eval::read::{Fault, Loaded, Loader, extension_of, one_or_many};
use crate::eval::script::{Script, is_script_file, read_program};
use crate::eval::template::{Template, has_tags, template_data};
use crate::eval::values::{Members, json_of, json_text, members, text_of, text_of_json};
use crate::json::{Json, Kind, Node, Problem, Writer};
use crate::limits;

const IMAGES: [(&str, &str); 5] =
    [("png", "png"), ("jpg", "jpeg"), ("jpeg", "jpeg"), ("gif", "gif"), ("webp", "webp")];
const AUDIO: [&str; 4] = ["mp3", "wav", "ogg", "flac"];
/// How long a chain of variables that name one another may be.
const PASSES: usize = 5;

/// Variables as they are read.
#[derive(Clone, Default)]
pub struct Vars {
    pub values: Members,
    /// Those that a program gives as their cell runs. Until then each has its program's path as its value.
    pub programs: Vec<(String, Script)>,
}

impl Vars {
    pub fn over(self, lower: &Self) -> Self {
        let mut joined = lower.clone();
        joined.programs.retain(|(name, _)| !self.values.contains_key(name));
        joined.values.extend(self.values);
        joined.programs.extend(self.programs);
        joined
    }
}

/// An object, or the files that hold one. `folder` is that of the file which names them.
pub fn read_vars(loader: &mut Loader, written: Node, folder: &str, is_literal: bool) -> Loaded<Vars> {
    let mut vars = Vars::default();
    for part in one_or_many(written) {
        let Some(reference) = part.as_str() else {
            vars = written_vars(loader, part, is_literal)?.over(&vars);
            continue;
        };
        for path in var_files(loader, folder, &reference, part)? {
            vars =
                loader.source(&path, part)?.read(|root| written_vars(loader, root, is_literal))?.over(&vars);
        }
    }
    Ok(vars)
}

/// Looks beside the file of tests, and then beside the suite, where every other path starts.
fn var_files(loader: &mut Loader, folder: &str, reference: &str, place: Node) -> Loaded<Vec<String>> {
    let mut existing = |folder| {
        let paths = loader.paths_from(folder, reference, place)?;
        for path in &paths {
            loader.text(path, place)?;
        }
        Ok(paths)
    };
    existing(folder)
        .or_else(|fault| if folder.is_empty() { Err(fault) } else { existing("").map_err(|_| fault) })
}

fn written_vars(loader: &mut Loader, object: Node, is_literal: bool) -> Loaded<Vars> {
    if object.kind() != Kind::Object {
        return Err(Problem::expected(object, "an object of variables").into());
    }
    let mut vars = Vars { values: members(object), programs: Vec::new() };
    if is_literal {
        return Ok(vars);
    }
    for (name, value) in object.members().filter(|(_, value)| value.raw().contains("file://")) {
        match value.as_str().filter(|text| text.starts_with("file://") && is_script_file(text)) {
            Some(reference) => {
                vars.programs.push((text_of(name), Script::File(read_program(loader, &reference, value)?)))
            }
            None => _ = vars.values.insert(text_of(name), with_files(loader, value)?),
        }
    }
    Ok(vars)
}

/// A glob gives a list, and so a case for each file.
fn with_files(loader: &mut Loader, value: Node) -> Loaded<Json> {
    if value.kind() == Kind::Object {
        return Ok(Writer::default().value(value).take_json());
    }
    let mut values = Vec::new();
    for item in one_or_many(value) {
        match item.as_str().filter(|text| text.starts_with("file://")) {
            Some(reference) if is_script_file(&reference) => {
                return Err(Fault::at(
                    item,
                    "a program can give a whole variable, but not an item of a list",
                ));
            }
            Some(reference) => {
                for path in loader.paths(&reference, item)? {
                    values.push(json_text(&file_var(loader, &path, item)?));
                }
            }
            None => values.extend(item.as_json()),
        }
    }
    Ok(match values.as_slice() {
        [lone] if value.kind() == Kind::String => lone.clone(),
        several => json_of(&several),
    })
}

fn file_var(loader: &mut Loader, path: &str, place: Node) -> Loaded<String> {
    let extension = extension_of(path);
    if let Some((_, format)) = IMAGES.iter().find(|(known, _)| *known == extension) {
        return Ok(format!("data:image/{format};base64,{}", STANDARD.encode(loader.bytes(path, place)?)));
    }
    match extension.as_str() {
        audio if AUDIO.contains(&audio) => Ok(STANDARD.encode(loader.bytes(path, place)?)),
        "yaml" | "yml" => Ok(text_of(loader.source(path, place)?.root())),
        "pdf" => {
            Err(Fault::at(place, "`.pdf` files are not supported as variables; save the text as a file"))
        }
        _ => Ok(loader.text(path, place)?.trim().into()),
    }
}

/// Every choice of one item from each list that starts with text.
pub fn combinations(vars: Members, room: usize) -> Result<Vec<Members>, String> {
    let mut combinations = vec![Members::new()];
    for (name, value) in vars {
        let list = value.raw().starts_with('[').then(|| value.document().ok()).flatten();
        let Some(list) = list.filter(|list| list.root().at(0).kind() == Kind::String) else {
            for vars in &mut combinations {
                vars.insert(name.clone(), value.clone());
            }
            continue;
        };
        if combinations.len().saturating_mul(list.root().items().count()) > room {
            return Err(format!("the list `{name}` expands the suite past {} cases", limits::EVAL_CELLS));
        }
        let with = |vars: &Members, item| vars.clone().into_iter().chain([(name.clone(), item)]).collect();
        let items = || list.root().items().filter_map(Node::as_json);
        combinations = combinations.iter().flat_map(|vars| items().map(|item| with(vars, item))).collect();
    }
    Ok(combinations)
}

/// Variables that are templates themselves, each with the variables that it reads.
#[derive(Clone, Default)]
pub struct Unrendered(Vec<(String, Vec<String>, Template)>);

impl Unrendered {
    /// Text that only looks like a template stays as it is.
    pub fn of(loader: &mut Loader, vars: &mut Members) -> Self {
        let mut found = Vec::new();
        for (name, value) in vars.iter_mut().filter(|(_, value)| value.raw().starts_with('"')) {
            if value.raw().ends_with("\\n\"") {
                let text = text_of_json(value);
                *value = json_text(text.strip_suffix('\n').unwrap_or(&text));
            }
            if has_tags(value.raw())
                && let Ok(template) = loader.template(&text_of_json(value))
            {
                found.push((name.clone(), template.variables(), template));
            }
        }
        Self(found)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Renders those whose variables are all there. `later` are variables that have no value yet.
    pub fn render(&mut self, vars: &mut Members, env: &Json, later: &[&String]) {
        for _ in 0..PASSES.min(self.0.len()) {
            let waiting: IndexSet<_> =
                self.0.iter().map(|(name, ..)| name).chain(later.iter().copied()).cloned().collect();
            let is_ready =
                |name: &String| !waiting.contains(name) && (name == "env" || vars.contains_key(name));
            let ready: Vec<_> = self.0.extract_if(.., |(_, reads, _)| reads.iter().all(is_ready)).collect();
            let data = template_data(vars, env);
            for (name, _, template) in ready {
                vars.extend(template.render(&data).ok().map(|text| (name, json_text(&text))));
            }
        }
    }
}
