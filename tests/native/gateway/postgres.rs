//! The server's Postgres tables, for the other tests to run on, and what must be as it is in SQLite.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fairlead::gateway::state::probe::Open;
use fairlead::gateway::state::{Object, ObjectId, Role, Row, Sql, StateCall, Value};
use rusqlite::Connection;

use super::sqlite::{OpenTables, Sqlite};
use state::postgres::address::Address;
use state::postgres::tables::Tables;

/// These are the binary's modules, so the library cannot export them.
#[allow(dead_code, clippy::disallowed_methods)]
#[path = "../../../src/native/state"]
mod state {
    pub mod databases;
    pub mod postgres;
}

/// None unless the tests were given a database. They all share it, each with object names of its own.
pub fn fresh_state() -> Option<OpenTables> {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static CONNECTION: OnceCell<Rc<state::postgres::connection::Connection>> = const { OnceCell::new() });
    let url = std::env::var("FAIRLEAD_TEST_POSTGRES").ok()?;
    let connect = || Rc::new(state::postgres::connect(&Address::parse(&url).unwrap()).unwrap().remove(0));
    // A property test makes many states, and logging in is slow.
    let connection = CONNECTION.with(|shared| shared.get_or_init(connect).clone());
    let suffix = format!("{}.{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
    Some(Box::new(move |object| Box::new(Tables::new(connection.clone(), format!("{object}/{suffix}")))))
}

fn sqlite() -> impl Fn() -> Box<dyn Sql> {
    let connection = Rc::new(Connection::open_in_memory().unwrap());
    move || Box::new(Sqlite { connection: connection.clone(), commits: Rc::default() })
}

fn open(sql: Box<dyn Sql>, role: Role) {
    let call = StateCall { request: Open { role }.into(), expects_data: false };
    Object::new(sql).commit(&[call], 0).remove(0).unwrap();
}

fn query(sql: &dyn Sql, statement: &str, parameters: &[Value]) -> Vec<Vec<Value<'static>>> {
    let mut rows = Vec::new();
    sql.transaction(&mut || sql.query(statement, parameters).map(|found| rows = found)).unwrap();
    rows.into_iter().map(|row| row.0).collect()
}

#[test]
#[ignore = "needs Postgres"]
fn both_databases_have_the_same_tables_and_columns() {
    let columns = |sql: &dyn Sql, listing: &str| {
        let mut tables = BTreeMap::<String, Vec<String>>::new();
        for row in query(sql, listing, &[]).into_iter().map(Row) {
            tables.entry(row.text(0).unwrap().into()).or_default().push(row.text(1).unwrap().into());
        }
        tables
    };
    let sqlite = sqlite();
    for role in [Role::Ledger, Role::Keys, Role::Rate, Role::Records, Role::Cache, Role::Probe] {
        open(sqlite(), role);
    }
    let in_sqlite = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND t.name <> 'versions' ORDER BY c.cid";
    let in_postgres = "SELECT viewname::text, attname::text FROM pg_views, pg_attribute
        WHERE schemaname = 'fairlead' AND attrelid = (schemaname || '.' || viewname)::regclass
        AND attname <> 'object' ORDER BY attnum";
    let postgres = fresh_state().unwrap()(&ObjectId::Probe);
    assert_eq!(columns(&*postgres, in_postgres), columns(&*sqlite(), in_sqlite));
}

#[test]
#[ignore = "needs Postgres"]
fn any_text_is_kept_sorted_and_found_as_in_sqlite() {
    const LETTERS: [&str; 14] =
        ["\0", "\u{1}", "\u{2}", "a", "B", "_", "~", "é", "😀", "\\", "u0000", "'", "\"", "?"];
    let mut random = fastrand::Rng::with_seed(5);
    let mut text = || (0..random.usize(..5)).map(|_| random.choice(LETTERS).unwrap()).collect::<String>();
    let texts: Vec<String> = (0..200).map(|_| text()).collect();

    let answers = |connect: &dyn Fn() -> Box<dyn Sql>| {
        open(connect(), Role::Keys);
        let sql = connect();
        for text in &texts {
            let body = serde_json::json!({ "name": text }).to_string();
            let insert = "INSERT INTO keys VALUES (?1, ?1, ?2) ON CONFLICT DO NOTHING";
            query(&*sql, insert, &[text.into(), body.into()]);
        }
        let some = serde_json::json!(texts[..40]).to_string();
        [
            query(&*sql, "SELECT id FROM keys ORDER BY id", &[]),
            query(&*sql, "SELECT id FROM keys WHERE id < ? ORDER BY id DESC", &["a\0".into()]),
            query(&*sql, "SELECT body ->> 'name' FROM keys ORDER BY id", &[]),
            query(
                &*sql,
                "SELECT id FROM keys WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id",
                &[some.into()],
            ),
        ]
    };
    let postgres = fresh_state().unwrap();
    let expected = answers(&sqlite());
    assert!(expected.iter().all(|rows| rows.len() > 20));
    assert_eq!(answers(&|| postgres(&ObjectId::Keys)), expected);
}
