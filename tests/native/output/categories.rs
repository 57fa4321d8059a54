use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

/// In the order in which the crate declares them.
const NAMES: &str =
    "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Cs Co Cn";

#[test]
fn the_table_of_general_categories_is_current() {
    let category = |code| char::from_u32(code).map_or(GeneralCategory::Surrogate, char::general_category);
    let all: Vec<_> = (0..=u32::from(char::MAX)).map(|code| category(code) as usize).collect();
    let names: Vec<_> = NAMES.split(' ').collect();
    let expected: String =
        all.chunk_by(usize::eq).map(|run| format!("{} {}\n", names[run[0]], run.len())).collect();
    if expected != include_str!("../../../data/general-categories.txt") {
        let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/general-categories.txt");
        std::fs::write(path, expected).unwrap();
        panic!("copy {path} to data/");
    }
}
