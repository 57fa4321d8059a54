//! `echo`, which answers with the prompt.

use super::provider::{Asking, Backend, Question, Spec};
use crate::eval::read::{Loaded, Loader};
use crate::eval::session::{Output, Receipt, Session};

struct Echo;

pub fn claims(id: &str) -> bool {
    id == "echo"
}

pub fn read(_: &mut Loader, _: &Spec) -> Loaded<Box<dyn Backend>> {
    Ok(Box::new(Echo))
}

impl Backend for Echo {
    fn answer<'a>(
        &'a self,
        _: &'a Session,
        question: &'a Question,
        receipt: &'a mut Receipt,
    ) -> Asking<'a, Output> {
        *receipt = Receipt::free();
        Box::pin(async { Ok(Output::text(question.prompt)) })
    }
}
