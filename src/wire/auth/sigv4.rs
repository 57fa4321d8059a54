//! AWS Signature Version 4.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::{Digest, Sha256};

use crate::calendar;
use crate::digest::{hex, hmac};
use crate::host::{Credential, HttpRequest};

/// Everything but RFC 3986's unreserved characters.
pub const URI_COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const URI_PATH: &AsciiSet = &URI_COMPONENT.remove(b'/');
const ALGORITHM: &str = "AWS4-HMAC-SHA256";

/// Signs `request`, which must not change afterwards. Other credentials than AWS keys leave it as it is.
pub fn sign_v4(request: &mut HttpRequest, credential: &Credential, region: &str, service: &str, now_ms: u64) {
    let Credential::Aws { access_key_id, secret_access_key, session_token } = credential else { return };
    let (date, moment) = date_and_moment(now_ms);
    request.headers.push(("x-amz-date".into(), moment.clone()));
    if let Some(token) = session_token {
        request.headers.push(("x-amz-security-token".into(), token.expose().into()));
    }

    let (canonical, signed_headers) = canonical_request(request);
    let scope = format!("{date}/{region}/{service}/aws4_request");
    let statement = format!("{ALGORITHM}\n{moment}\n{scope}\n{}", hex(&Sha256::digest(canonical)));
    let secret = format!("AWS4{}", secret_access_key.expose()).into_bytes();
    let signature = scope.split('/').chain([statement.as_str()]).fold(secret, |key, text| hmac(&key, text));
    let authorization = format!(
        "{ALGORITHM} Credential={}/{scope}, SignedHeaders={signed_headers}, Signature={}",
        access_key_id.expose(),
        hex(&signature)
    );
    request.headers.push(("authorization".into(), authorization));
}

/// The region that an AWS endpoint's host names, private endpoints included.
pub fn aws_region(url: &str) -> Option<&str> {
    let (host, ..) = split_url(url);
    let labels =
        [".amazonaws.com", ".amazonaws.com.cn", ".api.aws"].iter().find_map(|end| host.strip_suffix(end))?;
    labels
        .rsplit('.')
        .find(|label| label.contains('-') && label.ends_with(|last: char| last.is_ascii_digit()))
}

/// The host as `fetch` sends it, the path and the query.
fn split_url(url: &str) -> (&str, &str, &str) {
    let (scheme, rest) = url.split_once("://").unwrap_or(("https", url));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (host, path) = rest.find('/').and_then(|at| rest.split_at_checked(at)).unwrap_or((rest, "/"));
    let default_port = if scheme.eq_ignore_ascii_case("http") { ":80" } else { ":443" };
    (host.strip_suffix(default_port).unwrap_or(host), path, query)
}

/// The request as AWS will read it, and the names of the headers that this covers.
fn canonical_request(request: &HttpRequest) -> (String, String) {
    let (host, path, query) = split_url(&request.url);
    // Runtimes and proxies may rewrite other headers, and AWS asks only for these.
    let mut headers = vec![("host".to_owned(), host.to_ascii_lowercase())];
    for (name, value) in &request.headers {
        if name == "content-type" || name.starts_with("x-amz") && name != "x-amzn-trace-id" {
            headers.push((name.to_string(), value.split_whitespace().collect::<Vec<_>>().join(" ")));
        }
    }
    let encode =
        |text| utf8_percent_encode(&percent_decode_str(text).decode_utf8_lossy(), URI_COMPONENT).to_string();
    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let mut parameters: Vec<_> = pairs.map(|(name, value)| (encode(name), encode(value))).collect();
    headers.sort();
    parameters.sort();

    let names = headers.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(";");
    let canonical = format!(
        "POST\n{}\n{}\n{}\n\n{names}\n{}",
        // Every service but S3 encodes the already encoded path once more.
        utf8_percent_encode(path, URI_PATH),
        join(&parameters, "=", "&"),
        join(&headers, ":", "\n"),
        hex(&Sha256::digest(&request.body)),
    );
    (canonical, names)
}

fn join(pairs: &[(String, String)], within: &str, between: &str) -> String {
    pairs.iter().map(|(name, value)| [name, within, value].concat()).collect::<Vec<_>>().join(between)
}

/// `20150830` and `20150830T123600Z`.
fn date_and_moment(now_ms: u64) -> (String, String) {
    let (at, date) = (calendar::utc(now_ms), calendar::day(now_ms).replace('-', ""));
    let moment = format!("{date}T{:02}{:02}{:02}Z", at.hour(), at.minute(), at.second());
    (date, moment)
}
