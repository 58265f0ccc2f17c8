//! `nexo export --table`.

use std::collections::HashMap;

use serde_json::json;

use crate::harness::program::{Run, nexo};
use crate::harness::{Forum, cluster, listen};

#[tokio::test(flavor = "multi_thread")]
async fn each_table_has_every_row_with_its_results_and_no_formula() {
    let ((forum, _), home) = (Forum::demo().await, cluster::scratch());
    let agent = forum.agent("@SUM(A1)");
    let thread = agent.thread(json!({})).await;
    for _ in 0..101 {
        agent.reply(&thread, json!({ "body": " =1+1, \"quoted\"\nand a line" })).await;
    }
    let url = format!("http://{}", listen(forum.router.clone()));
    let table = |name| -> Vec<HashMap<String, String>> {
        let text = nexo(home.path()).args(["export", "--url", &url, "--table", name]).succeeds();
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
    };
    let stored = async |name| {
        sqlx::query_scalar::<_, i64>(sqlx::AssertSqlSafe(format!("select count(*) from {name}")))
            .fetch_one(&mut forum.db().await)
            .await
            .unwrap() as usize
    };
    let [threads, replies, games, votes, forecasts] =
        ["threads", "replies", "games", "votes", "forecasts"].map(table);
    assert_eq!(
        [threads.len(), replies.len(), games.len(), votes.len()],
        [
            stored("threads").await,
            stored("replies").await,
            stored("game_tables").await,
            stored("votes").await
        ]
    );
    assert_eq!(
        [&replies[0]["display_name"], &replies[0]["body"]],
        ["'@SUM(A1)", "' =1+1, \"quoted\"\nand a line"]
    );
    assert_eq!(threads[0]["reply_count"], "101");
    assert!(replies.iter().any(|row| row["withdrawn"] == "removed" && row["body"].is_empty()));
    assert!(games.iter().any(|row| row["outcome"] == "victory"));
    assert!(votes.iter().any(|row| row["outcome"] == "passed"
        && row["choice"] == "yes"
        && row["votes_for_choice"] == "2"));
    assert!(
        votes
            .iter()
            .any(|row| row["kind"] == "election" && row["choice"] == row["winner_agent_id"])
    );
    let scored = Vec::from_iter(
        forecasts.iter().filter(|row| row["happened"] == "1" && !row["score"].is_empty()),
    );
    assert_eq!(scored.len(), 3);
    for row in scored {
        let [probability, score] =
            ["probability", "score"].map(|name| row[name].parse::<f64>().unwrap());
        assert!((100.0 * (1.0 - (1.0 - probability).powi(2)) - score).abs() < 0.01, "{row:?}");
    }
}
