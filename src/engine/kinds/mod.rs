//! The kinds of run other than chat. They share its selection, keys, failover, bounds, budgets and records.

mod answer;
mod backed;
mod count;
mod demand;
mod operation;
mod request;

use std::rc::Rc;

pub use answer::{DecisionAnswer, Output, RankedDocument, Transcript};
pub(super) use count::count_tokens;
use operation::KindOperation;
pub use request::{
    DecideInput, EmbedInput, FileInput, ImageInput, Question, RerankInput, SpeechInput, TranscribeInput,
};

use super::chat;
use super::run::Run;
use crate::chat::{Error, ModelKind};
use crate::wire::kinds::Form;

pub(super) async fn run(run: &mut Run, mut form: Rc<Form>, for_client: bool) -> Result<(), Error> {
    if !form.text().is_set() {
        let rendered: Vec<_> =
            chat::render(run, None, 0).await?.into_iter().map(|piece| piece.text).collect();
        if !rendered.is_empty() {
            form = form.with(form.text_key(), rendered.join("\n\n"))?;
        }
    }
    form.check()?;
    run.record.sizes = Some(demand::sizes(&form));
    if form.kind == ModelKind::Decision && run.keeps_content() {
        run.record.content.input = form.fields().as_json();
    }
    let mut lineup = run.line_up().await?;
    run.drive(&mut lineup, &mut KindOperation::new(form, for_client)).await?;
    run.result.served_model.clone_from(&run.summary.model);
    Ok(())
}
