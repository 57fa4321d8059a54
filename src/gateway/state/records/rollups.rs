//! The table of counts by day, client, model and labels, so that stats need not read every run.
//!
//! An ended run's row holds its own counts. They are added here many runs at a time, which saves a write
//! for each, and always before stats are read.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::labels::{ANY_TAG, KnownNames, Labels, TAG_PREFIX};
use super::lost;
use super::metadata::Metadata;
use super::tally::{Count, Rollup, Rollups, Tally};
use crate::gateway::state::error::Result;
use crate::gateway::state::sql::{Row, Sql, Value, values};
use crate::json::encode;
use crate::limits::STATS_GROUPS;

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

static UPSERT: LazyLock<String> = LazyLock::new(|| {
    let columns = Count::WORDS.join(", ");
    let placeholders = vec!["?"; Count::ALL.len()].join(", ");
    let sums: Vec<_> =
        Count::WORDS.iter().map(|name| format!("{name} = rollups.{name} + excluded.{name}")).collect();
    format!(
        "INSERT INTO rollups (day, client, model, labels, {columns}) VALUES (?, ?, ?, ?, {placeholders})
        ON CONFLICT (day, client, model, labels) DO UPDATE SET {}",
        sums.join(", ")
    )
});

pub(super) fn add<'r>(sql: &dyn Sql, rollups: impl IntoIterator<Item = &'r Rollup>) -> Result<()> {
    let mut by_day_and_client = BTreeMap::<_, Vec<_>>::new();
    for rollup in rollups {
        by_day_and_client.entry((&rollup.day, &rollup.client)).or_default().push(rollup);
    }
    let mut sums = Rollups::default();
    for ((day, client), rollups) in by_day_and_client {
        // Rejected requests name nothing, and a flood of them should read nothing.
        let has_names = rollups.iter().any(|rollup| !rollup.model.is_empty() || !rollup.labels.is_empty());
        let mut known = if has_names { read_names(sql, day, client)? } else { KnownNames::default() };
        for Rollup { model, labels, tally, .. } in rollups {
            let has_answered = tally.get(Count::Attempts) > tally.get(Count::FailedAttempts);
            let (model, labels) = known.admit(model, labels, has_answered);
            sums.tally(day, &model, client, &labels).merge(tally);
        }
    }
    for Rollup { day, model, client, labels, tally } in sums.into_list() {
        let mut parameters = Vec::from(values![day, client, model, encode(&labels)]);
        parameters.extend(Count::ALL.iter().map(|count| Value::from(tally.get(*count))));
        sql.execute(&UPSERT, &parameters)?;
    }
    Ok(())
}

fn read_names(sql: &dyn Sql, day: &str, client: &str) -> Result<KnownNames> {
    let mut known = KnownNames::default();
    for row in
        sql.query("SELECT model, labels FROM rollups WHERE day = ? AND client = ?", &values![day, client])?
    {
        known.add((row.text(0)?.into(), row.json(1)?));
    }
    Ok(known)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GetStats {
    pub first_day: String,
    pub last_day: String,
    pub model: Option<String>,
    pub client: Option<String>,
    /// The labels that a run must have.
    pub labels: Labels,
    pub by_day: bool,
    pub by_model: bool,
    pub by_client: bool,
    pub by_labels: Vec<String>,
}

/// A dimension that is not grouped by is None, or is not among the labels.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupKey {
    pub day: Option<String>,
    pub model: Option<String>,
    pub client: Option<String>,
    /// A value is empty for the runs that have none.
    pub labels: Labels,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StatsGroup {
    pub key: GroupKey,
    pub tally: Tally,
}

/// The columns of a group before its labels, which its counts follow.
const FIXED_COLUMNS: usize = 3;

impl GetStats {
    pub(in crate::gateway::state) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<Vec<StatsGroup>> {
        Metadata::update(sql, |metadata| {
            lost::close(sql, metadata, now_ms)?;
            catch_up(sql, metadata, u64::MAX)
        })?;
        let counted = self.select(sql)?;
        let lost = lost::count(sql)?.into_iter().filter_map(|rollup| self.group_of(rollup));
        counted.iter().map(|row| self.read_group(row)).chain(lost.map(Ok)).collect()
    }

    /// Each of day, model and client, with whether it is grouped by.
    pub fn fixed_dimensions(&self) -> [(&'static str, bool); FIXED_COLUMNS] {
        [("day", self.by_day), ("model", self.by_model), ("client", self.by_client)]
    }

    fn select(&self, sql: &dyn Sql) -> Result<Vec<Row>> {
        let mut parameters = Vec::new();
        let mut columns = Vec::new();
        for (name, is_grouped) in self.fixed_dimensions() {
            columns.push(String::from(if is_grouped { name } else { "''" }));
        }
        for name in &self.by_labels {
            columns.push(label_value(name));
            parameters.push(name.into());
        }
        let groups: Vec<_> = (1..=columns.len()).map(|number| number.to_string()).collect();
        columns.extend(Count::WORDS.iter().map(|name| format!("total({name})")));

        let mut conditions = String::from("day BETWEEN ? AND ?");
        parameters.extend(values![&self.first_day, &self.last_day]);
        for (column, wanted) in [("model", &self.model), ("client", &self.client)] {
            if let Some(wanted) = wanted {
                conditions.push_str(&format!(" AND {column} = ?"));
                parameters.push(wanted.into());
            }
        }
        for (name, wanted) in &self.labels.0 {
            conditions.push_str(&format!(" AND {} = ?", label_value(name)));
            parameters.extend(values![name, wanted]);
        }
        let statement = format!(
            "SELECT {} FROM rollups WHERE {conditions} GROUP BY {} LIMIT {STATS_GROUPS}",
            columns.join(", "),
            groups.join(", ")
        );
        sql.query(&statement, &parameters)
    }

    fn read_group(&self, row: &Row) -> Result<StatsGroup> {
        let mut key = GroupKey {
            day: self.by_day.then_some(row.text(0)?.into()),
            model: self.by_model.then_some(row.text(1)?.into()),
            client: self.by_client.then_some(row.text(2)?.into()),
            labels: Labels::default(),
        };
        for (index, name) in self.by_labels.iter().enumerate() {
            key.labels.0.insert(name.clone(), row.text(FIXED_COLUMNS + index)?.into());
        }
        let mut tally = Tally::default();
        for (index, count) in Count::ALL.iter().enumerate() {
            tally.add(*count, row.integer(FIXED_COLUMNS + self.by_labels.len() + index)?);
        }
        Ok(StatsGroup { key, tally })
    }

    /// None if the rollup is not among those asked for.
    fn group_of(&self, Rollup { day, model, client, labels, tally }: Rollup) -> Option<StatsGroup> {
        let is_wanted = (&self.first_day..=&self.last_day).contains(&&day)
            && self.model.as_ref().is_none_or(|wanted| *wanted == model)
            && self.client.as_ref().is_none_or(|wanted| *wanted == client)
            && self.labels.0.iter().all(|(name, wanted)| labels.0.get(name) == Some(wanted));
        let label = |name: &String| (name.clone(), labels.0.get(name).cloned().unwrap_or_default());
        let key = GroupKey {
            day: self.by_day.then_some(day),
            model: self.by_model.then_some(model),
            client: self.by_client.then_some(client),
            labels: Labels(self.by_labels.iter().map(label).collect()),
        };
        is_wanted.then_some(StatsGroup { key, tally })
    }
}

/// The SQL for a label's value, which takes the label's name as a parameter.
fn label_value(name: &str) -> String {
    if name.starts_with(TAG_PREFIX) {
        format!("coalesce(labels ->> ?, labels ->> '{ANY_TAG}', '')")
    } else {
        "coalesce(labels ->> ?, '')".into()
    }
}
