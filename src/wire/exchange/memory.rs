//! What providers' rejections have taught, so that later requests are right the first time.

use std::collections::VecDeque;

use sha2::{Digest, Sha256};

use crate::catalog::Offering;
use crate::chat::Effort;
use crate::sync::Lock;

/// Stands for the kind of request that a lesson holds for.
#[derive(Clone, Copy, PartialEq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn of<'a>(traits: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hash = Sha256::new();
        for text in traits {
            hash.update(text);
            hash.update([0]);
        }
        Self(hash.finalize().into())
    }
}

/// One change to a request's body.
#[derive(Clone, PartialEq)]
pub enum Change {
    /// Leaves out the member that these keys lead to.
    Omit(Vec<String>),
    /// Moves the token limit to its other name.
    RenameLimit,
}

/// The ways to give a model a schema, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SchemaForm {
    /// A client's own output format, forwarded.
    AsSent,
    /// The provider's structured output, which binds the model.
    Strict,
    /// The provider's structured output, with a schema that it may only follow loosely.
    Loose,
    /// A tool that the model must call, whose arguments are the answer.
    Tool,
    /// The provider's JSON mode, with the schema in the prompt.
    JsonMode,
    /// The schema in the prompt alone.
    Prompt,
}

/// Shared by all of an engine's calls.
#[derive(Default)]
pub struct DialectMemory {
    /// The effort that turned a model's thinking off.
    pub(super) lowest_efforts: Lessons<Effort>,
    pub(super) changes: Lessons<Vec<Change>>,
    pub(super) schema_forms: Lessons<SchemaForm>,
}

pub struct Lessons<T>(Lock<VecDeque<Lesson<T>>>);

struct Lesson<T> {
    vendor: String,
    api_name: String,
    /// None for a lesson that holds for every request.
    request: Option<Fingerprint>,
    learned: T,
    uses: u32,
}

impl<T> Default for Lessons<T> {
    fn default() -> Self {
        Self(Lock::default())
    }
}

impl<T> Lesson<T> {
    fn is_about(&self, offering: &Offering) -> bool {
        self.api_name == offering.api_name && self.vendor == offering.vendor.name
    }
}

impl<T: Clone> Lessons<T> {
    const MOST_LESSONS: usize = 256;
    /// Providers change, so a lesson is put to the test again after this many requests.
    const MOST_USES: u32 = 1000;

    pub fn has_any(&self, offering: &Offering) -> bool {
        self.0.lock().iter().any(|lesson| lesson.is_about(offering))
    }

    pub fn recall(&self, offering: &Offering, request: Option<Fingerprint>) -> Option<T> {
        let mut lessons = self.0.lock();
        let at = lessons.iter().position(|lesson| lesson.request == request && lesson.is_about(offering))?;
        let mut lesson = lessons.remove(at)?;
        let learned = lesson.learned.clone();
        lesson.uses += 1;
        if lesson.uses < Self::MOST_USES {
            lessons.push_back(lesson);
        }
        Some(learned)
    }

    /// When there are too many, the one that has gone unused longest is forgotten.
    pub fn learn(&self, offering: &Offering, request: Option<Fingerprint>, learned: T) {
        let mut lessons = self.0.lock();
        lessons.retain(|lesson| lesson.request != request || !lesson.is_about(offering));
        if lessons.len() >= Self::MOST_LESSONS {
            lessons.pop_front();
        }
        let vendor = offering.vendor.name.clone();
        lessons.push_back(Lesson { vendor, api_name: offering.api_name.clone(), request, learned, uses: 0 });
    }
}
