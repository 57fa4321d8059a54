//! Many open models write their reasoning at the start of the text, between tags. It often holds drafts of
//! the answer, so it is set apart before anything reads the answer.

type Tags = (&'static str, &'static str);

/// What models write of their own accord, in lower case.
const THINK_TAGS: &[Tags] = &[
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[think]", "[/think]"),
    ("◁think▷", "◁/think▷"),
];
/// What a prompt may ask for as part of its text. These stay in the text, but hold no typed value.
const NOTE_TAGS: &[Tags] = &[
    ("<reasoning>", "</reasoning>"),
    ("<scratchpad>", "</scratchpad>"),
    ("<analysis>", "</analysis>"),
    ("<reflection>", "</reflection>"),
];
/// White space that is held back while a tag may still follow.
const LONGEST_LEAD: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    Reasoning(&'a str),
    Answer(&'a str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    #[default]
    Start,
    /// `has_begun`: something other than white space has been read.
    Inside {
        closer: &'static str,
        has_begun: bool,
    },
    /// After a block, where another may follow.
    Between,
    Answer,
}

/// Splits a text as it arrives. It gives the same reasoning and answer wherever the text is cut, and holds
/// back only what may be the start of a tag.
#[derive(Debug, Default)]
pub struct ThinkSplitter {
    state: State,
    held: String,
    skips_notes: bool,
    found_block: bool,
}

impl ThinkSplitter {
    /// For reading a typed value, which no leading note holds either.
    pub(super) fn for_values() -> Self {
        Self { skips_notes: true, ..Self::default() }
    }

    /// Whether all further text is the answer's, so that it need not be pushed.
    pub fn is_in_answer(&self) -> bool {
        self.state == State::Answer
    }

    pub fn found_block(&self) -> bool {
        self.found_block
    }

    /// Pieces are never empty.
    pub fn push(&mut self, text: &str, emit: &mut dyn FnMut(Piece)) {
        let joined;
        let mut rest = text;
        if !self.held.is_empty() {
            joined = std::mem::take(&mut self.held) + text;
            rest = &joined;
        }
        while !rest.is_empty() {
            rest = match self.state {
                State::Start | State::Between => self.open(rest),
                State::Inside { closer, has_begun } => self.read_block(rest, closer, has_begun, emit),
                State::Answer => return emit(Piece::Answer(rest)),
            };
        }
    }

    /// The text has ended. A block that was never closed is reasoning to its end.
    pub fn finish(&mut self, emit: &mut dyn FnMut(Piece)) {
        let held = std::mem::take(&mut self.held);
        match std::mem::replace(&mut self.state, State::Answer) {
            _ if held.is_empty() => {}
            State::Inside { .. } => emit(Piece::Reasoning(&held)),
            _ => emit(Piece::Answer(&held)),
        }
    }

    /// Decides whether a block starts here, and returns what is left to read.
    fn open<'t>(&mut self, text: &'t str) -> &'t str {
        let start = text.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
        // White space after a block only parts it from the answer.
        let text = if self.state == State::Between { start } else { text };
        let notes = if self.skips_notes { NOTE_TAGS } else { &[] };
        if text.len() - start.len() <= LONGEST_LEAD {
            for (opener, closer) in THINK_TAGS.iter().chain(notes) {
                if let Some(inside) = after_tag(start, opener) {
                    self.state = State::Inside { closer, has_begun: false };
                    self.found_block = true;
                    return inside;
                }
                if is_start_of(start, opener) {
                    self.held = text.into();
                    return "";
                }
            }
        }
        self.state = State::Answer;
        text
    }

    /// Reads reasoning up to `closer`, and returns what follows it.
    fn read_block<'t>(
        &mut self,
        text: &'t str,
        closer: &'static str,
        has_begun: bool,
        emit: &mut dyn FnMut(Piece),
    ) -> &'t str {
        let text = if has_begun { text } else { text.trim_start() };
        let mut tails = text.char_indices().filter_map(|(at, _)| text.split_at_checked(at));
        let (reasoning, tail) = tails
            .find(|(_, tail)| after_tag(tail, closer).is_some() || is_start_of(tail, closer))
            .unwrap_or((text, ""));
        if !reasoning.is_empty() {
            self.state = State::Inside { closer, has_begun: true };
            emit(Piece::Reasoning(reasoning));
        }
        let Some(after) = after_tag(tail, closer) else {
            self.held = tail.into();
            return "";
        };
        self.state = State::Between;
        after
    }
}

fn after_tag<'t>(text: &'t str, tag: &str) -> Option<&'t str> {
    let (start, rest) = text.split_at_checked(tag.len())?;
    start.eq_ignore_ascii_case(tag).then_some(rest)
}

fn is_start_of(text: &str, tag: &str) -> bool {
    tag.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text))
}

/// The part of a whole text in which a typed value may be.
pub(super) fn after_reasoning(text: &str) -> &str {
    let mut length = 0;
    let mut count = |piece: Piece| {
        if let Piece::Answer(answer) = piece {
            length += answer.len();
        }
    };
    let mut splitter = ThinkSplitter::for_values();
    splitter.push(text, &mut count);
    splitter.finish(&mut count);
    match text.get(text.len() - length..) {
        Some(answer) if length < text.len() => answer,
        _ => after_lone_closer(text).unwrap_or(text),
    }
}

/// Some chat templates put the opening tag in the prompt, so the text has only the closing one. It stands at
/// the edge of a line or before a value, which tells it from a mention of the tag.
fn after_lone_closer(text: &str) -> Option<&str> {
    let (before, after) = text.split_once("</think>")?;
    let is_set_apart =
        before.ends_with('\n') || after.trim_start_matches(' ').starts_with(['\r', '\n', '{', '[', '`']);
    let is_in_string = before.rsplit('\n').next().is_some_and(|line| quote_count(line) % 2 == 1);
    (is_set_apart && !is_in_string && !before.contains("<think>")).then_some(after)
}

fn quote_count(text: &str) -> usize {
    text.replace("\\\\", "").replace("\\\"", "").matches('"').count()
}
