//! Reading text from its start, a piece at a time.

pub trait Cursor {
    fn next_letter(&mut self) -> Option<char>;

    /// Passes over `prefix`, if it comes next.
    fn eat(&mut self, prefix: &str) -> bool;

    /// Reads exactly this many hexadecimal digits, eight at most.
    fn hex(&mut self, digits: usize) -> Option<u32> {
        (0..digits).try_fold(0, |code, _| Some(code * 16 + self.next_letter()?.to_digit(16)?))
    }
}

impl Cursor for &str {
    fn next_letter(&mut self) -> Option<char> {
        let mut letters = self.chars();
        let letter = letters.next();
        *self = letters.as_str();
        letter
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.strip_prefix(prefix).map(|rest| *self = rest).is_some()
    }
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
