//! Saving to a shard, and deleting what has outlived its retention.

use serde::{Deserialize, Serialize};

use super::batch::Save;
use super::metadata::Metadata;
use super::{audit, lost, rollups, runs, upgrade};
use crate::calendar::{self, DAY_MS, HOUR_MS};
use crate::gateway::state::error::Result;
use crate::gateway::state::sql::{Sql, values};
use crate::govern::LEASE_MS;

/// Rollups hold no text and little else, so they outlast the runs that they count.
const ROLLUP_DAYS: u64 = 400;
/// Rows deleted from each table at a time, so that saves never wait long.
const DELETED_AT_ONCE: usize = 2000;
/// The pause between rounds of tidying while there is more to do.
const TIDY_PAUSE_MS: u64 = 100;
/// A busy shard brings its rollups up to date after this many saved runs, so that no read has much to do.
const RUNS_BETWEEN_CATCH_UPS: usize = 5000;
/// It leaves out the runs of this last while, since one that ends after being passed costs a write of its own.
const CATCH_UP_LAG_MS: u64 = 10 * 60 * 1000;

/// Asks a shard to do a round of its housekeeping.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tidy {}

/// What a shard keeps in memory. None of it is needed to read the database correctly.
#[derive(Default)]
pub(in crate::gateway::state) struct Shard {
    is_tidy_scheduled: bool,
    /// A time for the next tidying that the host has not yet been told.
    alarm: Option<u64>,
    runs_since_catch_up: usize,
}

impl Shard {
    pub fn open(&mut self, sql: &dyn Sql, now_ms: u64) -> Result<()> {
        Metadata::update(sql, |metadata| {
            upgrade::advance(sql, metadata)?;
            if metadata.is_upgrading {
                self.schedule_tidy(now_ms + TIDY_PAUSE_MS);
            }
            Ok(())
        })
    }

    pub fn take_alarm(&mut self) -> Option<u64> {
        self.alarm.take()
    }

    pub fn save(&mut self, sql: &dyn Sql, save: &Save, now_ms: u64) -> Result<()> {
        let alive_until = now_ms + LEASE_MS;
        for part in &save.parts {
            let row = values![&part.run_id, part.number, &part.text];
            sql.execute(
                "INSERT INTO parts VALUES (?, ?, ?) ON CONFLICT (id, number) DO UPDATE SET text = excluded.text",
                &row,
            )?;
        }
        audit::insert(sql, &save.events)?;
        for id in &save.alive {
            runs::keep_alive(sql, id, alive_until)?;
        }
        // Rejections have no rows by which to recognise a repeated save, so the save's id is noted instead.
        let note_save = "INSERT INTO batches VALUES (?) ON CONFLICT DO NOTHING RETURNING id";
        if !save.rejections.is_empty() && sql.exists(note_save, &values![&save.id])? {
            rollups::add(sql, &save.rejections)?;
        }
        Metadata::update(sql, |metadata| {
            metadata.retention_days = Some(save.retention_days.into());
            let rows: Vec<_> =
                save.runs.iter().map(|run| (run, run.is_running.then_some(alive_until))).collect();
            rollups::add(sql, runs::save(sql, metadata, &rows)?)?;
            self.runs_since_catch_up += rows.len();
            if self.runs_since_catch_up >= RUNS_BETWEEN_CATCH_UPS {
                self.catch_up(sql, metadata, now_ms)?;
            }
            Ok(())
        })?;
        if !self.is_tidy_scheduled {
            let is_overdue =
                has_older(sql, days_before(now_ms, save.retention_days.into()).saturating_sub(HOUR_MS))?;
            self.schedule_tidy(now_ms + if is_overdue { TIDY_PAUSE_MS } else { HOUR_MS });
        }
        Ok(())
    }

    pub fn tidy(&mut self, sql: &dyn Sql, now_ms: u64) -> Result<()> {
        match Metadata::update(sql, |metadata| self.tidy_once(sql, metadata, now_ms))? {
            Some(pause_ms) => self.schedule_tidy(now_ms + pause_ms),
            None => self.is_tidy_scheduled = false,
        }
        Ok(())
    }

    /// Returns how soon to tidy again, or None if the shard is empty.
    fn tidy_once(&mut self, sql: &dyn Sql, metadata: &mut Metadata, now_ms: u64) -> Result<Option<u64>> {
        upgrade::advance(sql, metadata)?;
        if metadata.is_upgrading {
            return Ok(Some(TIDY_PAUSE_MS));
        }
        let Some(days) = metadata.retention_days else { return Ok(None) };
        self.catch_up(sql, metadata, now_ms)?;
        // An id is needed only while its save may be repeated.
        sql.execute("DELETE FROM batches WHERE id < ?", &values![Save::id_at(days_before(now_ms, 1))])?;

        let cutoff_ms = days_before(now_ms, days);
        runs::delete_older(sql, cutoff_ms, DELETED_AT_ONCE)?;
        audit::delete_older(sql, cutoff_ms, DELETED_AT_ONCE)?;
        if has_older(sql, cutoff_ms)? {
            return Ok(Some(TIDY_PAUSE_MS));
        }
        runs::delete_unused_facets(sql, metadata)?;
        audit::delete_unused_facets(sql)?;
        let first_kept_day = calendar::day(days_before(now_ms, days.max(ROLLUP_DAYS)));
        sql.execute("DELETE FROM rollups WHERE day < ?", &values![first_kept_day])?;
        let holds_anything =
            sql.exists("SELECT 1 FROM facets UNION ALL SELECT 1 FROM rollups LIMIT 1", &[])?;
        Ok(holds_anything.then_some(HOUR_MS))
    }

    fn catch_up(&mut self, sql: &dyn Sql, metadata: &mut Metadata, now_ms: u64) -> Result<()> {
        self.runs_since_catch_up = 0;
        lost::close(sql, metadata, now_ms)?;
        rollups::catch_up(sql, metadata, runs::position_at(now_ms.saturating_sub(CATCH_UP_LAG_MS)))
    }

    fn schedule_tidy(&mut self, at_ms: u64) {
        self.is_tidy_scheduled = true;
        self.alarm = Some(at_ms);
    }
}

fn days_before(now_ms: u64, days: u64) -> u64 {
    now_ms.saturating_sub(days * DAY_MS)
}

fn has_older(sql: &dyn Sql, than_ms: u64) -> Result<bool> {
    Ok(runs::has_older(sql, than_ms)? || audit::has_older(sql, than_ms)?)
}
