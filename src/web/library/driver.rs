//! A driver written in JavaScript.

use std::rc::Rc;
use std::task::{Context, Poll, ready};

use wasm_bindgen::JsValue;

use super::bridge::{Bridge, DriverSession};
use crate::chat::ErrorClass;
use crate::engine::{Driver, DriverCall, DriverEvent, DriverFailure, DriverReply};
use crate::json::{decode_str, encode};
use crate::web::describe;
use crate::web::port::Port;

pub(super) fn named(name: &str, bridge: &Bridge) -> Rc<dyn Driver> {
    Rc::new(JsDriver { name: name.into(), bridge: bridge.clone() })
}

struct JsDriver {
    name: String,
    bridge: Bridge,
}

impl Driver for JsDriver {
    fn call(&self, call: &DriverCall) -> Box<dyn DriverReply> {
        let session = self.bridge.drive(&self.name, &encode(call));
        Box::new(JsReply { session, port: Port::new(), waiting: false })
    }
}

struct JsReply {
    session: Result<DriverSession, JsValue>,
    port: Port,
    waiting: bool,
}

impl DriverReply for JsReply {
    fn poll_event(&mut self, context: &mut Context) -> Poll<Option<Result<DriverEvent, DriverFailure>>> {
        if !self.waiting {
            self.waiting = true;
            self.port.watch(self.session.as_ref().map_err(Clone::clone).and_then(DriverSession::next));
        }
        let outcome = ready!(self.port.poll(context));
        self.waiting = false;
        Poll::Ready(match outcome {
            Ok(message) => message.value.as_string().map(|event| read_event(&event)),
            Err(error) => Some(Err(read_failure(describe(&error)))),
        })
    }
}

fn read_event(json: &str) -> Result<DriverEvent, DriverFailure> {
    decode_str(json).map_err(|problem| DriverFailure {
        message: format!("the driver's answer is not valid: {problem}"),
        class: Some(ErrorClass::Model),
        ..DriverFailure::default()
    })
}

/// What the driver itself throws arrives as JSON. Any other error is only a message.
fn read_failure(thrown: String) -> DriverFailure {
    decode_str(&thrown).unwrap_or_else(|_| DriverFailure { message: thrown, ..DriverFailure::default() })
}

impl Drop for JsReply {
    fn drop(&mut self) {
        if let Ok(session) = &self.session {
            session.close().ok();
        }
    }
}
