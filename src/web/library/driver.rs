//! A driver written in JavaScript.

use std::rc::Rc;
use std::task::{Context, Poll, ready};

use wasm_bindgen::prelude::*;

use super::bridge::Bridge;
use crate::chat::ErrorClass;
use crate::engine::{Driver, DriverCall, DriverEvent, DriverFailure, DriverReply};
use crate::json::{decode_str, encode};
use crate::web::describe;
use crate::web::port::Port;

#[wasm_bindgen]
extern "C" {
    pub(super) type DriverSession;

    /// A promise of the next event as JSON text, or of nothing at the end. It rejects with a
    /// [`DriverFailure`] as JSON text.
    #[wasm_bindgen(method, catch)]
    fn next(this: &DriverSession) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn close(this: &DriverSession) -> Result<(), JsValue>;
}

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
        if !std::mem::replace(&mut self.waiting, true) {
            self.port.watch(self.session.as_ref().map_err(Clone::clone).and_then(DriverSession::next));
        }
        let outcome = ready!(self.port.poll(context));
        self.waiting = false;
        let failure = |class, message| DriverFailure { message, class, ..DriverFailure::default() };
        Poll::Ready(match outcome {
            Ok(news) => news.value.as_string().map(|event| {
                let misshapen = |problem| format!("the driver's answer is not valid: {problem}");
                decode_str(&event).map_err(|problem| failure(Some(ErrorClass::Model), misshapen(problem)))
            }),
            Err(error) => {
                let text = describe(&error);
                Some(Err(decode_str(&text).unwrap_or_else(|_| failure(None, text))))
            }
        })
    }
}

impl Drop for JsReply {
    fn drop(&mut self) {
        if let Ok(session) = &self.session {
            session.close().ok();
        }
    }
}
