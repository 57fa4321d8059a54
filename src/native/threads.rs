//! The threads that answer requests, as the main thread sees and steers them.

use std::net::TcpStream;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use fairlead::gateway::server::ProcessState;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::runtime::{Builder, LocalOptions, LocalRuntime};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::task::spawn_local;
use tokio_rustls::TlsAcceptor;

use crate::connection;
use crate::gateway::{Counted, Gateway, Gauge};
use crate::project::Project;
use crate::state::State;

/// The limits on recursion are made to fit WebAssembly's 1 MB, and native frames are larger.
const STACK_BYTES: usize = 16 << 20;

/// A runtime on the current thread, whose tasks need not be `Send`.
pub fn local_runtime() -> std::io::Result<LocalRuntime> {
    Builder::new_current_thread().enable_all().build_local(LocalOptions::default())
}

enum Command {
    Serve(TcpStream, Option<TlsAcceptor>, Counted),
    CheckStorage(oneshot::Sender<()>),
    Reload(Arc<Project>),
    StopRequests,
    CloseConnections,
}

struct Thread {
    commands: UnboundedSender<Command>,
    connections: Gauge,
    unfinished: Gauge,
}

pub struct Threads(Vec<Thread>);

impl Threads {
    /// Returns once every thread has loaded the catalog.
    pub async fn start(
        count: NonZeroUsize,
        project: &Arc<Project>,
        process: &Arc<ProcessState>,
        state: &State,
    ) -> Result<Self> {
        let mut threads = Vec::new();
        let mut starts = Vec::new();
        for number in 0..count.get() {
            let (commands, inbox) = unbounded_channel();
            let (started, start) = oneshot::channel::<Result<()>>();
            let unfinished = Gauge::default();
            threads.push(Thread { commands, connections: Gauge::default(), unfinished: unfinished.clone() });
            starts.push(start);

            let (project, process, state) = (project.clone(), process.clone(), state.clone());
            let set_up =
                move || Ok((local_runtime()?, Gateway::new(&project, process, state.storage(), unfinished)?));
            let work = move || match set_up() {
                Ok((runtime, gateway)) => {
                    started.send(Ok(())).ok();
                    runtime.block_on(obey(gateway, inbox));
                }
                Err(error) => drop(started.send(Err(error))),
            };
            let builder = std::thread::Builder::new().name(format!("gateway-{number}"));
            builder.stack_size(STACK_BYTES).spawn(work).context("cannot start a thread")?;
        }
        for start in starts {
            start.await??;
        }
        Ok(Self(threads))
    }

    /// Gives a connection to the thread that has the fewest.
    pub fn serve(&self, socket: TcpStream, tls: Option<TlsAcceptor>) {
        if let Some(thread) = self.0.iter().min_by_key(|thread| thread.connections.get()) {
            thread.commands.send(Command::Serve(socket, tls, thread.connections.enter())).ok();
        }
    }

    /// Has the gateway check its storage, and log whatever is wrong.
    pub async fn check_storage(&self) {
        let Some(thread) = self.0.first() else { return };
        let (checked, check) = oneshot::channel();
        thread.commands.send(Command::CheckStorage(checked)).ok();
        check.await.ok();
    }

    pub fn reload(&self, project: &Arc<Project>) {
        self.tell_all(|| Command::Reload(project.clone()));
    }

    pub fn stop_requests(&self) {
        self.tell_all(|| Command::StopRequests);
    }

    /// Each connection closes once its replies have been sent.
    pub fn close_connections(&self) {
        self.tell_all(|| Command::CloseConnections);
    }

    /// Whether every request has been answered, settled and saved.
    pub fn are_idle(&self) -> bool {
        self.0.iter().all(|thread| thread.unfinished.get() == 0)
    }

    pub fn have_connections(&self) -> bool {
        self.0.iter().any(|thread| thread.connections.get() > 0)
    }

    fn tell_all(&self, command: impl Fn() -> Command) {
        for thread in &self.0 {
            thread.commands.send(command()).ok();
        }
    }
}

async fn obey(gateway: Rc<Gateway>, mut inbox: UnboundedReceiver<Command>) {
    let mut closing = GracefulShutdown::new();
    while let Some(command) = inbox.recv().await {
        let gateway = gateway.clone();
        match command {
            Command::Serve(socket, tls, counted) => {
                let Ok(socket) = tokio::net::TcpStream::from_std(socket) else { continue };
                let watcher = closing.watcher();
                spawn_local(async move {
                    connection::serve(gateway, socket, tls, watcher).await;
                    drop(counted);
                });
            }
            Command::CheckStorage(checked) => {
                spawn_local(async move {
                    if let Err(error) = gateway.check_storage().await {
                        tracing::error!("the storage could not be checked: {error:#}");
                    }
                    checked.send(()).ok();
                });
            }
            Command::Reload(project) => {
                if let Err(error) = gateway.reload(&project) {
                    tracing::error!("the reload failed, so the old catalog stays: {error:#}");
                }
            }
            Command::StopRequests => gateway.stop_requests(),
            Command::CloseConnections => drop(spawn_local(std::mem::take(&mut closing).shutdown())),
        }
    }
}
