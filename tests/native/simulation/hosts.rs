//! A ledger, a store, hooks and a consumer that are slow or fail at random.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use fairlead::catalog::{Budget, Millis};
use fairlead::engine::{Framing, Opening, Services, Sink};
use fairlead::govern::{Admission, AuditEvent, BudgetStatus, Charge, Hold, Ledger, MemoryLedger};
use fairlead::host::{Answer, Clock, Task};
use fairlead::record::{RunRecord, Store};
use fairlead::select::Decision;
use fastrand::Rng;

use super::{one_in, pick};
use crate::support::World;

pub struct Fickle {
    world: World,
    random: RefCell<Rng>,
    books: Rc<MemoryLedger>,
    /// A ledger that stayed down would charge its leases in full, and the books would not match.
    lost_settlements: Cell<u32>,
    is_saving: Rc<Cell<bool>>,
    /// Each with whether it was an insert.
    pub saved: RefCell<Vec<(bool, Rc<RunRecord>)>>,
    pub audited: RefCell<Vec<AuditEvent>>,
    /// Every hold that was asked for.
    pub asked: RefCell<Vec<Hold>>,
}

impl Fickle {
    pub fn new(world: &World, random: Rng) -> Rc<Self> {
        Rc::new(Self {
            world: world.clone(),
            random: RefCell::new(random),
            books: Rc::default(),
            lost_settlements: Cell::new(0),
            is_saving: Rc::default(),
            saved: RefCell::default(),
            audited: RefCell::default(),
            asked: RefCell::default(),
        })
    }

    pub fn services(self: &Rc<Self>) -> Services {
        let [audit, resolver, decider, delayer] = [(); 4].map(|()| self.clone());
        let mut services =
            Services { ledger: Some(self.clone()), store: Some(self.clone()), ..Services::default() };
        services.audit = Some(Rc::new(move |event| {
            audit.audited.borrow_mut().push(event.clone());
            audit.answer(|| Box::pin(async { Ok(()) }))
        }));
        if self.one_in(6) {
            services.credentials = Some(Rc::new(move |_| resolver.answer(|| Box::pin(async { Ok(None) }))));
        }
        if self.one_in(10) {
            let decisions =
                [Err("threw".into()), Ok(None), Ok(Some(Decision::Retry)), Ok(Some(Decision::Switch))];
            services.failover_decision = Some(Rc::new(move |_| decider.pick(&decisions)));
            services.failover_delay =
                Some(Rc::new(move |_| Ok(Some(Millis(delayer.pick(&[0, 50, 90_000]))))));
        }
        services
    }

    fn pick<T: Clone>(&self, choices: &[T]) -> T {
        pick(&mut self.random.borrow_mut(), choices)
    }

    fn one_in(&self, count: u32) -> bool {
        one_in(&mut self.random.borrow_mut(), count)
    }

    /// Does `work` at once or after a wait, and may lose its answer.
    fn answer<T: 'static>(&self, work: impl Fn() -> Answer<T> + 'static) -> Answer<T> {
        let sleep = self.world.sleep(if self.one_in(40) { 40_000 } else { self.pick(&[0, 0, 0, 20, 2500]) });
        let (done, is_lost) = (self.one_in(2).then(&work), self.one_in(20));
        Box::pin(async move {
            sleep.await;
            let answer = done.unwrap_or_else(work).await;
            if is_lost { Err("the answer was lost".into()) } else { answer }
        })
    }

    fn save(&self, is_insert: bool, record: &Rc<RunRecord>) -> Answer<()> {
        assert!(!self.is_saving.replace(true), "a save began before the last had ended");
        self.saved.borrow_mut().push((is_insert, record.clone()));
        let (saving, is_saving) = (self.answer(|| Box::pin(async { Ok(()) })), self.is_saving.clone());
        Box::pin(async move {
            let saved = saving.await;
            is_saving.set(false);
            saved
        })
    }
}

impl Store for Fickle {
    fn insert(&self, record: &Rc<RunRecord>) -> Answer<()> {
        self.save(true, record)
    }

    fn update(&self, record: &Rc<RunRecord>) -> Answer<()> {
        self.save(false, record)
    }
}

impl Ledger for Fickle {
    fn reserve(&self, hold: &Hold, _now_ms: u64) -> Answer<Admission> {
        self.asked.borrow_mut().push(hold.clone());
        let (books, hold, world) = (self.books.clone(), hold.clone(), self.world.clone());
        self.answer(move || books.reserve(&hold, world.now_ms()))
    }

    fn renew(&self, hold: &Hold, now_ms: u64) -> Answer<()> {
        self.books.renew(hold, now_ms)
    }

    fn settle(&self, hold: &Hold, charge: Charge, now_ms: u64) -> Answer<()> {
        if self.lost_settlements.get() < 2 && self.one_in(5) {
            self.lost_settlements.update(|count| count + 1);
            return Box::pin(async { Err("unreachable".into()) });
        }
        let (books, hold) = (self.books.clone(), hold.clone());
        self.answer(move || books.settle(&hold, charge, now_ms))
    }

    fn status(&self, budget: &Budget, now_ms: u64) -> Answer<BudgetStatus> {
        self.books.status(budget, now_ms)
    }

    fn reset(&self, budget: &Budget, now_ms: u64) -> Answer<()> {
        self.books.reset(budget, now_ms)
    }
}

/// Falls `lag_ms` behind with each write.
pub struct Consumer {
    pub world: World,
    pub framing: Framing,
    pub lag_ms: u64,
    pub busy: Option<Task<'static, ()>>,
    pub is_open: bool,
    pub writes: Vec<String>,
}

impl Sink for Consumer {
    fn framing(&self) -> Framing {
        self.framing
    }

    fn open(&mut self, _opening: &Opening) {
        assert!(!std::mem::replace(&mut self.is_open, true), "the stream opened twice");
    }

    fn write(&mut self, chunk: &str) {
        assert!(
            self.is_open || self.framing == Framing::JsonArray,
            "a client was written to before its headers"
        );
        self.writes.push(chunk.into());
        self.busy = Some(self.world.sleep(self.lag_ms));
    }

    fn poll_ready(&mut self, context: &mut Context) -> Poll<()> {
        if let Some(busy) = &mut self.busy {
            ready!(busy.as_mut().poll(context));
        }
        self.busy = None;
        Poll::Ready(())
    }
}
