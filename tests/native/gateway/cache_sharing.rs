//! Identical requests in flight share one call, in one process and between several.

use fairlead::host::{Cancellation, Clock};
use futures_util::future::{join, join_all, select};
use serde_json::json;

use super::cache::{cached_route, caching, number, serve_numbered, status};
use super::front::{Ask, CHAT, Front, Reply};
use crate::support::Served;

/// Two processes on one storage, whose provider takes `delay_ms`.
fn replicas(delay_ms: u64) -> [Front; 2] {
    let front = caching(json!({}));
    serve_numbered(&front, delay_ms);
    [front.replica(json!({ "routes": { "chat": cached_route() } })), front]
}

/// Three requests to each process, a moment from now.
async fn crowd(fronts: &[Front]) -> Vec<Reply> {
    fronts[0].world.sleep(10).await;
    join_all(fronts.iter().flat_map(|front| [(); 3].map(|()| front.answer(Ask::hello())))).await
}

#[test]
fn requests_in_flight_share_one_call_however_long_it_takes() {
    let fronts = replicas(100_000);
    let world = &fronts[0].world;
    let replies = world.block_on(crowd(&fronts));
    assert!(replies.iter().all(|reply| number(reply) == 1));
    assert_eq!(replies.iter().filter(|reply| status(reply) == "miss").count(), 1);
    assert!(world.elapsed_ms() <= 101_200);
    // Only one request of each process talks to the storage.
    assert!(fronts[0].storage.calls.borrow().len() < 150);
    world.advance(1);
    assert_eq!((world.called().len(), world.open_timers()), (1, 0));
}

#[test]
fn a_stream_that_waits_is_kept_alive_and_then_gets_all_of_the_answer() {
    let [front, _] = replicas(25_000);
    let stream = || front.answer(Ask::chat(CHAT, json!({ "stream": true })));
    let (leader, follower) = front.world.block_on(join(stream(), stream()));
    assert!(follower.text.starts_with(": keep-alive") && follower.text.ends_with("data: [DONE]\n\n"));
    assert_eq!((leader.text == follower.text, status(&leader)), (true, "miss"));
    let later = front.world.block_on(stream());
    assert_eq!(later.text, leader.text.replace(": keep-alive\n\n", ""));
}

#[test]
fn when_the_leaders_client_leaves_one_follower_takes_over() {
    let [front, _] = replicas(1000);
    let cancellation = Cancellation::default();
    let leading = front.answer_until(Ask::hello(), cancellation.clone());
    front.world.after(500, move || cancellation.cancel());
    let (leader, followers) = front.world.block_on(join(leading, crowd(std::slice::from_ref(&front))));
    assert_eq!(leader.status, 499);
    assert!(followers.iter().all(|reply| number(reply) == 2));
    assert!(front.world.elapsed_ms() < 1700);
}

#[test]
fn a_follower_that_leaves_harms_nobody() {
    for (leader, follower) in [(0, 0), (0, 1)] {
        let fronts = replicas(1000);
        let cancellation = Cancellation::default();
        let following = fronts[follower].answer_until(Ask::hello(), cancellation.clone());
        fronts[0].world.after(500, move || cancellation.cancel());
        let both = join(fronts[leader].answer(Ask::hello()), following);
        let ((_, left), others) = fronts[0].world.block_on(join(both, crowd(&fronts)));
        assert_eq!(left.status, 499);
        assert!(others.iter().all(|reply| number(reply) == 1));
    }
}

#[test]
fn when_the_leader_fails_the_others_call_at_once_and_not_in_turn() {
    let fronts = replicas(0);
    let world = &fronts[0].world;
    world.serve("a", [Served::error(400, "bad").after(1000)]);
    let replies = world.block_on(crowd(&fronts));
    assert!(replies.iter().all(|reply| reply.status == 400 && status(reply) == "miss"));
    assert_eq!(world.called().len(), 6);
    assert!(world.elapsed_ms() < 3500, "{}", world.elapsed_ms());
}

#[test]
fn a_leader_that_is_killed_is_replaced_when_its_claim_lapses() {
    for follower in [0, 1] {
        let fronts = replicas(1000);
        let world = &fronts[0].world;
        let leading = Box::pin(fronts[0].answer(Ask::hello()));
        // A Worker kills a request, with its background work, and runs no destructor.
        std::mem::forget(world.block_on(select(leading, world.sleep(500))));
        world.forget_background();
        let replies = world.block_on(crowd(&fronts[follower..=follower]));
        assert!(replies.iter().all(|reply| number(reply) == 2));
        assert!((15_000..18_000).contains(&world.elapsed_ms()), "{}", world.elapsed_ms());
    }
}

#[test]
fn a_follower_waits_no_longer_than_a_call_may_take() {
    let route = json!({ "models": ["a/m"], "cache": { "ttlSeconds": 60 } });
    let front = caching(json!({ "routes": { "chat": route }, "defaults": { "timeoutMs": 2000 } }));
    front.world.serve("a", [Served::stream(&["slow"; 50]).paced(1000), Served::stream(&["answer 2."])]);
    let stream = || front.answer(Ask::chat(CHAT, json!({ "stream": true })));
    let (_, follower) = front.world.block_on(join(stream(), stream()));
    assert_eq!(number(&follower), 2);
    assert!((2000..2200).contains(&front.world.sent()[1].at_ms));
}
