//! The gateway's HTTP routes, on any host's requests and responses.

mod access;
mod body;
mod exchange;
mod failure;
mod listing;
mod routes;
mod runs;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "server")]
pub mod state;

use std::rc::Rc;

pub use exchange::{Head, Incoming, Responder};

use crate::engine::{Context, Engine};
use access::Trusted;
use exchange::Exchange;
use routes::{Call, Route};

/// Answers the model routes in process, asking for no client key. It returns when the reply has ended.
/// To stop it, cancel its context.
pub async fn answer(
    engine: &Rc<Engine>,
    context: Context,
    request: &mut dyn Incoming,
    responder: &mut dyn Responder,
) {
    let mut exchange = Exchange::new(request, responder);
    let outcome = match Route::of(&exchange) {
        Ok(route) => Call { engine, context, exchange: &mut exchange, access: &Trusted }.answer(route).await,
        Err(failure) => Err(failure),
    };
    if let Err(failure) = outcome {
        exchange.fail(&failure);
    }
}
