//! The gateway as a Cloudflare Worker, with its state in SQLite Durable Objects. `js/worker` is its entry.

mod objects;
mod tasks;

use std::rc::Rc;

use js_sys::{Function, Uint8Array};
use wasm_bindgen::prelude::*;
use worker::Env;

use crate::gateway::server::{Runtime, Server};
use crate::host::Cancellation;
use crate::web::{self, SignalLink, WebRequest, WebResponder, describe};
use objects::Namespace;
use tasks::Tasks;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = crypto, js_name = getRandomValues)]
    fn fill_randomly(bytes: &Uint8Array) -> Result<(), JsValue>;
}

#[wasm_bindgen]
pub struct Gateway(Rc<Server>);

#[wasm_bindgen]
impl Gateway {
    /// `catalog` is JSON.
    #[wasm_bindgen(constructor)]
    pub fn new(catalog: &str) -> Result<Gateway, JsError> {
        Ok(Self(Rc::new(Server::new(catalog)?)))
    }

    /// Gives `respond` the `Response`. `done` is called when the reply has ended and whatever the request
    /// must settle or save is done.
    pub fn answer(&self, request: web_sys::Request, env: Env, respond: Function, done: Function) {
        let (server, tasks, cancellation) =
            (self.0.clone(), Rc::new(Tasks::default()), Cancellation::default());
        let runtime = Runtime {
            host: web::host(env.clone().into(), tasks.clone()),
            objects: Rc::new(Namespace(env)),
            secret_bytes,
            cancellation: cancellation.clone(),
        };
        let answering = async move {
            let _link = SignalLink::new(request.signal(), cancellation.clone());
            let mut responder = WebResponder::new(respond, cancellation);
            server.answer(&runtime, &mut WebRequest::new(request.into()), &mut responder).await;
        };
        let answering = Box::pin(answering);
        let everything = Box::pin(async move {
            tasks.run(answering).await;
            done.call0(&JsValue::UNDEFINED).ok();
        });
        web::promptly(|| web::spawn(everything));
    }
}

fn secret_bytes() -> Result<[u8; 32], String> {
    let (mut bytes, random) = ([0; 32], Uint8Array::new_with_length(32));
    fill_randomly(&random).map_err(|error| describe(&error))?;
    random.copy_to(&mut bytes);
    Ok(bytes)
}
