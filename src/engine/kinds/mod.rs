//! The kinds of run other than chat. They share its selection, keys, failover, bounds, budgets and records.

mod backed;
mod content;
mod demand;
mod operation;
mod relay;
mod request;

use std::rc::Rc;

pub use content::{DecisionAnswer, RankedDocument, Transcript};
use operation::KindOperation;
pub use relay::BodySink;
pub use request::{
    DecideInput, EmbedInput, FileInput, ImageInput, Question, RerankInput, SpeechInput, TranscribeInput,
};

use super::answer::Answer;
use super::attempts::{AttemptLoop, Called};
use super::children::Children;
pub use super::result::Output;
use super::run::Run;
use crate::chat::ModelKind;
use crate::wire::kinds::Form;

pub(super) async fn answer<'a>(
    run: &'a Run,
    form: Rc<Form>,
    for_client: bool,
    attempts: &mut AttemptLoop<'_>,
    children: &'a Children<'a>,
    sink: Option<&'a dyn BodySink>,
) -> Answer {
    let mut answer =
        match attempts.call(&KindOperation { run, children, form: form.clone(), for_client, sink }).await {
            Called::Answered(mut answer) => {
                answer.refusals.served_model = Some(attempts.current().offering().model.clone());
                answer
            }
            Called::Failed(error, Some(last)) => Answer { error: Some(error), ..last },
            Called::Failed(error, None) => Answer::failed(error),
        };
    answer.sent.sizes = Some(demand::sizes(&form));
    if form.kind == ModelKind::Decision {
        answer.sent.input = form.fields().as_json();
    }
    answer
}
