//! What a gateway keeps: budgets, issued keys, rate limits, runs and audit. Each lives in a named object
//! with an SQLite database of its own. Every file here holds both ends of one object's calls.

pub(super) mod entries;
pub(super) mod keys;
pub(super) mod ledger;
pub(super) mod rate;
pub(super) mod records;
pub(super) mod rollups;
mod schema;
mod sql;

use serde::de::DeserializeOwned;
pub use sql::Sql;

use crate::govern::Book;
use crate::host::Answer;
use crate::json::{Document, decode_str};
use schema::Role;

/// How a request reaches the objects.
pub trait Objects {
    /// Runs [`Object::call`] on the object of this name, and answers once its writes are durable.
    /// Every call is safe to repeat.
    fn call(&self, object: &str, method: Method, arguments: String) -> Answer<String>;
}

words! {
    pub enum Method {
        Reserve = "reserve",
        Renew = "renew",
        Settle = "settle",
        Status = "status",
        Reset = "reset",
        IssueKey = "issue_key",
        FindKey = "find_key",
        GetKey = "get_key",
        ListKeys = "list_keys",
        ExpireKey = "expire_key",
        RevokeKey = "revoke_key",
        KeySeal = "key_seal",
        TakeTurn = "take_turn",
        Save = "save",
        Search = "search",
        Load = "load",
        LoadPart = "load_part",
        Stats = "stats",
        Tidy = "tidy",
    }
}

impl Method {
    fn role(self) -> Role {
        use Method::*;
        match self {
            Reserve | Renew | Settle | Status | Reset => Role::Ledger,
            IssueKey | FindKey | GetKey | ListKeys | ExpireKey | RevokeKey | KeySeal => Role::Keys,
            TakeTurn => Role::Rate,
            Save | Search | Load | LoadPart | Stats | Tidy => Role::Records,
        }
    }
}

/// One object. It learns its role from its first call.
pub struct Object {
    sql: Box<dyn Sql>,
    role: Option<Role>,
    book: Option<(Book, ledger::Changes)>,
}

impl Object {
    pub fn new(sql: Box<dyn Sql>) -> Self {
        Self { sql, role: None, book: None }
    }

    /// Any number of calls and then [`Object::finish`] make one transaction, whose answers are held back
    /// until it ends. If any of them fails, what the object remembers is wrong: make a new one.
    pub fn call(&mut self, method: Method, arguments: String, now_ms: u64) -> Result<String, String> {
        let (sql, role) = (&*self.sql, method.role());
        if self.role != Some(role) {
            schema::migrate(sql, role)?;
            self.role = Some(role);
        }
        let arguments = Document::parse(arguments).map_err(text)?;
        let arguments = arguments.root();
        match role {
            Role::Ledger => {
                let (book, _) = match &mut self.book {
                    Some(open) => open,
                    closed => closed.insert(ledger::restore(sql, now_ms)?),
                };
                ledger::serve(book, method, arguments, now_ms)
            }
            Role::Keys => keys::serve(sql, method, arguments, now_ms),
            Role::Rate => rate::serve(sql, arguments, now_ms),
            Role::Records => records::serve(sql, method, arguments, now_ms),
        }
    }

    /// Writes what the calls have changed only in memory.
    pub fn finish(&self) -> Result<(), String> {
        self.book.as_ref().map_or(Ok(()), |(_, changes)| changes.write(&*self.sql))
    }
}

fn text(problem: impl std::fmt::Display) -> String {
    problem.to_string()
}

fn decoded<T: DeserializeOwned + 'static>(answer: Answer<String>) -> Answer<T> {
    Box::pin(async { decode_str(&answer.await?).map_err(text) })
}

fn parsed(answer: Answer<String>) -> Answer<Document> {
    Box::pin(async { Document::parse(answer.await?).map_err(text) })
}
