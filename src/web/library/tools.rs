//! A request's tools in JavaScript, as the engine's tool host.

use std::rc::Rc;

use super::bridge::ToolRunner;
use super::hooks::async_hook;
use crate::engine::ToolHost;
use crate::json::{Problem, decode_str};

pub(super) fn host(runner: ToolRunner) -> Result<Rc<ToolHost>, Problem> {
    Ok(Rc::new(ToolHost {
        abilities: decode_str(&runner.abilities())?,
        review: async_hook(runner.review()),
        execute: async_hook(runner.execute()),
    }))
}
