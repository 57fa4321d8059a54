//! The main thread: it starts the gateway, hands out connections, reloads, and drains.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use fairlead::gateway::server::{ProcessState, Server};
use fairlead::host::Environment;
use futures_util::future::maybe_done;
use tokio::select;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::generated_keys::{GeneratedKeys, Keys, listing};
use crate::listener::Listener;
use crate::options::Options;
use crate::project::{Fingerprint, Project};
use crate::state::State;
use crate::threads::{Threads, local_runtime};
use crate::tls;
use crate::welcome::{print, welcome};

const DEFAULT_STATE: &str = ".fairlead/state";
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// After the drain, the time for settling and saving what was ended, and for clients to read their errors.
const GRACE: Duration = Duration::from_secs(4);
const DRAIN_POLL: Duration = Duration::from_millis(10);
/// A wrapper may pass on the Ctrl-C that the terminal also sent us, so that it comes twice.
const REPEATED_SIGNAL: Duration = Duration::from_millis(500);

/// Returns when the gateway has been stopped.
pub fn run(options: &Options) -> Result<()> {
    // Each stream takes two sockets, and the usual soft limit is 1,024.
    rlimit::increase_nofile_limit(u64::MAX).ok();

    let fingerprint = Fingerprint::take(options);
    let mut project = Project::read(options)?;
    let process = Arc::new(ProcessState::new(options.max_in_flight_mb.get().saturating_mul(1 << 20)));
    let server = Server::in_process(&project.catalog, process.clone())?;
    let mut generated_keys = GeneratedKeys::default();
    let mut new_keys = Keys::new();
    if options.generate_keys {
        new_keys = generated_keys.fill(server.catalog(), &mut project.variables)?;
    }
    let project = Arc::new(project);
    let tls = RefCell::new(read_certificate(options)?);
    let location = options.state.clone().or_else(|| project.variables.filled("FAIRLEAD_STATE"));
    let state = State::open(location.as_deref().unwrap_or(DEFAULT_STATE), server.catalog())?;
    let cores = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);

    local_runtime()?.block_on(async {
        let listener = Listener::bind(&options.host, options.port)?;
        let signals = Signals::listen()?;
        let threads = Threads::start(options.threads.unwrap_or(cores), &project, &process, &state).await?;
        threads.check_storage().await;
        let scheme = if options.tls_cert.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.address()?);
        print(&welcome(&url, &state.place, server.catalog(), &project.variables, &new_keys));
        drop((server, project));

        let supervisor = Supervisor { options, process, threads, tls, generated_keys: generated_keys.into() };
        supervisor.serve(listener, signals, fingerprint).await;
        Ok(())
    })
}

struct Signals {
    hangup: Signal,
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    fn listen() -> std::io::Result<Self> {
        Ok(Self {
            hangup: signal(SignalKind::hangup())?,
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }
}

struct Supervisor<'a> {
    options: &'a Options,
    process: Arc<ProcessState>,
    threads: Threads,
    tls: RefCell<Option<TlsAcceptor>>,
    generated_keys: RefCell<GeneratedKeys>,
}

impl Supervisor<'_> {
    async fn serve(&self, listener: Listener, signals: Signals, fingerprint: Fingerprint) {
        let Signals { hangup, mut interrupt, mut terminate } = signals;
        select! {
            () = self.accept(&listener) => {}
            () = self.watch(hangup, fingerprint) => {}
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        self.drain(listener, interrupt).await;
    }

    async fn accept(&self, listener: &Listener) {
        loop {
            let socket = listener.accept().await;
            self.threads.serve(socket, self.tls.borrow().clone());
        }
    }

    /// Reloads on SIGHUP, and when the files have changed. They are polled, since a mounted volume often
    /// sends no events.
    async fn watch(&self, mut hangup: Signal, mut loaded: Fingerprint) {
        let mut seen = loaded.clone();
        loop {
            let is_asked = timeout(WATCH_INTERVAL, hangup.recv()).await.is_ok();
            let now = Fingerprint::take(self.options);
            // Two looks must agree, in case a file is only half written.
            if is_asked || (now != loaded && now == seen) {
                loaded = now.clone();
                match self.reload() {
                    Ok(()) => {
                        tracing::info!("reloaded the catalog and the environment");
                        self.threads.check_storage().await;
                    }
                    Err(error) => tracing::error!("the reload failed, so the old catalog stays: {error:#}"),
                }
            }
            seen = now;
        }
    }

    fn reload(&self) -> Result<()> {
        let mut project = Project::read(self.options)?;
        let server = Server::in_process(&project.catalog, self.process.clone())?;
        // A file is empty for a while when a program's output is written to it.
        ensure!(!server.catalog().vendors.is_empty(), "the catalog is empty, or lists no vendors");
        self.tls.replace(read_certificate(self.options)?);
        if self.options.generate_keys {
            let new_keys = self.generated_keys.borrow_mut().fill(server.catalog(), &mut project.variables)?;
            listing(&new_keys).iter().for_each(|line| print(line));
        }
        self.threads.reload(&Arc::new(project));
        Ok(())
    }

    /// Gives the requests in flight their time to finish, and ends the rest with an error.
    async fn drain(&self, listener: Listener, mut interrupt: Signal) {
        self.process.start_draining();
        tracing::info!("stopping; requests in flight have {} s to finish", self.options.drain.as_secs_f64());
        let second_interrupt = async {
            let began = tokio::time::Instant::now();
            while interrupt.recv().await.is_some() && began.elapsed() < REPEATED_SIGNAL {}
        };
        let mut time_is_up = pin!(maybe_done(timeout(self.options.drain, second_interrupt)));
        let finishing = async {
            // This gives the records that are waiting for their store a last try.
            self.threads.check_storage().await;
            until(|| self.threads.are_idle()).await;
        };
        select! {
            // So that `/readyz` can say why requests are refused.
            () = self.accept(&listener) => {}
            () = finishing => {}
            () = &mut time_is_up => {}
        }
        drop(listener);
        self.threads.stop_requests();
        self.threads.close_connections();
        // A reply that has been paid for may still be on its way to a slow client.
        let last_moment = async {
            time_is_up.await;
            sleep(GRACE).await;
        };
        select! {
            () = until(|| self.threads.are_idle() && !self.threads.have_connections()) => {}
            () = last_moment => {}
        }
    }
}

async fn until(is_done: impl Fn() -> bool) {
    while !is_done() {
        sleep(DRAIN_POLL).await;
    }
}

fn read_certificate(options: &Options) -> Result<Option<TlsAcceptor>> {
    let files = options.tls_cert.as_deref().zip(options.tls_key.as_deref());
    files.map(|(certificate, key)| tls::acceptor(certificate, key)).transpose()
}
