//! The stored format. A migration that has shipped is never edited: add one after it.

use super::Sql;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Ledger,
    Keys,
    Rate,
    Records,
}

/// Amounts are pico-dollars, written as text since they outgrow JavaScript's integers.
const LEDGER: &[&str] = &["
    CREATE TABLE leases (
        id TEXT PRIMARY KEY, period TEXT NOT NULL, expires_at INTEGER NOT NULL, lapsed INTEGER NOT NULL,
        hold TEXT NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE spend (
        period TEXT NOT NULL, scope TEXT NOT NULL, name TEXT NOT NULL,
        amount TEXT NOT NULL, estimated TEXT NOT NULL, tokens TEXT NOT NULL,
        PRIMARY KEY (period, scope, name)
    ) WITHOUT ROWID"];

const KEYS: &[&str] = &["
    CREATE TABLE keys (id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, body TEXT NOT NULL);
    CREATE TABLE seal (id INTEGER PRIMARY KEY, secret TEXT NOT NULL)"];

const RATE: &[&str] = &["CREATE TABLE turns (second INTEGER PRIMARY KEY, count INTEGER NOT NULL)"];

/// The later steps hold what stats are answered from.
const RECORDS: &[&str] = &[
    "
    CREATE TABLE facets (id INTEGER PRIMARY KEY, log TEXT NOT NULL, key TEXT NOT NULL, UNIQUE (log, key));
    CREATE TABLE runs (
        id TEXT PRIMARY KEY, revision INTEGER NOT NULL, facet INTEGER NOT NULL, parent TEXT,
        alive_until INTEGER, parts INTEGER NOT NULL, body TEXT NOT NULL
    );
    CREATE INDEX runs_by_facet ON runs (facet, id);
    CREATE INDEX runs_by_parent ON runs (parent, id) WHERE parent IS NOT NULL;
    CREATE INDEX runs_alive ON runs (alive_until) WHERE alive_until IS NOT NULL;
    CREATE TABLE audit (
        id TEXT PRIMARY KEY, revision INTEGER NOT NULL, facet INTEGER NOT NULL, parent TEXT,
        alive_until INTEGER, parts INTEGER NOT NULL, body TEXT NOT NULL
    );
    CREATE INDEX audit_by_facet ON audit (facet, id);
    CREATE INDEX audit_by_parent ON audit (parent, id) WHERE parent IS NOT NULL;
    CREATE TABLE parts (id TEXT NOT NULL, number INTEGER NOT NULL, text TEXT NOT NULL, PRIMARY KEY (id, number));
    CREATE TABLE batches (id TEXT PRIMARY KEY, retention_days INTEGER NOT NULL) WITHOUT ROWID",
    "
    CREATE TABLE rollups (
        day TEXT NOT NULL, model TEXT NOT NULL, client TEXT NOT NULL,
        runs, errors, cancelled, served_by_fallback, attempts, failed_attempts, failovers, refusals,
        budget_denials, unpriced_attempts, estimated_attempts,
        input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, micro_usd, pico_usd, latency_ms,
        within_25, within_50, within_100, within_250, within_500, within_1000, within_2000, within_3500,
        within_6000, within_10000, within_20000, within_40000, within_80000, within_160000, within_320000,
        within_640000,
        PRIMARY KEY (day, model, client)
    ) WITHOUT ROWID",
    "CREATE INDEX rollups_by_client ON rollups (client, day)",
];

/// Brings the database to this build's version. One that a later build has written is left untouched.
pub(super) fn migrate(sql: &dyn Sql, role: Role) -> Result<(), String> {
    let (name, steps) = match role {
        Role::Ledger => ("ledger", LEDGER),
        Role::Keys => ("keys", KEYS),
        Role::Rate => ("rate", RATE),
        Role::Records => ("records", RECORDS),
    };
    sql.run("CREATE TABLE IF NOT EXISTS versions (role TEXT PRIMARY KEY, version INTEGER NOT NULL)", &[])?;
    let stored = sql.rows("SELECT version FROM versions WHERE role = ?", &[&name])?;
    let stored = stored.root().at(0).at(0).as_u64().unwrap_or(0) as usize;
    let Some(due) = steps.get(stored..) else {
        let known = steps.len();
        return Err(format!(
            "the stored {name} format is version {stored}, and this gateway reads up to {known}; upgrade it"
        ));
    };
    for (step, version) in due.iter().zip(stored + 1..) {
        sql.run(step, &[])?;
        sql.run("INSERT OR REPLACE INTO versions VALUES (?, ?)", &[&name, &version])?;
    }
    Ok(())
}
