//! Passing a client's request on in its own protocol, with only what must change changed.

use std::borrow::Cow;
use std::rc::Rc;

use super::signatures::ReplayPolicy;
use super::{ClientRequest, Dropped, Encoded};
use crate::catalog::{Offering, ProviderSettings};
use crate::chat::Parameters;
use crate::json::{Document, Json, Kind, Node, ToJson, Writer};

/// One forwarded call, as a client codec needs it.
pub(super) struct Forwarding<'a> {
    pub request: &'a ClientRequest,
    pub offering: &'a Rc<Offering>,
    /// Final. Only what differs from the request's own is written.
    pub parameters: &'a Parameters,
    pub provider: &'a ProviderSettings,
    /// The route's schema, if it has one.
    pub schema: Option<&'a Json>,
    /// May differ from the request's.
    pub stream: bool,
    pub replay: &'a ReplayPolicy,
}

impl<'a> Forwarding<'a> {
    /// The edits that every protocol starts from.
    pub fn edits(&self) -> Edits<'a> {
        let mut edits = Edits::default();
        edits.update("model", Some(&self.request.model), Some(&self.offering.api_name));
        edits.update("stream", Some(self.request.stream), Some(self.stream));
        if self.request.stream && !self.stream {
            edits.remove("stream_options");
        }
        edits
    }

    pub fn encoded(&self, path: &str, edits: &Edits, dropped: Dropped) -> Encoded {
        let (headers, body) = (self.request.headers.clone(), edits.apply(self.request.body()));
        Encoded { path: path.into(), headers, body, dropped: dropped.0 }
    }
}

/// Changes to one object's members. Members keep their place, and new ones go last.
#[derive(Default)]
pub struct Edits<'a> {
    changes: Vec<(Cow<'a, str>, Option<Json>)>,
}

impl<'a> Edits<'a> {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn set(&mut self, key: impl Into<Cow<'a, str>>, value: impl ToJson) {
        self.put(key, Some(Writer::default().value(value).take_json()));
    }

    pub fn remove(&mut self, key: impl Into<Cow<'a, str>>) {
        self.put(key, None);
    }

    /// Sets the member, or removes it.
    pub fn put(&mut self, key: impl Into<Cow<'a, str>>, value: Option<Json>) {
        let key = key.into();
        self.changes.retain(|(earlier, _)| *earlier != key);
        self.changes.push((key, value));
    }

    /// Writes `wanted` only if it is not what the client `sent`, whose digits then stay as they are.
    pub fn update<T: ToJson + PartialEq>(&mut self, key: &'a str, sent: Option<T>, wanted: Option<T>) {
        if sent != wanted {
            self.put(key, wanted.map(|value| Writer::default().value(value).take_json()));
        }
    }

    /// Applies `edit` to each item of the list at `key`.
    pub(super) fn each(&mut self, object: Node, key: &'a str, edit: &mut dyn FnMut(Node) -> Item) {
        if let Some(edited) = edit_list(object.get(key), edit) {
            self.put(key, Some(edited));
        }
    }

    /// Applies `inner` to the object at `key`, which is created if absent and removed if emptied.
    pub fn nest(&mut self, object: Node, key: &'a str, inner: &Edits) {
        if !inner.is_empty() {
            self.put(key, Some(inner.json(object.get(key))).filter(|edited| edited.raw() != "{}"));
        }
    }

    /// The member as it will be written.
    pub fn current(&self, object: Node, key: &str) -> Option<Json> {
        let change = self.changes.iter().find(|(changed, _)| changed == key);
        change.map_or_else(|| object.get(key).as_json(), |(_, value)| value.clone())
    }

    /// Removes the member, and reports it if the client had sent it.
    pub(super) fn drop_reported(&mut self, object: Node, key: &'a str, dropped: &mut Dropped) {
        if self.current(object, key).is_some() {
            dropped.add(key);
            self.remove(key);
        }
    }

    pub fn write(&self, object: Node, out: &mut Writer) {
        if self.is_empty() && object.kind() == Kind::Object {
            out.value(object);
            return;
        }
        let mut written = vec![false; self.changes.len()];
        out.object();
        for (key, value) in object.members() {
            match self.changes.iter().zip(&mut written).find(|((changed, _), _)| key.is(changed)) {
                Some(((key, value), written)) => {
                    out.optional(key, value.as_ref().filter(|_| !std::mem::replace(written, true)))
                }
                None => out.member(key, value),
            };
        }
        for ((key, value), written) in self.changes.iter().zip(written) {
            out.optional(key, value.as_ref().filter(|_| !written));
        }
        out.end_object();
    }

    pub fn json(&self, object: Node) -> Json {
        self.written(object).take_json()
    }

    /// The edited object, in one copy.
    pub fn apply(&self, object: Node) -> String {
        self.written(object).take()
    }

    fn written(&self, object: Node) -> Writer {
        const ROOM_FOR_EDITS: usize = 512;
        let mut out = Writer::with_capacity(object.span().len() + ROOM_FOR_EDITS);
        self.write(object, &mut out);
        out
    }
}

/// What becomes of one item of a list.
pub(super) enum Item {
    Keep,
    Remove,
    Replace(Json),
}

impl Item {
    pub fn edited(edits: &Edits, object: Node) -> Self {
        if edits.is_empty() { Self::Keep } else { Self::Replace(edits.json(object)) }
    }
}

/// The list with `edit` applied to each item, or None, at no cost, if every item is kept.
pub(super) fn edit_list(list: Node, edit: &mut dyn FnMut(Node) -> Item) -> Option<Json> {
    let mut edited: Option<Writer> = None;
    for (index, item) in list.items().enumerate() {
        let change = edit(item);
        if edited.is_none() && matches!(change, Item::Keep) {
            continue;
        }
        let out = edited.get_or_insert_with(|| {
            let mut out = Writer::with_capacity(list.span().len());
            list.items().take(index).fold(out.array(), |out, kept| out.value(kept));
            out
        });
        match change {
            Item::Keep => out.value(item),
            Item::Replace(value) => out.value(value),
            Item::Remove => out,
        };
    }
    edited.map(|mut out| out.end_array().take_json())
}

/// The members of a request body that are among `keys`.
pub(super) fn only_members(body: String, keys: &[&str]) -> Option<String> {
    let document = Document::parse_to_depth(body, 1).ok()?;
    let object = document.root();
    let mut out = Writer::with_capacity(object.span().len());
    let kept = object.members().filter(|(name, _)| keys.iter().any(|key| name.is(key)));
    Some(kept.fold(out.object(), |out, (key, value)| out.member(key, value)).end_object().take())
}
