//! A template outside any catalog, as evaluation uses.

use std::rc::Rc;

use super::template::{Compiled, Context, Data, Meter, Outcome, Value, render};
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
        let meter = Meter::new(Cancellation::default());
        let rendered = Data::new(Some(data), "data")
            .and_then(|data| render(&self.template, &data, self.undefined, &meter));
        Ok(rendered.map_err(|fault| *fault.0)?)
    }

    /// The variables that it reads without having set them, in order of first use.
    pub fn variables(&self) -> Vec<String> {
        self.template.variables.iter().map(|name| name.to_string()).collect()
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
