//! The messages between a caller and an object. They are plain data: a host may pass them as they are, or
//! as JSON if the object lives elsewhere.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::alerts::{ClaimAlerts, ClaimedAlert, ForgetAlerts, NoteAlertSent, RaiseAlert};
use super::budgets::{DeleteBudget, Deletion, FindBudget, ListBudgets, PutBudget};
use super::cache::{EndClaim, FindAnswer, Found, RenewClaim};
use super::keys::{
    AddKey, FindKey, GetTagSecret, ListKeys, ListOrphanedKeys, StoredKey, UpdateKey, UpdatedKey,
};
use super::ledger::{GetStatus, Renew, Reserve, Reset, Settle};
use super::periods::{ListPeriods, PeriodSpend};
use super::probe::{IsInUse, Open, TestWrite};
use super::rate::{CountRequest, EndRequest, RateDecision, RenewRequest};
use super::records::{
    Entry, GetPart, GetRun, GetStats, Hit, Load, NoteShardCount, Save, Search, StatsGroup, Tidy,
};
use super::schema::Role;
use crate::catalog::BudgetSpec;
use crate::govern::{Admission, BudgetStatus};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ObjectId {
    Budget(String),
    /// The issued keys, the budgets that were made through the admin routes, and the alerts of all budgets.
    Keys,
    /// The limits of the key with this id.
    Rate(String),
    /// A shard of the runs, audit events and stats.
    Records(u32),
    /// A shard of the response cache.
    Cache(u32),
    /// Takes the readiness check's test writes.
    Probe,
}

/// Hosts find an object's data by this name, so it must never change.
impl fmt::Display for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Budget(name) => write!(out, "budget:{name}"),
            Self::Keys => out.write_str("keys"),
            Self::Rate(key_id) => write!(out, "rate:{key_id}"),
            Self::Records(shard) => write!(out, "records:{shard}"),
            Self::Cache(shard) => write!(out, "cache:{shard}"),
            Self::Probe => out.write_str("probe"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StateCall {
    pub request: StateRequest,
    /// The caller has seen this object in use, so an empty database means that its data was lost.
    pub expects_data: bool,
}

/// A request, tied to the type of its answer.
pub trait StateOperation: Into<StateRequest> {
    type Output: 'static;

    /// None if the response is to another kind of request.
    fn output(response: StateResponse) -> Option<Self::Output>;
}

macro_rules! operations {
    ($($operation:ident -> $output:ty,)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub enum StateRequest { $($operation($operation),)* }

        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub enum StateResponse { $($operation($output),)* }

        impl StateRequest {
            pub fn name(&self) -> &'static str {
                match self { $(Self::$operation(_) => stringify!($operation),)* }
            }
        }

        $(
            impl From<$operation> for StateRequest {
                fn from(operation: $operation) -> Self {
                    Self::$operation(operation)
                }
            }

            impl StateOperation for $operation {
                type Output = $output;

                fn output(response: StateResponse) -> Option<$output> {
                    match response {
                        StateResponse::$operation(output) => Some(output),
                        _ => None,
                    }
                }
            }
        )*
    };
}

operations! {
    Reserve -> Admission,
    Renew -> (),
    Settle -> (),
    GetStatus -> BudgetStatus,
    Reset -> (),
    ListPeriods -> Vec<PeriodSpend>,

    AddKey -> (),
    FindKey -> Option<StoredKey>,
    ListKeys -> Vec<StoredKey>,
    ListOrphanedKeys -> Vec<StoredKey>,
    UpdateKey -> Option<Box<UpdatedKey>>,
    GetTagSecret -> String,

    FindBudget -> Option<BudgetSpec>,
    ListBudgets -> Vec<(String, BudgetSpec)>,
    PutBudget -> Option<BudgetSpec>,
    DeleteBudget -> Deletion,

    RaiseAlert -> bool,
    ClaimAlerts -> Vec<ClaimedAlert>,
    NoteAlertSent -> (),
    ForgetAlerts -> (),

    CountRequest -> RateDecision,
    RenewRequest -> (),
    EndRequest -> (),

    Save -> (),
    Search -> Vec<Hit>,
    Load -> Vec<Entry>,
    GetRun -> Option<Entry>,
    GetPart -> Option<String>,
    GetStats -> Vec<StatsGroup>,
    NoteShardCount -> u32,
    Tidy -> (),

    FindAnswer -> Found,
    RenewClaim -> (),
    EndClaim -> (),

    IsInUse -> bool,
    Open -> (),
    TestWrite -> (),
}

impl StateRequest {
    /// The tables that the request needs. None if objects of several roles take it.
    pub(super) fn role(&self) -> Option<Role> {
        use StateRequest::*;
        match self {
            Reserve(_) | Renew(_) | Settle(_) | GetStatus(_) | Reset(_) | ListPeriods(_) => {
                Some(Role::Ledger)
            }
            AddKey(_) | FindKey(_) | ListKeys(_) | ListOrphanedKeys(_) | UpdateKey(_) | GetTagSecret(_) => {
                Some(Role::Keys)
            }
            FindBudget(_) | ListBudgets(_) | PutBudget(_) | DeleteBudget(_) => Some(Role::Keys),
            RaiseAlert(_) | ClaimAlerts(_) | NoteAlertSent(_) | ForgetAlerts(_) => Some(Role::Keys),
            CountRequest(_) | RenewRequest(_) | EndRequest(_) => Some(Role::Rate),
            Save(_) | Search(_) | Load(_) | GetRun(_) | GetPart(_) | GetStats(_) | NoteShardCount(_) => {
                Some(Role::Records)
            }
            FindAnswer(_) | RenewClaim(_) | EndClaim(_) => Some(Role::Cache),
            TestWrite(_) => Some(Role::Probe),
            Open(open) => Some(open.role),
            IsInUse(_) | Tidy(_) => None,
        }
    }
}
