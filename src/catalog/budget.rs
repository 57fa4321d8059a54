//! A budget's terms, as the catalog and the gateway's admin routes take them.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::chat::Money;
use crate::json::{Node, Problem, decode};
use crate::limits::ALERT_THRESHOLDS;

#[derive(Clone, Debug)]
pub struct Budget {
    pub name: String,
    pub ceiling: Money,
    pub period: Period,
    /// Per agent and period.
    pub agent_tokens: Option<u64>,
    /// Each call reserves its worst case.
    pub strict: bool,
    /// Shares of the ceiling.
    pub alert_at: Vec<f64>,
}

words! {
    /// When a budget starts afresh. Days and months are those of UTC.
    #[derive(Default)]
    pub enum Period { #[default] Total = "total", Day = "day", Month = "month" }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct BudgetSpec {
    /// The most that may be spent in one period.
    pub ceiling_usd: Money,
    /// Default: `total`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<Period>,
    /// The most tokens that each agent may use in one period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_tokens: Option<u64>,
    /// Reserves the most that each call can cost, so that the ceiling is never passed. Default: off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strict: Option<bool>,
    /// Shares of the ceiling, such as 0.8 and 1, at which the gateway raises an alert.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert_at: Option<Vec<f64>>,
}

impl BudgetSpec {
    pub fn read(node: Node) -> Result<Self, Problem> {
        let spec: Self = decode(node)?;
        if spec.ceiling_usd == Money::ZERO {
            return Err(Problem::at(node.get("ceilingUsd"), "a ceiling must be above zero"));
        }
        if spec.agent_tokens == Some(0) {
            return Err(Problem::at(node.get("agentTokens"), "expected 1 or more"));
        }
        let places = node.get("alertAt");
        if places.items().count() > ALERT_THRESHOLDS {
            return Err(Problem::at(places, format!("expected at most {ALERT_THRESHOLDS} thresholds")));
        }
        for (&share, place) in spec.alert_at.iter().flatten().zip(places.items()) {
            if share <= 0.0 || share > 1.0 {
                return Err(Problem::expected(
                    place,
                    "a share of the ceiling, above 0 and at most 1, such as 0.8",
                ));
            }
        }
        Ok(spec)
    }

    pub fn named(&self, name: &str) -> Rc<Budget> {
        Rc::new(Budget {
            name: name.into(),
            ceiling: self.ceiling_usd,
            period: self.period.unwrap_or_default(),
            agent_tokens: self.agent_tokens,
            strict: self.strict.unwrap_or(false),
            alert_at: self.alert_at.clone().unwrap_or_default(),
        })
    }
}
