//! Vectors, as JSON numbers or as base64 of little-endian 32-bit floats.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::chat::{Error, ErrorClass};
use crate::json::{Kind, Node, Writer};

/// A reply's vectors in the order of their texts: one for each, all of one length.
pub struct Vectors<'d> {
    vectors: Vec<Node<'d>>,
    /// The reply listed them in order, each with its index.
    was_ordered: bool,
    pub dimensions: usize,
}

impl<'d> Vectors<'d> {
    pub fn read(reply: Node<'d>, texts: usize) -> Result<Self, Error> {
        let items: Vec<_> = reply.get("data").items().collect();
        if items.len() != texts {
            return Err(unusable(&format!("{} vectors for {texts} texts", items.len())));
        }
        let mut placed = vec![None; texts];
        let mut was_ordered = true;
        for (position, item) in items.into_iter().enumerate() {
            let index = item.get("index").as_u64().and_then(|index| usize::try_from(index).ok());
            was_ordered &= index == Some(position);
            if let Some(slot) = placed.get_mut(index.unwrap_or(position)) {
                *slot = Some(item.get("embedding"));
            }
        }
        let vectors: Vec<_> = placed
            .into_iter()
            .collect::<Option<_>>()
            .ok_or_else(|| unusable("no vector for one of the texts"))?;
        let dimensions = vectors.first().map_or(0, |first| length(*first));
        if dimensions == 0 || vectors.iter().any(|vector| length(*vector) != dimensions) {
            return Err(unusable("vectors that are empty or of unequal length"));
        }
        Ok(Self { vectors, was_ordered, dimensions })
    }

    /// Whether the reply is already what a client that asked for this encoding expects.
    pub fn suit(&self, base64: bool) -> bool {
        self.was_ordered && self.vectors.iter().all(|vector| (vector.kind() == Kind::String) == base64)
    }

    /// Every vector's numbers, one vector after another.
    pub fn numbers(&self) -> Result<Vec<f64>, Error> {
        let mut numbers = Vec::with_capacity(self.vectors.len() * self.dimensions);
        self.vectors.iter().try_for_each(|vector| read_into(*vector, &mut numbers))?;
        Ok(numbers)
    }

    /// Writes the list that a reply's `data` holds.
    pub fn write(&self, base64: bool, out: &mut Writer) -> Result<(), Error> {
        out.array();
        for (index, vector) in self.vectors.iter().enumerate() {
            write_item(index, *vector, base64, out)?;
        }
        out.end_array();
        Ok(())
    }
}

/// Writes one item of a reply's `data`.
pub(super) fn write_item(index: usize, vector: Node, base64: bool, out: &mut Writer) -> Result<(), Error> {
    out.object().field("object", "embedding").field("index", index).key("embedding");
    if (vector.kind() == Kind::String) == base64 {
        out.value(vector).end_object();
        return Ok(());
    }
    let mut numbers = Vec::new();
    read_into(vector, &mut numbers)?;
    if base64 {
        let bytes: Vec<u8> = numbers.iter().flat_map(|number| (*number as f32).to_le_bytes()).collect();
        out.value(STANDARD.encode(bytes)).end_object();
    } else {
        out.value(&numbers[..]).end_object();
    }
    Ok(())
}

fn inside(vector: Node<'_>) -> &str {
    vector.raw().trim_matches(['[', ']']).trim()
}

pub(super) fn length(vector: Node) -> usize {
    match vector.as_str() {
        Some(base64) => base64.trim_end_matches('=').len() * 3 / 4 / size_of::<f32>(),
        None if vector.kind() != Kind::Array || inside(vector).is_empty() => 0,
        None => memchr::memchr_iter(b',', vector.raw().as_bytes()).count() + 1,
    }
}

fn read_into(vector: Node, numbers: &mut Vec<f64>) -> Result<(), Error> {
    let not_numbers = || unusable("a vector that is not numbers");
    let Some(base64) = vector.as_str() else {
        return inside(vector).split(',').try_for_each(|number| {
            numbers.push(number.trim_ascii().parse().map_err(|_| not_numbers())?);
            Ok(())
        });
    };
    let bytes = STANDARD.decode(&*base64).map_err(|_| not_numbers())?;
    numbers.extend(bytes.as_chunks().0.iter().map(|float| f64::from(f32::from_le_bytes(*float))));
    Ok(())
}

pub(super) fn unusable(what: &str) -> Error {
    Error::new(ErrorClass::Model, format!("the model returned {what}"))
}
