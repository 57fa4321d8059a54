//! From minijinja's borrowed tree to our own, checking on the way what can be checked without data.

mod expression;
mod lowering;
mod statement;

use std::rc::Rc;

use indexmap::IndexSet;
use minijinja::machinery::parse;
use minijinja::syntax::SyntaxConfig;

use super::dialect::respell;
use super::fault::Outcome;
use super::tree::Compiled;
use lowering::Lowering;

impl Compiled {
    pub fn new(source: &str, origin: Option<&(String, usize)>) -> Outcome<Rc<Self>> {
        Self::with_filters(source, origin, &|_| false)
    }

    pub fn with_filters(
        source: &str,
        origin: Option<&(String, usize)>,
        is_custom_filter: &dyn Fn(&str) -> bool,
    ) -> Outcome<Rc<Self>> {
        let compiled = Self { source: source.into(), origin: origin.cloned(), ..Self::default() };
        let respelled = respell(source).map_err(|(fault, offset)| compiled.place(fault, offset))?;
        let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
        let tree = syntax.and_then(|syntax| parse(&respelled, "", syntax)).map_err(|error| {
            let offset = error.range().map_or(0, |range| range.start);
            compiled.place(error.detail().unwrap_or("invalid syntax").into(), offset)
        })?;
        let mut lowering =
            Lowering { source, respelled: &respelled, compiled, bound: IndexSet::new(), is_custom_filter };
        lowering.compiled.body = lowering.body(std::slice::from_ref(&tree))?;
        Ok(Rc::new(lowering.compiled))
    }
}
