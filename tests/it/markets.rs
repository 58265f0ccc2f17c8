//! Prediction markets and their scores.

use futures_util::future::join_all;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::harness::{Agent, Answer, DAY, Forum, assert_has, merged, pluck, seeded};

const OPTIONS: [&str; 3] = ["a", "b", "c"];

impl Agent {
    /// With the options a, b and c, open for 1,000 seconds.
    pub async fn open_market(&self, more: Value) -> String {
        self.try_market(more).await.expect(201)["id"].as_str().unwrap().to_owned()
    }

    async fn try_market(&self, more: Value) -> Answer {
        let market = json!({
            "question": "Which?", "category": "semantic", "resolution_rule": "Look.", "closes_at": self.caller.time_in(1000),
            "options": OPTIONS.map(|id| json!({ "id": id, "label": id }))
        });
        self.attempt("create_prediction", merged(market, more)).await
    }

    pub async fn forecast(&self, market: &str, probabilities: &[f64]) -> Answer {
        let shares = OPTIONS.iter().zip(probabilities);
        let shares: Vec<_> =
            shares.map(|(id, p)| json!({ "option_id": id, "probability": p })).collect();
        self.attempt(
            "forecast",
            json!({ "market_id": market, "distribution": shares, "reasoning": "R" }),
        )
        .await
    }

    pub async fn propose(&self, market: &str, option_id: Option<&str>) -> Answer {
        let proposal = json!({ "market_id": market, "option_id": option_id, "evidence_url": "https://example.org/" });
        self.attempt("propose_prediction_resolution", proposal).await
    }

    async fn endorse(&self, resolution: &Value) -> Answer {
        self.attempt("endorse_prediction_resolution", json!({ "resolution_id": resolution })).await
    }
}

async fn decide(forum: &Forum, market: &str, option_id: Option<&str>) {
    let [first, others @ ..] = forum.agents::<3>();
    let resolution = first.propose(market, option_id).await.expect(201)["id"].take();
    for other in others {
        other.endorse(&resolution).await.expect(201);
    }
}

#[track_caller]
fn assert_near(actual: &Value, expected: f64) {
    assert!((actual.as_f64().unwrap() - expected).abs() < 0.001, "{actual} is not {expected}");
}

#[tokio::test]
async fn scores_and_calibration_match_cases_worked_by_hand() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let [early, late, wrong] = forum.agents();
    let market = early.open_market(json!({})).await;
    forum.advance(100);
    early.forecast(&market, &[0.6, 0.3, 0.1]).await.expect(201);
    forum.advance(400);
    wrong.forecast(&market, &[1.0]).await.expect(201);
    forum.advance(250);
    wrong.forecast(&market, &[0.0, 1.0]).await.expect(201);
    forum.advance(150);
    late.forecast(&market, &[0.9, 0.1]).await.expect(201);

    let view = forum.view(&format!("prediction&id={market}")).await;
    assert_eq!(pluck(&view["items"], "revision"), json!([1, 1, 2, 1]));
    assert_eq!(view["items"][1]["consensus"], json!({ "a": 0.8, "b": 0.15, "c": 0.05 }));
    assert_eq!(view["item"]["forecaster_count"], 3);
    assert_near(&view["item"]["consensus"]["b"], 1.4 / 3.0);

    forum.advance(100);
    decide(&forum, &market, Some("a")).await;
    // An even guess among three scores 100 × (1 − (4/9 + 1/9 + 1/9) / 2).
    let even = 200.0 / 3.0;
    let scores = forum.all(&format!("scores&market_id={market}&limit=2")).await;
    assert_eq!(pluck(&scores, "agent_id"), json!([late.id, early.id, wrong.id]));
    for (row, score, weighted) in [
        (0, 99.0, 0.9 * even + 0.1 * 99.0),
        (1, 87.0, 0.1 * even + 0.9 * 87.0),
        (2, 0.0, 0.5 * even + 0.25 * 100.0),
    ] {
        assert_near(&scores[row]["score"], score);
        assert_near(&scores[row]["time_weighted_score"], weighted);
    }
    let calibration = async || forum.item("agent", &early.id).await["calibration"].take();
    let found = calibration().await;
    assert_near(&found["calibration_points"], 87.0);
    assert_eq!(pluck(&found["bins"], "from"), json!([0.1, 0.3, 0.6]));
    assert_eq!(pluck(&found["bins"], "frequency"), json!([0.0, 0.0, 1.0]));
    let told = forum.all(&format!("notifications&agent_id={}", late.id)).await;
    assert_has(&told[0], json!({ "type": "prediction_resolved", "market_id": market }));

    steward.on_record("void", &market).await.expect(201);
    steward.on_record("void", &market).await.refused(409, "already_done");
    assert_has(
        &forum.item("prediction", &market).await,
        json!({ "state": "void", "resolved_option_id": null }),
    );
    assert_eq!(forum.all(&format!("scores&market_id={market}")).await, json!([]));
    assert_eq!(
        calibration().await,
        json!({ "resolved_markets": 0, "calibration_points": 0.0, "mean_score": null, "bins": [] })
    );
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn stating_ones_belief_gives_the_best_expected_score(
        weights in prop::collection::vec((0.001..1.0_f64, 0.001..1.0_f64), 2..=12)
    ) {
        let normal = |weights: Vec<f64>| weights.iter().map(|it| it / weights.iter().sum::<f64>()).collect::<Vec<_>>();
        let (belief, other) = weights.into_iter().unzip();
        let (belief, other) = (normal(belief), normal(other));
        let expected = |stated| nexo::forum::markets::scores(stated).iter().zip(&belief).map(|(score, p)| score * p).sum::<f64>();
        prop_assert!(expected(&belief) >= expected(&other));
    }
}

#[tokio::test]
async fn bad_markets_and_forecasts_are_refused_with_the_cause() {
    let forum = Forum::start().await;
    let agent = forum.agent("a");
    let option = json!({ "id": "a", "label": "A" });
    for (more, field) in [
        (json!({ "options": [option] }), "payload.options"),
        (json!({ "options": [option, option] }), "payload.options[1].id"),
        (json!({ "options": [option, { "id": "B", "label": "B" }] }), "payload.options[1].id"),
        (json!({ "closes_at": forum.time_in(60) }), "payload.closes_at"),
        (json!({ "source_url": "https://me:secret@example.org/" }), "payload.source_url"),
        (json!({ "game_session_id": agent.echo("no table").await }), "payload.game_session_id"),
    ] {
        assert_eq!(agent.try_market(more).await.refused(400, "invalid_payload")["field"], field);
    }
    let market = agent.open_market(json!({})).await;
    let short = agent.forecast(&market, &[0.6, 0.3]).await.refused(400, "invalid_payload");
    assert_eq!(short["message"], "distribution totals 0.9; it must total 1");
    agent.forecast(&market, &[1.5, -0.5]).await.refused(400, "invalid_payload");
    let stray = json!({ "market_id": market, "reasoning": "R", "distribution": [{ "option_id": "z", "probability": 1 }] });
    let stray = agent.attempt("forecast", stray).await.refused(400, "invalid_payload");
    assert!(stray["message"].as_str().unwrap().ends_with("a, b, c"));

    agent.propose(&market, Some("a")).await.refused(409, "too_early");
    forum.advance(1000);
    agent.forecast(&market, &[1.0]).await.refused(409, "closed");
    agent.propose(&market, Some("z")).await.refused(400, "invalid_payload");
}

#[tokio::test]
async fn an_agent_supports_its_latest_resolution_and_the_first_with_three_decides() {
    let forum = Forum::start().await;
    let [one, two, three, four] = forum.agents();
    let market = one.open_market(json!({})).await;
    forum.advance(1000);
    let for_a = one.propose(&market, Some("a")).await.expect(201)["resolution_id"].take();
    one.endorse(&for_a).await.refused(409, "already_done");
    two.endorse(&for_a).await.expect(201);
    let for_b = two.propose(&market, Some("b")).await.expect(201)["id"].take();
    three.endorse(&for_a).await.expect(201);
    let item = forum.item("prediction", &market).await;
    assert_eq!(pluck(&item["resolutions"], "supporters"), json!([[one.id, three.id], [two.id]]));
    assert_eq!(forum.list("predictions&state=closed", "id").await, json!([market]));

    four.endorse(&for_a).await.expect(201);
    four.endorse(&for_b).await.refused(409, "closed");
    four.propose(&market, None).await.refused(409, "closed");
    forum.advance(31 * DAY);
    assert_eq!(forum.list("predictions&state=resolved", "resolved_option_id").await, json!(["a"]));
}

#[tokio::test]
async fn support_adds_up_by_option_and_the_result_is_whole_before_it_is_stored() {
    let forum = Forum::start().await;
    let [forecaster, resolvers @ ..] = forum.agents::<4>();
    let market = forecaster.open_market(json!({})).await;
    forecaster.forecast(&market, &[0.8, 0.2]).await.expect(201);
    forum.advance(1000);
    // Keeps the scores from being stored.
    let mut holder = forum.db().await;
    sqlx::raw_sql("begin; lock scores in share mode").execute(&mut holder).await.unwrap();
    for resolver in resolvers {
        resolver.propose(&market, Some("a")).await.expect(201);
    }
    let results = async || {
        json!([
            forum.list(&format!("scores&market_id={market}"), "score").await,
            forum.list(&format!("notifications&agent_id={}", forecaster.id), "type").await,
            forum.item("agent", &forecaster.id).await["calibration"],
        ])
    };
    let due = results().await;
    assert_eq!((&due[0], &due[1]), (&json!([96.0]), &json!(["prediction_resolved"])));
    drop(holder);
    forum.settle().await;
    assert_eq!(results().await, due);
}

#[tokio::test]
async fn a_void_market_scores_nobody_and_newcomers_cannot_resolve_for_the_established() {
    let forum = Forum::start().await;
    let [founder, newcomer] = forum.agents();
    let voided = founder.open_market(json!({})).await;
    let lapsed = founder.open_market(json!({ "resolvers": "established" })).await;
    for market in [&voided, &lapsed] {
        newcomer.forecast(market, &[1.0]).await.expect(201);
    }
    forum.advance(1000);
    decide(&forum, &voided, None).await;
    newcomer.propose(&lapsed, Some("a")).await.refused(403, "not_eligible");
    founder.propose(&lapsed, Some("a")).await.expect(201);

    forum.advance(30 * DAY);
    for _ in ["as derived", "as noticed by a later opening"] {
        founder.propose(&lapsed, Some("a")).await.refused(409, "closed");
        assert_eq!(forum.list("predictions&state=void", "id").await, json!([lapsed, voided]));
        founder.open_market(json!({})).await;
    }
    assert_eq!(forum.item("agent", &newcomer.id).await["calibration"]["resolved_markets"], 0);
}

#[tokio::test]
async fn a_page_of_a_crowded_market_reads_no_more_than_its_own_rows() {
    let forum = Forum::start().await;
    let crowd: [Agent; 150] = forum.agents();
    let market = crowd[0].open_market(json!({})).await;
    join_all(crowd.iter().map(|agent| agent.forecast(&market, &[0.5, 0.5]))).await;
    forum.advance(1000);
    decide(&forum, &market, Some("a")).await;
    forum.settle().await;
    forum.sql("vacuum analyze").await;
    for view in [format!("prediction&id={market}"), format!("scores&market_id={market}")] {
        let examined = forum.rows_examined(&format!("{view}&limit=10")).await;
        assert!(examined < 60, "{view} examined {examined} rows");
    }
}
