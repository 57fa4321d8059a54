//! A blocking connection that is made when it is needed, and made again after it has failed.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use fairlead::gateway::state::{Row, StorageError};
use futures_util::FutureExt;
use futures_util::future::maybe_done;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::error::{Severity, SqlState};

use super::address::Address;
use super::statement::{Statement, read_row};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A little more than the `statement_timeout` in `format-1.sql`, so that only a silent server reaches it.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(12);
/// So that Postgres notices within seconds when a replica's machine dies halfway through a message.
const KEEPALIVES: &str = "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2;
    SET tcp_keepalives_count = 3; SET tcp_user_timeout = 11000";

type Result<T> = std::result::Result<T, StorageError>;

pub struct Connection {
    address: Address,
    session: RefCell<Option<Session>>,
    runtime: Runtime,
    /// Tells this connection's receipts from all others.
    pub id: String,
    commits: Cell<u64>,
    clock: Cell<ServerClock>,
}

/// Postgres's time, which is what leases and limits go by, so that replicas whose clocks differ agree.
#[derive(Clone, Copy)]
pub struct ServerClock {
    read_at: Instant,
    reading_ms: u64,
}

impl ServerClock {
    pub fn reading(reading_ms: u64) -> Self {
        Self { read_at: Instant::now(), reading_ms }
    }

    pub fn now_ms(self) -> u64 {
        self.reading_ms + self.read_at.elapsed().as_millis() as u64
    }
}

struct Session {
    client: Client,
    socket: JoinHandle<std::result::Result<(), tokio_postgres::Error>>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.socket.abort();
    }
}

impl Connection {
    pub fn new(address: Address, clock: ServerClock) -> anyhow::Result<Self> {
        let random: [u8; 16] = ring::rand::generate(&ring::rand::SystemRandom::new())
            .map_err(|_| anyhow::anyhow!("the system gave no random bytes"))?
            .expose();
        Ok(Self {
            address,
            session: RefCell::default(),
            runtime: Builder::new_current_thread().enable_all().build()?,
            id: format!("{:032x}", u128::from_le_bytes(random)),
            commits: Cell::new(0),
            clock: Cell::new(clock),
        })
    }

    pub fn clock(&self) -> ServerClock {
        self.clock.get()
    }

    pub fn set_clock(&self, now_ms: u64) {
        self.clock.set(ServerClock::reading(now_ms));
    }

    pub fn next_commit_number(&self) -> u64 {
        self.commits.set(self.commits.get() + 1);
        self.commits.get()
    }

    pub fn is_open(&self) -> bool {
        self.session.borrow().is_some()
    }

    /// Sends the statements in one round trip, and returns the rows of each.
    ///
    /// They are not prepared under a name, so they pass through a pooler such as PgBouncer.
    pub fn run(&self, statements: &[Statement]) -> Result<Vec<Vec<Row>>> {
        let parameters: Vec<_> = statements.iter().map(Statement::parameters).collect();
        let answers = self.with_client(ANSWER_TIMEOUT, async |client| {
            let mut sent = Vec::new();
            for (statement, parameters) in statements.iter().zip(&parameters) {
                // A query takes its place in the line when it is first polled.
                let mut query = Box::pin(maybe_done(client.query_typed(&statement.text, parameters)));
                query.as_mut().now_or_never();
                sent.push(query);
            }
            let mut answers = Vec::new();
            for mut query in sent {
                query.as_mut().await;
                answers.push(query.as_mut().take_output().transpose()?.unwrap_or_default());
            }
            Ok(answers)
        })?;
        let read = |row| read_row(row).map_err(|error| StorageError::Malformed(with_causes(error)));
        answers.iter().map(|rows| rows.iter().map(read).collect()).collect()
    }

    /// Runs several statements that have no parameters.
    pub fn run_script(&self, script: &str, limit: Duration) -> Result<()> {
        self.with_client(limit, async |client| client.batch_execute(script).await)
    }

    /// Closes the connection if `work` fails as [`StorageError::Unreachable`]. That ends its transaction.
    fn with_client<T>(
        &self,
        limit: Duration,
        work: impl AsyncFnOnce(&Client) -> std::result::Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let session = match self.session.take() {
            Some(session) => session,
            None => self.connect()?,
        };
        let outcome = self.within(limit, work(&session.client));
        if matches!(outcome, Err(StorageError::Unreachable(_))) {
            drop(session);
            // The socket closes only when its task is next run.
            self.runtime.block_on(tokio::task::yield_now());
        } else {
            self.session.replace(Some(session));
        }
        outcome
    }

    fn connect(&self) -> Result<Session> {
        let Address { config, tls, .. } = &self.address;
        let mut config = config.clone();
        let for_each_host = *config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT);
        config.connect_timeout(for_each_host);
        self.within(for_each_host * config.get_hosts().len().max(1) as u32, async {
            let (client, socket) = config.connect(tls.clone()).await?;
            let session = Session { client, socket: tokio::spawn(socket) };
            session.client.batch_execute(KEEPALIVES).await?;
            Ok(session)
        })
    }

    fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        match self.runtime.block_on(async { timeout(limit, work).await }) {
            Ok(outcome) => outcome.map_err(classify),
            Err(_) => Err(StorageError::Unreachable(format!("no answer came in {} s", limit.as_secs()))),
        }
    }
}

/// A failure is `Unreachable` if another try on a new connection may succeed.
fn classify(error: tokio_postgres::Error) -> StorageError {
    // A lost connection, a conflict, a lock that was not given up, and a primary that has become a standby.
    const PASSING: [&str; 4] = ["08", "40", "55P03", "25006"];
    let Some(refusal) = error.as_db_error() else {
        return StorageError::Unreachable(with_causes(error));
    };
    // The error's detail may quote a row, so only its message is kept.
    let message = refusal.message().to_owned();
    let ends_session = matches!(refusal.parsed_severity(), Some(Severity::Fatal | Severity::Panic));
    if ends_session || PASSING.iter().any(|code| refusal.code().code().starts_with(code)) {
        StorageError::Unreachable(message)
    } else if *refusal.code() == SqlState::QUERY_CANCELED {
        StorageError::TimedOut(message)
    } else {
        StorageError::Database(message)
    }
}

fn with_causes(error: tokio_postgres::Error) -> String {
    format!("{:#}", anyhow::Error::new(error))
}
