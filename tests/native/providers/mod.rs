//! The Responses, Gemini and Bedrock codecs, and the credentials that they need.

mod auth;
pub mod bedrock;
mod clouds;
mod gemini;
mod harness;
mod premiums;
mod responses;
mod responses_client;
mod streams;
mod vendors;
