//! A free-form tool takes text. To another protocol it is a function whose one argument holds that text.

use crate::json::{Document, Json, Node, Text, TextBuilder, Writer};

const KEY: &str = "input";

pub fn parameters() -> Json {
    let mut out = Writer::default();
    out.object().field("type", "object").key("properties").object().key(KEY).object();
    out.field("type", "string").field("description", "The tool's whole input, as raw text");
    out.end_object().end_object().key("required").array().value(KEY).end_array();
    out.field("additionalProperties", false).end_object().take_json()
}

/// No other protocol enforces a grammar, so the model is told of it.
pub fn describe(format: Node, description: &mut TextBuilder) {
    description.push_str(if description.is_empty() { "" } else { "\n\n" });
    description.push_str(&format!("Put the tool's raw text in the `{KEY}` argument."));
    let grammar = format.get("grammar").or(format);
    if let Some((syntax, definition)) =
        grammar.get("syntax").as_str().zip(grammar.get("definition").as_text())
    {
        description.push_str(&format!(" It must match this {syntax} grammar:\n"));
        description.push(&definition);
    }
}

pub fn free_form_arguments(input: &Text) -> Json {
    Writer::default().object().field(KEY, input).end_object().take_json()
}

/// Takes the text out of a call's arguments while they are still arriving.
#[derive(Default)]
pub struct InputStream {
    arguments: TextBuilder,
    /// What has arrived and has been neither skipped nor passed on.
    unread: String,
    state: State,
    /// The length of the text that has been passed on.
    passed: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    BeforeText,
    InText,
    /// The text has ended, or the arguments are not of the usual shape and are read only when whole.
    Done,
}

impl InputStream {
    /// The text that this piece of the arguments adds.
    pub fn push(&mut self, piece: &Text) -> Text {
        self.arguments.push(piece);
        if self.state == State::Done {
            return Text::default();
        }
        self.unread.push_str(&piece.decode());
        if self.state == State::BeforeText {
            self.skip_opening();
        }
        if self.state != State::InText {
            return Text::default();
        }
        let (length, is_closed) = readable(self.unread.as_bytes());
        let escaped: String = self.unread.drain(..length).collect();
        let text = Json::parse(["\"", &escaped, "\""].concat()).ok().and_then(Json::into_text);
        if is_closed || text.is_none() {
            self.state = State::Done;
        }
        let text = text.unwrap_or_default();
        self.passed += text.decode().len();
        text
    }

    /// The whole text, and the end of it that `push` has not given.
    ///
    /// Arguments that hold no text are given as they are. A script that was cut short then fails in the
    /// client, where its first half might have run.
    pub fn finish(self) -> (Text, Text) {
        let arguments = self.arguments.finish();
        let Some(whole) = text_in(&arguments) else {
            let rest = if self.passed == 0 { arguments.clone() } else { Text::default() };
            return (arguments, rest);
        };
        let rest = whole.decode().get(self.passed..).map_or_else(Text::default, Text::from);
        (whole, rest)
    }

    fn skip_opening(&mut self) {
        const LONGEST_OPENING: usize = 64;
        let mut rest = self.unread.as_str();
        for token in ["{", "\"input\"", ":", "\""] {
            rest = rest.trim_start();
            if let Some(after) = rest.strip_prefix(token) {
                rest = after;
                continue;
            }
            if !token.starts_with(rest) || self.unread.len() > LONGEST_OPENING {
                self.state = State::Done;
            }
            return;
        }
        self.unread = rest.to_owned();
        self.state = State::InText;
    }
}

/// Models sometimes rename the argument, or send the text as a bare string.
fn text_in(arguments: &Text) -> Option<Text> {
    let document = Document::parse(arguments.decode()).ok()?;
    let root = document.root();
    let mut values = root.members().map(|(_, value)| value);
    let only = values.next().filter(|_| values.next().is_none());
    root.get(KEY).or(only.unwrap_or(root)).as_text()
}

/// How many bytes of a string literal's inside can be decoded yet, and whether its closing quote follows.
fn readable(escaped: &[u8]) -> (usize, bool) {
    let mut at = 0;
    loop {
        let length = match escaped.get(at..).unwrap_or_default() {
            [] => return (at, false),
            [b'"', ..] => return (at, true),
            // The first half of a surrogate pair waits for the second.
            [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
        let Some(unit) = escaped.get(at..at + length) else { return (at, false) };
        // A malformed escape could end inside a character.
        if length > 1 && !unit.is_ascii() {
            return (at, true);
        }
        at += length;
    }
}
