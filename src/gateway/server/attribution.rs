//! Whom a request is for: its end user and its tags. Both are the client's own word, and grant nothing.

use std::collections::BTreeMap;

use crate::chat::{Error, Protocol};
use crate::engine::{Input, Request};
use crate::gateway::exchange::{Incoming, unescape};
use crate::json::{Document, Node};
use crate::limits::{TAGS, TAGS_BYTES, USER_BYTES};
use crate::prompt::User;

const USER_HEADER: &str = "x-fairlead-user";
const TAGS_HEADER: &str = "x-fairlead-tags";

#[derive(Default)]
pub(super) struct Attribution {
    user: Option<String>,
    tags: BTreeMap<String, String>,
}

impl Attribution {
    pub fn from_headers(request: &dyn Incoming) -> Result<Self, Error> {
        let user = request.header(USER_HEADER).map(|text| read_user(&text)).transpose()?;
        let tags = request.header(TAGS_HEADER).map(|text| read_tags(&text)).transpose()?;
        Ok(Self { user: user.filter(|user| !user.is_empty()), tags: tags.unwrap_or_default() })
    }

    /// The header wins over the protocol's own field.
    pub fn apply(&self, request: &mut Request) {
        let id = self.user.clone().or_else(|| user_in_body(&request.input));
        request.details.user = id.map(|id| User { id: Some(id), ..User::default() });
        request.details.tags = self.tags.clone();
    }
}

fn invalid(header: &str, why: &str) -> Error {
    Error::invalid(format!("the header `{header}` {why}"))
}

fn decode_value(header: &str, text: &str) -> Result<String, Error> {
    let value = unescape(text.trim());
    if value.contains(char::is_control) {
        return Err(invalid(header, "holds a control character"));
    }
    Ok(value.into())
}

fn read_user(text: &str) -> Result<String, Error> {
    let user = decode_value(USER_HEADER, text)?;
    if user.len() > USER_BYTES {
        return Err(invalid(USER_HEADER, &format!("is longer than {USER_BYTES} bytes")));
    }
    Ok(user)
}

/// A tag with an empty value is left out, as a variable that is not set gives one.
fn read_tags(text: &str) -> Result<BTreeMap<String, String>, Error> {
    let wrong = |why: String| Err(invalid(TAGS_HEADER, &why));
    if text.len() > TAGS_BYTES {
        return wrong(format!("is longer than {TAGS_BYTES} bytes"));
    }
    let mut tags = BTreeMap::new();
    for pair in text.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
        let Some((key, value)) = pair.split_once('=') else {
            return wrong(format!("has `{pair:.40}`, with no `=`; write it as `key=value,key=value`"));
        };
        let key = key.trim();
        if !is_tag_key(key) {
            return wrong(format!("has the key `{key:.40}`; use letters, digits, `_`, `-`, `.` and `/`"));
        }
        if tags.insert(key.to_owned(), decode_value(TAGS_HEADER, value)?).is_some() {
            return wrong(format!("has the key `{key:.40}` twice"));
        }
    }
    tags.retain(|_, value| !value.is_empty());
    if tags.len() > TAGS {
        return wrong(format!("has more than {TAGS} tags"));
    }
    Ok(tags)
}

pub(super) fn is_tag_key(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|letter| letter.is_alphanumeric() || "_-./".contains(letter))
}

/// The field is the provider's to judge, so one that is too long or unprintable is tidied and not refused.
fn user_in_body(input: &Input) -> Option<String> {
    let openai_user = |body: Node| {
        let filled = |key| body.get(key).as_string().filter(|id| !id.is_empty());
        filled("user").or_else(|| filled("safety_identifier"))
    };
    let mut id = match input {
        Input::Proxied(client) | Input::Count(client) if client.protocol == Protocol::Anthropic => {
            let id = client.body().get("metadata").get("user_id").as_string()?;
            claude_code_user(&id).unwrap_or(id)
        }
        Input::Proxied(client) | Input::Count(client) => {
            // Codex names no user, only the copy of itself that is asking.
            let installation =
                || client.body().get("client_metadata").get("x-codex-installation-id").as_string();
            openai_user(client.body()).or_else(installation)?
        }
        Input::Kind { form, .. } => openai_user(form.fields())?,
        Input::Chat { .. } => return None,
    };
    id.truncate(id.floor_char_boundary(USER_BYTES));
    // A copy, so that a long id's buffer is not kept with the record.
    Some(id.replace(char::is_control, " ").trim().to_owned()).filter(|id| !id.is_empty())
}

/// Claude Code's id also names its session, which would make every session a new user. It is JSON, or in
/// older versions `user_DEVICE_account_ACCOUNT_session_SESSION`. The account is empty without a login.
fn claude_code_user(id: &str) -> Option<String> {
    const LONGEST_BYTES: usize = 4096;
    if id.len() > LONGEST_BYTES {
        return None;
    }
    if id.starts_with('{') {
        let document = Document::parse(id).ok()?;
        let filled = |key| document.root().get(key).as_string().filter(|id| !id.is_empty());
        return filled("account_uuid").or_else(|| filled("device_id"));
    }
    let (device, rest) = id.strip_prefix("user_")?.split_once("_account_")?;
    let (account, _session) = rest.split_once("_session_")?;
    Some(if account.is_empty() { device } else { account }.into())
}
