//! Counts a chat request's input tokens: at the provider where it can, else by estimate. It costs nothing.

use std::rc::Rc;

use super::answer::{Answer, Content};
use super::attempts::{AttemptLoop, Call, Called, Connection, Destination, Operation};
use super::billing::Observed;
use super::run::Run;
use crate::catalog::Offering;
use crate::chat::{Error, Usage, estimate_tokens};
use crate::govern::Demand;
use crate::host::Task;
use crate::json::Writer;
use crate::limits;
use crate::wire::{ChatCall, ChatExchange, ChatInput, Credit, Encoded};

pub async fn answer(run: &Run, input: ChatInput, attempts: &mut AttemptLoop<'_>) -> Answer {
    let operation = CountOperation { run, input, first_choice: attempts.first_choice().clone() };
    match attempts.call(&operation).await {
        Called::Answered(body) => Answer {
            content: Content { client_body: Some(Rc::new(body)), ..Content::default() },
            ..Answer::default()
        },
        Called::Failed(error, _) => Answer::failed(error),
    }
}

struct CountOperation<'a> {
    run: &'a Run,
    input: ChatInput,
    first_choice: Rc<Offering>,
}

struct CountCall {
    input: ChatInput,
    /// None when the candidate cannot count.
    request: Option<(ChatExchange, Encoded)>,
    reply: Writer,
}

impl Operation for CountOperation<'_> {
    type Call = CountCall;
    type Output = String;

    fn prepare(&self, Destination { target, provider, .. }: &Destination) -> Result<CountCall, Error> {
        let offering = target.offering();
        let mut request = None;
        if offering.vendor.driver.is_none() && offering.vendor.script.is_none() {
            let call = ChatCall {
                offering: offering.clone(),
                input: self.input.clone(),
                parameters: self.run.request.options.parameters.clone(),
                provider: provider.clone(),
                schema: None,
                stream: false,
                is_primary: self.first_choice.model == offering.model,
                is_primary_vendor: self.first_choice.vendor.name == offering.vendor.name,
                credit: Credit::Off,
            };
            let mut exchange = ChatExchange::new(call, self.run.engine.state.dialects.clone())?;
            request = exchange.encode_count()?.map(|encoded| (exchange, encoded));
        }
        Ok(CountCall { input: self.input.clone(), request, reply: Writer::default() })
    }

    fn finish(&self, mut call: CountCall, _succeeded: bool) -> String {
        call.reply.take()
    }
}

impl CountCall {
    async fn count(&mut self, connection: &mut Connection<'_>) -> Result<(), Error> {
        match self.request.take() {
            Some((exchange, encoded)) => {
                let mut response = connection.send(encoded).await?;
                let reply = connection.read_document(&mut *response, limits::JSON_DEPTH).await?;
                self.reply.object().field("input_tokens", exchange.decode_count(&reply)?).end_object();
            }
            None => {
                let tokens = estimate_tokens(self.input.characters());
                self.reply.object().field("input_tokens", tokens).field("estimated", true).end_object();
            }
        }
        Ok(())
    }
}

impl Call for CountCall {
    fn demand(&self, _offering: &Offering) -> Option<Demand> {
        None
    }

    fn send<'a>(&'a mut self, connection: &'a mut Connection<'_>) -> Task<'a, Result<(), Error>> {
        Box::pin(async move {
            let counted = self.count(connection).await;
            connection.may_be_billed = false;
            counted
        })
    }

    fn observed(&self) -> Observed {
        Observed::default()
    }

    fn estimate(&self) -> Usage {
        Usage::default()
    }
}
