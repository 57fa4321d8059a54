//! Reading models and their offerings.

use std::cmp::Reverse;
use std::rc::Rc;

use serde::Deserialize;

use super::credentials::Attachment;
use super::options::{check_price, require};
use super::{ensure, entries, inside, items};
use crate::catalog::builtin::Facts;
use crate::catalog::index::check_api_name;
use crate::catalog::{Capabilities, Catalog, Model, Offering, Price, Vendor, Weight};
use crate::chat::ModelKind;
use crate::json::{Document, Fields, Node, Problem, Writer};

/// The vendor of a model that a prompt plays and that names none.
const PROMPT_VENDOR: &str = "prompt";

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct ModelFields {
    /// Default: what the built-in table says of its first known offering, else `chat`.
    pub kind: Option<ModelKind>,
    /// Higher is stronger. Default: 0.
    pub power_rank: Option<i32>,
    /// A note for readers.
    #[allow(dead_code, reason = "it is for whoever reads the catalog")]
    pub description: Option<String>,
}

layered! {
    /// Where a model is served. What an offering leaves out comes from its model.
    pub struct Serving {
        pub vendor: Option<String>,
        /// The vendor's name for the model. Default: the catalog's.
        pub api_name: Option<String>,
        /// A host's driver, by name, that is called instead of HTTP.
        pub driver: Option<String>,
        /// The chat prompt, route or model that plays this decision or rerank model.
        pub backing_prompt: Option<String>,
        /// Default: the built-in price.
        pub price: Option<Rc<Price>>,
        /// Ids from the catalog's `credentials`.
        pub credentials: Option<Vec<String>>,
        /// Once it has used this many tokens in a minute, other candidates are called first.
        pub tokens_per_minute: Option<u64>,
        /// Default: on.
        pub active: Option<bool>,
    }
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct OfferingFields {
    /// Highest first. Default: 0.
    pub priority: Option<i32>,
    /// Offerings with a weight and equal priority share the traffic.
    pub weight: Option<Weight>,
    /// The vendor made the model and does not serve it, so it is never called.
    pub developer_only: Option<bool>,
}

/// An offering as it was written, with what its model adds.
struct Draft<'d> {
    node: Node<'d>,
    own: OfferingFields,
    serving: Serving,
    capabilities: Capabilities,
}

impl<'d> Draft<'d> {
    fn finish(node: Node<'d>, mut fields: Fields, own: OfferingFields) -> Result<Self, Problem> {
        let (serving, capabilities): (Serving, _) = (fields.take()?, fields.take()?);
        fields.finish()?;
        if let Some(price) = &serving.price {
            check_price(price).map_err(|why| Problem::at(node.get("price"), why))?;
        }
        ensure(serving.tokens_per_minute != Some(0), node.get("tokensPerMinute"), "expected 1 or more")?;
        check_capabilities(&capabilities).map_err(|problem| inside(node, problem))?;
        Ok(Self { node, own, serving, capabilities })
    }

    fn read_offering(node: Node<'d>, model: &Self) -> Result<Self, Problem> {
        let mut fields = Fields::new(node)?;
        let own = fields.take()?;
        let mut draft = Self::finish(node, fields, own)?;
        draft.serving.fill_from(&model.serving);
        draft.capabilities.fill_from(&model.capabilities);
        Ok(draft)
    }
}

fn check_capabilities(capabilities: &Capabilities) -> Result<(), Problem> {
    require(capabilities.max_input_tokens != Some(0), "maxInputTokens", "expected 1 or more")?;
    require(capabilities.max_output_tokens != Some(0), "maxOutputTokens", "expected 1 or more")?;
    require(capabilities.max_questions_per_call != Some(0), "maxQuestionsPerCall", "expected 1 or more")?;
    let are_types = capabilities.mime_types.iter().flatten().all(|mime| mime.contains('/'));
    require(are_types, "mimeTypes", "expected MIME types, such as `image/*` or `application/pdf`")
}

impl Catalog {
    pub(super) fn add_models<'d>(
        &mut self,
        section: Node<'d>,
        vendors: Node,
        attachments: &mut Vec<Attachment<'d>>,
    ) -> Result<(), Problem> {
        for (name, node) in entries(section)? {
            let model = self.read_model(&name, node, vendors, attachments)?;
            self.models.insert(name, Rc::new(model));
        }
        Ok(())
    }

    fn read_model<'d>(
        &mut self,
        name: &str,
        node: Node<'d>,
        vendors: Node,
        attachments: &mut Vec<Attachment<'d>>,
    ) -> Result<Model, Problem> {
        let mut fields = Fields::new(node)?;
        let [listed] = fields.nodes(&["offerings"]);
        let ModelFields { kind, power_rank, .. } = fields.take()?;
        let base = Draft::finish(node, fields, OfferingFields::default())?;
        let is_active = base.serving.active != Some(false);
        let mut drafts =
            items(listed)?.map(|item| Draft::read_offering(item, &base)).collect::<Result<Vec<_>, _>>()?;
        if drafts.is_empty() {
            drafts.push(base);
        }

        let mut known_kind = kind;
        let mut offerings = Vec::new();
        for Draft { node: offering_node, own, serving, capabilities } in drafts {
            if own.developer_only == Some(true) {
                continue;
            }
            let place = |key| offering_node.get(key).or(node.get(key)).or(offering_node);
            let vendor = self.vendor_of(&serving, vendors, place("vendor"))?;
            let api_name = serving.api_name.unwrap_or_else(|| name.into());
            check_api_name(&api_name).map_err(|why| Problem::at(place("apiName"), why))?;
            attachments.extend(Attachment::all(place("credentials"), [&*vendor].into_iter()));
            let can_be_played = matches!(kind, Some(ModelKind::Decision | ModelKind::Rerank));
            let message = "only a model with `kind: decision` or `kind: rerank` can be played by a prompt";
            ensure(can_be_played || serving.backing_prompt.is_none(), place("backingPrompt"), message)?;

            let written = Facts { kind, price: serving.price, capabilities };
            if serving.backing_prompt.is_none() {
                self.described
                    .entry([&vendor.name, "/", &api_name].concat())
                    .or_default()
                    .fill_from(&written);
            }
            let vendor = vendor.serving(&api_name);
            let facts = self.complete(written, &vendor, &api_name);
            known_kind = known_kind.or(facts.kind);
            if is_active && serving.active != Some(false) {
                offerings.push(Offering {
                    model: name.into(),
                    kind: ModelKind::default(),
                    power_rank: power_rank.unwrap_or(0),
                    vendor,
                    api_name,
                    priority: own.priority.unwrap_or(0),
                    weight: own.weight,
                    tokens_per_minute: serving.tokens_per_minute,
                    credentials: serving.credentials.unwrap_or_default(),
                    price: facts.price,
                    capabilities: facts.capabilities,
                    backing_prompt: serving.backing_prompt,
                });
            } else {
                self.switched_off.insert((name.into(), vendor.name.clone()));
            }
        }
        let kind = known_kind.unwrap_or_default();
        let mut offerings: Vec<_> =
            offerings.into_iter().map(|offering| Rc::new(Offering { kind, ..offering })).collect();
        offerings.sort_by_key(|offering| Reverse(offering.priority));
        Ok(Model {
            name: name.into(),
            kind,
            kind_is_known: true,
            power_rank: power_rank.unwrap_or(0),
            offerings,
        })
    }

    fn vendor_of(&self, serving: &Serving, vendors: Node, place: Node) -> Result<Rc<Vendor>, Problem> {
        let driver = serving.driver.as_deref();
        let Some(name) = &serving.vendor else {
            let own = driver.or(serving.backing_prompt.as_ref().map(|_| PROMPT_VENDOR));
            let message =
                "nothing serves this model; give it a `vendor`, `offerings`, a `driver` or a `backingPrompt`";
            let name = own.ok_or_else(|| Problem::at(place, message))?;
            let spec = Document::parse(Writer::default().object().field("driver", name).end_object().take())?;
            let vendor = Vendor::read(name, spec.root()).map_err(|problem| inside(place, problem))?;
            return Ok(Rc::new(Vendor { driver: serving.driver.clone(), ..vendor }));
        };
        let vendor = self.vendors.get(name).ok_or_else(|| Problem::at(place, self.unknown_vendor(name)))?;
        if driver.is_none() && serving.backing_prompt.is_none() {
            return Ok(vendor.clone());
        }
        let driver = driver.map(str::to_owned).or_else(|| vendor.driver.clone());
        Ok(Rc::new(Vendor { driver, keyless: true, ..Vendor::read(name, vendors.get(name))? }))
    }
}
