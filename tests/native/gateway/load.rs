use std::task::{Context, Waker};

use fairlead::limits::REQUEST_BYTES;
use futures_util::future::join_all;
use serde_json::json;

use super::front::{Ask, CHAT, Front, Reply};
use crate::support::Served;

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

#[test]
fn a_stream_counts_until_its_first_content_and_no_longer() {
    // Each is a second after the last, and any two are more than an isolate holds.
    let statuses = |first_content_ms: u64| {
        let front = Front::new(json!({}));
        let mut served = Served::stream(&["one", "two"]).after(first_content_ms);
        served.chunks[1].0 = 5000;
        front.world.serve("a", [served]);
        let ask =
            Ask::chat(CHAT, json!({ "stream": true })).header("content-length", &(30 * MIB).to_string());
        let send = async |delay_ms| {
            front.world.host().clock.sleep(delay_ms).await;
            front.answer(ask.clone()).await.status
        };
        front.world.block_on(join_all([0, 1000, 2000].map(send)))
    };
    assert_eq!(statuses(500), [200, 200, 200]);
    assert_eq!(statuses(1500), [200, 503, 200]);
}
