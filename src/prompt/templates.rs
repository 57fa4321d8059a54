//! A catalog's templates, compiled once, and the rendering of a prompt with its children.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;

use super::compose::Rendered;
use super::placeholders::{RenderInput, placeholder};
use super::template::{Compiled, Context, Data, Diagnostic, Fault, Members, Meter, Outcome, Value, render};
use crate::catalog::{Catalog, CatalogError, Child, Prompt, PromptStatus};
use crate::chat::Error;
use crate::json::suggestion;
use crate::limits;

pub struct Templates {
    compiled: IndexMap<String, (Rc<Prompt>, Vec<Rc<Compiled>>)>,
}

impl Templates {
    pub fn compile(catalog: &Catalog) -> Result<Self, CatalogError> {
        let mut compiled = IndexMap::new();
        for (name, prompt) in &catalog.prompts {
            let templates = compile(catalog, prompt)
                .map_err(|(index, fault)| at_load(catalog, prompt, index, *fault.0))?;
            compiled.insert(name.clone(), (prompt.clone(), templates));
        }
        Ok(Self { compiled })
    }

    /// Renders a stored prompt, or one written in place. A route gives nothing.
    pub fn render(
        &self,
        catalog: &Catalog,
        prompt: &Rc<Prompt>,
        input: &RenderInput,
    ) -> Result<Vec<Rendered>, Error> {
        let rendered = self.render_root(catalog, prompt, input);
        if input.cancellation.is_cancelled() {
            return Err(Error::cancelled());
        }
        rendered.map_err(|fault| (*fault.0).into())
    }

    /// Whether rendering could read a host's placeholders, which may have any name.
    pub fn uses_placeholders(&self, prompt: &Rc<Prompt>) -> bool {
        let reads = |template: &Rc<Compiled>| template.includes || !template.variables.is_empty();
        let own =
            self.stored(prompt).map_or(!prompt.templates.is_empty(), |templates| templates.iter().any(reads));
        own || !prompt.children.is_empty()
    }

    pub(super) fn stored(&self, prompt: &Rc<Prompt>) -> Option<&[Rc<Compiled>]> {
        let (stored, templates) = self.compiled.get(&prompt.name)?;
        Rc::ptr_eq(stored, prompt).then_some(templates)
    }

    fn of(&self, catalog: &Catalog, prompt: &Rc<Prompt>) -> Outcome<Cow<'_, [Rc<Compiled>]>> {
        match self.stored(prompt) {
            Some(templates) => Ok(templates.into()),
            None => compile(catalog, prompt).map(Cow::Owned).map_err(|(_, fault)| fault),
        }
    }

    fn render_root(
        &self,
        catalog: &Catalog,
        prompt: &Rc<Prompt>,
        input: &RenderInput,
    ) -> Outcome<Vec<Rendered>> {
        require_active(prompt)?;
        if let Some(text) = input.system_prompt_override {
            return Ok(vec![Rendered { role: None, text: text.into() }]);
        }
        if prompt.templates.is_empty() && prompt.children.is_empty() {
            return Ok(Vec::new());
        }
        let run = Run {
            templates: self,
            catalog,
            input,
            template_data: Data::new(input.template_data, "templateData")?,
            data: Data::new(input.data, "data")?,
            host: Data::new(input.host_placeholders, "placeholders")?,
            meter: Meter::new(input.cancellation.clone()),
            failures: RefCell::default(),
        };
        let rendered = run.prompt(prompt, Data::default(), &mut Vec::new());
        match (rendered, run.failures.take().as_slice()) {
            (Ok(Some(rendered)), []) => Ok(rendered),
            (Err(fault), []) => Err(format!("prompt `{}`: {}", prompt.name, fault.0).into()),
            (_, failures) => {
                let count = if failures.len() == 1 {
                    "a child".into()
                } else {
                    format!("{} children", failures.len())
                };
                Err(format!("prompt `{}`: {count} failed\n{}", prompt.name, failures.join("\n")).into())
            }
        }
    }
}

/// On failure, says which of the prompt's templates it was.
fn compile(catalog: &Catalog, prompt: &Prompt) -> Result<Vec<Rc<Compiled>>, (usize, Fault)> {
    let mut all = Vec::new();
    for (index, template) in prompt.templates.iter().enumerate() {
        let compiled =
            Compiled::new(&template.source, template.origin.as_ref()).map_err(|fault| (index, fault))?;
        for (name, offset) in &compiled.references {
            find(catalog, name)
                .and_then(includable)
                .map_err(|fault| (index, compiled.place(fault, *offset)))?;
        }
        all.push(compiled);
    }
    Ok(all)
}

fn at_load(catalog: &Catalog, prompt: &Prompt, index: usize, diagnostic: Diagnostic) -> CatalogError {
    let is_lone = prompt.templates.iter().all(|template| template.role.is_none());
    let key = if is_lone { "template".into() } else { format!("messages[{index}]") };
    if diagnostic.file.is_none() {
        return CatalogError::in_prompt(catalog, &prompt.name, &key, diagnostic.to_string());
    }
    CatalogError {
        line: diagnostic.line.try_into().ok(),
        column: diagnostic.column.try_into().ok(),
        excerpt: Some(diagnostic.excerpt),
        ..CatalogError::in_prompt(catalog, &prompt.name, &key, diagnostic.message)
    }
}

/// A prompt by its name, or by its file's.
pub(super) fn find<'c>(catalog: &'c Catalog, name: &str) -> Outcome<&'c Rc<Prompt>> {
    let stem = name.trim_start_matches("./").trim_start_matches("prompts/").trim_end_matches(".md");
    catalog.prompts.get(name).or_else(|| catalog.prompts.get(stem)).ok_or_else(|| {
        format!("there is no prompt `{name}`{}", suggestion(stem, catalog.prompts.keys().map(String::as_str)))
            .into()
    })
}

fn includable(prompt: &Rc<Prompt>) -> Outcome<()> {
    if prompt.templates.len() > 1 || !prompt.children.is_empty() {
        return Err(
            format!("`{}` has children or several messages; list it under `children`", prompt.name).into()
        );
    }
    Ok(())
}

fn require_active(prompt: &Prompt) -> Outcome<()> {
    match prompt.status {
        PromptStatus::Active => Ok(()),
        status => Err(format!("prompt `{}` is {status}; only `active` prompts run", prompt.name).into()),
    }
}

/// One rendering of a root prompt and all beneath it.
struct Run<'a> {
    templates: &'a Templates,
    catalog: &'a Catalog,
    input: &'a RenderInput<'a>,
    template_data: Data,
    data: Data,
    host: Data,
    meter: Meter,
    failures: RefCell<Vec<String>>,
}

impl Run<'_> {
    /// None when a child failed, which `failures` then tells of. `path` holds the placeholders that lead here.
    fn prompt(
        &self,
        prompt: &Rc<Prompt>,
        data: Data,
        path: &mut Vec<String>,
    ) -> Outcome<Option<Vec<Rendered>>> {
        let mut children = Members::new();
        let mut is_whole = true;
        for child in &prompt.children {
            path.push(child.placeholder.clone());
            match self.child(child, path) {
                Ok(Some(text)) => drop(children.insert(child.placeholder.as_str().into(), text)),
                Ok(None) => is_whole = false,
                Err(fault) => {
                    is_whole = false;
                    self.note_failure(child, path, &fault);
                }
            }
            path.pop();
            if !is_whole && self.meter.has_stopped() {
                break;
            }
        }
        if !is_whole {
            return Ok(None);
        }
        let is_child = !path.is_empty();
        let own = prompt.options.settings.undefined.filter(|_| is_child);
        let undefined = own.unwrap_or(self.input.settings.undefined);
        let scope =
            Variables { run: self, prompt, is_child, children, data, placeholders: RefCell::default() };
        let mut rendered = Vec::new();
        for (template, compiled) in
            prompt.templates.iter().zip(self.templates.of(self.catalog, prompt)?.iter())
        {
            rendered.push(Rendered {
                role: template.role,
                text: render(compiled, &scope, undefined, &self.meter)?,
            });
        }
        Ok(Some(rendered))
    }

    fn child(&self, child: &Child, path: &mut Vec<String>) -> Outcome<Option<Value>> {
        const STEPS_TO_START: usize = 50;
        if path.len() > limits::PROMPT_DEPTH {
            return Err(format!("children nest more than {} deep", limits::PROMPT_DEPTH).into());
        }
        self.meter.steps(STEPS_TO_START + child.data.as_ref().map_or(0, |data| data.raw().len() / 16))?;
        let prompt = find(self.catalog, &child.prompt)?;
        require_active(prompt)?;
        let rendered = self.prompt(prompt, Data::new(child.data.as_ref(), "data")?, path)?;
        let texts =
            rendered.map(|messages| messages.into_iter().map(|message| message.text).collect::<Vec<_>>());
        Ok(texts.map(|texts| texts.join("\n\n").as_str().into()))
    }

    fn note_failure(&self, child: &Child, path: &[String], fault: &Fault) {
        let failure = format!("child `{}` (placeholder `{}`): {}", child.prompt, path.join(" > "), fault.0);
        // Shared children can fail in very many places. Paying for each report bounds the list.
        let _ = self.meter.steps(failure.len().saturating_mul(50));
        self.failures.borrow_mut().push(failure);
    }
}

/// What one prompt's templates see.
struct Variables<'a> {
    run: &'a Run<'a>,
    prompt: &'a Prompt,
    is_child: bool,
    children: Members,
    /// A child's own.
    data: Data,
    /// Those read so far.
    placeholders: RefCell<Members>,
}

impl Context for Variables<'_> {
    fn variable(&self, name: &str) -> Outcome<Option<Value>> {
        if let Some(value) = self.run.template_data.get(name)?.or_else(|| self.children.get(name).cloned()) {
            return Ok(Some(value));
        }
        for data in [&self.data, &self.run.data, &self.run.host] {
            if let Some(value) = data.get(name)? {
                return Ok(Some(value));
            }
        }
        if let Some(value) = self.placeholders.borrow().get(name) {
            return Ok(Some(value.clone()));
        }
        let value = placeholder(name, self.prompt, self.is_child, self.run.input)?;
        Ok(value.inspect(|value| drop(self.placeholders.borrow_mut().insert(name.into(), value.clone()))))
    }

    fn names(&self) -> Vec<&str> {
        let layers = [&self.run.template_data, &self.data, &self.run.data, &self.run.host];
        layers.into_iter().flat_map(Data::names).chain(self.children.keys().map(Rc::as_ref)).collect()
    }

    fn is_data(&self, name: &str) -> bool {
        !self.children.contains_key(name)
    }

    fn template(&self, name: &str) -> Outcome<Outcome<Rc<Compiled>>> {
        let Run { templates, catalog, meter, .. } = self.run;
        let prompt = match find(catalog, name) {
            Ok(prompt) => prompt,
            // Looking for a suggestion reads every prompt's name.
            Err(missing) => return meter.slots(catalog.prompts.len()).map(|()| Err(missing)),
        };
        require_active(prompt).and_then(|()| includable(prompt))?;
        Ok(Ok(templates.of(catalog, prompt)?.first().cloned().unwrap_or_default()))
    }
}
