//! Makes an answer begin with its prefill exactly once.

/// Most providers continue after a prefill, and some repeat it first. Text that may be such an echo is
/// held until it has proved to be one or not.
#[derive(Clone, Debug)]
pub struct PrefillJoin {
    prefill: String,
    has_begun: bool,
    /// How much of the prefill the model has repeated. None once the question is settled.
    echoed: Option<usize>,
}

impl PrefillJoin {
    pub fn new(prefill: &str) -> Self {
        Self { prefill: prefill.into(), has_begun: false, echoed: Some(0) }
    }

    /// Takes the model's next piece, and gives the text to deliver now.
    pub fn push(&mut self, piece: &str) -> String {
        let mut out =
            if std::mem::replace(&mut self.has_begun, true) { String::new() } else { self.prefill.clone() };
        let Some((held, awaited)) = self.echoed.take().and_then(|at| self.prefill.split_at_checked(at))
        else {
            return out + piece;
        };
        match piece.strip_prefix(awaited) {
            Some(rest) => out.push_str(rest),
            None if awaited.starts_with(piece) => self.echoed = Some(held.len() + piece.len()),
            None => out.extend([held, piece]),
        }
        out
    }

    /// What is still to deliver at the end.
    pub fn finish(&mut self) -> String {
        let out = self.push("");
        out + self.echoed.take().and_then(|at| self.prefill.get(..at)).unwrap_or_default()
    }
}
