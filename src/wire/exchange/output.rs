//! Gives a model the schema of its answer, in the best form that it takes at its vendor.

use std::rc::Rc;

use super::answer::{AnswerReader, FenceFilter, TextFilter};
use super::body::is_openai;
use super::call::ChatCall;
use super::memory::{Fingerprint, SchemaForm};
use crate::catalog::{FormatWithTools, Offering};
use crate::chat::{
    Conversation, Error, Message, Parameters, Part, Protocol, ResponseFormat, Role, Tool, ToolChoice,
};
use crate::json::{Json, Node, encode};
use crate::wire::openai::is_strict_schema;
use crate::wire::schema::{
    AbsentKeys, NullFilter, Target, has_object_root, has_plain_root, narrow, with_root_type,
};
use crate::wire::{ClientRequest, Dropped};

const FORMS: [SchemaForm; 6] = [
    SchemaForm::AsSent,
    SchemaForm::Strict,
    SchemaForm::Loose,
    SchemaForm::Tool,
    SchemaForm::JsonMode,
    SchemaForm::Prompt,
];
const TOOL_NAME: &str = "json";
const TOOL_DESCRIPTION: &str = "Gives your final answer. Its arguments are the answer.";
const INSTRUCTION: &str = "Give your final answer as one JSON value, with no other text and no Markdown, \
    that is valid against this JSON Schema:";

/// A schema, and all that decides which forms can carry it.
pub struct OutputRequest<'a> {
    call: &'a ChatCall,
    protocol: Protocol,
    schema: Json,
    /// It is a gateway client's own, so nothing here checks the answer against it.
    is_clients: bool,
    conversation: Rc<Conversation>,
    /// Forcing a tool would stop the model from thinking, or from searching.
    avoids_forcing: bool,
}

/// A schema in one form.
pub struct Output {
    pub form: SchemaForm,
    /// As it is sent.
    schema: Json,
    tool_name: String,
    /// The schema is written into the prompt.
    is_in_prompt: bool,
    absent_keys: Option<Rc<AbsentKeys>>,
    /// What a client is told, if the provider will not hold the model to all of its schema.
    shortfall: Option<&'static str>,
}

impl<'a> OutputRequest<'a> {
    /// None for a call without a schema, or one whose format is written by hand.
    pub fn of(call: &'a ChatCall, protocol: Protocol, avoids_forcing: &dyn Fn() -> bool) -> Option<Self> {
        let clients = call.input.request().and_then(|request| clients_schema(request));
        let schema = with_root_type(clients.clone().or_else(|| call.schema.clone())?);
        if call.parameters.response_format == Some(ResponseFormat::ModelSpecific) {
            return None;
        }
        // A request that cannot be read can only be forwarded, and then its provider judges it.
        let conversation = call.input.conversation().unwrap_or_else(|_| Rc::default());
        Some(Self {
            call,
            protocol,
            schema,
            is_clients: clients.is_some(),
            conversation,
            avoids_forcing: avoids_forcing(),
        })
    }

    /// The best form from `best` on. None only when a request that is forwarded has none left.
    pub fn choose(&self, best: SchemaForm, forwards: bool) -> Option<Output> {
        // A client that chose JSON mode keeps it, and the route's schema goes into the prompt.
        let chose_json_mode = self.call.input.request().is_some_and(|request| {
            request.protocol == self.protocol
                && request.parameters.response_format == Some(ResponseFormat::Json)
        });
        let best = if chose_json_mode && !self.is_clients { best.max(SchemaForm::JsonMode) } else { best };
        let mut outputs =
            FORMS.into_iter().filter(|form| *form >= best).filter_map(|form| self.in_form(form));
        let is_possible = |output: &Output| match output.form {
            SchemaForm::AsSent => forwards,
            // A forwarded reply cannot be rewritten.
            SchemaForm::Strict | SchemaForm::Loose if forwards => {
                !self.is_clients && output.absent_keys.is_none()
            }
            _ => !forwards,
        };
        outputs.find(is_possible)
    }

    /// Requests that share it are rejected in the same forms.
    pub fn fingerprint(&self) -> Fingerprint {
        let ChatCall { parameters, stream, input, .. } = self.call;
        let parameters = encode(&Parameters { metadata: None, ..parameters.clone() });
        let flags = [*stream, self.avoids_forcing, self.call.forces_tool(), self.is_prefilled()];
        let mut traits = vec![self.schema.raw(), &parameters];
        traits.extend(flags.map(|flag| if flag { "1" } else { "0" }));
        for tool in &self.conversation.tools {
            traits.extend([tool.name.as_str(), tool.parameters.as_ref().map_or("", Json::raw)]);
        }
        if let Some(request) = input.request() {
            traits.push(clients_format(request).raw());
            traits.extend(request.body().members().map(|(key, _)| key.raw()));
        }
        Fingerprint::of(traits)
    }

    fn in_form(&self, form: SchemaForm) -> Option<Output> {
        let offering = self.call.addressee();
        let (capabilities, dialect) = (&offering.capabilities, &offering.vendor.dialect);
        let takes_schema = capabilities.supports_structured_output != Some(false);
        let is_native = takes_schema && dialect.json_schema != Some(false) && takes_format(self.call);
        let has_strict_mode =
            capabilities.strict_output == Some(true) || self.protocol == Protocol::OpenAiResponses;
        let is_object = || has_plain_root(&self.schema);
        let claude =
            Target::Claude { most_optional_keys: capabilities.max_optional_keys.unwrap_or(u32::MAX) };
        let whole = |is_taken: bool| is_taken.then(|| self.output(form, self.schema.clone()));
        match (form, self.protocol) {
            (SchemaForm::AsSent | SchemaForm::Strict | SchemaForm::Loose, _) if !is_native => None,
            (SchemaForm::AsSent, _) if !self.is_clients => None,
            (SchemaForm::AsSent, Protocol::Anthropic) => whole(narrow(&self.schema, claude).is_some()),
            (SchemaForm::AsSent, _) => whole(true),
            (SchemaForm::Strict, Protocol::Gemini) => self.narrowed(form, Target::Gemini),
            (SchemaForm::Strict, _) if self.is_prefilled() => None,
            (SchemaForm::Strict, Protocol::Anthropic | Protocol::Bedrock) => self.narrowed(form, claude),
            (SchemaForm::Strict, _) if has_strict_mode && is_object() => {
                self.narrowed(form, Target::OpenAiStrict)
            }
            (SchemaForm::Strict, _) => None,
            (SchemaForm::Loose, protocol) if !is_openai(protocol) => None,
            (SchemaForm::Loose, _) if has_strict_mode && is_object() => {
                // A schema that qualifies as strict is sent so, and has been tried.
                self.narrowed(form, Target::OpenAiLoose).filter(|output| !is_strict_schema(&output.schema))
            }
            // OpenAI takes only an object at a schema's root. Its imitators take any.
            (SchemaForm::Loose, _) => whole(!has_strict_mode),
            (SchemaForm::Tool, _) => whole(
                capabilities.supports_forced_tools != Some(false)
                    && !(self.avoids_forcing || self.call.forces_tool() || self.is_prefilled())
                    && is_object(),
            ),
            (SchemaForm::JsonMode, protocol) => {
                let has_mode = is_openai(protocol) || (protocol == Protocol::Gemini && takes_schema);
                whole(
                    has_mode
                        && takes_format(self.call)
                        && !self.is_prefilled()
                        && has_object_root(&self.schema),
                )
            }
            (SchemaForm::Prompt, _) => whole(true),
        }
    }

    fn narrowed(&self, form: SchemaForm, target: Target) -> Option<Output> {
        let narrowed = narrow(&self.schema, target)?;
        let mut output = self.output(form, narrowed.schema);
        if narrowed.adds_nulls {
            output.absent_keys = Some(Rc::new(AbsentKeys::of(&self.schema)?));
        }
        if self.is_clients && narrowed.is_relaxed {
            output.shortfall.get_or_insert("schema constraints");
        }
        Some(output)
    }

    fn output(&self, form: SchemaForm, schema: Json) -> Output {
        let mut tool_name = TOOL_NAME.to_owned();
        while self.conversation.tools.iter().any(|tool| tool.name == tool_name) {
            tool_name.push('_');
        }
        let shortfall = (self.is_clients && form >= SchemaForm::Tool).then_some("schema enforcement");
        let is_in_prompt = form > SchemaForm::Tool || (form < SchemaForm::Tool && self.may_hide_schema());
        Output { form, schema, tool_name, is_in_prompt, absent_keys: None, shortfall }
    }

    /// Servers of open models use a schema only to constrain sampling. Those that imitate Messages or Responses
    /// may ignore it altogether, and say nothing.
    fn may_hide_schema(&self) -> bool {
        let Offering { vendor, capabilities, .. } = &**self.call.addressee();
        let is_unknown = vendor.preset.is_none()
            && capabilities.family.is_none()
            && capabilities.supports_structured_output.is_none();
        let is_imitated =
            is_unknown && matches!(self.protocol, Protocol::Anthropic | Protocol::OpenAiResponses);
        vendor.dialect.schema_in_prompt.unwrap_or(is_imitated)
    }

    /// The answer then continues the caller's text, which a format or a tool call cannot do.
    fn is_prefilled(&self) -> bool {
        self.conversation.messages.last().is_some_and(|message| message.role == Role::Assistant)
    }
}

/// Whether the model takes an output format beside this call's tools.
pub fn takes_format(call: &ChatCall) -> bool {
    match call.addressee().capabilities.format_with_tools.unwrap_or(FormatWithTools::Always) {
        FormatWithTools::Always => true,
        FormatWithTools::Unforced => !call.forces_tool(),
        FormatWithTools::Never => !call.input.has_tools(),
    }
}

fn clients_format(request: &ClientRequest) -> Node<'_> {
    let body = request.body();
    match request.protocol {
        Protocol::Anthropic => body.get("output_config").get("format").or(body.get("output_format")),
        Protocol::OpenAiResponses => body.get("text").get("format"),
        _ => body.get("response_format").get("json_schema"),
    }
}

pub fn clients_schema(request: &ClientRequest) -> Option<Json> {
    clients_format(request).get("schema").if_set()?.as_json()
}

impl Output {
    /// The schema for the protocol's own output format.
    pub fn native_schema(&self) -> Option<&Json> {
        matches!(self.form, SchemaForm::Strict | SchemaForm::Loose).then_some(&self.schema)
    }

    /// Writes the tool or the instruction into a request that is translated.
    pub fn apply(
        &self,
        conversation: &mut Rc<Conversation>,
        parameters: &mut Parameters,
        dropped: &mut Dropped,
    ) {
        if let Some(name) = self.shortfall {
            dropped.add(name);
        }
        if self.form >= SchemaForm::Tool {
            parameters.response_format = (self.form == SchemaForm::JsonMode).then_some(ResponseFormat::Json);
        }
        if self.form == SchemaForm::Tool {
            self.add_tool(Rc::make_mut(conversation));
        } else if self.is_in_prompt {
            self.add_instruction(Rc::make_mut(conversation));
        }
    }

    fn add_tool(&self, conversation: &mut Conversation) {
        let offers_others =
            !conversation.tools.is_empty() && conversation.tool_choice != Some(ToolChoice::None);
        conversation.tool_choice =
            Some(if offers_others { ToolChoice::Required } else { ToolChoice::Name(self.tool_name.clone()) });
        conversation.tools.push(Tool {
            name: self.tool_name.clone(),
            description: Some(TOOL_DESCRIPTION.into()),
            parameters: Some(self.schema.clone()),
            strict: None,
            cache: None,
        });
    }

    /// It ends the opening instructions, so that a cached prompt's start stays the same.
    fn add_instruction(&self, conversation: &mut Conversation) {
        let instruction = Part::text(format!("{INSTRUCTION}\n{}", self.schema.raw()));
        let opening = conversation.messages.iter_mut().take_while(|message| message.role == Role::System);
        match opening.last() {
            Some(message) => message.content.push(instruction),
            None => {
                conversation.messages.insert(0, Message { role: Role::System, content: vec![instruction] })
            }
        }
    }

    /// A client's schema may be a slice of its request.
    pub fn detach_schema(&mut self) {
        self.schema = self.schema.detached();
    }

    /// None where the reply's text is the answer as it stands.
    pub fn answer_reader(&self) -> Option<AnswerReader> {
        match (self.form, &self.absent_keys) {
            (SchemaForm::Tool, _) => Some(AnswerReader::of_tool(self.tool_name.clone())),
            (SchemaForm::Prompt, _) => Some(AnswerReader::of_text(TextFilter::Fence(FenceFilter::default()))),
            (_, Some(keys)) => Some(AnswerReader::of_text(TextFilter::Nulls(NullFilter::new(keys.clone())))),
            _ => None,
        }
    }

    /// The best form that is left, if `error` rejects this one.
    pub fn next_form(&self, error: &Error) -> Option<SchemaForm> {
        const OF_FORMAT: &[&str] = &[
            "schema",
            "response_format",
            "response format",
            "responseformat",
            "output_config",
            "outputconfig",
            "output_format",
            "text.format",
            "textformat",
            "grammar",
            "structured",
            "json mode",
            "json_object",
            "mime type",
            "mime_type",
        ];
        const OF_TOOLS: &[&str] = &["tools.", "tools[", "for function", "input_schema", "toolconfig"];
        // Groq reports an answer that its model botched as a rejection.
        if matches!(error.code.as_deref(), Some("json_validate_failed" | "tool_use_failed")) {
            return None;
        }
        let message =
            [error.parameter.as_deref().unwrap_or(""), &error.message].join(" ").to_ascii_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
        let blames_format = says(OF_FORMAT) && !says(OF_TOOLS);
        // Another spelling of the schema helps only if the provider takes the format at all.
        let blames_schema = message.replace("json_schema", "").contains("schema") || says(&["strict"]);
        match self.form {
            SchemaForm::AsSent if blames_format && blames_schema => Some(SchemaForm::Strict),
            SchemaForm::Strict if blames_format && blames_schema => Some(SchemaForm::Loose),
            SchemaForm::AsSent | SchemaForm::Strict | SchemaForm::Loose => {
                blames_format.then_some(SchemaForm::Tool)
            }
            SchemaForm::Tool => says(&["tool", "function", "schema"]).then_some(SchemaForm::JsonMode),
            SchemaForm::JsonMode => blames_format.then_some(SchemaForm::Prompt),
            SchemaForm::Prompt => None,
        }
    }
}
