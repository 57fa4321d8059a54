//! Unicode's general categories, each as one bit.

use std::sync::LazyLock;

/// Every code point in order, as lines of a category and a count. This form compresses to a quarter of the
/// size of a crate's table.
const RUNS: &str = include_str!("../../data/general-categories.txt");

/// The general categories, with their short and long names.
const CATEGORIES: [(&str, &str); 30] = [
    ("Lu", "Uppercase_Letter"),
    ("Ll", "Lowercase_Letter"),
    ("Lt", "Titlecase_Letter"),
    ("Lm", "Modifier_Letter"),
    ("Lo", "Other_Letter"),
    ("Mn", "Nonspacing_Mark"),
    ("Mc", "Spacing_Mark"),
    ("Me", "Enclosing_Mark"),
    ("Nd", "Decimal_Number"),
    ("Nl", "Letter_Number"),
    ("No", "Other_Number"),
    ("Pc", "Connector_Punctuation"),
    ("Pd", "Dash_Punctuation"),
    ("Ps", "Open_Punctuation"),
    ("Pe", "Close_Punctuation"),
    ("Pi", "Initial_Punctuation"),
    ("Pf", "Final_Punctuation"),
    ("Po", "Other_Punctuation"),
    ("Sm", "Math_Symbol"),
    ("Sc", "Currency_Symbol"),
    ("Sk", "Modifier_Symbol"),
    ("So", "Other_Symbol"),
    ("Zs", "Space_Separator"),
    ("Zl", "Line_Separator"),
    ("Zp", "Paragraph_Separator"),
    ("Cc", "Control"),
    ("Cf", "Format"),
    ("Cs", "Surrogate"),
    ("Co", "Private_Use"),
    ("Cn", "Unassigned"),
];

/// The bit of the category that `letter` is in.
pub fn of(letter: char) -> u32 {
    /// The code point after each run, and the run's bit.
    static ENDS: LazyLock<Vec<(u32, u32)>> = LazyLock::new(|| {
        let mut ends = Vec::new();
        let mut end = 0;
        for (bit, count) in RUNS.lines().filter_map(read_run) {
            end += count;
            ends.push((end, bit));
        }
        ends
    });
    let run = ENDS.partition_point(|(end, _)| *end <= u32::from(letter));
    ENDS.get(run).map_or(0, |(_, bit)| *bit)
}

fn read_run(line: &str) -> Option<(u32, u32)> {
    let (name, count) = line.split_once(' ')?;
    let index = CATEGORIES.iter().position(|(short, _)| *short == name)?;
    Some((1 << index, count.parse().ok()?))
}

/// The bits of the categories that `\p{name}` stands for.
pub fn named(name: &str) -> Option<u32> {
    let name = name.strip_prefix("gc=").or(name.strip_prefix("General_Category=")).unwrap_or(name);
    let name = match name {
        "Letter" => "L",
        "Mark" => "M",
        "Number" => "N",
        "Punctuation" | "punct" => "P",
        "Symbol" => "S",
        "Separator" => "Z",
        "Other" => "C",
        "digit" => "Nd",
        "" => return None,
        other => other,
    };
    let mut bits = 0;
    for (index, (short, long)) in CATEGORIES.iter().enumerate() {
        if short.starts_with(name) || *long == name {
            bits |= 1 << index;
        }
    }
    (bits != 0).then_some(bits)
}
