//! JSON values that know where they were written. An alias shares its anchor's value.

use std::rc::Rc;

use indexmap::IndexMap;

use crate::json::{Step, ToJson, Writer, encode};

/// Lines and columns count from 1.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub file: usize,
    pub line: u32,
    pub column: u32,
}

impl Place {
    pub fn start_of(file: usize) -> Self {
        Self { file, line: 1, column: 1 }
    }
}

/// Each key's own place, and its value.
pub(super) type Members = IndexMap<String, (Place, Rc<Value>)>;

#[derive(Clone)]
pub(super) enum Content {
    /// As JSON.
    Scalar(String),
    List(Vec<Rc<Value>>),
    Object(Members),
}

/// How large a value is once its aliases are written out.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub values: usize,
    pub bytes: usize,
    pub depth: usize,
}

#[derive(Clone)]
pub(super) struct Value {
    pub place: Place,
    pub content: Content,
    pub extent: Extent,
}

impl Value {
    pub fn new(place: Place, content: Content) -> Rc<Self> {
        let mut extent = Extent { values: 1, ..Extent::default() };
        let mut hold = |key: &str, inner: Extent| {
            extent.values += inner.values;
            extent.bytes += key.len() + inner.bytes;
            extent.depth = extent.depth.max(inner.depth + 1);
        };
        match &content {
            Content::Scalar(json) => extent.bytes = json.len(),
            Content::List(items) => items.iter().for_each(|item| hold("", item.extent)),
            Content::Object(members) => members.iter().for_each(|(key, (_, value))| hold(key, value.extent)),
        }
        Rc::new(Self { place, content, extent })
    }

    pub fn text(place: Place, text: &str) -> Rc<Self> {
        Self::new(place, Content::Scalar(encode(&text)))
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar(json) if json == "null")
    }

    /// A copy of an object's members. Null has none, and anything else is no object.
    pub fn members(&self) -> Option<Members> {
        match &self.content {
            Content::Object(members) => Some(members.clone()),
            _ => self.is_null().then(Members::new),
        }
    }

    pub fn items(&self) -> &[Rc<Self>] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    fn member(&self, key: &str) -> Option<&(Place, Rc<Self>)> {
        if let Content::Object(members) = &self.content { members.get(key) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.member(key).map(|(_, value)| &**value)
    }

    /// The place of as much of `path` as exists. A list or object is best pointed at by its key.
    pub fn find(&self, path: &[Step], wants_key: bool) -> Place {
        let (mut place, mut here) = (self.place, self);
        for step in path {
            let found = match step {
                Step::Index(index) => here.items().get(*index).map(|item| (item.place, item)),
                Step::Key(key) => here.member(key).map(|(key_place, value)| {
                    let is_scalar = matches!(value.content, Content::Scalar(_)) && !value.is_null();
                    (if is_scalar && !wants_key { value.place } else { *key_place }, value)
                }),
            };
            let Some((next_place, next)) = found else { break };
            (place, here) = (next_place, next);
        }
        place
    }
}

/// The parser has bounded the depth.
impl ToJson for Value {
    fn write(&self, writer: &mut Writer) {
        match &self.content {
            Content::Scalar(json) => writer.raw(json),
            Content::List(items) => {
                items.iter().fold(writer.array(), |out, item| out.value(&**item)).end_array()
            }
            Content::Object(members) => members
                .iter()
                .fold(writer.object(), |out, (key, (_, value))| out.field(key, &**value))
                .end_object(),
        };
    }
}
