//! Turning thinking on or off, which OpenAI's models and their imitators each spell differently.

use std::cell::RefCell;
use std::rc::Rc;

use super::ChatCall;
use super::body::is_openai;
use super::plan::is_forced;
use crate::catalog::{Offering, ProviderSettings, ThinkingMode};
use crate::chat::{Effort, EffortSetting, Error, Parameters, Protocol};
use crate::json::Writer;
use crate::wire::families::switches_as_deepseek;

words! {
    /// What came of `thinkingMode`.
    pub enum ThinkingStatus {
        Applied = "applied",
        /// It was turned off, but the model reasoned anyway.
        Ignored = "ignored",
        /// The model answered only without the switch.
        Unsupported = "unsupported",
        /// It was turned off, and the provider does not say whether the model reasoned.
        Unknown = "unknown",
    }
}

/// The effort that last turned each model's thinking off, by vendor and model.
#[derive(Default)]
pub struct DialectMemory(RefCell<Vec<(String, String, Effort)>>);

impl DialectMemory {
    const MOST_MODELS: usize = 256;

    fn recall(&self, offering: &Offering) -> Option<Effort> {
        let is_its = |(vendor, model, _): &&(String, String, Effort)| {
            *vendor == offering.vendor.name && *model == offering.api_name
        };
        self.0.borrow().iter().rev().find(is_its).map(|(.., effort)| *effort)
    }

    fn learn(&self, offering: &Offering, effort: Effort) {
        if self.recall(offering) != Some(effort) {
            let mut known = self.0.borrow_mut();
            if known.len() >= Self::MOST_MODELS {
                known.remove(0);
            }
            known.push((offering.vendor.name.clone(), offering.api_name.clone(), effort));
        }
    }
}

/// Whether the model's thinking can be switched, without asking it. None when that is unverified.
pub fn thinking_switchable(offering: &Offering) -> Option<bool> {
    let capabilities = &offering.capabilities;
    let by_type =
        capabilities.thinking_types.as_ref().map(|types| types.iter().any(|kind| kind == "disabled"));
    let by_effort = capabilities.efforts.iter().flatten().any(|effort| *effort <= Effort::Minimal);
    let by_dialect = offering.vendor.protocol == Protocol::OpenAiChat && switches_as_deepseek(offering);
    capabilities.thinking_switchable.or(by_type).or((by_effort || by_dialect).then_some(true))
}

/// One way to write a request.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// No switch; the effort is as granted.
    Unswitched,
    /// The protocol's codec writes the switch.
    Native,
    Effort(Effort),
    /// DeepSeek's `thinking: {type: "disabled"}`.
    Disabled,
    /// Neither a switch nor an effort.
    Plain,
}

pub struct Thinking {
    mode: Option<ThinkingMode>,
    is_deepseek: bool,
    /// The shapes still to try, the current one last.
    shapes: Vec<Shape>,
    /// Every shape is known to fall short of the mode.
    is_hopeless: bool,
    effort: Option<Effort>,
    memory: Rc<DialectMemory>,
}

impl Thinking {
    pub fn plan(call: &ChatCall, protocol: Protocol, memory: Rc<DialectMemory>) -> Result<Self, Error> {
        let (offering, mode) = (&*call.offering, call.provider.thinking_mode.flatten());
        if mode.is_some() && matches!(call.provider.thinking, Some(Some(_))) {
            return Err(Error::invalid(
                "set `thinking` or `thinkingMode`, not both; null clears one that is set at a lower level",
            ));
        }
        let effort = call.parameters.effort_level();
        let is_deepseek = (mode.is_some() || effort.is_some())
            && protocol == Protocol::OpenAiChat
            && switches_as_deepseek(offering);
        let never_reasons = offering.capabilities.efforts.as_ref().is_some_and(Vec::is_empty);
        let mut is_hopeless = false;
        let shapes = match mode {
            None if is_deepseek && effort == Some(Effort::None) => vec![Shape::Disabled],
            None => Vec::new(),
            Some(ThinkingMode::On) if !is_openai(protocol) => vec![Shape::Plain, Shape::Native],
            Some(_) if offering.capabilities.thinking_switchable == Some(false) => {
                is_hopeless = true;
                Vec::new()
            }
            Some(_) if !is_openai(protocol) => vec![Shape::Plain, Shape::Native],
            Some(ThinkingMode::On) if is_deepseek => {
                is_hopeless = call.input.conversation().is_ok_and(|conversation| is_forced(&conversation));
                if is_hopeless { vec![Shape::Plain, Shape::Disabled] } else { Vec::new() }
            }
            Some(ThinkingMode::Off) if is_deepseek => vec![Shape::Plain, Shape::Disabled],
            Some(ThinkingMode::On) if never_reasons => vec![Shape::Plain],
            Some(ThinkingMode::On) => {
                vec![
                    Shape::Plain,
                    Shape::Effort(effort.filter(|effort| *effort != Effort::None).unwrap_or(Effort::Medium)),
                ]
            }
            Some(ThinkingMode::Off) => {
                let lowest = offering.capabilities.efforts.iter().flatten().min();
                let usual = if lowest == Some(&Effort::Minimal) { Effort::Minimal } else { Effort::None };
                let first = memory.recall(offering).unwrap_or(usual);
                let second = if first == Effort::None { Effort::Minimal } else { Effort::None };
                vec![Shape::Plain, Shape::Effort(second), Shape::Effort(first)]
            }
        };
        let effort = match (&offering.vendor.dialect.efforts, effort) {
            (Some(levels), Some(asked)) => {
                levels.iter().filter(|level| **level <= asked).max().or(levels.iter().min()).copied()
            }
            _ => effort,
        };
        Ok(Self { mode, is_deepseek, shapes, is_hopeless, effort, memory })
    }

    pub fn mode(&self) -> Option<ThinkingMode> {
        self.mode
    }

    fn shape(&self) -> Shape {
        self.shapes.last().copied().unwrap_or(Shape::Unswitched)
    }

    pub fn apply(&self, parameters: &mut Parameters, provider: &mut ProviderSettings) {
        let is_on = self.mode == Some(ThinkingMode::On);
        let (effort, mode) = match self.shape() {
            Shape::Unswitched => (self.effort, None),
            Shape::Native if is_on => (self.effort.filter(|effort| *effort != Effort::None), self.mode),
            // Claude turns thinking off only up to this effort.
            Shape::Native => (self.effort.map(|effort| effort.min(Effort::High)), self.mode),
            Shape::Effort(effort) => (Some(effort), self.mode.filter(|_| is_on)),
            Shape::Disabled => {
                provider.thinking = Some(Some(Writer::default().raw(r#"{"type":"disabled"}"#).take_json()));
                (None, None)
            }
            Shape::Plain => (None, None),
        };
        (parameters.effort, provider.thinking_mode) = (effort.map(EffortSetting), Some(mode));
    }

    /// Moves to the next shape after a rejection with `message`. False when none is left.
    pub fn advance(&mut self, message: &str) -> bool {
        let may_be_the_cause = self.shape() != Shape::Native || message.contains("thinking");
        self.shapes.len() > 1 && may_be_the_cause && self.shapes.pop().is_some()
    }

    /// `was_sent` is false when the codec found that the model lacks the switch.
    pub fn conclude(
        &self,
        offering: &Offering,
        was_sent: bool,
        reasoning_tokens: Option<u64>,
        saw_reasoning: bool,
    ) -> Option<ThinkingStatus> {
        let (mode, shape) = (self.mode?, self.shape());
        if let (ThinkingMode::Off, Shape::Effort(effort)) = (mode, shape) {
            self.memory.learn(offering, effort);
        }
        Some(match (mode, reasoning_tokens) {
            _ if self.is_hopeless || shape == Shape::Plain || !was_sent => ThinkingStatus::Unsupported,
            (ThinkingMode::On, _) => ThinkingStatus::Applied,
            _ if saw_reasoning => ThinkingStatus::Ignored,
            _ if self.is_deepseek => ThinkingStatus::Applied,
            (_, Some(1..)) => ThinkingStatus::Ignored,
            (_, None) if shape != Shape::Native => ThinkingStatus::Unknown,
            _ => ThinkingStatus::Applied,
        })
    }
}
