//! Passing a long list of vectors or images on to a client while the provider is still sending it.

use std::collections::BTreeMap;

use super::Form;
use super::embedding::{self, unusable};
use crate::chat::{Error, ModelKind};
use crate::json::{Document, Fragment, Kind, ListSplitter, Node, NotObjects, Writer};
use crate::wire::errors::malformed;

/// Is fed a reply in OpenAI's form, and gives out the client's copy as far as the end of its `data`.
///
/// The rest of the reply is held back, since it has the usage, and so that a client whose reply turns out
/// to be wrong never gets JSON that it can parse.
pub struct ListRelay {
    splitter: ListSplitter,
    /// None for images, which pass unchanged.
    vectors: Option<VectorList>,
    items: usize,
    head_is_written: bool,
}

impl ListRelay {
    /// None for the kinds whose replies are not long lists.
    pub fn new(form: &Form) -> Option<Self> {
        let vectors = match form.kind {
            ModelKind::Embedding => Some(VectorList::new(form)),
            ModelKind::Image => None,
            _ => return None,
        };
        Some(Self { splitter: ListSplitter::new("data"), vectors, items: 0, head_is_written: false })
    }

    /// Appends to `out` whatever is ready for the client after `input`.
    pub fn feed(&mut self, mut input: &[u8], out: &mut Vec<u8>) -> Result<(), Error> {
        let not_objects = |NotObjects| malformed("`data` that is not a list of objects");
        while let Some(Fragment { bytes, starts_item, ends_item }) =
            self.splitter.next(&mut input).map_err(not_objects)?
        {
            if !self.head_is_written {
                out.extend_from_slice(self.splitter.head());
                self.head_is_written = true;
            }
            match &mut self.vectors {
                Some(vectors) => vectors.feed(bytes, ends_item.then_some(self.items), out)?,
                None => {
                    if starts_item && self.items > 0 {
                        out.push(b',');
                    }
                    out.extend_from_slice(bytes);
                }
            }
            self.items += usize::from(ends_item);
        }
        Ok(())
    }

    pub fn items(&self) -> usize {
        self.items
    }

    pub fn held_bytes(&self) -> usize {
        self.envelope().len() + self.vectors.as_ref().map_or(0, VectorList::held_bytes)
    }

    /// The reply so far, without the items of its `data`.
    pub fn envelope(&self) -> &[u8] {
        self.splitter.envelope()
    }

    /// Writes the rest, once the envelope is whole and has been checked. `added` is an object of more members.
    pub fn end(&self, added: &str, out: &mut Vec<u8>) -> Result<(), Error> {
        if let Some(vectors) = &self.vectors {
            vectors.check_complete(self.items)?;
        }
        let tail = self.envelope().split_at(self.splitter.head().len()).1;
        match (added.strip_prefix('{'), tail.trim_ascii_end().strip_suffix(b"}")) {
            (Some(members), Some(unclosed)) if members != "}" => {
                out.extend([unclosed, b",", members.as_bytes()].concat());
            }
            _ => out.extend_from_slice(tail),
        }
        Ok(())
    }
}

/// Checks each vector, and writes it in its text's turn and in the encoding that the client asked for.
struct VectorList {
    texts: usize,
    wants_base64: bool,
    dimensions: Option<usize>,
    /// The start of an item whose end has not arrived.
    unfinished: Vec<u8>,
    written: usize,
    /// Items that came before their turn, by index.
    early: BTreeMap<usize, Vec<u8>>,
}

impl VectorList {
    fn new(form: &Form) -> Self {
        Self {
            texts: form.inputs().len(),
            wants_base64: form.fields().get("encoding_format").is("base64"),
            dimensions: None,
            unfinished: Vec::new(),
            written: 0,
            early: BTreeMap::new(),
        }
    }

    /// `ended` is the item's position in the reply, if `bytes` are the last of it.
    fn feed(&mut self, bytes: &[u8], ended: Option<usize>, out: &mut Vec<u8>) -> Result<(), Error> {
        match ended {
            Some(position) if self.unfinished.is_empty() => self.add(bytes, position, out),
            Some(position) => {
                let mut item = std::mem::take(&mut self.unfinished);
                item.extend_from_slice(bytes);
                self.add(&item, position, out)
            }
            None => {
                self.unfinished.extend_from_slice(bytes);
                Ok(())
            }
        }
    }

    fn add(&mut self, item: &[u8], position: usize, out: &mut Vec<u8>) -> Result<(), Error> {
        let Outline { index: stated_index, is_base64, dimensions } = Outline::read(item)?;
        if dimensions == 0 || dimensions != *self.dimensions.get_or_insert(dimensions) {
            return Err(unusable("vectors that are empty or of unequal length"));
        }
        let index = stated_index.unwrap_or(position);
        if !(self.written..self.texts).contains(&index) || self.early.contains_key(&index) {
            return Err(unusable("two vectors for one text, or a vector for none"));
        }
        let mut rewritten = Writer::default();
        let item = if stated_index.is_some() && is_base64 == self.wants_base64 {
            item
        } else {
            let vector = parse(item.to_vec())?;
            embedding::write_item(index, vector.root().get("embedding"), self.wants_base64, &mut rewritten)?;
            rewritten.as_str().as_bytes()
        };
        if index > self.written {
            self.early.insert(index, item.to_vec());
            return Ok(());
        }
        self.write(item, out);
        while let Some(next) = self.early.remove(&self.written) {
            self.write(&next, out);
        }
        Ok(())
    }

    fn write(&mut self, item: &[u8], out: &mut Vec<u8>) {
        if self.written > 0 {
            out.push(b',');
        }
        out.extend_from_slice(item);
        self.written += 1;
    }

    fn held_bytes(&self) -> usize {
        self.unfinished.len() + self.early.values().map(Vec::len).sum::<usize>()
    }

    fn check_complete(&self, received: usize) -> Result<(), Error> {
        if self.written < self.texts {
            return Err(unusable(&format!("{received} vectors for {} texts", self.texts)));
        }
        Ok(())
    }
}

/// What must be known of an item to pass it on.
struct Outline {
    index: Option<usize>,
    is_base64: bool,
    dimensions: usize,
}

impl Outline {
    fn read(item: &[u8]) -> Result<Self, Error> {
        if let Some(outline) = Self::skipping_numbers(item) {
            return Ok(outline);
        }
        let document = parse(item.to_vec())?;
        Ok(Self::of(document.root(), embedding::length(document.root().get("embedding"))))
    }

    /// Checking each number would cost several times as much as forwarding it, and the client's parser does
    /// that anyway. So a list of numbers is cut out before its item is parsed, and only its commas are counted.
    fn skipping_numbers(item: &[u8]) -> Option<Self> {
        let open = memchr::memchr(b'[', item)?;
        let (before, rest) = item.split_at(open + 1);
        let (numbers, after) = rest.split_at(memchr::memchr(b']', rest)?);
        let document = parse([before, after].concat()).ok()?;
        let vector = document.root().get("embedding");
        let is_the_vector = vector.kind() == Kind::Array && vector.span().start == open;
        let commas = memchr::memchr_iter(b',', numbers).count();
        (is_the_vector && commas > 0).then(|| Self::of(document.root(), commas + 1))
    }

    fn of(item: Node, dimensions: usize) -> Self {
        Self {
            index: item.get("index").as_u64().map(|index| usize::try_from(index).unwrap_or(usize::MAX)),
            is_base64: item.get("embedding").kind() == Kind::String,
            dimensions,
        }
    }
}

/// A vector's numbers are read from its text, so they need no index.
fn parse(item: Vec<u8>) -> Result<Document, Error> {
    let document = Document::text_of(item).and_then(|text| Document::parse_to_depth(text, 1));
    document.map_err(|cause| malformed(&format!("invalid JSON: {}", cause.reason)))
}
