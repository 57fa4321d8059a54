//! Rows of delimited text. The `csv` crate reads an unclosed quote as one long cell and cannot say which
//! cells were quoted; a case file needs both, to name the fault and to trim only stray spaces.

pub struct Row {
    /// On which it starts.
    pub line: u32,
    pub cells: Vec<String>,
}

/// The line on which a quote opens that does not close where a cell ends.
pub struct OpenQuote(pub u32);

/// Rows with nothing in them are left out. The text has `\n` between its lines.
pub fn rows(text: &str, separator: char) -> impl Iterator<Item = Result<Row, OpenQuote>> {
    let (mut rest, mut line) = (text, 1);
    let all = std::iter::from_fn(move || {
        let mut row = (!rest.is_empty()).then(|| Row { line, cells: Vec::new() })?;
        loop {
            let Some((cell, after)) = cell(rest, separator) else {
                rest = "";
                return Some(Err(OpenQuote(line)));
            };
            line += cell.matches('\n').count() as u32;
            row.cells.push(cell);
            match after.strip_prefix(separator) {
                Some(next) => rest = next,
                None => {
                    (rest, line) = (after.strip_prefix('\n').unwrap_or(after), line + 1);
                    return Some(Ok(row));
                }
            }
        }
    });
    all.filter(|row| !row.as_ref().is_ok_and(|row| row.cells.iter().all(|cell| cell.trim().is_empty())))
}

/// The first cell, and the text from its separator or line break on.
fn cell(text: &str, separator: char) -> Option<(String, &str)> {
    let is_padding = |letter: char| letter != separator && letter != '\n' && letter.is_whitespace();
    let text = text.trim_start_matches(is_padding);
    let plain = || {
        let (cell, after) = text.split_at_checked(text.find([separator, '\n']).unwrap_or(text.len()))?;
        Some((cell.trim_end_matches(is_padding).to_owned(), after))
    };
    let Some(mut rest) = text.strip_prefix('"') else { return plain() };
    let mut cell = String::new();
    loop {
        let (piece, after) = rest.split_once('"')?;
        cell.push_str(piece);
        let Some(more) = after.strip_prefix('"') else {
            let after = after.trim_start_matches(is_padding);
            if after.is_empty() || after.starts_with([separator, '\n']) {
                return Some((cell, after));
            }
            // Typed by hand, as in `"Hello" she said`: the quotes are part of the text.
            return plain().filter(|_| !cell.contains([separator, '\n']));
        };
        cell.push('"');
        rest = more;
    }
}
