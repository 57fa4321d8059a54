//! From an endpoint's response to the output.

use crate::eval::host::EndpointResponse;
use crate::eval::providers::response::{is_response, read_response, struck_output};
use crate::eval::read::{Loaded, Loader};
use crate::eval::script::{Language, Script, Signature, read_script};
use crate::eval::session::{Output, Receipt, Session, Stop};
use crate::eval::values::{clip, json_of, json_text, object, parse};
use crate::json::{Json, Kind, Node};

const SIGNATURE: Signature = Signature::expression(&["json", "text", "context"]);
const QUOTED_CHARACTERS: usize = 300;

pub enum ResponseTransform {
    /// The body, parsed if it is JSON.
    Whole,
    /// The commonest script, such as `json.choices[0].message.content`, which needs no sandbox.
    Path(String, Vec<String>),
    Script(Script),
}

impl ResponseTransform {
    pub fn read(loader: &mut Loader, written: Node) -> Loaded<Self> {
        if let Some(code) = written.as_str()
            && let Some(steps) = steps_of(code.trim())
        {
            return Ok(Self::Path(code.trim().into(), steps));
        }
        Ok(read_script(loader, written, Language::JavaScript, SIGNATURE)?.map_or(Self::Whole, Self::Script))
    }

    pub async fn apply(
        &self,
        session: &Session<'_>,
        response: &EndpointResponse,
        receipt: &mut Receipt,
    ) -> Result<Output, Stop> {
        let headers = json_of(&response.headers);
        let http = object([
            ("status", &response.status),
            ("statusText", &response.status_text),
            ("headers", &headers),
        ]);
        receipt.metadata = Some(object([("http", &http)]).raw().into());
        let json = parse(&response.body);
        let with_body =
            |why: String| format!("{why}; the response was {}", clip(&response.body, QUOTED_CHARACTERS));
        let read = |value: Node, receipt: &mut Receipt| match is_response(value) {
            true => read_response(session, value, receipt),
            false => Ok(struck_output(session, value)),
        };
        match (self, &json) {
            (Self::Whole, Some(json)) if json.root().is_set() => Ok(Output::of(json.root())),
            (Self::Whole, _) => Ok(Output::text(&response.body)),
            (Self::Path(code, steps), _) => {
                let found = json
                    .as_ref()
                    .map(|json| steps.iter().fold(json.root(), |value, key| step(value, key)))
                    .and_then(Node::if_set);
                read(found.ok_or_else(|| with_body(format!("the response has no `{code}`")))?, receipt)
            }
            (Self::Script(script), _) => {
                let text = json_text(&response.body);
                let described = object([
                    ("data", &text),
                    ("status", &response.status),
                    ("statusText", &response.status_text),
                    ("headers", &headers),
                    ("latencyMs", &receipt.latency_ms),
                ]);
                let json = json_of(&json.as_ref().and_then(|json| json.root().as_json()));
                let arguments = vec![json, text, object([("response", &described)])];
                let returned = session.run_script(script, SIGNATURE, &Json::default(), arguments).await?;
                read(returned.required("`transformResponse`").map_err(with_body)?, receipt)
            }
        }
    }
}

fn step<'d>(value: Node<'d>, key: &str) -> Node<'d> {
    match key.parse() {
        Ok(index) if value.kind() == Kind::Array => value.at(index),
        _ => value.get(key),
    }
}

/// None for any code but `json` followed by names and indexes.
fn steps_of(code: &str) -> Option<Vec<String>> {
    let mut rest = code.strip_prefix("json")?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (key, after) = match rest.strip_prefix('[') {
            Some(index) => index.split_once(']').filter(|(digits, _)| digits.parse::<usize>().is_ok())?,
            None => {
                let name = rest.strip_prefix('.')?;
                let end = name.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
                name.split_at_checked(end.unwrap_or(name.len()))?
            }
        };
        if key.is_empty() || key == "length" {
            return None;
        }
        steps.push(key.into());
        rest = after;
    }
    Some(steps)
}
