//! How much effort a request is granted.

use serde::{Deserialize, Serialize};

use crate::catalog::EffortPolicy;
use crate::chat::Effort;

words! {
    pub enum EffortReason {
        AgentCeiling = "agent_ceiling",
        GlobalCeiling = "global_ceiling",
        JustificationRequired = "justification_required",
    }
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct EffortQuery {
    pub requested: Option<Effort>,
    pub justification: Option<String>,
    pub agent_id: Option<String>,
    /// The ceiling on a gateway client's key.
    pub agent_ceiling: Option<Effort>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct EffortGrant {
    pub granted: Effort,
    #[serde(default)]
    pub downgraded: bool,
    pub reason: Option<EffortReason>,
}

impl EffortQuery {
    /// None when nothing was asked for. A ceiling alone adds no effort, which could turn thinking on.
    pub fn grant(&self, policy: Option<&EffortPolicy>) -> Option<EffortGrant> {
        let no_policy = EffortPolicy::default();
        let policy = policy.unwrap_or(&no_policy);
        let asked = self.requested.or(policy.default)?;
        let mut grant = EffortGrant { granted: asked, downgraded: false, reason: None };
        grant.lower_to(self.agent_ceiling, EffortReason::AgentCeiling);
        grant.lower_to(self.listed_ceiling(policy), EffortReason::AgentCeiling);
        grant.lower_to(policy.ceiling, EffortReason::GlobalCeiling);
        if self.justification.as_deref().is_none_or(|reason| reason.trim().is_empty()) {
            let beneath = |level: Effort| {
                Effort::ALL.iter().copied().rfind(|lower| *lower < level).unwrap_or(level).max(Effort::Low)
            };
            grant.lower_to(policy.require_justification_at.map(beneath), EffortReason::JustificationRequired);
        }
        Some(grant)
    }

    fn listed_ceiling(&self, policy: &EffortPolicy) -> Option<Effort> {
        let (agent, ceilings) = self.agent_id.as_ref().zip(policy.agent_ceilings.as_ref())?;
        let by_prefix = ceilings
            .iter()
            .filter(|(pattern, _)| pattern.strip_suffix('*').is_some_and(|prefix| agent.starts_with(prefix)))
            .max_by_key(|(pattern, _)| pattern.len());
        ceilings.get(agent).or(by_prefix.map(|(_, ceiling)| ceiling)).copied()
    }
}

impl EffortGrant {
    fn lower_to(&mut self, ceiling: Option<Effort>, reason: EffortReason) {
        if let Some(granted) = ceiling.filter(|ceiling| *ceiling < self.granted) {
            *self = Self { granted, downgraded: true, reason: Some(reason) };
        }
    }
}

/// The highest of `levels` that is not above `effort`. Where every level is above it, the lowest:
/// leaving effort out would let the model think harder still.
pub fn supported_effort(effort: Effort, levels: Option<&[Effort]>) -> Option<Effort> {
    let Some(levels) = levels else { return Some(effort) };
    let levels = levels.iter().copied();
    let thinks = |level: &Effort| *level != Effort::None || effort == Effort::None;
    levels.clone().filter(thinks).filter(|level| *level <= effort).max().or(levels.filter(thinks).min())
}
