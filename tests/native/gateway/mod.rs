//! The routes and the server on a fake host. What needs SQLite is tested on workerd, in `tests/gateway`.

mod clients;
mod front;
mod isolation;
mod load;
mod routes;
mod saving;
mod traces;
