//! Which row of a table is its header. It is the first, unless what stands above a later one is plainly a title.

use indexmap::IndexMap;

use super::sheet::Row;

pub const SPECIAL: [&str; 7] =
    ["__expected", "__description", "__threshold", "__metric", "__prefix", "__suffix", "__providerOutput"];
const SPECIAL_PREFIXES: [&str; 3] = ["__metadata:", "__answer:", "__config:"];

/// The variables that the suite's templates read, by their folded names.
pub type Variables = IndexMap<String, String>;

#[derive(Default)]
pub struct Header {
    pub index: usize,
    /// How many of its cells name a variable or a special column.
    pub known: usize,
    /// A later row that names variables where the header names none.
    pub rival: Option<usize>,
    /// The rival holds nothing but such names, so either may be the header.
    pub is_undecided: bool,
}

/// Without the letter case, spaces and dashes in which people's spellings differ.
pub fn folded(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Up to its last cell that holds anything.
pub fn filled_width(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
}

fn is_special(cell: &str) -> bool {
    let cell = cell.trim().to_ascii_lowercase();
    SPECIAL.iter().any(|name| name.eq_ignore_ascii_case(cell.trim_end_matches(char::is_numeric)))
        || SPECIAL_PREFIXES.iter().any(|prefix| cell.starts_with(prefix))
}

pub fn find_header(rows: &[Row], used: &Variables) -> Header {
    // A name that is written as a sentence or a blank to fill in, such as `___ question?`, is a value.
    let is_variable = |cell: &str| {
        let is_name =
            cell.trim().starts_with(char::is_alphanumeric) || used.values().any(|name| name == cell);
        is_name && used.contains_key(&folded(cell))
    };
    let mut header = Header::default();
    let mut widest_above = 0;
    for (index, Row { cells, .. }) in rows.iter().enumerate() {
        let known = cells.iter().filter(|cell| is_special(cell) || is_variable(cell)).count();
        // Excel's `sep=` line is not a row of the table.
        let is_hint = index == 0 && cells.first().is_some_and(|cell| cell.starts_with("sep="));
        let width = if is_hint { 0 } else { filled_width(cells) };
        let is_below_titles = width > widest_above;
        let is_plainly_header = header.known == 0 && cells.iter().any(|cell| is_special(cell));
        if widest_above == 0 || (known > header.known && (is_below_titles || is_plainly_header)) {
            header = Header { index, known, rival: None, is_undecided: false };
        } else if known > 0 && header.known == 0 && header.rival.is_none() {
            header.rival = Some(index);
            header.is_undecided = known == cells.iter().filter(|cell| !cell.trim().is_empty()).count();
        }
        widest_above = widest_above.max(width);
    }
    header
}
