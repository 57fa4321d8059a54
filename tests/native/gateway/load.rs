use std::task::{Context, Waker};

use fairlead::limits::REQUEST_BYTES;
use serde_json::json;

use super::front::{Ask, CHAT, Front, Reply};

const MIB: usize = 1024 * 1024;

/// Starts an upload that never ends. None means that it was admitted.
fn start(front: &Front, bytes: usize) -> (Option<Reply>, impl Future) {
    let mut uploading = Box::pin(front.answer(Ask::upload(bytes)));
    let reply = match uploading.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        std::task::Poll::Ready(reply) => Some(reply),
        std::task::Poll::Pending => None,
    };
    (reply, uploading)
}

#[test]
fn an_oversized_body_is_refused_before_it_is_read() {
    assert_eq!(Front::new(json!({})).ask(Ask::upload(REQUEST_BYTES + 1)).status, 413);
    let front = Front::new(json!({ "gateway": { "maxRequestBytes": 2000 } }));
    assert_eq!(front.ask(Ask::new("POST", CHAT).chunk([b' '; 1500]).chunk([b' '; 1500])).status, 413);
}

#[test]
fn large_requests_are_shed_while_others_hold_the_memory() {
    let front = Front::new(json!({}));
    let held = [start(&front, 20 * MIB), start(&front, 20 * MIB)];
    assert!(held.iter().all(|(reply, _)| reply.is_none()));
    let shed = start(&front, MIB).0.unwrap();
    assert_eq!((shed.status, shed.header("retry-after")), (503, Some("1")));
    assert_eq!(front.ask(Ask::hello()).status, 200);
    drop(held);
    assert!(start(&front, 30 * MIB).0.is_none());
}

#[test]
fn the_share_of_a_request_that_was_killed_lapses() {
    let front = Front::new(json!({}));
    std::mem::forget(start(&front, 30 * MIB));
    assert!(start(&front, 30 * MIB).0.is_some());
    front.world.advance(150_000);
    assert!(start(&front, 30 * MIB).0.is_none());
}

#[test]
fn an_upload_that_stalls_is_given_up() {
    let front = Front::new(json!({}));
    assert_eq!(front.ask(Ask::upload(30 * MIB)).status, 499);
    assert_eq!(front.world.elapsed_ms(), 120_000);
}
