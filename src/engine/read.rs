//! Reads the library's requests from JSON.

use std::rc::Rc;

use super::instance::Engine;
use super::request::{Input, Request};
use crate::catalog::{Options, Prompt};
use crate::chat::{Conversation, Error, Message};
use crate::json::{Document, Fields, Json, Kind, Node, Problem, Writer};
use crate::prompt::Attachment;

impl Engine {
    /// Reads the library's `run`, `chat`, `stream` or `render` request.
    pub fn read_request(&self, json: String) -> Result<Request, Error> {
        self.read_with(Document::parse(json).map_err(Problem::from)?.root(), &take_chat)
    }

    /// Reads a request whose own keys `take_input` knows.
    pub(super) fn read_with(
        &self,
        object: Node,
        take_input: &dyn Fn(&mut Fields) -> Result<Input, Error>,
    ) -> Result<Request, Error> {
        let mut fields = Fields::new(object)?;
        let input = take_input(&mut fields)?;
        let [prompt, template, model, models, data, template_data] =
            fields.nodes(&["prompt", "template", "model", "models", "data", "templateData"]);
        let request = Request {
            prompt: self.read_prompt(prompt, template)?,
            model: model.optional()?,
            models: models.if_set().map(|list| self.catalog.bindings(list)).transpose()?,
            data: variables(data)?,
            template_data: variables(template_data)?,
            input,
            details: fields.take()?,
            options: Options::take(&mut fields)?,
        };
        fields.finish()?;
        self.catalog.check_options(&request.options)?;
        if request.model.is_some() && request.models.is_some() {
            return Err(Error::invalid("give `model` or `models`, not both"));
        }
        Ok(request)
    }

    fn read_prompt(&self, prompt: Node, template: Node) -> Result<Option<Rc<Prompt>>, Error> {
        if template.is_set() {
            if prompt.is_set() {
                return Err(Error::invalid("give `prompt` or `template`, not both"));
            }
            let spec = Writer::default().object().field("template", template).end_object().take_json();
            let spec = spec.document().map_err(Problem::from)?;
            return Ok(Some(Rc::new(self.catalog.read_prompt(spec.root())?)));
        }
        match prompt.as_str() {
            Some(name) => self.prompt(&name).map(Some),
            None => Ok(prompt.if_set().map(|spec| self.catalog.read_prompt(spec)).transpose()?.map(Rc::new)),
        }
    }
}

/// Template variables: an object, or nothing.
pub fn variables(data: Node) -> Result<Option<Json>, Problem> {
    match data.kind() {
        Kind::Absent | Kind::Null => Ok(None),
        Kind::Object => Ok(data.as_json()),
        _ => Err(Problem::expected(data, "an object of template variables")),
    }
}

fn take_chat(fields: &mut Fields) -> Result<Input, Error> {
    let [messages, tools, tool_choice, parallel_tool_calls, files] =
        fields.nodes(&["messages", "tools", "toolChoice", "parallelToolCalls", "files"]);
    let conversation = Conversation {
        messages: Message::read_list(messages)?,
        tools: tools.optional()?.unwrap_or_default(),
        tool_choice: tool_choice.optional()?,
        parallel_tool_calls: parallel_tool_calls.optional()?,
    };
    let files = files.if_set().map(Attachment::read_list).transpose()?.unwrap_or_default();
    Ok(Input::Chat { conversation: Rc::new(conversation), files: Rc::new(files) })
}
