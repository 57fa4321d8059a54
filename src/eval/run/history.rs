//! What earlier cells leave for later ones: conversations and stored outputs.

use indexmap::IndexMap;

use crate::eval::result::Cell;
use crate::eval::session::{Output, Receipt};
use crate::eval::suite::Case;
use crate::eval::values::{Members, json_of, json_text, object, parse};
use crate::json::Json;

/// A column and a repeat. Each has a history of its own.
type Lane = (usize, usize);

#[derive(Default)]
pub struct History {
    /// By lane and `conversationId`.
    turns: IndexMap<(Lane, Option<String>), Vec<Json>>,
    stored: IndexMap<Lane, Members>,
    /// The last that any lane stored under each name.
    latest: Members,
}

fn conversation_of(cell: &Cell, case: &Case) -> (Lane, Option<String>) {
    let metadata = case.settings.written.get("metadata").and_then(|metadata| metadata.document().ok());
    let id =
        metadata.and_then(|metadata| Some(metadata.root().get("conversationId").if_set()?.raw().to_owned()));
    ((cell.column, cell.repeat), id)
}

impl History {
    pub fn conversation(&self, cell: &Cell, case: &Case) -> Json {
        json_of(&self.turns.get(&conversation_of(cell, case)).map_or(&[][..], Vec::as_slice))
    }

    pub fn add_turn(&mut self, cell: &Cell, case: &Case, prompt: &str, output: &Output, receipt: &Receipt) {
        let chat = parse(prompt);
        let whole = chat.as_ref().and_then(|chat| chat.root().as_json()).unwrap_or_else(|| json_text(prompt));
        let last = chat.as_ref().and_then(|chat| chat.root().items().last());
        let input = last
            .and_then(|message| message.get("content").or(message).as_json())
            .unwrap_or_else(|| whole.clone());
        let turn = object([
            ("prompt", &whole),
            ("input", &input),
            ("output", &output.json()),
            ("metadata", &receipt.metadata_json()),
        ]);
        self.turns.entry(conversation_of(cell, case)).or_default().push(turn);
    }

    /// A cell sees its own column's, and another's only where its own has stored none of that name.
    pub fn stored_outputs(&self, cell: &Cell) -> Members {
        let own = self.stored.get(&(cell.column, cell.repeat)).into_iter().flatten();
        self.latest.iter().chain(own).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// None is a cell that failed to give one, after which its column must not read another's.
    pub fn store_output(&mut self, cell: &Cell, name: &str, output: Option<&Output>) {
        let value = output.map_or_else(|| json_text(""), Output::json);
        self.stored.entry((cell.column, cell.repeat)).or_default().insert(name.into(), value.clone());
        self.latest.insert(name.into(), value);
    }
}
