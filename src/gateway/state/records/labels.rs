//! Whom a run is attributed to, and the bound on how many names the stats keep apart.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::limits::{STATS_LABEL_VALUES, STATS_MODELS, STATS_ROWS};
use crate::record::RunRecord;

pub const BUDGET: &str = "budget";
pub const USER: &str = "user";
/// A tag's label is this and then its key.
pub const TAG_PREFIX: &str = "tag:";
/// A label whose value stands for that of every tag, in a row whose own tags were not kept.
pub(super) const ANY_TAG: &str = "tags";
/// Stands for the values that are past a bound.
const OTHER: &str = "(other)";
const OTHER_MODEL: &str = "other";

/// It is stored as a JSON object, and equal labels have the same text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Labels(pub BTreeMap<String, String>);

impl Labels {
    /// The run's user and tags.
    pub(super) fn of_caller(record: &RunRecord) -> Self {
        let user = record.user.as_ref().and_then(|user| Some((USER.into(), user.id.clone()?)));
        let tags = record.tags.iter().map(|(key, value)| (format!("{TAG_PREFIX}{key}"), value.clone()));
        Self(user.into_iter().chain(tags).collect())
    }

    /// Its budget too.
    pub(super) fn of_run(record: &RunRecord) -> Self {
        let mut labels = Self::of_caller(record);
        labels.0.extend(record.budget.clone().map(|budget| (BUDGET.into(), budget)));
        labels
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn blur_tags(&mut self) {
        let count = self.0.len();
        self.0.retain(|name, _| !name.starts_with(TAG_PREFIX));
        if self.0.len() < count {
            self.0.insert(ANY_TAG.into(), OTHER.into());
        }
    }

    fn blur_user(&mut self) {
        if let Some(user) = self.0.get_mut(USER) {
            *user = OTHER.into();
        }
    }
}

/// A row's model and labels.
type Names = (String, Labels);

/// The names in one client's rollups of one day. A client can make them up without end, so only so many are
/// kept apart.
#[derive(Default)]
pub(super) struct KnownNames {
    rows: BTreeSet<Names>,
    models: BTreeSet<String>,
    /// By label.
    values: BTreeMap<String, BTreeSet<String>>,
}

impl KnownNames {
    pub fn add(&mut self, names: Names) {
        let (model, labels) = &names;
        self.models.insert(model.clone());
        for (name, value) in &labels.0 {
            self.values.entry(name.clone()).or_default().insert(value.clone());
        }
        self.rows.insert(names);
    }

    /// The names to count under. Each label has its own bound, so that a tag which holds request ids costs
    /// the others nothing. When the combinations are too many, tags are given up first, and then users.
    pub fn admit(&mut self, model: &str, labels: &Labels, has_answered: bool) -> Names {
        let mut names = (model.to_owned(), labels.clone());
        if self.rows.contains(&names) {
            return names;
        }
        // Half of the places are kept for models that answered, so that made-up names cannot crowd them out.
        if is_full(&self.models, model, if has_answered { STATS_MODELS } else { STATS_MODELS / 2 }) {
            names.0 = OTHER_MODEL.into();
        }
        for (name, value) in &mut names.1.0 {
            if name != BUDGET
                && self.values.get(name).is_some_and(|known| is_full(known, value, STATS_LABEL_VALUES))
            {
                *value = OTHER.into();
            }
        }
        if self.rows.len() >= STATS_ROWS / 2 && !self.rows.contains(&names) {
            names.1.blur_tags();
        }
        if self.rows.len() >= STATS_ROWS && !self.rows.contains(&names) {
            names.1.blur_user();
        }
        self.add(names.clone());
        names
    }
}

fn is_full(known: &BTreeSet<String>, name: &str, limit: usize) -> bool {
    known.len() >= limit && !known.contains(name)
}
