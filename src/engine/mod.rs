//! The engine. Start at `pipeline`, which takes a run through its stages: plan, select, render, call, check
//! and record. Each stage is given values and returns one; none writes to another's state.

mod affinity;
mod answer;
mod attempts;
mod billing;
mod budget;
mod cache_host;
mod chat;
mod children;
mod count;
mod driver;
mod inspect;
mod instance;
mod job;
pub mod kinds;
mod live;
mod parallel;
mod pipeline;
mod plan;
mod read;
mod record;
mod render;
mod reporter;
mod request;
mod response_cache;
mod result;
mod run;
mod secrets;
mod selection;
mod services;
mod state;
mod stream;
mod timeouts;
mod tool_host;
mod tools;
#[cfg(feature = "tools")]
mod typings;

pub use cache_host::{CacheQuery, CachedAnswer, CachedBody, ResponseCache, Subject};
pub use driver::{Driver, DriverCall, DriverEvent, DriverFailure, DriverReply, DriverToolCall};
pub use inspect::{CandidateInspection, Inspection, RenderResult};
pub use instance::Engine;
pub use live::{LiveCheck, Trial, TrialName};
pub use read::variables;
pub use request::{Details, Input, Request};
pub use result::{MalformedToolCall, RunResult};
pub use services::{
    ArmCounts, Context, FailoverQuery, OrderQuery, Progress, ProgressStep, RunInfo, Services, ThinkingQuery,
};
pub use state::EngineState;
pub use stream::{Framing, Opening, Sink, StreamEvent};
pub use tool_host::{ToolAbilities, ToolHost, ToolReview};
