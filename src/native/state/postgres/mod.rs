//! The stored state in a Postgres database that any number of replicas share.
//!
//! Every replica runs the same `Object`s on the same rows, and they take turns through Postgres's locks.
//! Nothing else passes between them.

pub mod address;
pub mod connection;
mod schema;
pub mod statement;
pub mod tables;
mod tls;

use std::rc::Rc;

use anyhow::{Context, Result};
use fairlead::gateway::state::{Object, ObjectId, StorageError};
use fairlead::json::encode;

use super::databases::Databases;
use address::Address;
use connection::{Connection, ServerClock};
use statement::Statement;
use tables::Tables;

/// Migrates the database. Returns the pool, whose connections are each made when first needed.
pub fn connect(address: &Address) -> Result<Vec<Connection>> {
    let first = Connection::new(address.clone(), ServerClock::reading(0))?;
    schema::migrate(&first).with_context(|| format!("cannot keep state in {}", address.describe()))?;
    let clock = first.clock();
    let others = (1..address.connection_limit).map(|_| Connection::new(address.clone(), clock));
    [Ok(first)].into_iter().chain(others).collect()
}

impl Databases for Connection {
    fn open(self: Rc<Self>, object: &ObjectId) -> Result<Object, StorageError> {
        Ok(Object::shared(Box::new(Tables::new(self, object.to_string()))))
    }

    fn in_use(&self, mut objects: Vec<ObjectId>) -> Result<Vec<ObjectId>, StorageError> {
        let names: Vec<_> = objects.iter().map(ToString::to_string).collect();
        let find =
            "SELECT name FROM fairlead.objects WHERE name IN (SELECT value FROM fairlead.json_each($1))";
        let found = self.run(&[Statement::new(find, &[encode(&names).into()])])?.concat();
        objects.retain(|object| found.iter().any(|row| row.text(0) == Ok(&object.to_string())));
        Ok(objects)
    }

    fn now_ms(&self) -> u64 {
        self.clock().now_ms()
    }
}
