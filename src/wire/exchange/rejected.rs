//! Sends a request again without the optional fields that a provider rejected.

use super::fields::{Field, fields, fold, names_in};
use super::memory::{Change, Fingerprint, Lessons};
use crate::catalog::Offering;
use crate::chat::{Error, Protocol};
use crate::json::{Document, Node, Problem};
use crate::wire::Encoded;
use crate::wire::forward::Edits;

/// Deep enough for `generationConfig.thinkingConfig.thinkingLevel`.
const SETTINGS_DEPTH: usize = 3;
/// Chat Completions' two names for the token limit. Each server takes at least one.
const LIMIT_NAMES: [&str; 2] = ["max_tokens", "max_completion_tokens"];

/// How providers say that they take no value at all for a field.
const UNSUPPORTED: &[&str] = &[
    "unsupported",
    "not support",
    "n't support",
    "unknown",
    "unrecognized",
    "not permitted",
    "not allowed",
    "not enabled",
    "deprecat",
    "must be omitted",
    "only the default",
];
const OUT_OF_RANGE: &[&str] = &[
    "at most",
    "at least",
    "between",
    "less than",
    "greater than",
    "range",
    "maximum",
    "minimum",
    "<=",
    ">=",
];
/// Signs that another value, or another request, might have been taken.
const CIRCUMSTANTIAL: &[&str] =
    &["value", "type", "should", "expected", "length", "too ", "more than", "stream", " when "];
/// Words that blame what a request says or offers, which the next request will not share.
const CONTENT_WORDS: &[&str] = &[
    "message", "messages", "input", "content", "contents", "block", "prefill", "tool", "tools", "function",
    "image", "images", "audio", "file", "schema",
];
/// Settings whose values differ from one request to the next and have no bearing on other settings.
const INDEPENDENT: &[&str] = &[
    "temperature",
    "topp",
    "topk",
    "minp",
    "seed",
    "randomseed",
    "frequencypenalty",
    "presencepenalty",
    "stop",
    "stopsequences",
    "maxtokens",
    "maxcompletiontokens",
    "maxoutputtokens",
    "user",
    "safetyidentifier",
    "promptcachekey",
    "metadata",
    "requestmetadata",
];

/// Which later requests may be changed in the same way without asking the provider.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Scope {
    /// Those that set the same fields, since the provider takes no value for them.
    SameFields,
    /// Those that give the same values too. So a caller's bad value costs other callers nothing.
    SameValues,
    /// None, since what the request said may have been the cause.
    ThisRequest,
}

#[derive(Default)]
pub struct RejectedFields {
    changes: Vec<Change>,
    /// The narrowest of the changes' scopes.
    scope: Option<Scope>,
    /// The request that was rejected, within that scope.
    request: Option<Fingerprint>,
    /// How many of the changes answered the last rejection.
    latest: usize,
    /// Changes that turned out not to help.
    undone: Vec<Change>,
}

impl RejectedFields {
    /// Leaves out a field that the model is known to reject.
    pub fn omit(&mut self, name: &str) {
        self.changes.push(Change::Omit(vec![name.into()]));
    }

    /// Takes on the changes that an earlier request like this one needed.
    pub fn recall(&mut self, request: &Settings, offering: &Offering, lessons: &Lessons<Vec<Change>>) {
        for scope in [Scope::SameValues, Scope::SameFields] {
            if let Some(changes) = lessons.recall(offering, Some(request.fingerprint(scope))) {
                self.changes = changes;
                self.scope = Some(scope);
                return;
            }
        }
    }

    /// Called once the changed request has succeeded, which shows that the changes were the cure.
    pub fn remember(&self, offering: &Offering, lessons: &Lessons<Vec<Change>>) {
        const LONGEST_KEY: usize = 128;
        let is_small =
            |change: &Change| !matches!(change, Change::Omit(path) if path.concat().len() > LONGEST_KEY);
        if self.scope < Some(Scope::ThisRequest)
            && self.request.is_some()
            && self.changes.iter().all(is_small)
        {
            lessons.learn(offering, self.request, self.changes.clone());
        }
    }

    /// The latest changes whose fields `error` names again. Those were only mentioned, perhaps because the
    /// provider quoted the request.
    pub fn take_useless(&mut self, error: &Error) -> Vec<Change> {
        let names = names_in(&error.message);
        let latest = self.changes.iter().rev().take(std::mem::take(&mut self.latest));
        let is_still_named = |change: &&Change| match change {
            Change::Omit(path) => path.last().is_some_and(|key| names.contains(&fold(key))),
            Change::RenameLimit => false,
        };
        latest.filter(is_still_named).cloned().collect()
    }

    pub fn undo(&mut self, changes: Vec<Change>) {
        self.changes.retain(|change| !changes.contains(change));
        self.undone.extend(changes);
    }

    /// Whether `error` names fields of `request` that can go. `may_omit` narrows which.
    pub fn omit_named(
        &mut self,
        error: &Error,
        request: &Settings,
        protocol: Protocol,
        may_omit: &dyn Fn(&Field) -> bool,
    ) -> bool {
        let body = request.body.root();
        let message = error.message.to_ascii_lowercase();
        let all = fields(body);
        let says_unsupported = UNSUPPORTED.iter().any(|phrase| message.contains(phrase));
        let blames_limit = LIMIT_NAMES.iter().any(|name| body.get(name).is_set() && message.contains(name));
        // Responses stores a reply unless it is told not to.
        let keeps_private = |field: &Field| protocol == Protocol::OpenAiResponses && field.name == "store";
        let mut changes = Vec::new();
        let mut scope = scope_of(&message);
        for field in named_fields(error, &all) {
            if may_omit(field) && !keeps_private(field) && !is_mistake(field, &message) {
                changes.push(Change::Omit(field.path.clone()));
                if INDEPENDENT.contains(&field.name.as_str()) && !has_ordinary_value(field) {
                    scope = scope.max(Scope::SameValues);
                }
            }
        }
        if protocol == Protocol::OpenAiChat && says_unsupported && blames_limit {
            changes.push(Change::RenameLimit);
        }
        let is_new = |change: &Change| !self.changes.contains(change) && !self.undone.contains(change);
        let changes: Vec<_> = changes.into_iter().filter(is_new).collect();
        if changes.is_empty() {
            return false;
        }
        self.latest = changes.len();
        self.changes.extend(changes);
        self.scope = self.scope.max(Some(scope));
        self.request = self.scope.map(|scope| request.fingerprint(scope));
        true
    }

    /// Returns the names of what was left out.
    pub fn apply(&self, encoded: &mut Encoded) -> Result<Vec<String>, Error> {
        if self.changes.is_empty() {
            return Ok(Vec::new());
        }
        let document = parse(std::mem::take(&mut encoded.body))?;
        let body = document.root();
        let mut omitted = Vec::new();
        for change in &self.changes {
            if let Change::Omit(path) = change
                && path.iter().fold(body, |object, key| object.get(key)).exists()
            {
                omitted.push(path.as_slice());
            }
        }
        let mut edits = without(body, &omitted);
        if self.changes.contains(&Change::RenameLimit) {
            let [old, new] = LIMIT_NAMES;
            edits.put(old, body.get(new).as_json());
            edits.put(new, body.get(old).as_json());
        }
        encoded.body = edits.apply(body);
        Ok(omitted.iter().filter_map(|path| path.last()).map(|key| reported_name(key)).collect())
    }
}

fn parse(body: String) -> Result<Document, Error> {
    Ok(Document::parse_to_depth(body, SETTINGS_DEPTH).map_err(Problem::from)?)
}

/// A request before any change, indexed only as deep as its settings lie.
pub struct Settings {
    body: Document,
    headers: Vec<(&'static str, String)>,
}

impl Settings {
    pub fn of(request: Encoded) -> Result<Self, Error> {
        Ok(Self { body: parse(request.body)?, headers: request.headers })
    }

    /// Whether `error` says that a sampling parameter is outside the range that it has everywhere.
    pub fn has_mistake(&self, error: &Error) -> bool {
        let message = error.message.to_ascii_lowercase();
        named_fields(error, &fields(self.body.root())).iter().any(|field| is_mistake(field, &message))
    }

    /// What all the requests within `scope` of this one have in common.
    fn fingerprint(&self, scope: Scope) -> Fingerprint {
        let is_loose = scope == Scope::SameFields;
        let mut traits = vec![if is_loose { "fields" } else { "values" }];
        traits.extend(self.headers.iter().map(|(_, value)| value.as_str()));
        let all = fields(self.body.root());
        for field in all.iter().filter(|field| !(is_loose && field.name.starts_with("stream"))) {
            let may_vary = is_loose && INDEPENDENT.contains(&field.name.as_str());
            traits.extend(field.path.iter().map(String::as_str));
            traits.push(if may_vary || field.is_content() || field.is_group() {
                ""
            } else {
                field.value.raw()
            });
        }
        Fingerprint::of(traits)
    }
}

/// Such a value is the caller's to mend. A temperature between 1 and 2 is right at some providers only.
fn is_mistake(field: &Field, message: &str) -> bool {
    let suits_others =
        field.name == "temperature" && field.value.as_f64().is_some_and(|t| t > 1.0 && t <= 2.0);
    matches!(field.name.as_str(), "temperature" | "topp")
        && !suits_others
        && !message.contains("thinking")
        && OUT_OF_RANGE.iter().any(|phrase| message.contains(phrase))
}

fn named_fields<'f, 'd>(error: &Error, all: &'f [Field<'d>]) -> Vec<&'f Field<'d>> {
    let optional_among = |names: Vec<String>| {
        let mut named: Vec<&Field> = Vec::new();
        for name in names {
            let is_new = |field: &&Field| !named.iter().any(|known| known.path == field.path);
            named.extend(all.iter().filter(|field| field.name == name && field.is_optional()).find(is_new));
        }
        // `reasoning.summary` names the summary, not all of `reasoning`.
        let holds_another = |group: &Field| {
            named
                .iter()
                .any(|inner| inner.path.len() > group.path.len() && inner.path.starts_with(&group.path))
        };
        named.iter().copied().filter(|field| !holds_another(field)).collect::<Vec<_>>()
    };
    if let Some(parameter) = &error.parameter {
        let named = optional_among(names_in(&format!("`{parameter}`")));
        if !named.is_empty() {
            return named;
        }
    }
    let mut named = optional_among(names_in(&error.message));
    // Of two that exclude each other, the first can stay.
    if named.len() == 2 && ["both", "only one", "together"].iter().any(|word| error.message.contains(word)) {
        named.remove(0);
    }
    named
}

fn scope_of(message: &str) -> Scope {
    let mut words = message.split(|sign: char| !sign.is_ascii_alphanumeric() && sign != '_');
    if words.any(|word| CONTENT_WORDS.contains(&word)) {
        return Scope::ThisRequest;
    }
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let is_absolute = says(UNSUPPORTED) && !says(OUT_OF_RANGE) && !says(CIRCUMSTANTIAL);
    if is_absolute || says(&["only the default"]) { Scope::SameFields } else { Scope::SameValues }
}

/// Whether any provider that takes the field takes this value. Only then does its rejection say something of
/// other values, however the provider words it.
fn has_ordinary_value(field: &Field) -> bool {
    let is_plain = |text: Node, longest: usize| {
        let is_plain_sign = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        text.as_str()
            .is_some_and(|text| (1..=longest).contains(&text.len()) && text.bytes().all(is_plain_sign))
    };
    let value = field.value;
    match field.name.as_str() {
        "seed" | "randomseed" => value.raw().parse::<i32>().is_ok_and(|seed| seed > 0),
        "topk" => value.raw().parse::<u8>().is_ok_and(|count| (1..=40).contains(&count)),
        "stop" | "stopsequences" => value.items().count() == 1 && is_plain(value.at(0), 8),
        "user" | "safetyidentifier" | "promptcachekey" => is_plain(value, 64),
        "metadata" | "requestmetadata" => false,
        _ => value.as_f64().is_some_and(|number| (0.01..=0.99).contains(&number)),
    }
}

/// The edits that take the members at `paths` out of `object`.
fn without<'p>(object: Node, paths: &[&'p [String]]) -> Edits<'p> {
    let mut edits = Edits::default();
    for (key, _) in paths.iter().filter_map(|path| path.split_first()) {
        let inner: Vec<_> =
            paths.iter().filter_map(|path| path.strip_prefix(std::slice::from_ref(key))).collect();
        if inner.iter().any(|rest| rest.is_empty()) {
            edits.remove(key);
        } else {
            edits.nest(object, key, &without(object.get(key), &inner));
        }
    }
    edits
}

/// A setting is reported under one name, whatever the protocol calls it.
fn reported_name(key: &str) -> String {
    match fold(key).as_str() {
        "stopsequences" => "stop".into(),
        "randomseed" => "seed".into(),
        "responselogprobs" => "logprobs".into(),
        "reasoningeffort" | "thinkinglevel" | "thinkingbudget" => "effort".into(),
        "thinkingconfig" | "reasoningconfig" => "thinking".into(),
        _ => {
            let mut name = String::new();
            for letter in key.chars() {
                if letter.is_ascii_uppercase() {
                    name.push('_');
                }
                name.push(letter.to_ascii_lowercase());
            }
            name
        }
    }
}
