//! The host on the web platform's APIs, shared by the library and the Worker.
//!
//! A call from wasm into JavaScript costs more than what it does, so each step of HTTP is one call, to a
//! class in `js/host`.

mod body;
#[cfg(feature = "state")]
mod database;
mod exchange;
mod executor;
mod fetch;
mod head;
#[cfg(feature = "library")]
mod library;
mod numbered;
mod platform;
mod port;
#[cfg(all(feature = "library", feature = "state"))]
mod state;
mod thrown;

use std::rc::Rc;

pub use body::Body;
#[cfg(feature = "worker")]
pub use database::Database;
pub use exchange::{Reply, WebRequest, WebResponder};
pub use fetch::Sender;
pub use platform::{Console, Detached, Variables};
#[cfg(feature = "worker")]
pub use port::cancel;
pub use port::{settled, start};
pub use thrown::describe;
use wasm_bindgen::JsValue;

use crate::host::{Background, Host};

/// Smaller than the default one, and a third faster on a request's many small allocations.
///
/// The Worker keeps the default. This one puts a stream's small, lasting allocations into whichever large
/// gap was freed last, so the next prompt no longer fits there: 500 streams of 1 MB took 133 MB.
#[cfg(not(feature = "worker"))]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

/// A host that logs to the console, and whose variables are the properties of `variables`.
pub fn host(variables: JsValue, sender: Sender, background: Rc<dyn Background>) -> Host {
    let platform = Rc::new(platform::Platform);
    Host {
        http: Rc::new(sender),
        clock: platform.clone(),
        random: platform.clone(),
        environment: Rc::new(Variables(variables)),
        signer: platform,
        background,
        logger: Rc::new(Console),
    }
}
