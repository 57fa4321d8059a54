//! Reading a `postgres://` URL. No message from here repeats any of it that could be the password.

use anyhow::{Context, Result, bail};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::TlsOptions;

const DEFAULT_CONNECTIONS: usize = 12;
/// One each for the records, the cache and everything else.
const FEWEST_CONNECTIONS: usize = 3;
const MOST_CONNECTIONS: usize = 100;

#[derive(Clone)]
pub struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    pub connection_limit: usize,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        Self::read(url.trim()).context("the Postgres URL cannot be used")
    }

    fn read(url: &str) -> Result<Self> {
        let (_, rest) = url.split_once("://").context("it must begin with postgres://")?;
        // At the last `@`, so that no part of a password can be taken for the host.
        let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        if credentials.contains('?') {
            bail!("write a `?` in the password as %3F, and an `@` in a parameter as %40");
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));

        let mut tls = TlsOptions::default();
        let mut connection_limit = DEFAULT_CONNECTIONS;
        let mut passed_on = Vec::new();
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match name {
                "sslmode" => tls.mode = Some(value),
                "sslrootcert" => tls.roots = Some(value),
                "sslcert" => tls.certificate = Some(value),
                "sslkey" => tls.key = Some(value),
                "connection_limit" => connection_limit = read_limit(&value)?,
                _ => passed_on.push(parameter),
            }
        }

        let credentials = match credentials {
            "" => String::new(),
            written => written.replace('@', "%40") + "@",
        };
        let mut config: Config =
            format!("postgres://{credentials}{place}?{}", passed_on.join("&")).parse()?;
        if config.get_password().is_none()
            && let Ok(password) = std::env::var("PGPASSWORD")
        {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("fairlead");
        }
        let (mode, tls) = tls.build()?;
        let is_local = |host: &Host| !matches!(host, Host::Tcp(_));
        // Postgres has no TLS on a Unix socket.
        let has_only_sockets = config.get_hostaddrs().is_empty() && config.get_hosts().iter().all(is_local);
        config.ssl_mode(if has_only_sockets { SslMode::Disable } else { mode });
        Ok(Self { config, tls, connection_limit })
    }

    /// The server and the database, for messages.
    pub fn describe(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            _ => "localhost".into(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        let database = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        format!("Postgres at {host}:{port}/{database}")
    }
}

fn read_limit(text: &str) -> Result<usize> {
    let limit = text.parse().ok().filter(|limit| (FEWEST_CONNECTIONS..=MOST_CONNECTIONS).contains(limit));
    limit.with_context(|| format!("connection_limit must be from {FEWEST_CONNECTIONS} to {MOST_CONNECTIONS}"))
}
