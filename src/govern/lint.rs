//! Finds wording that asks a model for its reasoning, which some models refuse.

const VERBS: [&str; 5] = ["show", "reveal", "print", "repeat", "include"];
const NOUNS: [&str; 5] = ["reasoning", "thinking", "chain-of-thought", "chain of thought", "scratchpad"];
const MOST_CHARACTERS_BETWEEN: usize = 60;

/// The phrases, each from its verb to its noun. Advisory: nothing is blocked.
pub fn reasoning_requests(text: &str) -> Vec<&str> {
    let mut phrases = Vec::new();
    let mut searched_to = 0;
    for (start, _) in text.char_indices() {
        let Some(verb_end) = word_at(text, start, &VERBS).filter(|_| start >= searched_to) else { continue };
        let following = text.get(verb_end..).unwrap_or_default().char_indices();
        let noun_end = following
            .take(MOST_CHARACTERS_BETWEEN + 1)
            .take_while(|(_, letter)| !matches!(letter, '.' | '!' | '?' | '\n'))
            .find_map(|(offset, _)| word_at(text, verb_end + offset, &NOUNS));
        if let Some(end) = noun_end {
            phrases.extend(text.get(start..end));
            searched_to = end;
        }
    }
    phrases
}

/// Where the whole word that starts at `start` ends, if it is one of `words`.
fn word_at(text: &str, start: usize, words: &[&str]) -> Option<usize> {
    let (before, rest) = text.split_at_checked(start)?;
    let is_whole = |word: &str| {
        rest.split_at_checked(word.len()).is_some_and(|(found, after)| {
            found.eq_ignore_ascii_case(word) && !after.starts_with(char::is_alphanumeric)
        })
    };
    let word = words.iter().find(|word| is_whole(word))?;
    (!before.ends_with(char::is_alphanumeric)).then_some(start + word.len())
}
