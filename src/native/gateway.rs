//! One thread's gateway: its `Server`, the host that it runs on, and the requests that it has in flight.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow};
use fairlead::gateway::server::{ProcessState, Runtime, Server};
use fairlead::gateway::state::{StateClient, Storage};
use fairlead::host::{Background, Cancellation, Host, Task};
use hyper::Request;
use slab::Slab;
use tokio::task::spawn_local;

use crate::exchange::{ClientRequest, ReplyReader, pipe};
use crate::platform::{Platform, secret_bytes};
use crate::project::Project;
use crate::upstream::Upstream;

/// Counts what is going on in one thread, for the main thread to read.
#[derive(Clone, Default)]
pub struct Gauge(Arc<AtomicUsize>);

impl Gauge {
    pub fn get(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }

    /// Adds one, until the guard is dropped.
    pub fn enter(&self) -> Counted {
        self.0.fetch_add(1, Ordering::SeqCst);
        Counted(self.clone())
    }
}

pub struct Counted(Gauge);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Settlements and saves, which a shutdown waits for.
struct Spawner(Gauge);

impl Background for Spawner {
    fn spawn(&self, task: Task<'static, ()>) {
        let counted = self.0.enter();
        spawn_local(async move {
            task.await;
            drop(counted);
        });
    }
}

pub struct Gateway {
    loaded: RefCell<Rc<Loaded>>,
    storage: Rc<dyn Storage>,
    running: RefCell<Slab<Cancellation>>,
    /// Requests, and their work in the background.
    unfinished: Gauge,
}

/// What a reload replaces. A request keeps the one that it began with.
struct Loaded {
    server: Server,
    host: Host,
    state: StateClient,
}

impl Gateway {
    pub fn new(
        project: &Project,
        process: Arc<ProcessState>,
        storage: Rc<dyn Storage>,
        unfinished: Gauge,
    ) -> Result<Rc<Self>> {
        let platform = Rc::new(Platform::new().map_err(|why| anyhow!(why))?);
        let host = Host {
            http: Rc::new(Upstream::new()?),
            clock: platform.clone(),
            random: platform.clone(),
            environment: Rc::new(project.variables.clone()),
            signer: platform.clone(),
            background: Rc::new(Spawner(unfinished.clone())),
            logger: platform,
        };
        let server = Server::in_process(&project.catalog, process)?;
        let state = server.connect(&host, storage.clone());
        let loaded = RefCell::new(Rc::new(Loaded { server, host, state }));
        Ok(Rc::new(Self { loaded, storage, running: RefCell::default(), unfinished }))
    }

    pub fn reload(&self, project: &Project) -> Result<()> {
        let old = self.loaded.borrow().clone();
        let server = Server::in_process(&project.catalog, old.server.process().clone())?;
        let host = Host { environment: Rc::new(project.variables.clone()), ..old.host.clone() };
        let state = server.connect(&host, self.storage.clone());
        self.loaded.replace(Rc::new(Loaded { server, host, state }));
        Ok(())
    }

    pub fn answer(self: &Rc<Self>, mut request: ClientRequest) -> ReplyReader {
        let cancellation = Cancellation::default();
        let (mut writer, reader) = pipe(cancellation.clone());
        let gateway = self.clone();
        let loaded = self.loaded.borrow().clone();
        let place = self.running.borrow_mut().insert(cancellation.clone());
        let counted = self.unfinished.enter();
        spawn_local(async move {
            let Loaded { server, host, state } = &*loaded;
            let runtime = Runtime { host: host.clone(), state: state.clone(), secret_bytes, cancellation };
            server.answer(&runtime, &mut request, &mut writer).await;
            gateway.running.borrow_mut().try_remove(place);
            drop((writer, counted));
            request.discard_rest().await;
        });
        reader
    }

    /// Has the gateway check its storage, and log whatever is wrong.
    pub async fn check_storage(self: &Rc<Self>) -> Result<()> {
        let (head, ()) = Request::get("/readyz").body(())?.into_parts();
        self.answer(ClientRequest::new(head, None)).into_response().await?;
        Ok(())
    }

    /// Ends every request with an error, because the time to drain is up.
    pub fn stop_requests(&self) {
        for (_, cancellation) in self.running.borrow().iter() {
            Server::stop_request(cancellation);
        }
    }
}
