//! One request's record store and audit sink. Both only hand their work to the outbox.

use std::cell::RefCell;
use std::rc::Rc;

use super::outbox::Outbox;
use super::runtime::Runtime;
use crate::catalog::Records;
use crate::engine::Services;
use crate::govern::AuditEvent;
use crate::host::Answer;
use crate::record::{RunRecord, Store};

pub(super) struct Recorder {
    outbox: Rc<Outbox>,
    runtime: Runtime,
    /// The ids of this request's runs that have not ended.
    running: RefCell<Vec<String>>,
}

impl Recorder {
    /// None when nothing is recorded.
    pub fn new(records: &Records, outbox: &Rc<Outbox>, runtime: &Runtime) -> Option<Rc<Self>> {
        if !records.enabled && !records.audit {
            return None;
        }
        Some(Rc::new(Self { outbox: outbox.clone(), runtime: runtime.clone(), running: RefCell::default() }))
    }

    pub fn attach(self: &Rc<Self>, records: &Records, services: &mut Services) {
        if records.enabled {
            services.store = Some(self.clone());
        }
        if records.audit {
            let recorder = self.clone();
            services.audit = Some(Rc::new(move |event: &AuditEvent| {
                recorder.outbox.post(&recorder.runtime, |pending| pending.events.push(event.clone()));
                accepted()
            }));
        }
    }

    pub fn keep_alive(&self) {
        let running = self.running.borrow().clone();
        if !running.is_empty() {
            self.outbox.post(&self.runtime, |pending| pending.alive.extend(running));
        }
    }

    fn save(&self, record: &Rc<RunRecord>) -> Answer<()> {
        self.outbox.post(&self.runtime, |pending| {
            pending.runs.insert(record.summary.id.clone(), record.clone());
        });
        accepted()
    }
}

impl Store for Recorder {
    fn insert(&self, record: &Rc<RunRecord>) -> Answer<()> {
        self.running.borrow_mut().push(record.summary.id.clone());
        self.save(record)
    }

    fn update(&self, record: &Rc<RunRecord>) -> Answer<()> {
        self.running.borrow_mut().retain(|id| *id != record.summary.id);
        self.save(record)
    }
}

fn accepted() -> Answer<()> {
    Box::pin(std::future::ready(Ok(())))
}
