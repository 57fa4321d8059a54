//! The table of counts by day, model and client, so that stats need not read every run.
//!
//! An ended run's row holds its own counts. They are added here many runs at a time, which saves a write
//! for each, and always before stats are read.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::lost;
use super::metadata::Metadata;
use super::tally::{Count, Rollup, Rollups, Tally};
use crate::gateway::state::error::Result;
use crate::gateway::state::sql::{Row, Sql, Value, values};
use crate::limits::{STATS_GROUPS, STATS_MODELS};

const RUNS_PER_QUERY: usize = 2000;

/// Adds the ended runs up to a position that are not yet included.
pub(super) fn catch_up(sql: &dyn Sql, metadata: &mut Metadata, through: u64) -> Result<()> {
    loop {
        let rows = sql.query(
            "SELECT position, counts FROM runs WHERE position > ?1 AND position <= ?2
            AND counts IS NOT NULL ORDER BY position LIMIT ?3",
            &values![metadata.counted_through, through, RUNS_PER_QUERY],
        )?;
        let Some(last) = rows.last() else { return Ok(()) };
        let counts = rows.iter().map(|row| row.json::<Vec<Rollup>>(1)).collect::<Result<Vec<_>>>()?;
        add(sql, counts.iter().flatten())?;
        metadata.counted_through = last.integer(0)?;
    }
}

/// A client can make up model names without end, so only so many are named for it in a day, and the rest
/// count as `other`. Parameter 4 is that limit.
static UPSERT: LazyLock<String> = LazyLock::new(|| {
    let columns = Count::WORDS.join(", ");
    let placeholders = vec!["?"; Count::ALL.len()].join(", ");
    let sums: Vec<_> =
        Count::WORDS.iter().map(|name| format!("{name} = rollups.{name} + excluded.{name}")).collect();
    format!(
        "INSERT INTO rollups (day, model, client, {columns}) VALUES (?1, CASE
            WHEN EXISTS (SELECT 1 FROM rollups WHERE day = ?1 AND model = ?2 AND client = ?3) THEN ?2
            WHEN (SELECT count(*) FROM rollups WHERE day = ?1 AND client = ?3) < ?4 THEN ?2
            ELSE 'other' END, ?3, {placeholders}
        ) ON CONFLICT (day, model, client) DO UPDATE SET {}",
        sums.join(", ")
    )
});

pub(super) fn add<'r>(sql: &dyn Sql, rollups: impl IntoIterator<Item = &'r Rollup>) -> Result<()> {
    let mut sums = Rollups::default();
    for rollup in rollups {
        sums.merge(rollup);
    }
    for Rollup { day, model, client, tally } in sums.into_list() {
        // Half of the places are kept for models that answered, so that made-up names cannot crowd them out.
        let has_answered = tally.get(Count::Attempts) > tally.get(Count::FailedAttempts);
        let model_limit = if has_answered { STATS_MODELS } else { STATS_MODELS / 2 };
        let mut parameters = Vec::from(values![day, model, client, model_limit]);
        parameters.extend(Count::ALL.iter().map(|count| Value::from(tally.get(*count))));
        sql.execute(&UPSERT, &parameters)?;
    }
    Ok(())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GetStats {
    pub first_day: String,
    pub last_day: String,
    pub model: Option<String>,
    pub client: Option<String>,
    pub by_day: bool,
    pub by_model: bool,
    pub by_client: bool,
}

/// A dimension that is not grouped by is None.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StatsGroup {
    pub day: Option<String>,
    pub model: Option<String>,
    pub client: Option<String>,
    pub tally: Tally,
}

impl GetStats {
    pub(in crate::gateway::state) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<Vec<StatsGroup>> {
        Metadata::update(sql, |metadata| {
            lost::close(sql, metadata, now_ms)?;
            catch_up(sql, metadata, u64::MAX)
        })?;
        let totals: Vec<_> = Count::WORDS.iter().map(|name| format!("total({name})")).collect();
        let statement = format!(
            "SELECT CASE WHEN ?1 = 1 THEN day END, CASE WHEN ?2 = 1 THEN model END,
                CASE WHEN ?3 = 1 THEN client END, {} FROM rollups
            WHERE day BETWEEN ?4 AND ?5 AND (?6 IS NULL OR model = ?6) AND (?7 IS NULL OR client = ?7)
            GROUP BY 1, 2, 3 LIMIT {STATS_GROUPS}",
            totals.join(", ")
        );
        let parameters = values![
            self.by_day,
            self.by_model,
            self.by_client,
            &self.first_day,
            &self.last_day,
            self.model.as_ref(),
            self.client.as_ref(),
        ];
        let counted = sql.query(&statement, &parameters)?;
        let lost = lost::count(sql)?.into_iter().filter_map(|rollup| self.group_of(rollup));
        counted.iter().map(read_group).chain(lost.map(Ok)).collect()
    }

    /// None if the rollup is not among those asked for.
    fn group_of(&self, Rollup { day, model, client, tally }: Rollup) -> Option<StatsGroup> {
        let is_wanted = (&self.first_day..=&self.last_day).contains(&&day)
            && self.model.as_ref().is_none_or(|wanted| *wanted == model)
            && self.client.as_ref().is_none_or(|wanted| *wanted == client);
        is_wanted.then(|| StatsGroup {
            day: self.by_day.then_some(day),
            model: self.by_model.then_some(model),
            client: self.by_client.then_some(client),
            tally,
        })
    }
}

fn read_group(row: &Row) -> Result<StatsGroup> {
    const FIRST_COUNT: usize = 3;
    let mut tally = Tally::default();
    for (index, count) in Count::ALL.iter().enumerate() {
        tally.add(*count, row.integer(FIRST_COUNT + index)?);
    }
    let name = |column| row.optional(column, Row::text).map(|name| name.map(String::from));
    Ok(StatsGroup { day: name(0)?, model: name(1)?, client: name(2)?, tally })
}
