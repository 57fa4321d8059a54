//! How much the response cache stores, for how long, and what happens when its storage fails.

use fairlead::gateway::state::ObjectId;
use fairlead::limits::{CACHE_SHARDS, CACHED_ANSWER_BYTES};
use serde_json::json;

use super::cache::{ask, caching, number, status};
use super::front::{Ask, CHAT, Front};
use super::sqlite::Outage;
use crate::support::Served;

/// The sum of a query's one number over the shards that are in use.
fn total(front: &Front, query: &str) -> i64 {
    (0..CACHE_SHARDS).map(|shard| front.storage.count(&ObjectId::Cache(shard), query) as i64).sum()
}

fn stored_text(front: &Front) -> i64 {
    total(front, "SELECT total(length(text)) FROM answer_parts")
}

fn seeded(seed: usize) -> Ask {
    Ask::chat(CHAT, json!({ "seed": seed }))
}

#[test]
fn an_answer_expires_and_its_text_is_deleted_even_after_a_restart() {
    let front = caching(json!({}));
    for seed in 0..500 {
        ask(&front, seeded(seed));
    }
    front.storage.advance(59_000);
    assert_eq!(status(&ask(&front, seeded(0))), "hit");
    front.world.advance(1000);
    assert_eq!(status(&ask(&front, seeded(0))), "miss");
    assert!(stored_text(&front) > 0);
    front.storage.restart();
    front.storage.advance(2 * 60_000);
    assert_eq!([stored_text(&front), total(&front, "SELECT bytes FROM cache_size")], [0, 0]);
    assert_eq!(total(&front, "SELECT count(*) FROM claims"), 0);
}

#[test]
fn an_empty_shard_that_an_alarm_has_woken_sets_no_other() {
    let front = caching(json!({}));
    ask(&front, Ask::hello());
    front.storage.restart();
    front.storage.advance(61_000);
    assert_eq!((stored_text(&front), front.storage.has_alarms()), (0, false));
}

#[test]
fn the_oldest_answers_make_room() {
    let front = caching(json!({ "gateway": { "maxCacheBytes": 100_000 } }));
    front.world.serve("a", [Served::text(&"x".repeat(3000))]);
    for seed in 0..200 {
        ask(&front, seeded(seed));
        assert!(stored_text(&front) <= 100_000);
    }
    assert!(stored_text(&front) > 70_000);
    assert_eq!(
        total(&front, "SELECT bytes FROM cache_size"),
        total(&front, "SELECT total(bytes) FROM answers")
    );
    assert_eq!([status(&ask(&front, seeded(199))), status(&ask(&front, seeded(0)))], ["hit", "miss"]);

    front.world.serve("a", [Served::text(&"x".repeat(30_000))]);
    let before = stored_text(&front);
    assert_eq!([status(&ask(&front, seeded(200))), status(&ask(&front, seeded(200)))], ["miss"; 2]);
    assert_eq!(stored_text(&front), before);
}

#[test]
fn a_long_answer_is_stored_in_parts_and_a_longer_one_not_at_all() {
    for (bytes, expected) in [(1_500_000, "hit"), (CACHED_ANSWER_BYTES + 1000, "miss")] {
        for stream in [false, true] {
            let front = caching(json!({}));
            let piece = "é".repeat(bytes / 20);
            let served =
                if stream { Served::stream(&[&*piece; 10]) } else { Served::text(&piece.repeat(10)) };
            front.world.serve("a", [served]);
            let [first, second] = [(); 2].map(|()| ask(&front, Ask::chat(CHAT, json!({ "stream": stream }))));
            assert_eq!(status(&second), expected);
            assert!(first.text.len() > bytes && first.text == second.text);
        }
    }
}

#[test]
fn a_cache_that_fails_makes_misses_and_says_so_once() {
    for outage in [Outage::Failing, Outage::Silent] {
        let front = caching(json!({}));
        front.storage.outage.set(Some(outage));
        let replies = [0, 1].map(|seed| ask(&front, seeded(seed)));
        assert_eq!(replies.each_ref().map(status), ["miss"; 2]);
        assert_eq!(number(&replies[0]), 1);
        let logs = front.world.logs();
        assert_eq!(logs.iter().filter(|entry| entry.message.contains("response cache failed")).count(), 1);
        front.storage.outage.set(None);
        assert_eq!(front.ask(Ask::new("GET", "/readyz")).status, 200);
    }
}
