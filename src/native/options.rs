//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};

const MAX_DRAIN_SECONDS: f64 = 86_400.0;

/// The Fairlead gateway. It has no `Debug`, because `state` may hold a password.
#[derive(Parser)]
#[command(name = "fairlead-server", version, about = "Runs the Fairlead gateway", long_about = None)]
// So that an option of an image's entry point can be given again.
#[command(args_override_self = true)]
pub struct Options {
    /// The catalog, or its folder
    #[arg(long, value_name = "FILE", default_value = ".")]
    pub catalog: PathBuf,

    /// Read keys from this file [default: .env here and beside the catalog]
    #[arg(long, value_name = "FILE")]
    pub dotenv: Option<PathBuf>,

    /// 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 8787)]
    pub port: u16,

    /// 0.0.0.0 lets other machines reach it
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    pub host: String,

    /// Where budgets, keys and records are kept: a folder, or a postgres:// URL
    /// [default: $FAIRLEAD_STATE, or else .fairlead/state]
    #[arg(long, value_name = "DIR_OR_URL")]
    pub state: Option<String>,

    /// How long requests may take to finish when it is stopped
    #[arg(long, value_name = "SECONDS", default_value = "25", value_parser = read_drain)]
    pub drain: Duration,

    /// Make up, and print, the admin and client keys that are not set
    #[arg(long)]
    pub generate_keys: bool,

    /// Threads that answer requests [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,

    /// Shed load once the requests and replies held in memory come to this
    #[arg(long, value_name = "MB", default_value = "256")]
    pub max_in_flight_mb: NonZeroUsize,

    /// Serve HTTPS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,

    /// How the log on standard error is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

fn read_drain(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=MAX_DRAIN_SECONDS).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or(format!("it takes a number from 0 to {MAX_DRAIN_SECONDS}"))
}
