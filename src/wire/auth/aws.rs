//! Temporary AWS keys, from the standard variables that EKS and ECS set.

use super::endpoint::{Endpoint, Grant};
use super::sigv4::aws_region;
use crate::calendar;
use crate::catalog::{Vendor, fill_variables, host_of};
use crate::chat::{Error, ErrorClass};
use crate::host::{Credential, Environment, Host, HttpRequest, Secret, is_header_value};
use crate::json::Document;

/// The agents of ECS and of EKS Pod Identity, which speak plain HTTP on the container's own link.
const AGENT_HOSTS: [&str; 3] = ["169.254.170.2", "169.254.170.23", "[fd00:ec2::23]"];

/// The region that calls to `url` are signed for.
pub fn signing_region(vendor: &Vendor, url: &str, environment: &dyn Environment) -> Result<String, String> {
    let named =
        vendor.region.as_deref().or_else(|| aws_region(url)).unwrap_or("${AWS_REGION|AWS_DEFAULT_REGION}");
    Ok(fill_variables(named, &|name| environment.variable(name))?.into_owned())
}

/// STS's `AssumeRoleWithWebIdentity`, which needs no signature.
pub async fn assume_role(role_arn: &str, vendor: &Vendor, host: &Host) -> Result<Grant, Error> {
    let environment = &*host.environment;
    let url =
        match environment.filled("AWS_ENDPOINT_URL_STS").or_else(|| environment.filled("AWS_ENDPOINT_URL")) {
            Some(url) => url,
            None => {
                let region = signing_region(vendor, &vendor.base_url, environment)
                    .map_err(|why| Error::new(ErrorClass::Authentication, why))?;
                format!(
                    "https://sts.{region}.amazonaws.com{}/",
                    if region.starts_with("cn-") { ".cn" } else { "" }
                )
            }
        };
    let token = read_token_file("AWS_WEB_IDENTITY_TOKEN_FILE", environment)?;
    let endpoint = Endpoint { url: &url, wanted: "AWS keys for the web identity", proof: token.expose() };
    endpoint.require_encryption()?;
    let session = environment.filled("AWS_ROLE_SESSION_NAME").unwrap_or_else(|| "fairlead".into());
    let fields = [
        ("Action", "AssumeRoleWithWebIdentity"),
        ("Version", "2011-06-15"),
        ("RoleArn", role_arn),
        ("RoleSessionName", &session),
        ("WebIdentityToken", token.expose()),
    ];
    let (status, body) = endpoint.post_form(&fields, host).await?;
    let xml = String::from_utf8_lossy(&body);
    // The values are base64 and dates, so they hold no entities.
    let element = |name: &str| Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0.to_owned());
    match grant(&element, "SessionToken", host) {
        Some(grant) if status == 200 => Ok(grant),
        _ => Err(endpoint.rejection(status, element("Message").as_deref())),
    }
}

/// Asks the agent that ECS, or EKS Pod Identity, runs beside the container.
pub async fn ask_container(url: &str, host: &Host) -> Result<Grant, Error> {
    const TOKEN_FILE: &str = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";
    let environment = &*host.environment;
    let token = match environment.filled(TOKEN_FILE) {
        Some(_) => Some(read_token_file(TOKEN_FILE, environment)?),
        None => environment.filled("AWS_CONTAINER_AUTHORIZATION_TOKEN").map(|token| Secret::new(&token)),
    };
    let endpoint = Endpoint {
        url,
        wanted: "AWS keys for the container",
        proof: token.as_ref().map_or("", Secret::expose),
    };
    if !host_of(url).is_some_and(|host| AGENT_HOSTS.contains(&host.as_str())) {
        endpoint.require_encryption()?;
    }
    if !is_header_value(endpoint.proof) {
        return Err(
            endpoint.error(ErrorClass::Authentication, "the authorization token is not one line of ASCII")
        );
    }
    let headers = token.iter().map(|token| ("authorization".into(), token.expose().into())).collect();
    let request = HttpRequest { url: url.into(), headers, body: Vec::new() };
    let (status, body) = endpoint.read(host.http.get(request)).await?;
    let reply = Document::from_bytes(body).map_err(|_| endpoint.rejection(status, None))?;
    let member = |name: &str| reply.root().get(name).as_string();
    match grant(&member, "Token", host) {
        Some(grant) if status == 200 => Ok(grant),
        _ => Err(endpoint.rejection(status, member("Message").or_else(|| member("message")).as_deref())),
    }
}

/// The platform rotates the file, so it is read for each exchange.
fn read_token_file(variable: &str, environment: &dyn Environment) -> Result<Secret, Error> {
    environment.file_named_by(variable).map(|token| Secret::new(&token)).map_err(|why| {
        Error::new(ErrorClass::Authentication, format!("cannot read the file that {variable} names: {why}"))
    })
}

/// Both services name their fields alike, but for the session token.
fn grant(field: &dyn Fn(&str) -> Option<String>, token_field: &str, host: &Host) -> Option<Grant> {
    let secret = |name| Secret::new(&field(name)?).if_filled();
    let expires_at_ms = calendar::read(field("Expiration")?.trim())?;
    Some(Grant {
        credential: Credential::Aws {
            access_key_id: secret("AccessKeyId")?,
            secret_access_key: secret("SecretAccessKey")?,
            session_token: Some(secret(token_field)?),
        },
        lifetime_seconds: expires_at_ms.saturating_sub(host.clock.now_ms()) / 1000,
    })
}
