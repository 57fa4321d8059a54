//! A template outside any catalog, as evaluation uses.

use std::rc::Rc;

use super::template::{Compiled, Context, Data, Meter, Outcome, Value, render};
use crate::catalog::Undefined;
use crate::chat::Error;
use crate::host::Cancellation;
use crate::json::Json;

/// Filters beside the built-in ones, which they replace where a name is the same.
pub trait CustomFilters {
    fn has(&self, name: &str) -> bool;

    /// `arguments` starts with the subject.
    fn apply(&self, name: &str, arguments: Vec<Json>) -> Result<Json, String>;
}

#[derive(Clone)]
pub struct Standalone {
    template: Rc<Compiled>,
    undefined: Undefined,
    filters: Option<Rc<dyn CustomFilters>>,
}

impl Standalone {
    pub fn compile(source: &str, undefined: Undefined) -> Result<Self, Error> {
        Self::with_filters(source, undefined, None)
    }

    pub fn with_filters(
        source: &str,
        undefined: Undefined,
        filters: Option<Rc<dyn CustomFilters>>,
    ) -> Result<Self, Error> {
        let is_custom = |name: &str| filters.as_ref().is_some_and(|filters| filters.has(name));
        let template = Compiled::with_filters(source, None, &is_custom).map_err(|fault| *fault.0)?;
        Ok(Self { template, undefined, filters })
    }

    pub fn render(&self, data: &Json) -> Result<String, Error> {
        let meter = Meter::new(Cancellation::default());
        let rendered = Data::new(Some(data), "data").and_then(|data| {
            render(&self.template, &Inputs { data, filters: self.filters.as_deref() }, self.undefined, &meter)
        });
        Ok(rendered.map_err(|fault| *fault.0)?)
    }

    /// The variables that it reads without having set them, in order of first use.
    pub fn variables(&self) -> Vec<String> {
        self.template.variables.iter().map(|name| name.to_string()).collect()
    }
}

struct Inputs<'a> {
    data: Data,
    filters: Option<&'a dyn CustomFilters>,
}

impl Context for Inputs<'_> {
    fn variable(&self, name: &str) -> Outcome<Option<Value>> {
        self.data.get(name)
    }

    fn names(&self) -> Vec<&str> {
        self.data.names().collect()
    }

    fn template(&self, name: &str) -> Outcome<Outcome<Rc<Compiled>>> {
        Ok(Err(format!("`{name}` cannot be included: only a catalog's prompts include one another").into()))
    }

    fn filter(&self, name: &str, values: &[Value], meter: &Meter) -> Outcome<Value> {
        let mut arguments = Vec::new();
        for value in values {
            let mut json = String::new();
            value.dump(&mut json, "", 0, meter)?;
            arguments.push(Json::parse(json).map_err(|why| why.to_string())?);
        }
        let result = self.filters.ok_or("there are no custom filters")?.apply(name, arguments)?;
        Ok(Value::from_json(result.document().map_err(|why| why.to_string())?.root()))
    }
}
