//! A template outside any catalog, as evaluation and editors use.

use std::rc::Rc;

use super::template::{Compiled, Context, Data, Diagnostic, Meter, Outcome, Value, render};
use crate::catalog::Undefined;
use crate::chat::Error;
use crate::host::Cancellation;
use crate::json::Json;

#[derive(Clone)]
pub struct Standalone {
    template: Rc<Compiled>,
    undefined: Undefined,
}

impl Standalone {
    pub fn compile(source: &str, undefined: Undefined) -> Result<Self, Error> {
        Ok(Self { template: Compiled::new(source, None).map_err(|fault| *fault.0)?, undefined })
    }

    pub fn render(&self, data: &Json) -> Result<String, Error> {
        Ok(self.run(data).map_err(|fault| *fault.0)?)
    }

    /// The variables that it reads without having set them, in order of first use.
    pub fn variables(&self) -> Vec<String> {
        self.template.variables.iter().map(|name| name.to_string()).collect()
    }

    /// The first error in `source`, with its place as data. With `data`, errors in rendering count too.
    pub fn diagnose(source: &str, undefined: Undefined, data: Option<&Json>) -> Option<Diagnostic> {
        let compiled = Compiled::new(source, None).map(|template| Self { template, undefined });
        compiled
            .and_then(|compiled| data.map(|data| compiled.run(data)).transpose())
            .err()
            .map(|fault| *fault.0)
    }

    fn run(&self, data: &Json) -> Outcome<String> {
        render(
            &self.template,
            &Data::new(Some(data), "data")?,
            self.undefined,
            &Meter::new(Cancellation::default()),
        )
    }
}

impl Context for Data {
    fn variable(&self, name: &str) -> Outcome<Option<Value>> {
        self.get(name)
    }

    fn names(&self) -> Vec<&str> {
        Data::names(self).collect()
    }

    fn template(&self, name: &str) -> Outcome<Outcome<Rc<Compiled>>> {
        Ok(Err(format!("`{name}` cannot be included: only a catalog's prompts include one another").into()))
    }
}
