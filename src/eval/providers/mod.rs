//! What a suite asks for answers: models, HTTP endpoints and its own programs.

mod config;
mod echo;
mod http;
mod model;
mod program;
mod provider;
mod registry;
mod response;
mod table;

pub use config::Config;
pub use provider::{Provider, Question};
pub use registry::Registry;
