//! The stored format in Postgres. A migration that has shipped is never edited: add one after it.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use fairlead::gateway::state::{FormatVersions, Row, StorageError};

use super::connection::Connection;
use super::statement::Statement;

const STEPS: &[&str] = &[include_str!("format-1.sql")];
pub const VERSION: usize = STEPS.len();
const TIMEOUT: Duration = Duration::from_secs(600);

/// Replicas that start together take turns. The lock's number is arbitrary.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL search_path = fairlead; SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT pg_advisory_xact_lock(1717660018, 0)";

/// Gives each table `all_NAME` a view `NAME` of the current object's rows. The object's column is last, so an
/// `INSERT` that names no columns leaves it to its default. The subquery hides the object from the planner,
/// which would take one that its statistics have not yet seen to be empty, and read all of it.
const MAKE_VIEWS: &str = r"DO $$ DECLARE t record; BEGIN
    FOR t IN
        SELECT relname, string_agg(quote_ident(attname), ', ' ORDER BY attname = 'object', attnum) AS columns
        FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
        WHERE relnamespace = 'fairlead'::regnamespace AND relkind = 'r' AND relname LIKE 'all\_%'
        AND attnum > 0 AND NOT attisdropped GROUP BY relname
    LOOP
        EXECUTE format('DROP VIEW IF EXISTS %I', substr(t.relname, 5));
        EXECUTE format('CREATE VIEW %I AS SELECT %s FROM %I WHERE object = (SELECT current_object())',
            substr(t.relname, 5), t.columns, t.relname);
    END LOOP;
END $$";

/// Brings the database to this build's version, and sets the connection's clock.
pub fn migrate(connection: &Connection) -> Result<()> {
    connection.run_script(BEGIN, TIMEOUT)?;
    let found = one_row(
        connection,
        "SELECT current_setting('server_encoding'), to_regnamespace('fairlead') IS NOT NULL,
        EXISTS (SELECT FROM pg_tables WHERE schemaname = 'fairlead' AND tablename = 'format'),
        (date_part('epoch', clock_timestamp()) * 1000)::bigint",
    )?;
    if found.text(0)? != "UTF8" {
        bail!("the database's encoding is {}, and must be UTF8", found.text(0)?);
    }
    connection.set_clock(found.integer(3)?);
    // `IF NOT EXISTS` would need the right to create a schema even where an administrator has made it.
    if !found.flag(1)? {
        connection
            .run_script("CREATE SCHEMA fairlead", TIMEOUT)
            .context("the role needs CREATE on the database, or to own a schema named `fairlead`")?;
    }
    let stored = if found.flag(2)? {
        one_row(connection, "SELECT version FROM format")?.integer(0)? as usize
    } else {
        0
    };
    let due =
        STEPS.get(stored..).ok_or(StorageError::NewerFormat(FormatVersions { stored, known: VERSION }))?;
    if !due.is_empty() {
        // Every transaction reads `format`, so this waits for those of running replicas, and holds off more.
        let lock = if stored > 0 { "LOCK format" } else { "" };
        let script =
            format!("{lock}; {}; {MAKE_VIEWS}; UPDATE format SET version = {VERSION}", due.join(";"));
        connection.run_script(&script, TIMEOUT)?;
    }
    // Each start adds connections, so each start forgets those that are long gone.
    Ok(connection
        .run_script("DELETE FROM receipts WHERE written_at < now() - interval '1 day'; COMMIT", TIMEOUT)?)
}

fn one_row(connection: &Connection, query: &str) -> Result<Row> {
    let rows = connection.run(&[Statement::new(query, &[])])?;
    rows.into_iter().flatten().next().with_context(|| format!("`{query}` found no row"))
}
