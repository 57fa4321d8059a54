//! Credentials that take more than a header: AWS request signing and Google service accounts.

mod service_account;
mod sigv4;

pub use service_account::{TokenCache, authorize};
pub use sigv4::{URI_COMPONENT, aws_region, sign_v4};
