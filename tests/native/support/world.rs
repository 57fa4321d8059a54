//! The fake host. Time passes only when every task is waiting, and a lost wake-up is a panic.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker, ready};

use fairlead::host::{
    Answer, Background, Clock, Environment, Host, Http, HttpError, HttpRequest, HttpResponse, LogEntry,
    Logger, PendingResponse, Random, Signer, Task,
};
use serde_json::Value;

use super::{Ending, Served};

/// 2027-01-02 06:05 UTC.
pub const START_MS: u64 = 1_798_869_900_000;

/// A request as its provider saw it.
#[derive(Clone, Debug)]
pub struct Sent {
    /// The first label of the host: `a` for `https://a.test/v1`.
    pub to: String,
    pub url: String,
    pub headers: HashMap<String, String>,
    pub bytes: Vec<u8>,
    /// Null unless the body is JSON.
    pub body: Value,
    /// Since the world began.
    pub at_ms: u64,
}

type Provider = Rc<dyn Fn(&Sent) -> Served>;

#[derive(Clone, Default)]
pub struct World(Rc<State>);

#[derive(Default)]
struct State {
    elapsed_ms: Cell<u64>,
    timers: RefCell<BTreeMap<(u64, u64), Option<Waker>>>,
    timers_made: Cell<u64>,
    spawned: RefCell<Vec<(Arc<Woken>, Task<'static, ()>)>>,
    providers: RefCell<HashMap<String, Provider>>,
    sent: RefCell<Vec<Sent>>,
    connections: Rc<()>,
    variables: RefCell<HashMap<String, String>>,
    logs: RefCell<Vec<LogEntry>>,
    random: RefCell<Option<fastrand::Rng>>,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Woken {
    fn new() -> Arc<Self> {
        Arc::new(Self(AtomicBool::new(true)))
    }

    /// Polls `task` if it has been woken.
    fn poll<T>(self: &Arc<Self>, task: Pin<&mut dyn Future<Output = T>>) -> Option<Poll<T>> {
        self.0
            .swap(false, Ordering::Relaxed)
            .then(|| task.poll(&mut Context::from_waker(&self.clone().into())))
    }
}

impl World {
    pub fn host(&self) -> Host {
        let world = Rc::new(self.clone());
        Host {
            http: world.clone(),
            clock: world.clone(),
            random: world.clone(),
            environment: world.clone(),
            signer: world.clone(),
            background: world.clone(),
            logger: world,
        }
    }

    /// The provider `name` gives these replies in turn, and then repeats the last.
    pub fn serve(&self, name: &str, replies: impl IntoIterator<Item = Served>) {
        let replies = RefCell::new(replies.into_iter().collect::<VecDeque<_>>());
        self.serve_with(name, move |_| {
            let mut replies = replies.borrow_mut();
            if replies.len() > 1 { replies.pop_front().unwrap() } else { replies[0].clone() }
        });
    }

    pub fn serve_with(&self, name: &str, provider: impl Fn(&Sent) -> Served + 'static) {
        self.0.providers.borrow_mut().insert(name.into(), Rc::new(provider));
    }

    pub fn set_variable(&self, name: &str, value: &str) {
        self.0.variables.borrow_mut().insert(name.into(), value.into());
    }

    pub fn seed(&self, seed: u64) {
        self.0.random.replace(Some(fastrand::Rng::with_seed(seed)));
    }

    pub fn sent(&self) -> Vec<Sent> {
        self.0.sent.borrow().clone()
    }

    /// Frees the copies of the requests that were sent.
    pub fn forget_sent(&self) {
        self.0.sent.take();
    }

    /// Stops the background tasks without running their destructors, as killing a Worker's request does.
    pub fn forget_background(&self) {
        std::mem::forget(self.0.spawned.take());
    }

    /// Who was called, in order.
    pub fn called(&self) -> Vec<String> {
        self.0.sent.borrow().iter().map(|sent| sent.to.clone()).collect()
    }

    pub fn logs(&self) -> Vec<LogEntry> {
        self.0.logs.borrow().clone()
    }

    pub fn elapsed_ms(&self) -> u64 {
        self.0.elapsed_ms.get()
    }

    pub fn open_connections(&self) -> usize {
        Rc::strong_count(&self.0.connections) - 1
    }

    pub fn open_timers(&self) -> usize {
        self.0.timers.borrow().len()
    }

    pub fn advance(&self, ms: u64) {
        self.block_on(self.sleep(ms));
    }

    /// Does `action` after `ms`, while something else is being awaited.
    pub fn after(&self, ms: u64, action: impl FnOnce() + 'static) {
        let sleep = self.sleep(ms);
        self.spawn(Box::pin(async move {
            sleep.await;
            action();
        }));
    }

    /// Runs `main` to its end, and background tasks as far as they get meanwhile.
    pub fn block_on<T>(&self, main: impl Future<Output = T>) -> T {
        let (mut main, woken) = (pin!(main), Woken::new());
        loop {
            let polled = woken.poll(main.as_mut());
            if let Some(Poll::Ready(output)) = polled {
                return output;
            }
            if !self.poll_spawned() && polled.is_none() {
                self.fire_next_timer();
            }
        }
    }

    fn poll_spawned(&self) -> bool {
        let (mut tasks, mut any_polled) = (self.0.spawned.take(), false);
        tasks.retain_mut(|(woken, task)| {
            let polled = woken.poll(task.as_mut());
            any_polled |= polled.is_some();
            polled != Some(Poll::Ready(()))
        });
        self.0.spawned.borrow_mut().splice(0..0, tasks);
        any_polled
    }

    fn fire_next_timer(&self) {
        let mut timers = self.0.timers.borrow_mut();
        let next = timers.iter_mut().find_map(|((due, _), waker)| Some((*due, waker.take()?)));
        let (due, waker) = next.expect("every task is waiting, and no timer is set");
        self.0.elapsed_ms.set(due.max(self.elapsed_ms()));
        waker.wake();
    }
}

struct Timer(World, (u64, u64));

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        if self.0.elapsed_ms() >= self.1.0 {
            return Poll::Ready(());
        }
        self.0.0.timers.borrow_mut().insert(self.1, Some(context.waker().clone()));
        Poll::Pending
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.0.0.timers.borrow_mut().remove(&self.1);
    }
}

impl Clock for World {
    fn now_ms(&self) -> u64 {
        START_MS + self.elapsed_ms()
    }

    fn sleep(&self, ms: u64) -> Task<'static, ()> {
        let key =
            (self.elapsed_ms().saturating_add(ms), self.0.timers_made.replace(self.0.timers_made.get() + 1));
        self.0.timers.borrow_mut().insert(key, None);
        Box::pin(Timer(self.clone(), key))
    }

    fn zone(&self, timezone: &str, _at_ms: u64) -> Option<(i32, String)> {
        (timezone == "UTC").then(|| (0, "UTC".into()))
    }
}

impl Random for World {
    fn next_u64(&self) -> u64 {
        self.0.random.borrow_mut().get_or_insert_with(|| fastrand::Rng::with_seed(1)).u64(..)
    }
}

impl Environment for World {
    fn variable(&self, name: &str) -> Option<String> {
        self.0.variables.borrow().get(name).cloned()
    }

    /// A file's text is kept as the variable that has its path for a name.
    fn file_named_by(&self, variable: &str) -> Result<String, String> {
        self.variable(variable).and_then(|path| self.variable(&path)).ok_or("no such file".into())
    }
}

impl Signer for World {
    fn sign_rs256(&self, _key: &[u8], _message: &[u8]) -> Answer<Vec<u8>> {
        Box::pin(async { Ok(b"signed".to_vec()) })
    }
}

impl Background for World {
    fn spawn(&self, task: Task<'static, ()>) {
        self.0.spawned.borrow_mut().push((Woken::new(), task));
    }
}

impl Logger for World {
    fn log(&self, entry: LogEntry) {
        self.0.logs.borrow_mut().push(entry);
    }
}

impl Http for World {
    /// A provider sees a GET by its `:method` header.
    fn get(&self, mut request: HttpRequest) -> PendingResponse {
        request.headers.push((":method".into(), "GET".into()));
        self.send(request)
    }

    fn send(&self, request: HttpRequest) -> PendingResponse {
        let sent = Sent {
            to: request.url.split(['/', '.']).nth(2).unwrap().into(),
            headers: request.headers.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            body: serde_json::from_slice(&request.body).unwrap_or_default(),
            bytes: request.body,
            url: request.url,
            at_ms: self.elapsed_ms(),
        };
        let provider = self.0.providers.borrow().get(&sent.to).cloned();
        let served = provider.map_or_else(|| Served::unreachable("ECONNREFUSED"), |provider| provider(&sent));
        self.0.sent.borrow_mut().push(sent);
        let mut response =
            Response { world: self.clone(), served, pause: None, _open: self.0.connections.clone() };
        response.served.chunks.reverse();
        Box::pin(async move {
            match response.served.delay_ms {
                Some(ms) => response.world.sleep(ms).await,
                None => std::future::pending().await,
            }
            response.served.failure.clone().map_or(Ok(Box::new(response) as _), Err)
        })
    }
}

struct Response {
    world: World,
    /// Its chunks are reversed, to be popped.
    served: Served,
    pause: Option<Task<'static, ()>>,
    _open: Rc<()>,
}

impl HttpResponse for Response {
    fn status(&self) -> u16 {
        self.served.status
    }

    fn header(&self, name: &str) -> Option<String> {
        self.served.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone())
    }

    fn poll_chunk(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, HttpError>> {
        let Some((pause_ms, _)) = self.served.chunks.last() else {
            return match self.served.ending {
                Ending::Close => Poll::Ready(Ok(false)),
                Ending::Reset => Poll::Ready(Err(HttpError::interrupted("ECONNRESET"))),
                Ending::Hang => Poll::Pending,
            };
        };
        ready!(self.pause.get_or_insert_with(|| self.world.sleep(*pause_ms)).as_mut().poll(context));
        self.pause = None;
        into.extend(self.served.chunks.pop().unwrap().1);
        Poll::Ready(Ok(true))
    }
}
