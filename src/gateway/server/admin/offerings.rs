//! `/admin/offerings`.

use serde::Serialize;

use super::context::Admin;
use crate::select::{OfferingStatus, WINDOW_SECONDS};

/// Each offering's health and share of the traffic, as the process or isolate that answers has seen them.
#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Offerings {
    /// How far back `calls`, `failures` and `share` reach.
    pub window_seconds: u64,
    pub offerings: Vec<OfferingStatus>,
}

pub(super) fn list(admin: Admin) -> Offerings {
    Offerings {
        window_seconds: WINDOW_SECONDS,
        offerings: admin.shared.engine.offerings(admin.runtime.now_ms()),
    }
}
