//! What the caller of a model route may do.

use super::error_response::ErrorResponse;
use crate::engine::Request;

pub(super) trait Permissions {
    /// Whether the caller may name this route, prompt or model.
    fn may_name(&self, _name: &str) -> bool {
        true
    }

    /// Checks the rest of a request, and puts the caller's identity and limits on it.
    fn admit(&self, _request: &mut Request) -> Result<(), ErrorResponse> {
        Ok(())
    }

    /// The request's body is about to take `bytes` of memory in all.
    fn make_room(&self, _bytes: usize) -> Result<(), ErrorResponse> {
        Ok(())
    }

    /// The request's body has been freed, although its reply goes on.
    fn release_body(&self) {}

    fn check_name(&self, name: &str) -> Result<(), ErrorResponse> {
        if self.may_name(name) {
            return Ok(());
        }
        let message = format!("this key may not use `{name:.80}`; `GET /v1/models` lists what it may");
        Err(ErrorResponse::new(403, "route_not_allowed", message))
    }
}

/// The program that holds the engine, which may do anything.
pub(super) struct Trusted;

impl Permissions for Trusted {}
