//! The `http` provider: an application's own endpoint, with a template for the request and a transform for
//! the response.

mod endpoint;
mod request;
mod transform;
mod written;

pub use endpoint::{claims, read};
