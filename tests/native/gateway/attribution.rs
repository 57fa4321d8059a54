//! Who spent it: users, tags and budgets in the runs, the stats and their CSV.

use std::task::{Context, Waker};

use fairlead::gateway::state::records::{Count, Labels, Rollups, Save};
use fairlead::gateway::state::{ObjectId, StateCall};
use fairlead::limits::{STATS_LABEL_VALUES, STATS_ROWS};
use serde_json::{Value, json};

use super::front::{Ask, CHAT, Front, MESSAGES};
use super::stored_budgets::{column, priced, short, text};
use crate::support::Served;

fn by(user: &str, tags: &str) -> Ask {
    short().header("x-fairlead-user", user).header("x-fairlead-tags", tags)
}

fn csv(front: &Front, path: &str) -> Vec<String> {
    let reply = front.ask_admin(Ask::new("GET", &format!("/admin{path}&format=csv")));
    assert_eq!(reply.header("content-type"), Some("text/csv; charset=utf-8"), "{}", reply.text);
    reply.text.strip_prefix('\u{feff}').unwrap().lines().map(Into::into).collect()
}

#[test]
fn the_user_is_the_headers_or_else_the_protocols_own() {
    let front = Front::new(priced(json!({})));
    let anthropic = |id: Value| Ask::chat(MESSAGES, json!({ "metadata": { "user_id": id } }));
    let claude_code =
        |account| json!({ "device_id": "d1", "account_uuid": account, "session_id": "s" }).to_string();
    let codex =
        json!({ "model": "chat", "input": "hi", "client_metadata": { "x-codex-installation-id": "i1" } });
    for (ask, expected) in [
        (Ask::hello(), Value::Null),
        (Ask::chat(CHAT, json!({ "user": "u1", "safety_identifier": "s1" })), json!("u1")),
        (Ask::chat(CHAT, json!({ "safety_identifier": "s1" })), json!("s1")),
        (Ask::chat(CHAT, json!({ "user": "u1" })).header("x-fairlead-user", "Zo%C3%AB"), json!("Zoë")),
        (Ask::chat(CHAT, json!({ "user": "a\u{0}b" })), json!("a b")),
        (Ask::chat(CHAT, json!({ "user": "é".repeat(500) })), json!("é".repeat(100))),
        (Ask::post("/v1/responses", codex), json!("i1")),
        (Ask::post("/v1/embeddings", json!({ "model": "a/e", "input": "hi", "user": "u2" })), json!("u2")),
        (anthropic(json!("u3")), json!("u3")),
        (anthropic(json!(claude_code(""))), json!("d1")),
        (anthropic(json!(claude_code("a1"))), json!("a1")),
        (anthropic(json!("user_d2_account__session_s")), json!("d2")),
    ] {
        let reply = front.ask(ask);
        let run = front.admin(&format!("/runs/{}", reply.header("x-fairlead-run-id").unwrap()));
        assert_eq!(run["user"]["id"], expected);
    }
    assert!(front.world.sent().iter().all(|sent| !sent.headers.contains_key("x-fairlead-user")));
}

#[test]
fn a_wrong_header_is_refused_with_its_cause() {
    let front = Front::new(priced(json!({})));
    let many: Vec<_> = (0..11).map(|index| format!("k{index}=v")).collect();
    for (ask, cause) in [
        (by("u", "prod"), "`key=value,key=value`"),
        (by("u", "a b=c"), "the key `a b`"),
        (by("u", "a=1,a=2"), "twice"),
        (by("u", &many.join(",")), "more than 10"),
        (by("u", &format!("a={}", "x".repeat(600))), "longer than 512"),
        (by("a%0Ab", ""), "control character"),
        (by(&"x".repeat(201), ""), "longer than 200"),
    ] {
        let reply = front.ask(ask);
        assert!(reply.status == 400 && reply.text.contains(cause), "{}", reply.text);
    }
    assert!(front.world.sent().is_empty());
    front.ask(by("", " env = a%2Cb , empty=, "));
    assert_eq!(column(&front.admin("/runs"), "tags"), json!([{ "env": "a,b" }]));
}

#[test]
fn runs_and_stats_are_filtered_and_grouped_by_user_tag_and_budget() {
    let front = Front::new(priced(json!({ "budgets": { "team": { "ceilingUsd": 1 } } })));
    let key = front.issue(json!({ "name": "paid", "budget": "team" }));
    for ask in [
        by("ann", "env=prod,app.name=a"),
        by("ann", "env=dev").key(text(&key, "key")),
        by("Ann", "env=prod").key(text(&key, "key")),
        by("it's %22x%22", "env=prod"),
        short(),
    ] {
        assert_eq!(front.ask(ask).status, 200);
        front.world.advance(70_000);
    }
    let users = front.admin("/stats?groupBy=user");
    assert_eq!(column(&users, "user"), json!(["", "Ann", "ann", "it's \"x\""]));
    assert_eq!(column(&users, "spendUsd"), json!([0.0003, 0.0003, 0.0006, 0.0003]));
    let paid = front.admin("/stats?groupBy=budget,tag:env&user=ann");
    assert_eq!(column(&paid, "budget"), json!(["", "team"]));
    assert_eq!(column(&paid, "tags"), json!([{ "env": "prod" }, { "env": "dev" }]));
    assert_eq!(column(&front.admin("/stats?groupBy=model"), "runs"), json!([5]));
    for (filter, count) in [
        ("user=ann", 2),
        ("user=an", 0),
        ("user=it's+%22x%22", 1),
        ("tag:env=prod", 3),
        ("tag%3Aenv=prod&tag:app.name=a", 1),
        ("tag:env=prod&budget=team&client=paid", 1),
    ] {
        assert_eq!(front.admin(&format!("/stats?{filter}"))["total"]["runs"], count, "{filter}");
        assert_eq!(
            front.admin(&format!("/runs?{filter}"))["data"].as_array().unwrap().len(),
            count,
            "{filter}"
        );
    }
    for wrong in ["/stats?groupBy=tag:", "/stats?tag:a%22=b", "/runs?tag:a=1&tag:a=2", "/audit?user=ann"] {
        assert_eq!(front.ask_admin(Ask::new("GET", &format!("/admin{wrong}"))).status, 400, "{wrong}");
    }
}

#[test]
fn a_run_that_was_lost_is_still_its_users() {
    let mut front = Front::new(priced(json!({})));
    front.world.serve("a", [Served::silent()]);
    let mut lost = Box::pin(front.answer(by("ann", "env=prod")));
    assert!(lost.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    assert_eq!(column(&front.admin("/runs?user=ann"), "status"), json!(["running"]));
    std::mem::forget(lost);
    front.restart(priced(json!({})));
    front.world.advance(600_000);
    let stats = front.admin("/stats?groupBy=user&tag:env=prod");
    assert_eq!([column(&stats, "user"), column(&stats, "errors")], [json!(["ann"]), json!([1])]);
}

#[test]
fn values_past_the_bound_count_as_other_and_their_runs_can_still_be_found() {
    let front = Front::new(priced(json!({ "records": { "shards": 1 } })));
    for index in 0..STATS_LABEL_VALUES + 5 {
        front.ask(by(&format!("u{}", index % 2), &format!("request=r{index}")));
        if index == 500 {
            front.admin("/stats");
        }
        front.world.advance(1);
    }
    let tags = front.admin("/stats?groupBy=tag:request&limit=5000");
    assert_eq!(tags["data"].as_array().unwrap().len(), STATS_LABEL_VALUES + 1);
    assert_eq!(
        [&tags["data"][0]["tags"]["request"], &tags["data"][0]["runs"]],
        [&json!("(other)"), &json!(5)]
    );
    assert_eq!(column(&front.admin("/stats?groupBy=user"), "runs"), json!([503, 502]));
    assert_eq!(column(&front.admin("/runs?tag:request=r1004"), "user"), json!([{ "id": "u0" }]));
}

#[test]
fn too_many_combinations_cost_the_tags_and_not_the_users() {
    let front = Front::new(priced(json!({ "records": { "shards": 1 } })));
    let mut rollups = Rollups::default();
    for index in 0..STATS_ROWS {
        let labels = [("user", index % 100), ("tag:page", index / 100)];
        let labels = Labels(labels.map(|(name, value)| (name.into(), value.to_string())).into());
        rollups.tally("2027-01-02", "m", "app", &labels).add(Count::Runs, 1);
    }
    let save =
        Save { id: "1".into(), retention_days: 30, rejections: rollups.into_list(), ..Save::default() };
    front
        .storage
        .commit(&ObjectId::Records(0), StateCall { request: save.into(), expects_data: false })
        .unwrap();
    assert_eq!(column(&front.admin("/stats?groupBy=user"), "runs"), json!(vec![100; 100]));
    assert_eq!(front.admin("/stats?tag:page=(other)")["total"]["runs"], STATS_ROWS / 2);
}

#[test]
fn what_clients_wrote_stays_text_in_a_csv() {
    let front = Front::new(priced(json!({})));
    let cells = [
        ("=1+1", r#""'=1+1""#),
        ("+4915112345678", r#""'+4915112345678""#),
        ("@sum(A1)", r#""'@sum(A1)""#),
        ("007", r#""'007""#),
        ("123456789012345678", r#""'123456789012345678""#),
        ("42", r#""42""#),
        ("a\",=b;c", r#""a"",=b;c""#),
    ];
    for (user, _) in cells {
        front.ask(Ask::chat(CHAT, json!({ "user": user })).header("x-fairlead-tags", "env=-x"));
        front.world.advance(1);
    }
    let stats = csv(&front, "/stats?groupBy=user,day,tag:env");
    assert!(stats[0].starts_with("day,user,tag:env,runs,errors,"), "{}", stats[0]);
    let runs = csv(&front, "/runs?topLevel=true");
    assert!(runs[0].starts_with("id,startedAt,parentId,client,user,tags,"), "{}", runs[0]);
    assert_eq!([stats.len(), runs.len()], [cells.len() + 1; 2]);
    for (_, cell) in cells {
        assert!(
            stats.iter().any(|line| line.starts_with(&format!(r#"2027-01-02,{cell},"'-x",1,0,"#))),
            "{cell}"
        );
        assert!(
            runs.iter().any(|line| line.contains(&format!(r#","app",{cell},"{{""env"":""-x""}}","#))),
            "{cell}"
        );
    }
    assert!(runs[1].ends_with(",0.0003,100,10,0,0"), "{}", runs[1]);

    let first = front.ask_admin(Ask::new("GET", "/admin/runs?format=csv&limit=5"));
    assert_eq!(
        csv(&front, &format!("/runs?cursor={}", first.header("x-fairlead-next-cursor").unwrap())).len(),
        3
    );
}

#[test]
fn an_export_fails_when_a_shard_does() {
    let front = Front::new(priced(json!({})));
    front.storage.keep_in_sqlite();
    csv(&front, "/stats?groupBy=day");
    front.storage.execute(&ObjectId::Records(1), "DROP TABLE metadata");
    assert_eq!(
        front.ask_admin(Ask::new("GET", "/admin/stats?format=csv")).status,
        503,
        "a part is no export"
    );
}
