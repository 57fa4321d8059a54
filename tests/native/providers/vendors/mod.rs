//! Whole runs against providers that reject what the real ones reject.

mod lab;
mod parameters;
mod recovery;
mod replies;
mod rules;
mod schemas;
