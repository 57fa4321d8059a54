//! Counts a chat request's input tokens: at the provider where it can, else by estimate. It costs nothing.

use std::rc::Rc;

use crate::catalog::{Offering, ProviderSettings};
use crate::chat::{Error, Usage, estimate_tokens};
use crate::engine::attempts::{Observed, Operation};
use crate::engine::line::Line;
use crate::engine::run::Run;
use crate::govern::Demand;
use crate::host::Task;
use crate::json::Writer;
use crate::limits;
use crate::select::Seat;
use crate::wire::{ChatCall, ChatExchange, ChatInput, ClientRequest, Credit, Encoded};

struct Count {
    input: ChatInput,
    /// None when the candidate cannot count.
    request: Option<(ChatExchange, Encoded)>,
}

pub(in crate::engine) async fn count_tokens(run: &mut Run, client: Rc<ClientRequest>) -> Result<(), Error> {
    let mut lineup = run.line_up().await?;
    run.drive(&mut lineup, &mut Count { input: ChatInput::Proxied(client), request: None }).await
}

impl Count {
    async fn count(&mut self, line: &mut Line<'_>) -> Result<(), Error> {
        let mut out = Writer::default();
        match self.request.take() {
            Some((exchange, encoded)) => {
                let mut response = line.send(encoded).await?;
                let reply = line.read_document(&mut *response, limits::JSON_DEPTH).await?;
                out.object().field("input_tokens", exchange.decode_count(&reply)?)
            }
            None => {
                let tokens = estimate_tokens(self.input.characters());
                out.object().field("input_tokens", tokens).field("estimated", true)
            }
        };
        line.run.result.client_body = Some(Rc::new(out.end_object().take()));
        Ok(())
    }
}

impl Operation for Count {
    fn prepare(&mut self, run: &mut Run, seat: &Seat, provider: &ProviderSettings) -> Result<(), Error> {
        let offering = seat.offering();
        self.request = None;
        if offering.vendor.driver.is_some() || offering.vendor.script.is_some() {
            return Ok(());
        }
        let call = ChatCall {
            offering: offering.clone(),
            input: self.input.clone(),
            parameters: run.request.options.parameters.clone(),
            provider: provider.clone(),
            schema: None,
            stream: false,
            is_primary: run.record.original_model.as_ref() == Some(&offering.model),
            is_primary_vendor: run.record.original_vendor.as_ref() == Some(&offering.vendor.name),
            credit: Credit::Off,
        };
        let mut exchange = ChatExchange::new(call, run.engine.dialects.clone())?;
        self.request = exchange.encode_count()?.map(|encoded| (exchange, encoded));
        Ok(())
    }

    fn demand(&self, _offering: &Offering) -> Option<Result<Demand, String>> {
        None
    }

    fn call<'a>(&'a mut self, line: &'a mut Line<'_>) -> Task<'a, Result<(), Error>> {
        Box::pin(async move {
            let counted = self.count(line).await;
            line.may_be_billed = false;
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
