//! The stored format in SQLite. A migration that has shipped is never edited: add one after it.

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::sql::Sql;

/// What an object is for, which decides its tables.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Ledger,
    Keys,
    Rate,
    Records,
    Cache,
    Probe,
}

/// Amounts are pico-dollars, written as text since they outgrow JavaScript's integers.
///
/// Format 1 wrote each charge three times: in total, for its model and for its agent. Format 2 has one row
/// for a period, model and agent, with `''` for a name that is absent. A lapsed lease's charge is in the old
/// rows, where a late settlement would not find it, so that charge stands.
const LEDGER: &[&str] = &[
    "
    CREATE TABLE leases (
        id TEXT PRIMARY KEY, period TEXT NOT NULL, expires_at INTEGER NOT NULL, lapsed INTEGER NOT NULL,
        hold TEXT NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE spend (
        period TEXT NOT NULL, scope TEXT NOT NULL, name TEXT NOT NULL,
        amount TEXT NOT NULL, estimated TEXT NOT NULL, tokens TEXT NOT NULL,
        PRIMARY KEY (period, scope, name)
    ) WITHOUT ROWID",
    "
    ALTER TABLE spend RENAME TO old_spend;
    CREATE TABLE spend (
        period TEXT NOT NULL, model TEXT NOT NULL, agent TEXT NOT NULL,
        amount TEXT NOT NULL, estimated TEXT NOT NULL, tokens TEXT NOT NULL,
        PRIMARY KEY (period, model, agent)
    ) WITHOUT ROWID;
    INSERT INTO spend SELECT period, name, '', amount, estimated, tokens FROM old_spend WHERE scope = 'model';
    INSERT INTO spend SELECT period, '', name, amount, estimated, tokens FROM old_spend WHERE scope = 'agent';
    DROP TABLE old_spend;
    CREATE TABLE past_days (
        period TEXT NOT NULL, model TEXT NOT NULL, agent TEXT NOT NULL,
        amount TEXT NOT NULL, estimated TEXT NOT NULL, tokens TEXT NOT NULL,
        PRIMARY KEY (period, model, agent)
    ) WITHOUT ROWID;
    DELETE FROM leases WHERE lapsed",
];

const KEYS: &[&str] = &[
    "
    CREATE TABLE keys (id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, body TEXT NOT NULL);
    CREATE TABLE seal (id INTEGER PRIMARY KEY, secret TEXT NOT NULL)",
    "
    CREATE TABLE budgets (name TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE alerts (
        cause TEXT PRIMARY KEY, budget TEXT NOT NULL, resets_at INTEGER, raised_at INTEGER NOT NULL,
        claimed_until INTEGER NOT NULL, body TEXT
    ) WITHOUT ROWID;
    CREATE INDEX unsent_alerts ON alerts (raised_at) WHERE body IS NOT NULL",
];

const RATE: &[&str] = &[
    "CREATE TABLE turns (second INTEGER PRIMARY KEY, count INTEGER NOT NULL)",
    "
    CREATE TABLE seconds (
        slot INTEGER PRIMARY KEY, second INTEGER NOT NULL, count INTEGER NOT NULL, tokens INTEGER NOT NULL,
        ended INTEGER NOT NULL
    );
    INSERT OR REPLACE INTO seconds SELECT second % 61, second, count, 0, 0 FROM turns ORDER BY second;
    CREATE TABLE in_flight (id TEXT PRIMARY KEY, expires_at INTEGER NOT NULL, tokens INTEGER NOT NULL) WITHOUT ROWID;
    DROP TABLE turns",
];

const CACHE: &[&str] = &["
    CREATE TABLE answers (
        key TEXT PRIMARY KEY, stored_at INTEGER NOT NULL, expires_at INTEGER NOT NULL, bytes INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX answers_by_age ON answers (stored_at);
    CREATE INDEX answers_by_expiry ON answers (expires_at);
    CREATE TABLE answer_parts (
        key TEXT NOT NULL, number INTEGER NOT NULL, text TEXT NOT NULL, PRIMARY KEY (key, number)
    );
    CREATE TABLE claims (key TEXT PRIMARY KEY, holder TEXT NOT NULL, expires_at INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE cache_size (id INTEGER PRIMARY KEY, bytes INTEGER NOT NULL)"];

const PROBE: &[&str] = &["CREATE TABLE probe (id INTEGER PRIMARY KEY, written_at INTEGER NOT NULL)"];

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
    // A shard may be too large to copy in one transaction, so `records/upgrade.rs` moves the old rows.
    "
    DROP INDEX runs_by_facet;
    DROP INDEX runs_by_parent;
    DROP INDEX runs_alive;
    DROP INDEX audit_by_facet;
    DROP INDEX audit_by_parent;
    ALTER TABLE runs RENAME TO old_runs;
    ALTER TABLE audit RENAME TO old_audit;
    CREATE TABLE runs (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL, revision INTEGER NOT NULL, facet INTEGER NOT NULL,
        labels TEXT, parent TEXT, alive_until INTEGER, parts INTEGER NOT NULL, counts TEXT, body TEXT NOT NULL
    );
    CREATE INDEX ended_runs ON runs (facet, id, labels) WHERE alive_until IS NULL;
    CREATE INDEX child_runs ON runs (parent, id) WHERE parent IS NOT NULL;
    CREATE TABLE audit (
        facet INTEGER NOT NULL, id TEXT NOT NULL, parent TEXT NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (facet, id)
    ) WITHOUT ROWID;
    CREATE TABLE metadata (
        retention_days INTEGER, shard_count INTEGER NOT NULL, counted_through INTEGER NOT NULL,
        running_from INTEGER, is_upgrading INTEGER NOT NULL
    );
    INSERT INTO metadata VALUES ((SELECT retention_days FROM batches ORDER BY id DESC LIMIT 1), 0, 0, NULL, 1);
    DROP TABLE batches;
    CREATE TABLE batches (id TEXT PRIMARY KEY) WITHOUT ROWID;
    ALTER TABLE rollups RENAME TO old_rollups;
    CREATE TABLE rollups (
        day TEXT NOT NULL, model TEXT NOT NULL, client TEXT NOT NULL,
        runs, errors, cancelled, served_by_fallback, attempts, failed_attempts, failovers, refusals,
        budget_denials, unpriced_attempts, estimated_attempts,
        input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, micro_usd, pico_usd, latency_ms,
        within_25, within_50, within_100, within_250, within_500, within_1000, within_2000, within_3500,
        within_6000, within_10000, within_20000, within_40000, within_80000, within_160000, within_320000,
        within_640000, shed, rate_limited, forbidden, cache_hits, cache_misses, labels TEXT NOT NULL,
        PRIMARY KEY (day, client, model, labels)
    ) WITHOUT ROWID;
    INSERT INTO rollups SELECT *, 0, 0, 0, 0, 0, '{}' FROM old_rollups;
    DROP TABLE old_rollups",
];

/// Which of the two roles that set alarms the object has. An alarm may be its first call since a restart.
pub(super) fn tidied_role(sql: &dyn Sql) -> Result<Role> {
    Ok(if sql.has_role("cache")? { Role::Cache } else { Role::Records })
}

/// Brings the database to this build's version.
pub(super) fn migrate(sql: &dyn Sql, role: Role) -> Result<()> {
    let (name, steps) = match role {
        Role::Ledger => ("ledger", LEDGER),
        Role::Keys => ("keys", KEYS),
        Role::Rate => ("rate", RATE),
        Role::Records => ("records", RECORDS),
        Role::Cache => ("cache", CACHE),
        Role::Probe => ("probe", PROBE),
    };
    sql.migrate(name, steps)
}
