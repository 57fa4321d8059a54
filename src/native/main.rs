//! `fairlead-server`: the gateway as one native binary.
//!
//! It is a host, like `src/worker`, and holds no routing, budget or record logic. The main thread accepts
//! connections, watches the catalog and handles signals. Each core has a thread with a `Server` of its own,
//! and all of them share one `ProcessState`.

// The library may not read the system's clock, because wasm has none. This is the host that reads it.
#![allow(clippy::disallowed_methods)]

mod connection;
mod connector;
mod dotenv;
mod exchange;
mod gateway;
mod generated_keys;
mod headers;
mod listener;
mod options;
mod platform;
mod project;
mod provider_response;
mod short_reads;
mod state;
mod supervisor;
mod threads;
mod tls;
mod upstream;
mod welcome;
mod workbench;

use std::process::ExitCode;

use clap::Parser;
use fairlead::catalog::CatalogError;

use options::{LogFormat, Options};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let options = Options::parse();
    // A log that cannot be written would be reported on standard error too, and that panics.
    let logs = tracing_subscriber::fmt().with_writer(std::io::stderr).log_internal_errors(false);
    let logs = logs.with_target(false);
    match options.log_format {
        LogFormat::Text => logs.init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    match supervisor::run(&options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            // As the `fairlead` command does.
            ExitCode::from(if error.is::<CatalogError>() { 2 } else { 1 })
        }
    }
}
