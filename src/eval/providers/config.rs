//! The `config` of a provider, a prompt or a case, with its files read in and `env` filled.

use crate::eval::credentials::is_credential;
use crate::eval::read::{Fault, Loaded, Loader, extension_of};
use crate::eval::script::{Script, Signature, is_script_file, read_program};
use crate::eval::secrets::variables_named;
use crate::eval::session::{Session, Stop};
use crate::eval::template::{Template, has_tags};
use crate::eval::values::{Members, parse, stringify, text_of};
use crate::json::{Json, Kind, Node, Problem, Writer};

const SETTING: Signature = Signature::new(&[], Some("get_config"));

#[derive(Clone, Default)]
pub struct Config {
    pub fields: Members,
    /// Fields that name a case's variables. Each is a list that holds the field's value.
    templates: Vec<(String, Template)>,
    /// Fields whose value a program gives.
    computed: Vec<(String, Script)>,
}

/// Who reads the settings.
#[derive(Clone, Copy, PartialEq)]
enum Reader {
    /// What they take from the environment may then reach any host, as a prompt's may.
    Models,
    /// It has the user's rights, so it gets keys as they are, and it fills in its own templates.
    Program,
}

impl Config {
    /// The members of `written` whose names `takes`.
    pub fn read(loader: &mut Loader, written: Node, takes: &dyn Fn(&str) -> bool) -> Loaded<Self> {
        Self::read_for(Reader::Models, loader, written, takes)
    }

    pub fn read_for_program(loader: &mut Loader, written: Node) -> Loaded<Self> {
        note_credentials(loader, written, &mut vec!["config".into()]);
        Self::read_for(Reader::Program, loader, written, &|_| true)
    }

    fn read_for(
        reader: Reader,
        loader: &mut Loader,
        written: Node,
        takes: &dyn Fn(&str) -> bool,
    ) -> Loaded<Self> {
        if written.is_set() && written.kind() != Kind::Object {
            return Err(Problem::expected(written, "an object").into());
        }
        let mut config = Self::default();
        for (key, value) in written.members() {
            let name = text_of(key);
            if !value.is_set() || !takes(&name) {
                continue;
            }
            if let Some(reference) =
                value.as_str().filter(|it| it.starts_with("file://") && is_script_file(it))
            {
                config.computed.push((name, Script::File(read_program(loader, &reference, value)?)));
                continue;
            }
            let mut out = Writer::default();
            write_value(reader, loader, &name, value, &mut out)?;
            let json = out.take_json();
            if reader == Reader::Models && has_tags(json.raw()) {
                let template = loader.prompt_template(&format!("[{}]", json.raw()));
                config.templates.push((name.clone(), template.map_err(|why| Fault::at(value, why))?));
            }
            config.fields.insert(name, json);
        }
        Ok(config)
    }

    /// These settings laid over `lower`.
    pub fn over(self, lower: &Self) -> Self {
        let is_own =
            |name: &String| self.fields.contains_key(name) || self.computed.iter().any(|it| it.0 == *name);
        let mut joined = lower.clone();
        joined.templates.retain(|(name, _)| !is_own(name));
        joined.computed.retain(|(name, _)| !is_own(name));
        joined.fields.extend(self.fields);
        joined.templates.extend(self.templates);
        joined.computed.extend(self.computed);
        joined
    }

    pub async fn for_case(&self, session: &Session<'_>, data: &Json) -> Result<Members, Stop> {
        let mut fields = self.fields.clone();
        for (name, template) in &self.templates {
            let value = parse(&template.render(data)?).and_then(|list| list.root().at(0).as_json());
            fields.insert(name.clone(), value.ok_or_else(|| format!("`{name}` is too large once rendered"))?);
        }
        for (name, script) in &self.computed {
            let returned = session.run_script(script, SETTING, data, Vec::new()).await?;
            fields.extend(returned.required(&script.source())?.as_json().map(|value| (name.clone(), value)));
        }
        Ok(fields)
    }
}

/// Remembers the keys that are written under `path`, to strike them from every output.
pub fn note_credentials(loader: &mut Loader, value: Node, path: &mut Vec<String>) {
    if let Some(text) = value.as_str().filter(|text| is_credential(path) && !has_tags(text)) {
        // Without a scheme such as `Bearer`.
        loader.secrets.note(text.rsplit(' ').next().unwrap_or(&text));
    }
    for (key, member) in value.members() {
        path.push(text_of(key));
        note_credentials(loader, member, path);
        path.pop();
    }
}

fn write_value(reader: Reader, loader: &mut Loader, name: &str, value: Node, out: &mut Writer) -> Loaded<()> {
    if let Some(path) = loader.file_named(value)? {
        match extension_of(&path).as_str() {
            "yaml" | "yml" | "json" => out.value(loader.source(&path, value)?.root()),
            _ if is_script_file(&path) => {
                return Err(Fault::at(value, "a script can give a whole setting, but not a part of one"));
            }
            _ => out.value(&*loader.text(&path, value)?),
        };
        return Ok(());
    }
    match value.kind() {
        Kind::Array => {
            out.array();
            for item in value.items() {
                write_value(reader, loader, name, item, out)?;
            }
            out.end_array()
        }
        Kind::Object => {
            out.object();
            for (key, member) in value.members() {
                let key = text_of(key);
                write_value(reader, loader, &key, member, out.key(&key))?;
            }
            out.end_object()
        }
        Kind::String if has_tags(value.raw()) => {
            let text = with_env(reader, loader, &text_of(value)).map_err(|why| Fault::at(value, why))?;
            match text.parse::<u64>() {
                Ok(number) if name == "budget_tokens" => out.value(number),
                _ => out.value(text),
            }
        }
        _ => out.raw(&stringify(value, false, &mut |text| text)),
    };
    Ok(())
}

/// Text that reads a case's variables too is left as it is.
fn with_env(reader: Reader, loader: &mut Loader, text: &str) -> Result<String, String> {
    let template = Template::compile(text, &loader.filters);
    let reads_only_env =
        template.is_ok_and(|it| it.variables() == ["env"]) && variables_named(text).next().is_some();
    if !reads_only_env {
        return Ok(text.into());
    }
    let (filled, names) = loader.setting(text)?;
    match reader {
        Reader::Program => Ok(loader.secrets.reveal(&filled)),
        Reader::Models => {
            loader.in_content.extend(names);
            Ok(filled)
        }
    }
}
