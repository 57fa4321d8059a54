//! A host for the stored state, with a real SQLite database for each object. Under
//! `tests/postgres/with-database.mjs` the same tests keep their state in Postgres instead.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use fairlead::gateway::state::records::{Save, Tidy};
use fairlead::gateway::state::{
    Object, ObjectId, Row, Sql, StateCall, StateRequest, StateResponse, Storage, StorageError, Value,
};
use fairlead::host::{Clock, Task};
use fairlead::json::{decode_str, encode};
use hmac::{Hmac, KeyInit, Mac};
use rusqlite::types::{Value as Column, ValueRef};
use rusqlite::{Connection, params_from_iter};
use sha2::{Digest, Sha256};

use crate::support::World;

pub struct Sqlite {
    pub connection: Rc<Connection>,
    pub commits: Rc<Cell<usize>>,
}

fn database_error(error: rusqlite::Error) -> StorageError {
    StorageError::Database(error.to_string())
}

fn bind(parameters: &[Value]) -> impl rusqlite::Params {
    let columns = parameters.iter().map(|value| match value {
        Value::Null => Column::Null,
        Value::Integer(number) => Column::Integer(*number),
        Value::Real(number) => Column::Real(*number),
        Value::Text(text) => Column::Text(text.to_string()),
    });
    params_from_iter(columns.collect::<Vec<_>>())
}

fn read_row(row: &rusqlite::Row) -> rusqlite::Result<Row> {
    let values = (0..row.as_ref().column_count()).map(|index| match row.get_ref_unwrap(index) {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned().into(),
    });
    Ok(Row(values.collect()))
}

impl Sql for Sqlite {
    fn query(&self, statement: &str, parameters: &[Value]) -> Result<Vec<Row>, StorageError> {
        let mut statement = self.connection.prepare(statement).map_err(database_error)?;
        statement.query_map(bind(parameters), read_row).and_then(Iterator::collect).map_err(database_error)
    }

    fn execute(&self, statement: &str, parameters: &[Value]) -> Result<(), StorageError> {
        if parameters.is_empty() {
            return self.connection.execute_batch(statement).map_err(database_error);
        }
        self.connection.execute(statement, bind(parameters)).map(drop).map_err(database_error)
    }

    fn transaction(&self, work: &mut dyn FnMut() -> Result<(), StorageError>) -> Result<(), StorageError> {
        let transaction = self.connection.unchecked_transaction().map_err(database_error)?;
        work()?;
        self.commits.set(self.commits.get() + 1);
        transaction.commit().map_err(database_error)
    }
}

#[derive(Clone, Copy)]
pub enum Outage {
    Failing,
    /// No call is ever answered.
    Silent,
    /// The shards of records answer no call, as during a long search.
    BusyShards,
}

/// Connects to one object's tables.
pub type OpenTables = Box<dyn Fn(&ObjectId) -> Box<dyn Sql>>;

pub struct TestStorage {
    world: World,
    postgres: RefCell<Option<OpenTables>>,
    /// On Postgres the calls go to two replicas, so that each often finds that the other has written.
    replica_choice: RefCell<fastrand::Rng>,
    /// Where workerd would keep the files. Without it, the databases are in memory.
    folder: Option<PathBuf>,
    databases: RefCell<BTreeMap<ObjectId, Rc<Connection>>>,
    objects: RefCell<BTreeMap<(ObjectId, bool), Object>>,
    alarms: RefCell<BTreeMap<ObjectId, u64>>,
    pub calls: RefCell<Vec<StateRequest>>,
    pub outage: Cell<Option<Outage>>,
}

impl TestStorage {
    pub fn in_memory(world: &World) -> Rc<Self> {
        let storage = Self::new(world, None);
        #[cfg(feature = "native")]
        storage.postgres.replace(super::postgres::fresh_state());
        storage
    }

    /// For a test of what can happen only to SQLite. Call it before the first request.
    pub fn keep_in_sqlite(&self) {
        self.postgres.take();
    }

    pub fn in_folder(world: &World, state: &Path) -> Rc<Self> {
        Self::new(world, Some(state.join("fairlead")))
    }

    fn new(world: &World, folder: Option<PathBuf>) -> Rc<Self> {
        Rc::new(Self {
            world: world.clone(),
            postgres: RefCell::default(),
            replica_choice: fastrand::Rng::with_seed(1).into(),
            folder,
            databases: RefCell::default(),
            objects: RefCell::default(),
            alarms: RefCell::default(),
            calls: RefCell::default(),
            outage: Cell::default(),
        })
    }

    pub fn database(&self, object: &ObjectId) -> Rc<Connection> {
        assert!(self.postgres.borrow().is_none(), "use `execute` or `count`, or call `keep_in_sqlite` first");
        let open = || match &self.folder {
            Some(folder) => Connection::open(folder.join(file_name(object))),
            None => Connection::open_in_memory(),
        };
        self.databases.borrow_mut().entry(object.clone()).or_insert_with(|| Rc::new(open().unwrap())).clone()
    }

    fn tables(&self, object: &ObjectId) -> Box<dyn Sql> {
        match &*self.postgres.borrow() {
            Some(open) => open(object),
            None => Box::new(Sqlite { connection: self.database(object), commits: Rc::default() }),
        }
    }

    pub fn execute(&self, object: &ObjectId, statement: &str) {
        let sql = self.tables(object);
        sql.transaction(&mut || sql.execute(statement, &[])).unwrap();
    }

    /// The one number that a query gives, or zero if the object has never been used.
    pub fn count(&self, object: &ObjectId, query: &str) -> u64 {
        let sql = self.tables(object);
        let mut count = 0;
        let mut read = || {
            if sql.is_in_use()? {
                count = sql.query(query, &[])?[0].integer(0)?;
            }
            Ok(())
        };
        sql.transaction(&mut read).unwrap();
        count
    }

    /// Drops what the objects keep in memory.
    pub fn restart(&self) {
        self.objects.take();
    }

    /// Replaces an object's database with an empty one, as cutting its file to nothing does.
    pub fn empty(&self, object: &ObjectId) {
        self.databases.borrow_mut().remove(object).unwrap();
        self.objects.borrow_mut().remove(&(object.clone(), false));
    }

    pub fn saves(&self) -> Vec<Save> {
        let as_save = |request: &StateRequest| match request {
            StateRequest::Save(save) => Some(save.clone()),
            _ => None,
        };
        self.calls.borrow().iter().filter_map(as_save).collect()
    }

    pub fn has_alarms(&self) -> bool {
        !self.alarms.borrow().is_empty()
    }

    /// Lets time pass, and rings the alarms that fall due meanwhile.
    pub fn advance(&self, ms: u64) {
        let end = self.world.now_ms() + ms;
        loop {
            let next = self.alarms.borrow().iter().map(|(object, at)| (*at, object.clone())).min();
            let Some((at, object)) = next.filter(|(at, _)| *at <= end) else { break };
            self.world.advance(at.saturating_sub(self.world.now_ms()));
            self.alarms.borrow_mut().remove(&object);
            self.commit(&object, StateCall { request: Tidy {}.into(), expects_data: false }).unwrap();
        }
        self.world.advance(end - self.world.now_ms());
    }

    /// Both messages pass through JSON, as they do in the Worker.
    pub fn commit(&self, id: &ObjectId, call: StateCall) -> Result<StateResponse, StorageError> {
        let mut objects = self.objects.borrow_mut();
        let is_shared = self.postgres.borrow().is_some();
        let open = if is_shared { Object::shared } else { Object::new };
        let replica = is_shared && self.replica_choice.borrow_mut().bool();
        let object = objects.entry((id.clone(), replica)).or_insert_with(|| open(self.tables(id)));
        let outcome = object.commit(&[decode_str(&encode(&call)).unwrap()], self.world.now_ms()).remove(0);
        if let Some(at) = object.take_alarm() {
            self.alarms.borrow_mut().entry(id.clone()).and_modify(|set| *set = at.min(*set)).or_insert(at);
        }
        decode_str(&encode(&outcome)).unwrap()
    }
}

impl Storage for TestStorage {
    fn send(&self, object: &ObjectId, call: StateCall) -> Task<'static, Result<StateResponse, StorageError>> {
        self.calls.borrow_mut().push(call.request.clone());
        match self.outage.get() {
            Some(Outage::BusyShards) if matches!(object, ObjectId::Records(_)) => {
                Box::pin(std::future::pending())
            }
            None | Some(Outage::BusyShards) => Box::pin(std::future::ready(self.commit(object, call))),
            Some(Outage::Failing) => Box::pin(async { Err(StorageError::Unreachable("down".into())) }),
            Some(Outage::Silent) => Box::pin(std::future::pending()),
        }
    }

    fn locate(&self, object: &ObjectId) -> Option<String> {
        Some(file_name(object))
    }
}

/// The name that workerd gives an object's file.
pub fn file_name(object: &ObjectId) -> String {
    let half_mac = |bytes: &[u8]| {
        let mac = Hmac::<Sha256>::new_from_slice(&Sha256::digest("fairlead")).unwrap();
        mac.chain_update(bytes).finalize().into_bytes()[..16].to_vec()
    };
    let first = half_mac(object.to_string().as_bytes());
    let digits: String = first.iter().chain(&half_mac(&first)).map(|byte| format!("{byte:02x}")).collect();
    digits + ".sqlite"
}
