//! The settings in a request's body, in any protocol, and which of them a provider's error names.

use crate::json::{Kind, Node};

/// Objects whose members are settings too.
const GROUPS: &[&str] = &[
    "generationconfig",
    "thinkingconfig",
    "inferenceconfig",
    "additionalmodelrequestfields",
    "outputconfig",
    "reasoning",
    "thinking",
    "text",
];
/// What is said to the model, and the form of its answer.
const CONTENT: &[&str] = &[
    "messages",
    "input",
    "contents",
    "system",
    "systeminstruction",
    "instructions",
    "prompt",
    "tools",
    "functions",
    "toolconfig",
    "mcpservers",
    "previousresponseid",
    "conversation",
    "container",
    "cachedcontent",
    "continuationtoken",
    "responseformat",
    "outputformat",
    "format",
    "textformat",
    "responsejsonschema",
    "responsemimetype",
];
/// Without one of these the request would be another, cost more than was allowed, or lose a safeguard.
const ESSENTIAL: &[&str] = &[
    "model",
    "stream",
    "n",
    "toolchoice",
    "functioncall",
    "modalities",
    "responsemodalities",
    "audio",
    "background",
    "anthropicversion",
    "maxtokens",
    "maxcompletiontokens",
    "maxoutputtokens",
    "maxtoolcalls",
    "provider",
    "inferencegeo",
    "safetysettings",
    "guardrailconfig",
    "safeprompt",
    "moderation",
];
/// Names of one word that are no ordinary word of a sentence.
const TECHNICAL_WORDS: &[&str] =
    &["temperature", "logprobs", "verbosity", "seed", "metadata", "effort", "penalty"];
/// Words beside which an ordinary word is a field's name.
const FIELD_WORDS: &[&str] = &["parameter", "param", "argument", "field", "property", "key", "option"];
/// A word that providers use in a message, and the fields that they mean by it.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("penalty", &["frequencypenalty", "presencepenalty"]),
    ("logprobs", &["responselogprobs", "toplogprobs"]),
    ("stop", &["stopsequences"]),
    ("effort", &["reasoningeffort"]),
    ("thinking", &["reasoningeffort", "thinkingconfig"]),
    ("reasoning", &["reasoningeffort", "reasoningconfig"]),
];

pub struct Field<'d> {
    /// The keys that lead to it, as they are written.
    pub path: Vec<String>,
    /// The last key in lower case without underscores, since providers spell one name in several ways.
    pub name: String,
    pub value: Node<'d>,
}

pub fn fold(name: &str) -> String {
    name.chars().filter(|letter| *letter != '_').map(|letter| letter.to_ascii_lowercase()).collect()
}

/// The body's members, and those of its groups.
pub fn fields(body: Node<'_>) -> Vec<Field<'_>> {
    /// No protocol has this many, so a body with more is not worth searching.
    const MOST_FIELDS: usize = 256;
    let mut found = Vec::new();
    let mut groups = vec![(Vec::new(), body)];
    while let Some((parents, group)) = groups.pop() {
        for (key, value) in group.members() {
            let Some(key) = key.as_string() else { continue };
            let field = Field { name: fold(&key), path: [parents.as_slice(), &[key]].concat(), value };
            if field.is_group() {
                groups.push((field.path.clone(), value));
            }
            found.push(field);
            if found.len() > MOST_FIELDS {
                return Vec::new();
            }
        }
    }
    found
}

impl Field<'_> {
    pub fn is_group(&self) -> bool {
        self.value.kind() == Kind::Object && GROUPS.contains(&self.name.as_str())
    }

    pub fn is_content(&self) -> bool {
        CONTENT.contains(&self.name.as_str())
    }

    pub fn concerns_thinking(&self) -> bool {
        ["think", "reason", "effort"].iter().any(|stem| self.name.contains(stem))
    }

    /// Whether the request still asks for the same thing without it.
    pub fn is_optional(&self) -> bool {
        let is_needed = |name: &str| CONTENT.contains(&name) || ESSENTIAL.contains(&name);
        match self.name.as_str() {
            // These are part of `thinking`, which goes whole or not at all.
            "type" | "budgettokens" => false,
            // Usage is billed by it, so only a provider that rejects our own spelling goes without.
            "streamoptions" => self.value.raw() == r#"{"include_usage":true}"#,
            _ if self.is_group() => {
                !self.value.members().any(|(key, _)| key.as_str().is_some_and(|key| is_needed(&fold(&key))))
            }
            name => !is_needed(name),
        }
    }
}

/// The names that a message could be giving to fields, folded, in the order in which it gives them.
pub fn names_in(message: &str) -> Vec<String> {
    let is_in_path = |sign: char| sign.is_ascii_alphanumeric() || matches!(sign, '_' | '.' | '[' | ']');
    // Each word or dotted path, and the sign that follows it.
    let mut words: Vec<(String, Option<char>)> = Vec::new();
    for piece in message.split_inclusive(|sign| !is_in_path(sign)) {
        let word = fold(piece.trim_end_matches(|sign| !is_in_path(sign)).trim_matches(['.', '[', ']']));
        if !word.is_empty() {
            let is_compound =
                piece.contains('_') || piece.chars().skip(1).any(|sign| sign.is_ascii_uppercase());
            let follower =
                if is_compound || piece.starts_with('[') { Some('`') } else { piece.chars().last() };
            words.push((word, follower));
        }
    }

    let mut names = Vec::new();
    for (at, (word, follower)) in words.iter().enumerate() {
        let neighbour =
            |at: Option<usize>| at.and_then(|at| words.get(at)).map_or("", |(word, _)| word.as_str());
        let before = neighbour(at.checked_sub(1));
        let after = neighbour(Some(at + 1));
        let steps: Vec<_> = word.split(['.', '[', ']']).collect();
        if steps.len() > 1 {
            // `messages.0.user` is not the request's `user`.
            if !steps.iter().any(|step| CONTENT.contains(step)) {
                names.extend(steps.iter().map(|step| step.to_string()));
            }
            continue;
        }
        let is_name = matches!(follower, Some('`' | '\'' | '"' | ':'))
            || TECHNICAL_WORDS.contains(&word.as_str())
            || [before, after].iter().any(|word| FIELD_WORDS.contains(&word.trim_end_matches('s')))
            || matches!(before, "support" | "supplied")
            || after == "is";
        if is_name {
            names.push(word.clone());
            let meant = SYNONYMS.iter().filter(|(synonym, _)| synonym == word).flat_map(|(_, meant)| *meant);
            names.extend(meant.map(|name| name.to_string()));
        }
        // "Thinking level is not supported" names `thinkingLevel`.
        if !after.is_empty() {
            names.push([word.as_str(), after].concat());
        }
    }
    names
}
