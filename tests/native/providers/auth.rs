use fairlead::catalog::Vendor;
use fairlead::chat::{Error, ErrorClass};
use fairlead::host::{Credential, Secret};
use fairlead::wire::auth::{TokenCache, authorize, aws_region};
use serde_json::json;

use crate::support::{Served, World};
use crate::wire::harness::vendor;

fn account(key: &str) -> Credential {
    let pem = format!("-----BEGIN PRIVATE KEY-----\r\n{key}\r\n-----END PRIVATE KEY-----");
    Credential::ServiceAccount { email: "robot@example.test".into(), private_key: Secret::new(&pem) }
}

fn vertex(host: &str) -> Vendor {
    vendor("vertex", json!({ "tokenUrl": format!("https://{host}.test/token") })).unwrap()
}

fn grant(token: &str) -> Served {
    Served::json(json!({ "access_token": token, "expires_in": 3600 }))
}

fn token(world: &World, tokens: &TokenCache, credential: Credential, host: &str) -> Result<String, Error> {
    let authorized = world.block_on(authorize(credential, &vertex(host), &world.host(), tokens))?;
    Ok(authorized.secrets()[0].expose().into())
}

#[test]
fn a_token_is_reused_until_five_minutes_before_it_expires() {
    let (world, tokens) = (World::default(), TokenCache::default());
    world.serve("a", [grant("first"), grant("second")]);
    for (wait_ms, expected) in [(0, "first"), (3_299_000, "first"), (1000, "second"), (0, "second")] {
        world.advance(wait_ms);
        assert_eq!(token(&world, &tokens, account("AAAA"), "a").unwrap(), expected);
    }
    assert_eq!((world.sent().len(), world.open_connections()), (2, 0));
}

#[test]
fn a_token_is_never_lent_to_another_key_or_endpoint() {
    let (world, tokens) = (World::default(), TokenCache::default());
    world.serve("a", [grant("first"), grant("second")]);
    world.serve("b", [grant("third")]);
    let asked = [("AAAA", "a"), ("BBBB", "a"), ("AAAA", "b"), ("AAAA", "a")];
    let granted = asked.map(|(key, host)| token(&world, &tokens, account(key), host).unwrap());
    assert_eq!(granted, ["first", "second", "third", "first"]);
}

#[test]
fn other_credentials_pass_unchanged() {
    let world = World::default();
    assert_eq!(token(&world, &TokenCache::default(), Credential::Key(Secret::new("k")), "a").unwrap(), "k");
    assert!(world.sent().is_empty());
}

#[test]
fn a_failed_exchange_is_classified_and_not_cached() {
    for (served, class) in [
        (Served::bytes(400, r#"{"error":"invalid_grant"}"#), ErrorClass::Authentication),
        (Served::bytes(429, ""), ErrorClass::RateLimit),
        (Served::bytes(200, "<html>"), ErrorClass::Server),
        (Served::unreachable("ECONNREFUSED"), ErrorClass::Network),
    ] {
        let (world, tokens) = (World::default(), TokenCache::default());
        world.serve("a", [served, grant("later")]);
        assert_eq!(token(&world, &tokens, account("AAAA"), "a").unwrap_err().class, class);
        assert_eq!(token(&world, &tokens, account("AAAA"), "a").unwrap(), "later");
    }
}

#[test]
fn the_region_is_read_only_from_aws_hosts() {
    for (url, region) in [
        ("https://bedrock-runtime.us-gov-west-1.amazonaws.com/model/m", Some("us-gov-west-1")),
        ("https://vpce-0a1.bedrock-runtime.eu-west-2.vpce.amazonaws.com:443", Some("eu-west-2")),
        ("https://bedrock-mantle.us-east-1.api.aws/v1", Some("us-east-1")),
        ("https://proxy.us-east-1.example.test/x.amazonaws.com", None),
    ] {
        assert_eq!(aws_region(url), region, "{url}");
    }
}
