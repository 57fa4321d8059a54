//! A suite's `derivedMetrics`: figures of a column that are worked out from its other metrics.

use indexmap::IndexMap;

use crate::eval::read::{Loaded, Loader, one_or_many};
use crate::eval::result::Cell;
use crate::eval::script::Language;
use crate::eval::script::{Runner, Script, Signature, check_javascript, require_sandbox};
use crate::eval::summary::metric_means;
use crate::eval::template::Template;
use crate::eval::values::{json_of, text_of};
use crate::json::{Fields, Json, Node, Problem};

const SIGNATURE: Signature = Signature::new(&["scores"], None);

/// Each name, with its expression as JavaScript.
#[derive(Default)]
pub struct DerivedMetrics(Vec<(String, Script)>);

impl DerivedMetrics {
    pub fn read(loader: &mut Loader, list: Node) -> Loaded<Self> {
        let mut metrics = Vec::new();
        for entry in one_or_many(list) {
            let mut fields = Fields::new(entry)?;
            let [name, value] = fields.nodes(&["name", "value"]);
            fields.finish()?;
            let name = name.as_string().ok_or_else(|| Problem::missing(entry, "name"))?;
            let expression =
                text_of(value.if_set().ok_or_else(|| Problem::missing(entry, "value"))?).replace('^', "**");
            // A name is a metric, else a function such as `max`, else a metric that no cell has and so 0.
            let code = format!(
                "with (new Proxy(scores, {{ has: () => true, get: (_, name) => scores[name] ?? Math[name] ?? 0 }}))\n\
                 return ({expression}\n);"
            );
            require_sandbox(loader, value)?;
            check_javascript(loader, &code, Some(SIGNATURE), value)?;
            metrics.push((
                name,
                Script::Inline { language: Language::JavaScript, code: Template::Literal(code.into()) },
            ));
        }
        Ok(Self(metrics))
    }

    /// As in promptfoo, a metric's name stands for the sum of its scores, and `__count` for the number of cells.
    /// An expression that gives no number, as after a division by zero, is left out.
    pub async fn of_column(&self, runner: &Runner, cells: &[&Cell]) -> Result<IndexMap<String, f64>, String> {
        let mut derived = IndexMap::new();
        if self.0.is_empty() {
            return Ok(derived);
        }
        let mut scores = IndexMap::from([("__count".to_owned(), cells.len() as f64)]);
        for (name, score) in cells.iter().flat_map(|cell| metric_means(&cell.assertions)) {
            *scores.entry(name).or_default() += score;
        }
        for (name, script) in &self.0 {
            let returned = runner.call(script, SIGNATURE, &Json::default(), vec![json_of(&scores)]).await?;
            if let Some(thrown) = returned.thrown() {
                return Err(format!("the derived metric `{name}` failed: {thrown}"));
            }
            if let Some(value) = returned.value().as_f64() {
                scores.insert(name.clone(), value);
                derived.insert(name.clone(), value);
            }
        }
        Ok(derived)
    }
}
