//! The data that a stored prompt reads, through its children and includes too.

use std::rc::Rc;

use indexmap::IndexMap;

use super::template::{Compiled, Usage};
use super::templates::{Templates, find};
use crate::catalog::{Catalog, Prompt, Undefined};

#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// Each variable, with whether it must be given.
    pub variables: IndexMap<Rc<str>, bool>,
    /// A template includes a prompt whose name is computed, so there may be others.
    pub is_open: bool,
}

impl Needs {
    fn add(&mut self, other: Self) {
        self.is_open |= other.is_open;
        for (name, is_required) in other.variables {
            *self.variables.entry(name).or_insert(false) |= is_required;
        }
    }

    fn make_optional(&mut self, is_optional: impl Fn(&Rc<str>) -> bool) {
        for (name, is_required) in &mut self.variables {
            *is_required &= !is_optional(name);
        }
    }
}

/// Remembers what it finds, since prompts may share children and includes in very many ways.
pub struct NeedsFinder<'a> {
    templates: &'a Templates,
    catalog: &'a Catalog,
    /// By the prompt's name and the blocks that are replaced. An entry is empty while it is being found,
    /// which ends a prompt that includes itself.
    found: IndexMap<(String, Vec<Rc<str>>), Needs>,
    depth: usize,
}

impl<'a> NeedsFinder<'a> {
    pub fn new(templates: &'a Templates, catalog: &'a Catalog) -> Self {
        Self { templates, catalog, found: IndexMap::new(), depth: 0 }
    }

    pub fn of(&mut self, prompt: &Rc<Prompt>, undefined: Undefined) -> Needs {
        let mut needs = self.prompt(prompt, &[]);
        // The built-in placeholders are named like `_CURRENT_DATE`.
        let is_built_in = |name: &str| name.starts_with('_') && !name.contains(char::is_lowercase);
        needs.make_optional(|name| undefined == Undefined::Lenient || is_built_in(name));
        needs
    }

    fn prompt(&mut self, prompt: &Rc<Prompt>, replaced_blocks: &[Rc<str>]) -> Needs {
        let key = (prompt.name.clone(), replaced_blocks.to_vec());
        if let Some(needs) = self.found.get(&key) {
            return needs.clone();
        }
        if self.depth > 2 * crate::limits::PROMPT_DEPTH {
            return Needs { is_open: true, ..Needs::default() };
        }
        self.found.insert(key.clone(), Needs::default());
        self.depth += 1;
        let mut needs = Needs::default();
        for template in self.templates.stored(prompt).into_iter().flatten() {
            needs.add(self.template(template, replaced_blocks));
        }
        needs.variables.retain(|name, _| prompt.children.iter().all(|child| *child.placeholder != **name));
        for child in &prompt.children {
            let Ok(stored) = find(self.catalog, &child.prompt) else { continue };
            let mut theirs = self.prompt(stored, &[]);
            if let Some(Ok(own_data)) = child.data.as_ref().map(|data| data.document()) {
                theirs.variables.retain(|name, _| !own_data.root().get(name).exists());
            }
            theirs.make_optional(|_| stored.options.settings.undefined == Some(Undefined::Lenient));
            needs.add(theirs);
        }
        self.depth -= 1;
        self.found.insert(key, needs.clone());
        needs
    }

    fn template(&mut self, template: &Compiled, replaced_blocks: &[Rc<str>]) -> Needs {
        let Usage { variables, locals, includes, is_open } = Usage::of(template, replaced_blocks);
        let mut needs = Needs { variables, is_open };
        let mut blocks: Vec<_> = replaced_blocks.iter().cloned().chain(template.block_names()).collect();
        blocks.sort();
        blocks.dedup();
        for include in includes {
            // Only an include that is marked `ignore missing` can be absent here.
            let Ok(included) = find(self.catalog, &include.name) else { continue };
            let mut theirs = self.prompt(included, &blocks);
            theirs.variables.retain(|name, _| !locals.contains(name));
            theirs.make_optional(|name| include.tested.contains(name));
            needs.add(theirs);
        }
        needs
    }
}
