//! The gateway as a Cloudflare Worker, with its state in SQLite Durable Objects. `js/worker` is its entry.

mod objects;
mod stored;
mod tasks;

use std::rc::Rc;

use js_sys::{Function, Uint8Array};
use wasm_bindgen::prelude::*;
use worker::Env;

use crate::gateway::server::{Runtime, Server};
use crate::host::Cancellation;
use crate::web::{self, Body, Reply, Sender, WebRequest, WebResponder, describe};
use objects::DurableObjects;
use tasks::Tasks;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = crypto, js_name = getRandomValues)]
    fn fill_randomly(bytes: &Uint8Array) -> Result<(), JsValue>;
}

#[wasm_bindgen]
pub struct Gateway {
    server: Rc<Server>,
    sender: Sender,
}

#[wasm_bindgen]
impl Gateway {
    /// `catalog` is JSON.
    #[wasm_bindgen(constructor)]
    pub fn new(catalog: &str, sender: Sender) -> Result<Gateway, JsError> {
        Ok(Self { server: Rc::new(Server::new(catalog)?), sender })
    }

    /// Requests in flight keep the old server, which ends with the last of them.
    pub fn reload(&mut self, catalog: &str) -> Result<(), JsError> {
        self.server = Rc::new(Server::in_process(catalog, self.server.process().clone())?);
        Ok(())
    }

    #[wasm_bindgen(js_name = startDraining)]
    pub fn start_draining(&self) {
        self.server.start_draining();
    }

    /// Ends the request on `port`, because the time to drain is up.
    pub fn stop(&self, port: u32) {
        web::cancel(port, Server::stop_request);
    }

    /// Answers through `reply`, and returns the port that says that the client has left. `done` is called
    /// when the reply has ended and whatever the request must settle or save is done.
    pub fn answer(
        &self,
        method: String,
        url: String,
        body: Body,
        env: Env,
        reply: Reply,
        done: Function,
    ) -> u32 {
        let server = self.server.clone();
        let tasks = Rc::new(Tasks::default());
        let cancellation = Cancellation::default();
        let host = web::host(env.clone().into(), self.sender.clone(), tasks.clone());
        let runtime = Runtime {
            state: server.connect(&host, Rc::new(DurableObjects(env))),
            host,
            secret_bytes,
            cancellation: cancellation.clone(),
        };
        let answering = Box::pin(async move {
            let mut responder = WebResponder::new(reply, runtime.cancellation.clone());
            server.answer(&runtime, &mut WebRequest::new(method, url, body), &mut responder).await;
        });
        let everything = Box::pin(async move {
            tasks.run(answering).await;
            done.call0(&JsValue::UNDEFINED).ok();
        });
        web::start(cancellation, everything)
    }
}

fn secret_bytes() -> Result<[u8; 32], String> {
    let mut bytes = [0; 32];
    let random = Uint8Array::new_with_length(32);
    fill_randomly(&random).map_err(|error| describe(&error))?;
    random.copy_to(&mut bytes);
    Ok(bytes)
}
