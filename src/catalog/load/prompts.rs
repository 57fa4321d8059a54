//! Reading prompts and routes.

use std::rc::Rc;

use indexmap::IndexSet;

use serde::Deserialize;

use super::bindings::{self, Listed};
use super::credentials::Attachment;
use super::graph::{Vertex, dependencies_first};
use super::{ensure, entries, is_identifier, items, refuse_repeated_keys};
use crate::catalog::{Catalog, Child, Options, Origin, Prompt, PromptStatus, Template, pattern};
use crate::chat::{ModelKind, Role};
use crate::json::{Fields, Json, Kind, Node, Problem, decode};

/// What a prompt written in place is called when it has no `name`.
const UNNAMED: &str = "inline";

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct RouteFields {
    pub description: Option<String>,
    /// Only `active` ones run. Default: `active`.
    pub status: Option<PromptStatus>,
    /// The only kind of operation that it serves. Default: any.
    pub kind: Option<ModelKind>,
    pub origin: Option<Origin>,
}

#[derive(serde::Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
pub struct MessageSpec {
    /// `system`, `user` or `assistant`.
    pub role: Role,
    pub template: String,
}

/// Another prompt, rendered into a variable.
#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct ChildSpec {
    pub prompt: String,
    /// The variable. Default: the child's key, or in a list the prompt's name.
    pub placeholder: Option<String>,
    /// An object that overlays the run's data, for this child.
    pub data: Option<Json>,
}

/// Where the names in a prompt were written.
struct Places<'d> {
    prompt: Node<'d>,
    models: Vec<Node<'d>>,
    children: Vec<Node<'d>>,
}

/// Reads the shape alone. The bindings are as written: their routes are not expanded yet.
fn read<'d>(name: String, node: Node<'d>, mut fields: Fields<'d>) -> Result<(Prompt, Places<'d>), Problem> {
    let [template, messages, children, models, model] =
        fields.nodes(&["template", "messages", "children", "models", "model"]);
    let RouteFields { description, status, kind, origin } = fields.take()?;
    let options = Options::take(&mut fields)?;
    fields.finish()?;
    ensure(!(model.is_set() && models.is_set()), model, "give `model` or `models`, not both")?;
    ensure(!(template.is_set() && messages.is_set()), messages, "give `template` or `messages`, not both")?;
    let role = node.get("templateRole");
    ensure(!(role.is_set() && messages.is_set()), role, "each of `messages` has its own role; remove this")?;

    let models: Vec<_> = items(models)?.chain(model.if_set()).collect();
    let (children, child_places) = read_children(children)?;
    let prompt = Prompt {
        name,
        description,
        status: status.unwrap_or_default(),
        kind,
        templates: read_templates(template, messages, origin.as_ref())?,
        children,
        bindings: models.iter().copied().map(bindings::read).collect::<Result<_, _>>()?,
        options,
        is_route: false,
        origin,
    };
    Ok((prompt, Places { prompt: node, models, children: child_places }))
}

fn read_templates(lone: Node, messages: Node, origin: Option<&Origin>) -> Result<Vec<Template>, Problem> {
    let template =
        |role, source, key: &str| Template { role, source, origin: origin.and_then(|origin| origin.of(key)) };
    let message = "expected text; in YAML, put a template that starts with `{{` in quotes";
    ensure(lone.kind() != Kind::Object, lone, message)?;
    let mut templates = Vec::from_iter(lone.optional()?.map(|source| template(None, source, "template")));
    for (index, message) in items(messages)?.enumerate() {
        let MessageSpec { role, template: source } = decode(message)?;
        ensure(role != Role::Tool, message.get("role"), "expected `system`, `user` or `assistant`")?;
        templates.push(template(Some(role), source, &format!("messages[{index}]")));
    }
    ensure(!(messages.is_set() && templates.is_empty()), messages, "expected at least one message")?;
    Ok(templates)
}

/// Children are an object by placeholder, or a list.
fn read_children(node: Node<'_>) -> Result<(Vec<Child>, Vec<Node<'_>>), Problem> {
    let written: Vec<_> = match node.kind() {
        Kind::Array => node.items().map(|item| (None, item)).collect(),
        _ => entries(node)?.into_iter().map(|(key, value)| (Some(key), value)).collect(),
    };
    let (mut children, mut places, mut taken) = (Vec::new(), Vec::new(), IndexSet::new());
    for (key, entry) in written {
        let spec = match entry.as_string() {
            Some(prompt) => ChildSpec { prompt, placeholder: None, data: None },
            None => decode(entry)?,
        };
        let message = "the key already names the placeholder; remove this";
        ensure(key.is_none() || spec.placeholder.is_none(), entry.get("placeholder"), message)?;
        let data = entry.get("data");
        ensure(!data.is_set() || data.kind() == Kind::Object, data, "expected an object")?;
        let placeholder = key.or(spec.placeholder).unwrap_or_else(|| spec.prompt.clone());
        let message = "a template could not print this placeholder; name it with letters, digits and `_`";
        ensure(is_identifier(&placeholder), entry, message)?;
        ensure(taken.insert(placeholder.clone()), entry, "another child has this placeholder; rename one")?;
        children.push(Child { placeholder, prompt: spec.prompt, data: spec.data });
        places.push(entry.get("prompt").or(entry));
    }
    Ok((children, places))
}

impl Catalog {
    /// Reads a prompt written in place. It may have a `name`, for records and errors.
    pub fn read_prompt(&self, spec: Node) -> Result<Prompt, Problem> {
        refuse_repeated_keys(spec)?;
        let mut fields = Fields::new(spec)?;
        let [name] = fields.nodes(&["name"]);
        let (prompt, places) = read(name.optional()?.unwrap_or_else(|| UNNAMED.into()), spec, fields)?;
        self.check_names(&prompt, &places)?;
        let listed =
            Listed { owner: None, kind: prompt.kind, bindings: &prompt.bindings, entries: &places.models };
        Ok(Prompt { bindings: self.resolve_for_request(&listed)?, ..prompt })
    }

    pub(super) fn add_prompts<'d>(
        &mut self,
        routes: Node<'d>,
        prompts: Node<'d>,
        models: Node<'d>,
        attachments: &mut Vec<Attachment<'d>>,
    ) -> Result<(), Problem> {
        let mut all_places = Vec::new();
        for (section, is_route) in [(routes, true), (prompts, false)] {
            for (name, node) in entries(section)? {
                ensure(!self.prompts.contains_key(&name), node, "a route has this name too; rename one")?;
                if is_route {
                    pattern::check(&name).map_err(|why| Problem::at(node, why))?;
                }
                for text in ["template", "messages", "children"].map(|key| node.get(key)) {
                    ensure(
                        !(is_route && text.is_set()),
                        text,
                        "a route has no template; move it under `prompts`",
                    )?;
                }
                let (prompt, places) = read(name.clone(), node, Fields::new(node)?)?;
                self.prompts.insert(name, Rc::new(Prompt { is_route, ..prompt }));
                all_places.push(places);
            }
        }
        for (prompt, places) in self.prompts.values().zip(&all_places) {
            self.check_names(prompt, places)?;
        }
        dependencies_first(&self.composition_graph(&all_places), "these prompts' children")?;
        self.mutual_fallbacks = self.find_mutual_fallbacks();
        let graph = self.selection_graph(&all_places, models)?;
        for index in dependencies_first(&graph, "the models that these choose")? {
            let (Some((name, prompt)), Some(places)) = (self.prompts.get_index(index), all_places.get(index))
            else {
                continue;
            };
            let listed = Listed {
                owner: Some(name),
                kind: prompt.kind,
                bindings: &prompt.bindings,
                entries: &places.models,
            };
            let bindings = self.resolve(&listed, attachments)?;
            if let Some(prompt) =
                self.prompts.get_index_mut(index).and_then(|(_, prompt)| Rc::get_mut(prompt))
            {
                prompt.bindings = bindings;
            }
        }
        Ok(())
    }

    fn check_names(&self, prompt: &Prompt, places: &Places) -> Result<(), Problem> {
        for (child, place) in prompt.children.iter().zip(&places.children) {
            self.check_prompt_name(&child.prompt).map_err(|why| Problem::at(*place, why))?;
        }
        self.check_written_options(&prompt.options, places.prompt)
    }

    fn edge_to_prompt<'d>(&self, place: Node<'d>) -> Option<(usize, Node<'d>)> {
        Some((self.prompts.get_index_of(&*place.as_str()?)?, place))
    }

    fn composition_graph<'d>(&self, all_places: &[Places<'d>]) -> Vec<Vertex<'_, 'd>> {
        let edge = |place: &Node<'d>| self.edge_to_prompt(*place);
        let prompts = self.prompts.keys().zip(all_places);
        prompts
            .map(|(name, places)| Vertex { name, edges: places.children.iter().filter_map(edge).collect() })
            .collect()
    }

    /// Everything that is followed to find a model. The prompts come first, then the models.
    fn selection_graph<'d>(
        &self,
        all_places: &[Places<'d>],
        models: Node<'d>,
    ) -> Result<Vec<Vertex<'_, 'd>>, Problem> {
        let to_route_or_model = |place: Node<'d>, owner: &str| {
            let name = place.as_str()?;
            match self.route_in_list(&name, Some(owner)) {
                Some(_) => self.edge_to_prompt(place),
                None => Some((self.prompts.len() + self.models.get_index_of(&*name)?, place)),
            }
        };
        let mut graph = Vec::new();
        for (name, places) in self.prompts.keys().zip(all_places) {
            let listed = places.models.iter().map(|entry| entry.get("model").or(*entry));
            let mut edges: Vec<_> = listed.filter_map(|place| to_route_or_model(place, name)).collect();
            // Only a fallback's models are taken, so two models may each be the other's.
            let is_model = |place: &Node| place.as_str().is_some_and(|name| self.model(&name).is_ok());
            let fallbacks = places.prompt.get("refusalFallbacks").items().filter(|place| !is_model(place));
            edges.extend(fallbacks.filter_map(|place| to_route_or_model(place, name)));
            edges.extend(self.edge_to_prompt(places.prompt.get("modelSelectionPrompt")));
            graph.push(Vertex { name, edges });
        }
        for (name, (_, node)) in self.models.keys().zip(models.members()) {
            let mut edges = Vec::new();
            for place in
                [node].into_iter().chain(node.get("offerings").items()).map(|it| it.get("backingPrompt"))
            {
                if let Some(backing) = place.as_str() {
                    self.check_backing(&backing).map_err(|why| Problem::at(place, why))?;
                    edges.extend(self.edge_to_prompt(place));
                }
            }
            graph.push(Vertex { name, edges });
        }
        Ok(graph)
    }

    fn check_backing(&self, name: &str) -> Result<(), String> {
        match self.prompts.get(name).map(|prompt| prompt.kind.unwrap_or_default()) {
            Some(ModelKind::Chat) => Ok(()),
            Some(kind) => Err(format!("`{name}` is of kind `{kind}`, and `chat` is needed here")),
            None if name.contains('/') || self.models.contains_key(name) => {
                self.check_kind(name, Some(ModelKind::Chat))
            }
            None => self.check_prompt_name(name),
        }
    }
}
