//! Rows of delimited text. They are read a cell at a time, with the parser under the `csv` crate, because a
//! whole record shows neither which cells were quoted nor that a quote was never closed.

use csv_core::{ReadFieldResult, ReaderBuilder};

pub struct Row {
    /// On which it starts.
    pub line: u32,
    pub cells: Vec<String>,
}

/// The line on which a quote opens that does not close where a cell ends.
pub struct OpenQuote(pub u32);

/// Rows with nothing in them are left out. The text has `\n` between its lines.
pub fn rows(text: &str, separator: u8) -> impl Iterator<Item = Result<Row, OpenQuote>> {
    let mut reader = ReaderBuilder::new().delimiter(separator).build();
    let (mut rest, mut line, mut buffer) = (text, 1, vec![0; text.len() + 1]);
    let separator = char::from(separator);
    let all = std::iter::from_fn(move || {
        let is_padding = |letter: char| letter != separator && letter.is_whitespace();
        let (blank, filled) = rest.split_at_checked(rest.find(|letter| !is_padding(letter))?)?;
        (rest, line) = (filled, line + blank.matches('\n').count() as u32);
        let mut row = Row { line, cells: Vec::new() };
        loop {
            // The parser would take a quote that follows a space for text.
            rest = rest.trim_start_matches(|letter| letter != '\n' && is_padding(letter));
            let (outcome, read, _) = reader.read_field(rest.as_bytes(), &mut buffer);
            let (written, after) = rest.split_at_checked(read)?;
            let has_next = outcome == ReadFieldResult::Field { record_end: false };
            let alone = written.strip_suffix(separator).filter(|_| has_next).unwrap_or(written);
            let Some(cell) = unquoted(alone.trim_end(), separator) else {
                return Some(Err(OpenQuote(line)));
            };
            row.cells.push(cell);
            (rest, line) = (after, line + written.matches('\n').count() as u32);
            if !has_next {
                return Some(Ok(row));
            }
        }
    });
    all.filter(|row| !row.as_ref().is_ok_and(|row| row.cells.iter().all(|cell| cell.trim().is_empty())))
}

/// The parser accepts anything. This is None where a quote may have swallowed other cells.
fn unquoted(written: &str, separator: char) -> Option<String> {
    let Some(opened) = written.strip_prefix('"') else { return Some(written.into()) };
    match opened.replace("\"\"", "").split_once('"')? {
        (_, "") => Some(opened.strip_suffix('"')?.replace("\"\"", "\"")),
        // Typed by hand, as in `"Hello" she said`: the quotes are part of the text.
        _ => (!written.contains([separator, '\n'])).then(|| written.into()),
    }
}
