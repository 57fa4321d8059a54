//! Credentials that take more than a header: those that are exchanged for a short-lived one, and AWS
//! request signing.

mod aws;
mod cache;
mod endpoint;
mod entra;
mod service_account;
mod sigv4;

pub use aws::signing_region;
pub use cache::{TokenCache, authorize};
pub use sigv4::{URI_COMPONENT, aws_region, sign_v4};
