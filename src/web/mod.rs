//! The host on the web platform's APIs, shared by the library and the Worker.

mod body;
mod exchange;
mod executor;
mod fetch;
#[cfg(feature = "library")]
mod library;
mod listener;
mod numbered;
mod platform;
mod signal;
mod thrown;

use std::rc::Rc;

pub use body::BodyReader;
pub use exchange::{WebRequest, WebResponder};
pub use executor::{promptly, spawn};
pub use fetch::Fetch;
pub use listener::settled;
pub use platform::{Console, Detached, Variables};
pub use signal::SignalLink;
pub use thrown::describe;
use wasm_bindgen::JsValue;

use crate::host::{Background, Host};

const IN_WORKER: bool = cfg!(feature = "worker");

/// A host on the global `fetch` and the console, whose variables are the properties of `variables`.
pub fn host(variables: JsValue, background: Rc<dyn Background>) -> Host {
    let platform = Rc::new(platform::Platform);
    Host {
        http: Rc::new(Fetch::default()),
        clock: platform.clone(),
        random: platform.clone(),
        environment: Rc::new(Variables(variables)),
        signer: platform,
        background,
        logger: Rc::new(Console),
    }
}
