//! `fairlead.yaml` and prompt files, turned into the one JSON object that the engine loads.

mod prompt_file;
mod source;
mod tree;
mod yaml;

use std::rc::Rc;

pub use source::SourceFile;

use self::tree::{Content, Members, Place, Value};
use self::yaml::RepeatedKeys;
use super::{Catalog, CatalogError, Origin, Presets};
use crate::json::{Document, Problem, Step, Writer, encode};

/// A YAML or JSON file that remembers where each of its values was written.
pub struct Yaml {
    files: Vec<SourceFile>,
    root: Rc<Value>,
}

impl Yaml {
    pub fn parse(file: &SourceFile) -> Result<Self, CatalogError> {
        Self::parse_with(file, RepeatedKeys::Refused)
    }

    /// As Python reads a file: of a key that is written twice, the last holds.
    pub fn parse_with_repeated_keys(file: &SourceFile) -> Result<Self, CatalogError> {
        Self::parse_with(file, RepeatedKeys::LastHolds)
    }

    fn parse_with(file: &SourceFile, repeated_keys: RepeatedKeys) -> Result<Self, CatalogError> {
        let file = file.cleaned()?;
        let root = yaml::parse(&file, 0, &file.text, repeated_keys)?;
        Ok(Self { files: vec![file], root })
    }

    pub fn json(&self) -> String {
        Writer::default().value(&*self.root).take()
    }

    /// Gives a problem with [`json`](Self::json) its file, line, column and source line.
    pub fn locate(&self, problem: Problem) -> CatalogError {
        let place = self.root.find(&problem.path, problem.message.starts_with("unknown key"));
        match self.files.get(place.file) {
            Some(file) => file.error_at(place, problem),
            None => problem.into(),
        }
    }
}

pub fn yaml_to_json(file: &SourceFile) -> Result<String, CatalogError> {
    Yaml::parse(file).map(|yaml| yaml.json())
}

/// Joins a catalog and its prompt files, and checks the whole. The result is what [`Catalog::load`] takes.
pub fn bundle(catalog: Option<SourceFile>, prompt_files: Vec<SourceFile>) -> Result<String, CatalogError> {
    let mut whole = Yaml::parse(
        &catalog.unwrap_or_else(|| SourceFile { name: "fairlead.yaml".into(), text: String::new() }),
    )?;
    let mut sections = whole.members(&whole.root, &[])?;
    // As in Compose files, `x-` keys are a home for anchors.
    sections.retain(|key, _| !key.starts_with("x-"));

    let mut prompts = whole.section(&sections, "prompts")?;
    for file in prompt_files {
        let file = file.cleaned()?;
        let name = prompt_file::name_of(&file);
        let start = Place::start_of(whole.files.len());
        if let Some(other) = prompts.get(&name).and_then(|(place, _)| whole.files.get(place.file)) {
            let message = format!("{} also has a prompt named `{name}`; rename one", other.name);
            return Err(file.error_at(start, Problem::new(Vec::new(), message)));
        }
        prompts.insert(name, (start, prompt_file::parse(&file, start.file)?));
        whole.files.push(file);
    }
    for (name, mut section) in [("routes", whole.section(&sections, "routes")?), ("prompts", prompts)] {
        section.values_mut().for_each(|(_, prompt)| whole.add_origin(prompt));
        if !section.is_empty() {
            let place = sections.get(name).map_or(whole.root.place, |(place, _)| *place);
            sections.insert(name.into(), (place, Value::new(place, Content::Object(section))));
        }
    }
    whole.root = Value::new(whole.root.place, Content::Object(sections));

    let document = Document::parse(whole.json()).map_err(Problem::from)?;
    Catalog::read(document.root(), Presets::All).map_err(|problem| whole.locate(problem))?;
    Ok(document.source().into())
}

impl Yaml {
    fn members(&self, value: &Value, path: &[Step]) -> Result<Members, CatalogError> {
        value.members().ok_or_else(|| {
            self.locate(Problem::new(path.to_vec(), "expected an object, written as `key: value` lines"))
        })
    }

    fn section(&self, sections: &Members, name: &str) -> Result<Members, CatalogError> {
        sections
            .get(name)
            .map_or(Ok(Members::new()), |(_, value)| self.members(value, &[Step::Key(name.into())]))
    }

    /// Notes the lines of what the engine compiles after loading, so that its errors can point at them.
    fn add_origin(&self, prompt: &mut Rc<Value>) {
        let keys = ["template", "outputSchema", "outputExample"].into_iter();
        let lone = keys.filter_map(|key| Some((key.to_owned(), prompt.get(key)?.place.line)));
        let messages = prompt.get("messages").map(Value::items).unwrap_or_default().iter().enumerate();
        let listed = messages
            .filter_map(|(index, it)| Some((format!("messages[{index}]"), it.get("template")?.place.line)));
        let lines: indexmap::IndexMap<_, _> = lone.chain(listed).collect();
        let place = prompt.place;
        if !lines.is_empty()
            && let (Some(file), Content::Object(members)) =
                (self.files.get(place.file), &mut Rc::make_mut(prompt).content)
        {
            let origin =
                Value::new(place, Content::Scalar(encode(&Origin { file: file.name.clone(), lines })));
            members.entry("origin".into()).or_insert((place, origin));
        }
    }
}
