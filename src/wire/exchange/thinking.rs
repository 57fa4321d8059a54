//! Turning thinking on or off, which OpenAI's models and their imitators each spell differently.

use std::sync::Arc;

use super::body::is_openai;
use super::call::ChatCall;
use super::memory::DialectMemory;
use crate::catalog::{Offering, ProviderSettings, ThinkingMode};
use crate::chat::{Effort, EffortSetting, Error, Parameters, Protocol};
use crate::json::{Node, Writer};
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

/// Whether the model's thinking can be switched, without asking it. None when that is unverified.
pub fn thinking_switchable(offering: &Offering) -> Option<bool> {
    let capabilities = &offering.capabilities;
    let by_type =
        capabilities.thinking_types.as_ref().map(|types| types.iter().any(|kind| kind == "disabled"));
    let by_effort = capabilities.efforts.iter().flatten().any(|effort| *effort <= Effort::Minimal);
    let by_dialect = offering.vendor.protocol == Protocol::OpenAiChat && switches_as_deepseek(offering);
    capabilities.thinking_switchable.or(by_type).or((by_effort || by_dialect).then_some(true))
}

/// One way to turn thinking on or off in a request.
#[derive(Clone, Copy, PartialEq)]
enum Switch {
    /// No switch; the effort is as granted.
    None,
    /// The protocol's codec writes the switch.
    Native,
    Effort(Effort),
    /// DeepSeek's `thinking: {type: "disabled"}`.
    Disabled,
    /// Neither a switch nor an effort.
    Bare,
}

pub struct Thinking {
    mode: Option<ThinkingMode>,
    is_deepseek: bool,
    /// The switches still to try, the current one last.
    switches: Vec<Switch>,
    /// The model is known to be unable to do as asked.
    is_unsupported: bool,
    effort: Option<Effort>,
    memory: Arc<DialectMemory>,
}

impl Thinking {
    pub fn plan(call: &ChatCall, protocol: Protocol, memory: Arc<DialectMemory>) -> Result<Self, Error> {
        let offering = &*call.offering;
        let mode = call.provider.thinking_mode.flatten();
        if mode.is_some() && matches!(call.provider.thinking, Some(Some(_))) {
            return Err(Error::invalid(
                "set `thinking` or `thinkingMode`, not both; null clears one that is set at a lower level",
            ));
        }
        let capabilities = &offering.capabilities;
        let effort = call.parameters.effort_level();
        let is_deepseek = protocol == Protocol::OpenAiChat && switches_as_deepseek(offering);
        let levels = capabilities.efforts.as_deref();
        let thinks_unasked = capabilities.thinks_by_default == Some(true) || effort.is_some();
        let mut is_unsupported = false;
        let switches = match mode {
            None if is_deepseek && effort == Some(Effort::None) => vec![Switch::Disabled],
            // DeepSeek cannot think and be made to call a tool.
            None if is_deepseek && thinks_unasked && call.forces_tool() && own_switch(call).is_none() => {
                is_unsupported = true;
                vec![Switch::Bare, Switch::Disabled]
            }
            None => Vec::new(),
            Some(ThinkingMode::On) if !is_openai(protocol) => vec![Switch::Bare, Switch::Native],
            Some(_) if capabilities.thinking_switchable == Some(false) => {
                is_unsupported = true;
                Vec::new()
            }
            Some(_) if !is_openai(protocol) => vec![Switch::Bare, Switch::Native],
            Some(ThinkingMode::On) if is_deepseek => {
                is_unsupported = call.forces_tool();
                if is_unsupported { vec![Switch::Bare, Switch::Disabled] } else { Vec::new() }
            }
            Some(ThinkingMode::Off) if is_deepseek => vec![Switch::Bare, Switch::Disabled],
            Some(ThinkingMode::On) => {
                let asked = effort.filter(|effort| *effort != Effort::None).unwrap_or(Effort::Medium);
                match nearest_level(asked, levels) {
                    Some(effort) => vec![Switch::Bare, Switch::Effort(effort)],
                    // Its only effort is `none`, so it thinks when it is sent none.
                    None if levels == Some(&[Effort::None]) => Vec::new(),
                    None => vec![Switch::Bare],
                }
            }
            Some(ThinkingMode::Off) if levels.is_some_and(<[_]>::is_empty) => Vec::new(),
            Some(ThinkingMode::Off) => {
                let lowest = levels.and_then(|levels| levels.iter().min());
                let usual = if lowest == Some(&Effort::Minimal) { Effort::Minimal } else { Effort::None };
                let first = memory.lowest_efforts.recall(offering, None).unwrap_or(usual);
                let second = if first == Effort::None { Effort::Minimal } else { Effort::None };
                vec![Switch::Bare, Switch::Effort(second), Switch::Effort(first)]
            }
        };
        let effort = effort.and_then(|asked| match &offering.vendor.dialect.efforts {
            Some(levels) => {
                levels.iter().filter(|level| **level <= asked).max().or(levels.iter().min()).copied()
            }
            None => Some(asked),
        });
        Ok(Self { mode, is_deepseek, switches, is_unsupported, effort, memory })
    }

    /// Whether the model will think in answer to the next request, as far as is known.
    pub fn is_on(&self, call: &ChatCall, protocol: Protocol) -> bool {
        let by_default = call.offering.capabilities.thinks_by_default == Some(true);
        if let Some(written) = own_switch(call) {
            return !written.contains("disabled");
        }
        match (self.switch(), self.effort) {
            (Switch::Native, _) => self.mode == Some(ThinkingMode::On),
            (Switch::Effort(effort), _) => effort != Effort::None,
            (Switch::Disabled, _) => false,
            // To Claude, an effort alone is no call to think.
            (Switch::None, Some(effort)) if is_openai(protocol) => effort != Effort::None,
            (Switch::None | Switch::Bare, _) => by_default || self.mode == Some(ThinkingMode::On),
        }
    }

    /// Whether the model thinks now, and would not if it were made to call a tool.
    pub fn excludes_forced_tools(&self, call: &ChatCall, protocol: Protocol) -> bool {
        (self.is_deepseek || matches!(protocol, Protocol::Anthropic | Protocol::Bedrock))
            && self.is_on(call, protocol)
    }

    /// Thinking was turned off though nobody asked for that.
    pub fn is_overruled(&self) -> bool {
        self.mode.is_none() && self.is_unsupported && self.switch() == Switch::Disabled
    }

    fn switch(&self) -> Switch {
        self.switches.last().copied().unwrap_or(Switch::None)
    }

    pub fn apply(&self, parameters: &mut Parameters, provider: &mut ProviderSettings) {
        let is_on = self.mode == Some(ThinkingMode::On);
        let (effort, mode) = match self.switch() {
            Switch::None => (self.effort, None),
            Switch::Native if is_on => (self.effort.filter(|effort| *effort != Effort::None), self.mode),
            // Claude turns thinking off only up to this effort.
            Switch::Native => (self.effort.map(|effort| effort.min(Effort::High)), self.mode),
            Switch::Effort(effort) => (Some(effort), is_on.then_some(ThinkingMode::On)),
            Switch::Disabled => {
                provider.thinking = Some(Some(Writer::default().raw(r#"{"type":"disabled"}"#).take_json()));
                (None, None)
            }
            Switch::Bare => (None, None),
        };
        parameters.effort = effort.map(EffortSetting);
        provider.thinking_mode = Some(mode);
    }

    /// Moves to the next switch after a rejection with `message`. False when none is left.
    pub fn advance(&mut self, message: &str) -> bool {
        let may_be_the_cause = self.switch() != Switch::Native || message.contains("thinking");
        self.switches.len() > 1 && may_be_the_cause && self.switches.pop().is_some()
    }

    /// `was_sent` is false when the codec found that the model lacks the switch.
    pub fn conclude(
        &self,
        offering: &Offering,
        was_sent: bool,
        reasoning_tokens: Option<u64>,
        saw_reasoning: bool,
    ) -> Option<ThinkingStatus> {
        let mode = self.mode?;
        let switch = self.switch();
        if let (ThinkingMode::Off, Switch::Effort(effort)) = (mode, switch) {
            self.memory.lowest_efforts.learn(offering, None, effort);
        }
        Some(match (mode, reasoning_tokens) {
            _ if self.is_unsupported || switch == Switch::Bare || !was_sent => ThinkingStatus::Unsupported,
            (ThinkingMode::On, _) => ThinkingStatus::Applied,
            _ if saw_reasoning => ThinkingStatus::Ignored,
            _ if self.is_deepseek => ThinkingStatus::Applied,
            (_, Some(1..)) => ThinkingStatus::Ignored,
            (_, None) if switch != Switch::Native => ThinkingStatus::Unknown,
            _ => ThinkingStatus::Applied,
        })
    }
}

/// The `thinking` that the caller wrote by hand.
fn own_switch(call: &ChatCall) -> Option<&str> {
    let clients = call.input.request().and_then(|request| request.body().get("thinking").if_set());
    match &call.provider.thinking {
        Some(Some(thinking)) => Some(thinking.raw()),
        _ if call.provider.thinking_mode.is_some() => None,
        _ => clients.map(Node::raw),
    }
}

/// The highest level that thinks and is not above `asked`, else the lowest that thinks.
fn nearest_level(asked: Effort, levels: Option<&[Effort]>) -> Option<Effort> {
    let Some(levels) = levels else { return Some(asked) };
    let thinking = levels.iter().copied().filter(|level| *level != Effort::None);
    thinking.clone().filter(|level| *level <= asked).max().or(thinking.min())
}
