//! JSON that stays as it was written.
//!
//! A body is scanned once into a [`Document`]. What is read from it ([`Json`], [`Text`]) shares the
//! document's buffer and is still encoded, so writing it to another protocol is one copy, and long
//! numbers keep their digits.

mod decode;
mod document;
mod node;
mod scanner;
mod split;
mod string;
mod value;
mod writer;

pub use decode::{Fields, Problem, ProblemDetails, Step, decode, decode_str, suggestion};
pub use document::{Document, Kind, SyntaxError};
pub use node::{Node, fold_letter};
pub use split::{Fragment, ListSplitter, NotObjects};
pub use string::escape_into;
pub use value::{Json, Text, TextBuilder};
pub use writer::{ToJson, Writer, encode};
