//! Gives an encoded request its URL and its credential.

mod clouds;

use std::borrow::Cow;

use super::{Encoded, auth};
use crate::catalog::{Auth, Cloud, ProviderSettings, Vendor, fill_url, is_loopback};
use crate::chat::{Error, ErrorClass};
use crate::host::{Credential, Host, HttpRequest, is_header_value};

/// The body is JSON unless `encoded` has a `content-type`. A body of bytes may be put in afterwards,
/// except under AWS keys, which sign it.
pub fn address(
    vendor: &Vendor,
    mut encoded: Encoded,
    credential: Option<&Credential>,
    provider: &ProviderSettings,
    host: &Host,
) -> Result<HttpRequest, Error> {
    let base = base_url(vendor, credential, provider, host)?;
    if vendor.claude_cloud() == Some(Cloud::Vertex) {
        encoded = clouds::for_vertex(encoded)?;
    }
    let url = join(&base, &encoded.path);
    if credential.is_none() && !vendor.is_keyless(&*host.environment) {
        let names = if vendor.api_key_env.is_empty() {
            "its `apiKeyEnv`".into()
        } else {
            vendor.api_key_env.join(" or ")
        };
        return Err(Error::new(
            ErrorClass::NoCredentials,
            format!("vendor `{}` has no key; set {names}", vendor.name),
        ));
    }

    let mut request = HttpRequest { url, headers: Vec::with_capacity(6), body: encoded.body.into_bytes() };
    set_header(&mut request, "content-type".into(), "application/json".into());
    if vendor.preset.as_deref() == Some("anthropic") || request.url.starts_with("https://api.anthropic.com/")
    {
        set_header(&mut request, "anthropic-dangerous-direct-browser-access".into(), "true".into());
    }
    for (name, value) in encoded.headers {
        set_header(&mut request, name.into(), value);
    }
    for (name, value) in &vendor.headers {
        set_header(&mut request, name.clone().into(), value.clone());
    }
    let key_header = if vendor.claude_cloud() == Some(Cloud::Azure) && vendor.auth == Auth::ApiKey {
        Auth::XApiKey
    } else {
        vendor.auth
    };
    match credential {
        None => {}
        // A runtime that rejects a header quotes it in its error, key and all.
        Some(given) if !given.secrets().iter().all(|secret| is_header_value(secret.expose())) => {
            return Err(unusable(
                vendor,
                "its key holds a line break or a character outside ASCII; copy it again",
            ));
        }
        Some(Credential::Key(key)) if key_header != Auth::Bearer => {
            set_header(&mut request, key_header.as_str().into(), key.expose().into());
        }
        Some(Credential::Key(token) | Credential::AccessToken(token)) => {
            set_header(&mut request, "authorization".into(), ["Bearer ", token.expose()].concat());
        }
        Some(keys @ Credential::Aws { .. }) => {
            let region = auth::signing_region(vendor, &request.url, &*host.environment)
                .map_err(|why| unusable(vendor, &why))?;
            auth::sign_v4(&mut request, keys, &region, "bedrock", host.clock.now_ms());
        }
        Some(_) => return Err(unusable(vendor, "its credential was not exchanged for a token")),
    }
    Ok(request)
}

/// What to warn of, once, when a key is sent to `vendor` under `allowInsecureHttp`.
pub fn insecure_warning(vendor: &Vendor, provider: &ProviderSettings) -> Option<String> {
    (provider.allow_insecure_http == Some(true) && is_exposed(&vendor.base_url))
        .then(|| format!("the key of vendor `{}` crosses the network unencrypted", vendor.name))
}

/// Where the vendor is called with this credential, or what is wrong with how it is set up.
pub fn base_url<'v>(
    vendor: &'v Vendor,
    credential: Option<&Credential>,
    provider: &ProviderSettings,
    host: &Host,
) -> Result<Cow<'v, str>, Error> {
    let variable = |name: &str| host.environment.variable(name);
    let for_key = vendor.key_base_url.as_ref().filter(|_| matches!(credential, Some(Credential::Key(_))));
    let claude_cloud = vendor.claude_cloud();
    if for_key.is_some() && claude_cloud == Some(Cloud::Vertex) {
        let why = "Vertex AI does not serve Claude for an API key; give it a service account";
        return Err(unusable(vendor, why));
    }
    let template = for_key.unwrap_or(&vendor.base_url);
    let mut base = fill_url(template, &variable).map_err(|why| unusable(vendor, &why))?;
    if let Some(cloud) = claude_cloud {
        base = clouds::claude_base(cloud, &base).into();
    }
    let is_local = vendor.is_local && for_key.is_none();
    if credential.is_some() && !is_local && is_exposed(&base) && provider.allow_insecure_http != Some(true) {
        let why = "its key would cross the network unencrypted; use https, or set `allowInsecureHttp`";
        return Err(unusable(vendor, why).with_code("insecure_http"));
    }
    Ok(vertex_host(base))
}

/// Another vendor may be set up correctly, so this fails over.
fn unusable(vendor: &Vendor, why: &str) -> Error {
    Error::new(ErrorClass::Authentication, format!("vendor `{}`: {why}", vendor.name))
        .with_code("vendor_setup")
}

fn is_exposed(url: &str) -> bool {
    !url.starts_with("https://") && !is_loopback(url)
}

/// A base URL's query, such as Azure's `api-version`, stays at the end.
fn join(base: &str, path: &str) -> String {
    match base.split_once('?') {
        Some((base, query)) => {
            [base.trim_end_matches('/'), path, if path.contains('?') { "&" } else { "?" }, query].concat()
        }
        None => [base, path].concat(),
    }
}

/// Vertex AI's locations that are not regions have hosts of another form.
fn vertex_host(base: Cow<str>) -> Cow<str> {
    let parts = base.strip_prefix("https://").and_then(|rest| rest.split_once("-aiplatform.googleapis.com/"));
    match parts {
        Some(("global", path)) => format!("https://aiplatform.googleapis.com/{path}").into(),
        Some((area @ ("us" | "eu"), path)) => {
            format!("https://aiplatform.{area}.rep.googleapis.com/{path}").into()
        }
        _ => base,
    }
}

/// Beta lists add up; any other header is replaced.
fn set_header(request: &mut HttpRequest, name: Cow<'static, str>, value: String) {
    match request.headers.iter_mut().find(|(known, _)| *known == name) {
        Some((_, list)) if name.ends_with("-beta") => *list = [list.as_str(), ",", &value].concat(),
        Some((_, earlier)) => *earlier = value,
        None => request.headers.push((name, value)),
    }
}
