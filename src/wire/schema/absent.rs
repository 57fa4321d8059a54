//! OpenAI's strict mode writes null for an optional key that it leaves out. This takes those nulls out of
//! the answer again, as it streams, so that it fits the schema that the caller wrote.

use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexSet;

use super::references::{References, UNIONS, properties};
use crate::json::{Json, Node};
use crate::limits;

/// Where in an answer null stands for an absent key. Subschemas go by their offset in the schema's text.
pub struct AbsentKeys {
    root: usize,
    subschemas: HashMap<usize, Subschema>,
}

#[derive(Default)]
struct Subschema {
    members: HashMap<String, Member>,
    items: Option<usize>,
    /// The subschemas that apply to the same value.
    branches: Vec<usize>,
}

struct Member {
    schema: usize,
    is_required: bool,
    admits_null: bool,
}

impl AbsentKeys {
    pub fn of(schema: &Json) -> Option<Self> {
        let document = schema.document().ok()?;
        let references = References::of(document.root());
        let id = |schema: Node| schema.span().start;
        let mut subschemas = HashMap::new();
        let mut pending = vec![document.root()];
        while let Some(schema) = pending.pop() {
            if subschemas.contains_key(&id(schema)) {
                continue;
            }
            let mut subschema = Subschema::default();
            for property in properties(schema) {
                let admits_null = references.admits_null(property.schema);
                let member =
                    Member { schema: id(property.schema), is_required: property.is_required, admits_null };
                subschema.members.insert(property.name, member);
                pending.push(property.schema);
            }
            if let Some(items) = schema.get("items").if_set() {
                subschema.items = Some(id(items));
                pending.push(items);
            }
            for branch in
                UNIONS.iter().flat_map(|key| schema.get(key).items()).chain(references.target(schema))
            {
                subschema.branches.push(id(branch));
                pending.push(branch);
            }
            subschemas.insert(id(schema), subschema);
        }
        (!references.is_exhausted()).then_some(Self { root: id(document.root()), subschemas })
    }

    /// The subschemas `ids` and all their branches.
    fn with_branches(&self, ids: &[usize]) -> Vec<usize> {
        let mut all: IndexSet<_> = ids.iter().copied().collect();
        let mut next = 0;
        while let Some(subschema) = all.get_index(next).and_then(|id| self.subschemas.get(id)) {
            all.extend(&subschema.branches);
            next += 1;
        }
        all.into_iter().collect()
    }

    fn get<'a>(&'a self, ids: &'a [usize]) -> impl Iterator<Item = &'a Subschema> {
        ids.iter().filter_map(|id| self.subschemas.get(id))
    }
}

/// Passes an answer's text on, holding back each key until its value shows whether it stays.
pub struct NullFilter {
    keys: Rc<AbsentKeys>,
    open: Vec<Container>,
    state: State,
    /// The member that is being decided on, from the white space before its key.
    held: String,
    /// The subschemas of the value that comes next.
    expected: Vec<usize>,
}

struct Container {
    is_object: bool,
    subschemas: Vec<usize>,
    has_member: bool,
}

#[derive(Clone, Copy)]
enum State {
    /// Outside strings, and not between an object's members.
    Value,
    String {
        is_escaped: bool,
    },
    BeforeKey,
    Key {
        is_escaped: bool,
    },
    AfterKey {
        drops_null: bool,
    },
    /// So many letters of a `null` that is to be dropped have come.
    Null(usize),
}

impl NullFilter {
    /// No key that a provider takes in a strict schema is near this long.
    const MOST_HELD_BYTES: usize = 64 * 1024;

    pub fn new(keys: Rc<AbsentKeys>) -> Self {
        Self { keys, open: Vec::new(), state: State::Value, held: String::new(), expected: Vec::new() }
    }

    pub fn push(&mut self, text: &str) -> String {
        let mut out = String::with_capacity(text.len());
        for sign in text.chars() {
            self.state = self.step(sign, &mut out);
            if self.held.len() > Self::MOST_HELD_BYTES || self.open.len() > limits::JSON_DEPTH {
                self.state = self.give_up(&mut out);
            }
        }
        out
    }

    /// What is still held, of an answer that was cut short.
    pub fn finish(&mut self) -> String {
        let mut out = String::new();
        if !matches!(self.state, State::Value | State::String { .. }) {
            self.state = self.give_up(&mut out);
        }
        out
    }

    fn step(&mut self, sign: char, out: &mut String) -> State {
        match self.state {
            State::Value => return self.value(sign, out),
            State::String { is_escaped } => {
                out.push(sign);
                return match sign {
                    '"' if !is_escaped => State::Value,
                    _ => State::String { is_escaped: sign == '\\' && !is_escaped },
                };
            }
            State::BeforeKey if sign == '}' => {
                out.push_str(&std::mem::take(&mut self.held));
                return self.value(sign, out);
            }
            State::AfterKey { drops_null }
                if !(sign == ':' || sign.is_whitespace() || (drops_null && sign == 'n')) =>
            {
                self.release(out);
                return self.value(sign, out);
            }
            _ => self.held.push(sign),
        }
        match (self.state, sign) {
            (State::BeforeKey, '"') => State::Key { is_escaped: false },
            (State::BeforeKey, _) if !sign.is_whitespace() => self.give_up(out),
            (State::Key { is_escaped: false }, '"') => self.read_key(),
            (State::Key { is_escaped }, _) => State::Key { is_escaped: sign == '\\' && !is_escaped },
            (State::AfterKey { .. }, 'n') => State::Null(1),
            (State::Null(1), 'u') => State::Null(2),
            (State::Null(2), 'l') => State::Null(3),
            (State::Null(3), 'l') => {
                self.held.clear();
                State::Value
            }
            (State::Null(_), _) => self.give_up(out),
            (state, _) => state,
        }
    }

    fn value(&mut self, sign: char, out: &mut String) -> State {
        let is_in_object = self.open.last().map(|container| container.is_object);
        // The comma is written with the next member that stays.
        if sign == ',' && is_in_object == Some(true) {
            return State::BeforeKey;
        }
        out.push(sign);
        match (sign, is_in_object) {
            ('{', _) | ('[', Some(_)) => {
                let expected = match self.open.last() {
                    None => vec![self.keys.root],
                    Some(list) if !list.is_object => {
                        self.keys.get(&list.subschemas).filter_map(|list| list.items).collect()
                    }
                    Some(_) => std::mem::take(&mut self.expected),
                };
                let subschemas = self.keys.with_branches(&expected);
                self.open.push(Container { is_object: sign == '{', subschemas, has_member: false });
                if sign == '{' { State::BeforeKey } else { State::Value }
            }
            ('}' | ']', Some(_)) => {
                self.open.pop();
                State::Value
            }
            // What came before the end of a think block was a draft.
            ('<', _) => {
                self.open.clear();
                State::Value
            }
            ('"', Some(_)) => State::String { is_escaped: false },
            _ => State::Value,
        }
    }

    fn read_key(&mut self) -> State {
        let key = Json::parse(self.held.trim_start()).ok().and_then(Json::into_text);
        let (Some(key), Some(object)) = (key, self.open.last()) else {
            return State::AfterKey { drops_null: false };
        };
        let key = key.decode();
        let members: Vec<_> =
            self.keys.get(&object.subschemas).filter_map(|object| object.members.get(&*key)).collect();
        self.expected = members.iter().map(|member| member.schema).collect();
        let drops_null = members.iter().any(|member| !member.is_required && !member.admits_null)
            && !members.iter().any(|member| member.is_required && member.admits_null);
        State::AfterKey { drops_null }
    }

    fn release(&mut self, out: &mut String) {
        if let Some(object) = self.open.last_mut()
            && std::mem::replace(&mut object.has_member, true)
        {
            out.push(',');
        }
        out.push_str(&std::mem::take(&mut self.held));
    }

    /// The text is not JSON here, so it passes as it is until an object begins.
    fn give_up(&mut self, out: &mut String) -> State {
        self.release(out);
        self.open.clear();
        State::Value
    }
}
