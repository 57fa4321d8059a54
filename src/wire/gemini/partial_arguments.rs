//! With `streamFunctionCallArguments`, Vertex sends a call's arguments value by value, each with its path.
//! This writes them out as JSON text, in the order in which they come.

use crate::chat::Error;
use crate::json::{Node, Text};
use crate::limits;
use crate::wire::errors::malformed;

#[derive(PartialEq)]
enum Step {
    Key(String),
    Index(usize),
}

#[derive(Default)]
pub struct PartialArguments {
    /// Of the last value. Each step's container is still open.
    path: Vec<Step>,
    is_in_string: bool,
}

impl PartialArguments {
    /// The text that one of `partialArgs` adds.
    pub fn push(&mut self, piece: Node) -> Result<String, Error> {
        let path = piece.get("jsonPath").as_str().and_then(|path| read_path(&path));
        let path = path.ok_or_else(|| malformed("a tool argument without a readable path"))?;
        let text = piece.get("stringValue").as_text();
        let mut out = String::new();
        if path != self.path || !self.is_in_string || text.is_none() {
            self.move_to(path, &mut out)?;
            self.is_in_string = text.is_some();
            let value = piece.get("numberValue").or(piece.get("boolValue")).if_set();
            out.push_str(if text.is_some() { "\"" } else { value.map_or("null", Node::raw) });
        }
        if let Some(text) = text {
            out.push_str(text.escaped());
        }
        Ok(out)
    }

    /// The text that ends the arguments.
    pub fn finish(mut self) -> String {
        if self.path.is_empty() {
            return "{}".into();
        }
        let mut out = String::new();
        self.close_to(0, &mut out);
        out
    }

    fn move_to(&mut self, path: Vec<Step>, out: &mut String) -> Result<(), Error> {
        let shared = self.path.iter().zip(&path).take_while(|(old, new)| old == new).count();
        let is_first = self.path.is_empty();
        let is_sibling = match (self.path.get(shared), path.get(shared)) {
            (Some(Step::Key(_)), Some(Step::Key(_))) => true,
            (Some(Step::Index(old)), Some(Step::Index(new))) => old.checked_add(1) == Some(*new),
            _ => false,
        };
        if !is_first && !is_sibling {
            return Err(malformed("a tool call's arguments out of order"));
        }
        self.close_to(shared + 1, out);
        for (depth, step) in path.iter().enumerate().skip(shared) {
            out.push(match step {
                _ if depth == shared && is_sibling => ',',
                Step::Key(_) => '{',
                Step::Index(_) => '[',
            });
            if let Step::Key(key) = step {
                out.extend([Text::from(key.as_str()).as_json().raw(), ":"]);
            }
        }
        self.path = path;
        Ok(())
    }

    /// Leaves `depth` containers open.
    fn close_to(&mut self, depth: usize, out: &mut String) {
        if std::mem::take(&mut self.is_in_string) {
            out.push('"');
        }
        for step in self.path.iter().skip(depth).rev() {
            out.push(if matches!(step, Step::Key(_)) { '}' } else { ']' });
        }
    }
}

/// Reads `$.items[0]['unit price']`.
fn read_path(path: &str) -> Option<Vec<Step>> {
    let mut rest = path.strip_prefix('$')?;
    let mut steps = Vec::new();
    while !rest.is_empty() && steps.len() < limits::JSON_DEPTH {
        let (step, after) = if let Some(key) = rest.strip_prefix('.') {
            let (key, after) = key.split_at(key.find(['.', '[']).unwrap_or(key.len()));
            (Step::Key(key.into()), after)
        } else if let Some(quoted) = rest.strip_prefix("['").or(rest.strip_prefix("[\"")) {
            let (key, after) = quoted.split_once("']").or(quoted.split_once("\"]"))?;
            (Step::Key(key.into()), after)
        } else {
            let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
            (Step::Index(index.parse().ok()?), after)
        };
        steps.push(step);
        rest = after;
    }
    (rest.is_empty() && matches!(steps.first(), Some(Step::Key(_)))).then_some(steps)
}
