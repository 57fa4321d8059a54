//! Weights, by which offerings, bindings and credentials share traffic.

use serde::Deserialize;

/// A share of the traffic, relative to the others' weights. At 0 it is called only when they cannot be.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
#[serde(try_from = "f64")]
pub struct Weight(pub f64);

impl TryFrom<f64> for Weight {
    type Error = &'static str;

    fn try_from(weight: f64) -> Result<Self, Self::Error> {
        if weight >= 0.0 && weight.is_finite() {
            Ok(Self(weight))
        } else {
            Err("expected a number, 0 or more")
        }
    }
}

/// One member's part in a group that shares traffic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share {
    /// The same for all who share.
    pub group: u64,
    /// A hash of the member's name, which stays the same when the catalog changes around it.
    pub member: u64,
    pub weight: Weight,
}
