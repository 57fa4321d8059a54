//! A response whose body is written while the provider is still sending it.

use std::cell::{Cell, RefCell};
use std::task::{Context, Poll};

use super::event_stream::set_run_headers;
use super::exchange::HttpExchange;
use crate::engine::Opening;
use crate::engine::kinds::BodySink;

pub(super) struct RelayedBody<'a, 'e> {
    exchange: RefCell<&'a mut HttpExchange<'e>>,
    is_open: Cell<bool>,
}

impl<'a, 'e> RelayedBody<'a, 'e> {
    pub fn new(exchange: &'a mut HttpExchange<'e>) -> Self {
        Self { exchange: RefCell::new(exchange), is_open: Cell::new(false) }
    }

    pub fn is_open(&self) -> bool {
        self.is_open.get()
    }
}

impl BodySink for RelayedBody<'_, '_> {
    fn open(&self, opening: &Opening, content_type: &str) {
        let mut exchange = self.exchange.borrow_mut();
        self.is_open.set(true);
        set_run_headers(opening, &mut exchange);
        let head = exchange.head(200, content_type);
        exchange.responder.open(head);
    }

    fn write(&self, bytes: &[u8]) {
        self.exchange.borrow_mut().responder.write(bytes);
    }

    fn poll_ready(&self, context: &mut Context) -> Poll<()> {
        self.exchange.borrow_mut().responder.poll_ready(context)
    }
}
