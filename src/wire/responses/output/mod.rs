//! Writes a reply for a client. A stream's last event repeats the whole output, so that is kept as it
//! grows, and a whole reply is the same output without the events.

mod envelope;
mod item;

use envelope::Envelope;
use item::{Body, Item, ToolCallItem};

use super::OWN_ID;
use super::carrier::{self, Signs};
use crate::chat::{Content, Delta, Media, MediaKind, Part, Protocol, Reply, Signature, Source};
use crate::json::{Text, TextBuilder, Writer};
use crate::wire::shared::{arguments_text, is_whole_json};
use crate::wire::tools::ClientTools;
use crate::wire::{ClientRequest, Stamp, StreamEncoder, sse};

pub fn write_whole(request: &ClientRequest, reply: &Reply, stamp: &Stamp) -> String {
    let mut output = Output::new(request, stamp, false);
    let mut out = Writer::default();
    output.name_model(reply.model.as_ref());
    output.envelope.finish = reply.finish.clone();
    output.envelope.metering = reply.metering.clone();
    for part in reply.offered_parts() {
        output.add_part(part, &mut out);
    }
    output.close_last(&mut out);
    output.envelope.write(&output.items, true, &mut out);
    out.take()
}

pub struct Output {
    envelope: Envelope,
    tools: ClientTools,
    items: Vec<Item>,
    /// Where each tool call is among the items. Calls stay open, since their pieces may interleave.
    calls: Vec<usize>,
    /// The items before this one are closed, except calls whose arguments were unfinished.
    first_open: usize,
    events: Events,
}

struct Events {
    are_wanted: bool,
    written: u64,
}

impl Events {
    fn write(&mut self, name: &str, out: &mut Writer, fields: &dyn Fn(&mut Writer)) {
        if self.are_wanted {
            fields(sse::event(out, name).object().field("type", name).field("sequence_number", self.written));
            sse::end_event(out.end_object());
            self.written += 1;
        }
    }

    fn write_item(&mut self, name: &str, at: usize, item: &Item, out: &mut Writer) {
        self.write(name, out, &|out| item.write(out.field("output_index", at).key("item")));
    }

    fn write_within(
        &mut self,
        name: &str,
        at: usize,
        item: &Item,
        out: &mut Writer,
        fields: &dyn Fn(&mut Writer),
    ) {
        self.write(name, out, &|out| {
            out.field("item_id", &item.id).field("output_index", at);
            if let Some(key) = item.body.event_names().part_index {
                out.key(key).raw("0");
            }
            fields(out);
        });
    }

    fn write_text(
        &mut self,
        name: &str,
        at: usize,
        item: &Item,
        (key, text): (&str, &Text),
        out: &mut Writer,
    ) {
        if !item.body.has_text_events() {
            return;
        }
        self.write_within(name, at, item, out, &|out| {
            out.field(key, text);
            if matches!(item.body, Body::Text) {
                out.key("logprobs").raw("[]");
            }
        });
    }

    /// The part is empty while its item is open.
    fn write_part(&mut self, name: &str, at: usize, item: &Item, out: &mut Writer) {
        self.write_within(name, at, item, out, &|out| item.body.write_part(&item.text, out.key("part")));
    }
}

impl StreamEncoder for Output {
    fn delta(&mut self, delta: &Delta, out: &mut Writer) {
        match delta {
            Delta::Start { model, .. } => self.name_model(model.as_ref()),
            Delta::Text(text) => self.extend(Body::Text, text, out),
            Delta::Reasoning(text) => self.extend(Body::Reasoning { encrypted_content: None }, text, out),
            Delta::Signature(signature) => self.sign(signature, out),
            Delta::ToolCall { id, name, .. } => _ = self.open_call(id, name, out),
            Delta::ToolArguments { index, text } => {
                if let Some(at) = self.calls.get(*index) {
                    self.append(*at, text, out);
                }
            }
            Delta::Part(part) => self.add_part(part, out),
            Delta::Metering(metering) => self.envelope.metering.clone_from(metering),
            Delta::Finish(finish) => self.envelope.finish.clone_from(finish),
        }
    }

    fn finish(&mut self, out: &mut Writer) {
        self.begin(out);
        self.close_last(out);
        let name = format!("response.{}", self.envelope.final_status());
        self.events.write(&name, out, &|out| self.envelope.write(&self.items, true, out.key("response")));
    }
}

impl Output {
    pub fn new(request: &ClientRequest, stamp: &Stamp, streams: bool) -> Self {
        Self {
            envelope: Envelope::new(request.body(), stamp),
            tools: request.client_tools(),
            items: Vec::new(),
            calls: Vec::new(),
            first_open: 0,
            events: Events { are_wanted: streams, written: 0 },
        }
    }

    fn name_model(&mut self, reported: Option<&String>) {
        if let Some(model) = reported {
            self.envelope.stamp.model.clone_from(model);
        }
    }

    fn begin(&mut self, out: &mut Writer) {
        if self.events.written == 0 {
            for name in ["response.created", "response.in_progress"] {
                self.events.write(name, out, &|out| self.envelope.write(&[], false, out.key("response")));
            }
        }
    }

    fn add_part(&mut self, part: &Part, out: &mut Writer) {
        let packed = |signs| part.signature.as_ref().map(|signature| carrier::pack(signs, signature));
        match &part.content {
            Content::Text { text } => self.extend(Body::Text, text, out),
            Content::Reasoning { text } => {
                let at = self.open(Body::Reasoning { encrypted_content: None }, out);
                self.append(at, text, out);
            }
            Content::RedactedReasoning => {
                self.open(Body::Reasoning { encrypted_content: packed(Signs::RedactedReasoning) }, out);
                return self.close_finished(out);
            }
            Content::ToolCall(call) => {
                let at = self.open_call(&call.id, &call.name, out);
                self.append(at, &arguments_text(call), out);
            }
            Content::Media(Media {
                kind: MediaKind::Image, source: Source::Data(data), mime_type, ..
            }) => {
                let format = mime_type.as_deref().and_then(|mime_type| mime_type.strip_prefix("image/"));
                self.open(Body::Image { data: data.clone(), format: format.unwrap_or("png").into() }, out);
            }
            Content::Native { protocol: Protocol::OpenAiResponses, block } => {
                self.open(Body::Native(block.clone()), out);
            }
            Content::Media(media) => return self.envelope.left_out.add(media.kind.as_str()),
            Content::Native { protocol, .. } => return self.envelope.left_out.foreign(*protocol),
            Content::ToolResult { .. } => return,
        }
        if let Some(signature) = &part.signature {
            self.sign(signature, out);
        }
    }

    fn open(&mut self, body: Body, out: &mut Writer) -> usize {
        self.begin(out);
        let at = self.items.len();
        if self.items.last().is_some_and(|last| !matches!(last.body, Body::Call(_))) {
            self.close(at - 1, "completed", out);
        }
        let id = format!("{}{OWN_ID}{}_{at}", body.id_prefix(), self.envelope.stamp.id);
        let item =
            Item { id, body, growing: TextBuilder::default(), text: Text::default(), status: Item::OPEN };
        self.events.write_item("response.output_item.added", at, &item, out);
        self.items.push(item);
        at
    }

    fn open_call(&mut self, id: &str, name: &str, out: &mut Writer) -> usize {
        self.calls.push(self.items.len());
        self.open(Body::Call(ToolCallItem::new(id, self.tools.called(name))), out)
    }

    /// Adds to the last item if it is open and of the same kind, else to a new one.
    fn extend(&mut self, body: Body, text: &Text, out: &mut Writer) {
        let goes_on = |last: &Item| {
            last.status == Item::OPEN && std::mem::discriminant(&last.body) == std::mem::discriminant(&body)
        };
        let at =
            if self.items.last().is_some_and(goes_on) { self.items.len() - 1 } else { self.open(body, out) };
        self.append(at, text, out);
    }

    fn append(&mut self, at: usize, text: &Text, out: &mut Writer) {
        let Some(item) = self.items.get_mut(at).filter(|item| item.status == Item::OPEN && !text.is_empty())
        else {
            return;
        };
        let names = item.body.event_names();
        if let Some((added, _)) = names.part.filter(|_| item.growing.is_empty()) {
            self.events.write_part(added, at, item, out);
        }
        item.growing.push(text);
        let piece = match &mut item.body {
            Body::Call(ToolCallItem { input: Some(input), .. }) => &input.push(text),
            _ => text,
        };
        if !piece.is_empty() {
            self.events.write_text(names.delta, at, item, ("delta", piece), out);
        }
    }

    /// Clients keep items in the order that they close, so all that came before closes first.
    fn sign(&mut self, signature: &Signature, out: &mut Writer) {
        if let Some(Item { body: Body::Reasoning { encrypted_content }, status: Item::OPEN, .. }) =
            self.items.last_mut()
        {
            *encrypted_content = Some(carrier::pack(Signs::Reasoning, signature));
        } else {
            self.close_finished(out);
            self.open(
                Body::Reasoning { encrypted_content: Some(carrier::pack(Signs::PreviousItem, signature)) },
                out,
            );
        }
        self.close_finished(out);
    }

    /// What was open when the reply was cut short or refused is marked so.
    fn close_last(&mut self, out: &mut Writer) {
        let status = self.envelope.final_status();
        self.close_all(status, out);
        if let Some(explanation) =
            self.envelope.finish.refusal.as_mut().and_then(|refusal| refusal.explanation.take())
        {
            self.extend(Body::Refusal, &explanation.into(), out);
            self.close_all(status, out);
        }
    }

    fn close_all(&mut self, status: &'static str, out: &mut Writer) {
        for at in 0..self.items.len() {
            self.close(at, status, out);
        }
    }

    /// A signature may come before its call's arguments, which a closed item could not take.
    fn close_finished(&mut self, out: &mut Writer) {
        for at in std::mem::replace(&mut self.first_open, self.items.len())..self.items.len() {
            let awaits_arguments =
                |item: &Item| matches!(item.body, Body::Call(_)) && !is_whole_json(&item.growing);
            if !self.items.get(at).is_some_and(awaits_arguments) {
                self.close(at, "completed", out);
            }
        }
    }

    fn close(&mut self, at: usize, status: &'static str, out: &mut Writer) {
        if self
            .items
            .get(at)
            .is_some_and(|item| matches!(item.body, Body::Call(_)) && item.growing.is_empty())
        {
            self.append(at, &"{}".into(), out);
        }
        let Some(item) = self.items.get_mut(at).filter(|item| item.status == Item::OPEN) else { return };
        item.text = std::mem::take(&mut item.growing).finish();
        item.status = status;
        let names = item.body.event_names();
        if let Body::Call(call) = &mut item.body
            && let Some(input) = call.input.take()
        {
            let (whole, rest) = input.finish();
            item.text = whole;
            if !rest.is_empty() {
                self.events.write_text(names.delta, at, item, ("delta", &rest), out);
            }
        }
        if !item.text.is_empty() {
            self.events.write_text(names.done, at, item, (names.text_key, &item.text), out);
            if let Some((_, done)) = names.part {
                self.events.write_part(done, at, item, out);
            }
        }
        self.events.write_item("response.output_item.done", at, item, out);
    }
}
