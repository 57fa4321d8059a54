//! A kind as an operation of the attempt loop: answered over HTTP, by a driver, or by a chat prompt.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::backed::Backing;
use super::content::{Origin, content};
use super::demand;
use super::relay::{BodySink, Relay};
use crate::catalog::Offering;
use crate::chat::{Error, ErrorClass, Metering, ModelKind, Money, Usage, estimate_tokens};
use crate::engine::answer::{Answer, Content, Sent};
use crate::engine::attempts::{Call, Connection, Destination, Operation};
use crate::engine::billing::Observed;
use crate::engine::children::Children;
use crate::engine::driver::DriverCall;
use crate::engine::run::Run;
use crate::engine::stream::Opening;
use crate::govern::Demand;
use crate::host::Task;
use crate::json::{Json, Writer};
use crate::wire::errors::{cut_stream, malformed};
use crate::wire::forward::Edits;
use crate::wire::kinds::decision::{Question, QuestionKind};
use crate::wire::kinds::{self, Body, Form, Outgoing, Piece};

/// OpenAI's speech has no default voice.
const DEFAULT_VOICE: &str = "alloy";

#[derive(Clone)]
pub(super) struct KindOperation<'a> {
    pub run: &'a Run,
    pub children: &'a Children<'a>,
    pub form: Rc<Form>,
    pub for_client: bool,
    /// Where a client's reply goes if it is too large to hold.
    pub sink: Option<&'a dyn BodySink>,
}

/// One attempt. A form that is too large for one request is sent in parts, which count as one call.
pub(super) struct KindCall<'a> {
    operation: KindOperation<'a>,
    /// With their requests, if they are sent over HTTP.
    parts: Vec<(Rc<Form>, Option<Outgoing>)>,
    dropped: Vec<String>,
    /// The sum of the parts that have been sent.
    metering: Metering,
    reported_model: Option<String>,
    content: Content,
    relay: Option<Relay<'a>>,
}

impl<'a> Operation for KindOperation<'a> {
    type Call = KindCall<'a>;
    type Output = Answer;

    fn prepare(&self, destination: &Destination) -> Result<KindCall<'a>, Error> {
        let offering = destination.target.offering();
        let vendor = &offering.vendor;
        let mut form = self.form.clone();
        let is_openai = matches!(vendor.preset.as_deref(), Some("openai" | "azure"));
        if form.kind == ModelKind::Speech && is_openai && !form.fields().get("voice").is_set() {
            form = form.with("voice", DEFAULT_VOICE)?;
        }
        let forms = kinds::split(&form, offering)?;
        if form.kind == ModelKind::Decision {
            for part in &forms {
                check_decision_limits(part, offering)?;
            }
        }
        let asked = self.run.request.options.parameters.vendor_options.as_ref();
        let options = asked.or(self.run.plan.parameters.vendor_options.as_ref());
        let extra = options.and_then(|options| options.get(&vendor.name));
        if let Some(key) = extra.and_then(kinds::overridden_field) {
            return Err(Error::invalid(format!(
                "`vendorOptions` cannot set `{key}`: give it in the request"
            )));
        }
        let is_http = offering.backing_prompt.is_none() && vendor.driver.is_none();
        let mut parts = Vec::new();
        let mut dropped = Vec::new();
        for form in forms {
            let request = is_http.then(|| kinds::encode(&form, offering, extra)).transpose()?;
            if let Some((encoded, _)) = &request {
                dropped.clone_from(&encoded.dropped);
            }
            parts.push((form, request));
        }
        Ok(KindCall {
            operation: self.clone(),
            parts,
            dropped,
            metering: Metering::default(),
            reported_model: None,
            content: Content::default(),
            relay: None,
        })
    }

    fn finish(&self, call: KindCall<'a>, _succeeded: bool) -> Answer {
        Answer {
            sent: Sent { dropped: call.dropped, ..Sent::default() },
            content: call.content,
            ..Answer::default()
        }
    }
}

impl<'a> KindCall<'a> {
    async fn send_parts(&mut self, connection: &mut Connection<'_>) -> Result<(), Error> {
        let KindOperation { run, children, form: whole, for_client, .. } = self.operation.clone();
        let offering = connection.target.offering();
        self.relay = self.new_relay(connection);
        let is_only_part = self.parts.len() == 1;
        let mut bodies = Vec::new();
        let mut children_usage = Usage::default();
        for (form, request) in std::mem::take(&mut self.parts) {
            if let Some(relay) = &mut self.relay {
                relay.pass_parts(connection, &mut bodies).await?;
            }
            let body = match &offering.backing_prompt {
                Some(name) => {
                    let backing = Backing { run, children, name, cancellation: connection.cancellation() };
                    let (body, usage) = backing.answer(&form).await?;
                    children_usage += usage;
                    body
                }
                None => self.send_part(connection, &form, request, is_only_part).await?,
            };
            bodies.push(body);
        }
        // A prompt-backed model has no usage of its own.
        let own_usage = self.metering.usage.unwrap_or_default();
        let body = kinds::merge(&whole, bodies, own_usage)?;
        let usage = self.metering.usage.unwrap_or(children_usage);
        let origin = Origin { model: &offering.model, started_at: run.started_at, usage };
        match &mut self.relay {
            Some(relay) if relay.is_open() => relay.finish(connection, &whole, &body, &origin).await?,
            _ => self.content = content(&whole, body, origin, for_client)?,
        }
        self.content.reported_model = self.reported_model.clone().or_else(|| Some(offering.api_name.clone()));
        Ok(())
    }

    /// Sends one part over HTTP or to the vendor's driver, and counts what it used.
    async fn send_part(
        &mut self,
        connection: &mut Connection<'_>,
        form: &Form,
        request: Option<Outgoing>,
        is_only_part: bool,
    ) -> Result<Body, Error> {
        let offering = connection.target.offering();
        let is_clients_reply = is_only_part && kinds::replies_in_openai_form(offering);
        let mut relay = if is_clients_reply { self.relay.as_mut() } else { None };
        let mut was_answered = false;
        let piece = match (request, &offering.vendor.driver) {
            (Some(request), _) => {
                over_http(connection, form, request, relay.as_deref_mut(), &mut was_answered).await
            }
            (None, Some(driver)) => by_driver(connection, form, driver).await,
            (None, None) => Err(Error::invalid("this vendor has no driver")),
        };
        let items_passed_on = relay.map_or(0, |relay| relay.items());
        let piece = piece.inspect_err(|error| match usage_of_failure(form, error, was_answered) {
            Some(usage) => self.add(usage, None),
            // Only the earlier parts may have been billed.
            None => connection.may_be_billed = self.metering.usage.is_some(),
        })?;
        self.add(usage_of(form, &piece, items_passed_on), piece.metering.cost);
        self.reported_model = piece.body.json().ok().and_then(|body| body.get("model").as_string());
        Ok(piece.body)
    }

    fn new_relay(&self, connection: &Connection) -> Option<Relay<'a>> {
        let sink = self.operation.sink?;
        let offering = connection.target.offering();
        let opening = Opening {
            run_id: self.operation.run.id().into(),
            model: offering.model.clone(),
            vendor: offering.vendor.name.clone(),
            attempts: connection.number,
            served_by_fallback: false,
            dropped: self.dropped.clone(),
            cache: self.operation.run.cache_status.get(),
        };
        Relay::new(sink, &self.operation.form, opening)
    }

    /// The provider's own cost counts only if it gave one for every part.
    fn add(&mut self, usage: Usage, reported_cost: Option<Money>) {
        let so_far = if self.metering.usage.is_none() { Some(Money::ZERO) } else { self.metering.cost };
        self.metering.cost = so_far.zip(reported_cost).map(|(sum, more)| sum + more);
        *self.metering.usage.get_or_insert_default() += usage;
    }
}

impl Call for KindCall<'_> {
    fn demand(&self, offering: &Offering) -> Option<Demand> {
        let mut likely = Usage::default();
        let mut most = Usage::default();
        for (form, _) in &self.parts {
            likely += demand::likely(form);
            most += demand::at_most(form);
        }
        offering.backing_prompt.is_none().then(|| Demand::fixed(likely, most))
    }

    fn send<'a>(&'a mut self, connection: &'a mut Connection<'_>) -> Task<'a, Result<(), Error>> {
        Box::pin(self.send_parts(connection))
    }

    fn observed(&self) -> Observed {
        Observed {
            metering: self.metering.clone(),
            reported_model: self.reported_model.clone(),
            ..Observed::default()
        }
    }

    fn is_committed(&self) -> bool {
        self.relay.as_ref().is_some_and(Relay::is_open)
    }

    fn estimate(&self) -> Usage {
        demand::estimate(&self.operation.form)
    }
}

/// `was_answered`: the model did the work, even if its reply is too large or too broken to read.
async fn over_http(
    connection: &mut Connection<'_>,
    form: &Form,
    (encoded, bytes): Outgoing,
    relay: Option<&mut Relay<'_>>,
    was_answered: &mut bool,
) -> Result<Piece, Error> {
    let mut response = connection.send_with(encoded, bytes).await?;
    *was_answered = true;
    let body = match relay {
        Some(relay) => relay.read(connection, &mut *response).await?,
        None => Some(connection.read_body(&mut *response).await?),
    };
    let Some(body) = body else {
        let passed_on = Body::Bytes { mime_type: String::new(), bytes: Vec::new() };
        return Ok(Piece { body: passed_on, metering: Metering::default() });
    };
    // Neither a proxy's error page nor the provider's own error is the model's work.
    let is_json_like = body.trim_ascii_start().starts_with(b"{");
    kinds::decode(form, connection.target.offering(), &|name| response.header(name), body)
        .inspect_err(|error| *was_answered = is_json_like && error.code.as_deref() == Some("malformed_reply"))
}

/// A driver is given OpenAI's request body and gives OpenAI's reply body. Files and audio are base64.
async fn by_driver(connection: &mut Connection<'_>, form: &Form, driver: &str) -> Result<Piece, Error> {
    let mut edits = Edits::default();
    if !form.uploads.is_empty() {
        let mut files = Writer::default();
        files.array();
        for upload in form.uploads.iter() {
            files
                .object()
                .field("field", &upload.field)
                .field("name", &upload.name)
                .field("mimeType", &upload.mime_type);
            files.field("data", STANDARD.encode(&upload.bytes)).end_object();
        }
        edits.put("files", Some(files.end_array().take_json()));
    }
    let mut reply = connection.call_driver(
        driver,
        DriverCall { input: Some(edits.json(form.fields())), ..DriverCall::default() },
    )?;
    let event = connection.read_event(&mut *reply).await?.ok_or_else(cut_stream)?;
    let output: Json = event.output.ok_or_else(|| malformed("no `output`"))?;
    let body = match output.clone().into_text().filter(|_| form.kind == ModelKind::Speech) {
        Some(audio) => {
            let bytes =
                STANDARD.decode(&*audio.decode()).map_err(|_| malformed("audio that is not base64"))?;
            Body::Bytes { mime_type: String::new(), bytes }
        }
        None => Body::parse(form, output.raw().into())?,
    };
    Ok(Piece { body, metering: Metering { usage: event.usage, cost: event.cost_usd, ..Metering::default() } })
}

/// What the provider reported, else our own count where we can make one, else an estimate.
fn usage_of(form: &Form, piece: &Piece, items_passed_on: usize) -> Usage {
    let reported = piece.metering.usage;
    let mut usage = reported.unwrap_or_default();
    match form.kind {
        ModelKind::Image if usage.images == 0 => {
            let held = piece.body.json().map_or(0, |body| body.get("data").items().count());
            usage.images = (held + items_passed_on) as u64;
        }
        ModelKind::Speech if usage.characters == 0 => {
            usage.characters = demand::characters(form.text()) as u64
        }
        ModelKind::Rerank if reported.is_some() && usage.searches == 0 => {
            usage.searches = demand::estimate(form).searches
        }
        ModelKind::Image | ModelKind::Speech => {}
        _ => return reported.unwrap_or_else(|| demand::estimate(form)),
    }
    usage
}

/// None for a call that the provider itself turned down, which is free. One that was cut may not be.
fn usage_of_failure(form: &Form, error: &Error, was_answered: bool) -> Option<Usage> {
    let usage = demand::estimate(form);
    match (error.class, error.status) {
        (ErrorClass::Network | ErrorClass::Cancelled | ErrorClass::Deadline, None) => Some(usage),
        // The model read the request and gave no image or audio.
        (ErrorClass::Model, None) => Some(Usage { images: 0, ..usage }),
        _ => was_answered.then_some(usage),
    }
}

fn check_decision_limits(form: &Form, offering: &Offering) -> Result<(), Error> {
    let capabilities = &offering.capabilities;
    let too_large = |what: String| Err(Error::new(ErrorClass::ContextLength, what));
    for question in Question::read_all(form.fields())? {
        let (most, setting) = match question.kind {
            QuestionKind::Score => (capabilities.max_score_levels, "maxScoreLevels"),
            _ => (capabilities.max_choice_options, "maxChoiceOptions"),
        };
        if let Some(most) = most.filter(|most| question.options.len() > *most as usize) {
            return too_large(format!(
                "question `{}` has {} options, and `{setting}` is {most}",
                question.key,
                question.options.len()
            ));
        }
    }
    let tokens =
        estimate_tokens(demand::characters(form.text()) + demand::characters(form.fields().get("questions")));
    match capabilities.max_state_tokens.filter(|most| tokens > *most) {
        Some(most) => too_large(format!(
            "the state and questions are about {tokens} tokens, and `maxStateTokens` is {most}"
        )),
        None => Ok(()),
    }
}
