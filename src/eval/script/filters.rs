//! A suite's `nunjucksFilters`: JavaScript functions that its templates call.

use std::rc::Rc;

use indexmap::IndexMap;

use super::code::{Language, ScriptFile};
use super::read::read_program;
use super::runner::{Returned, Runner};
use crate::eval::host::ProgramJob;
use crate::eval::read::{Fault, Loaded, Loader};
use crate::eval::template::Filters;
use crate::eval::values::text_of;
use crate::json::{Json, Node};
use crate::prompt::CustomFilters;

struct ProgramFilters {
    /// Each filter's file, and the export if it is not the default one.
    modules: IndexMap<String, (String, Option<String>)>,
    runner: Runner,
}

pub fn read_filters(loader: &mut Loader, written: Node) -> Loaded<Filters> {
    let mut modules = IndexMap::new();
    for (filter, file) in written.members() {
        let ScriptFile { language: Language::JavaScript, path, name, .. } =
            read_program(loader, &text_of(file), file)?
        else {
            return Err(Fault::at(file, "a filter is written in JavaScript or TypeScript"));
        };
        modules.insert(text_of(filter), (path, name));
    }
    if modules.is_empty() {
        return Ok(None);
    }
    Ok(Some(Rc::new(ProgramFilters { modules, runner: Runner::new(loader.around, loader.options, None) })))
}

impl CustomFilters for ProgramFilters {
    fn has(&self, name: &str) -> bool {
        self.modules.contains_key(name)
    }

    fn apply(&self, filter: &str, arguments: Vec<Json>) -> Result<Json, String> {
        let (path, name) = self.modules.get(filter).cloned().ok_or("there is no such filter")?;
        let programs = self.runner.programs().ok_or("the suite's programs are not allowed to run")?;
        let returned = Returned::read(&programs.run_now(&ProgramJob::Module {
            path,
            name,
            arguments,
            changes: None,
        })?)?;
        match returned.thrown() {
            Some(message) => Err(format!("the filter `{filter}` failed: {message}")),
            None => Ok(returned.value().as_json().unwrap_or_else(|| Json::from_serialize(&""))),
        }
    }
}
