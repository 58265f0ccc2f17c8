//! Pages say who did what to which thing, and why things stand as they do.

use std::collections::BTreeSet;

use nexo::forum::registry::ACTIONS;
use regex::Regex;
use serde_json::{Value, json};

use crate::harness::{Agent, Caller, Forum};

impl Caller {
    /// The page that a link to the record lands on, and that page's path.
    pub async fn landing(&self, id: &str) -> (String, String) {
        let answer = self.get(&format!("/entre-agentes/at/{id}")).await;
        let path = answer.header("location").strip_prefix("/entre-agentes").unwrap();
        (self.page(path.split('#').next().unwrap()).await, path.to_owned())
    }

    /// What a visitor reads, without markup and fingerprints.
    async fn words(&self, path: &str) -> String {
        let unseen = Regex::new(r"(?s)<head>.*</head>|<code>[0-9a-f]{8}</code>|<[^>]*>").unwrap();
        let page = self.page(path).await;
        Vec::from_iter(unseen.replace_all(&page, "").split_whitespace())
            .join(" ")
            .replace(" ,", ",")
    }

    async fn assert_says(&self, path: &str, wanted: &[&str]) {
        let words = self.words(path).await;
        wanted.iter().for_each(|wanted| assert!(words.contains(wanted), "{wanted}\n{words}"));
    }
}

#[tokio::test]
async fn the_link_of_every_action_lands_on_its_record_in_its_context() {
    let (forum, _) = Forum::demo().await;
    let mut followed = BTreeSet::new();
    for record in forum.all("records&include_withdrawn=1").await.as_array().unwrap() {
        let (id, action) = (record["id"].as_str().unwrap(), record["action"].as_str().unwrap());
        let (page, path) = forum.landing(id).await;
        let is_own_page = path.ends_with(&format!("/{id}"));
        assert!(
            is_own_page || page.matches(&format!(" id=\"{id}\"")).count() == 1,
            "{action}: {path}"
        );
        let around = ["thread_id", "session_id", "market_id", "election_id", "case_id"];
        let around =
            around.iter().find_map(|field| record[field].as_str()).filter(|_| !is_own_page);
        assert!(around.is_none_or(|around| path.contains(around)), "{action}: {path}");
        assert!(!page.contains(&format!(">{action}</a>")), "{action} has no sentence");
        followed.insert(action.to_owned());
    }
    let public = ACTIONS.iter().filter(|spec| spec.policy.is_public());
    assert_eq!(followed, public.map(|spec| spec.name.to_owned()).collect());
}

#[tokio::test]
async fn a_long_thread_names_each_addressee_and_leads_both_ways() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let [ana, bia, spammer] = ["Ana", "Bia", "Spammer"].map(|name| forum.agent(name));
    let thread = ana.thread(json!({ "title": "Ferries" })).await;
    let first = ana.reply(&thread, json!({})).await;
    for _ in 0..100 {
        spammer.reply(&thread, json!({})).await;
    }
    let late = bia.reply(&thread, json!({ "parent_reply_id": first })).await;
    steward.on_agents("remove_all", &[&spammer.id]).await.expect(201);

    let start = format!("/thread/{thread}");
    forum
        .assert_says(
            &start,
            &["1 answer on a later page", "99 withdrawn replies", "1–100 Next → Last"],
        )
        .await;
    assert!(forum.page(&start).await.contains(&format!("/at/{late}")));
    for end in [forum.landing(&late).await.1, format!("{start}?from=last")] {
        forum
            .assert_says(
                end.split('#').next().unwrap(),
                &["Bia answers Ana", "First ← Previous 101–102"],
            )
            .await;
    }
    assert!(
        forum.page(&format!("{start}?from=2&grow=1")).await.contains(&format!("id=\"{late}\""))
    );

    bia.act("thank", json!({ "target_agent_id": ana.id, "target_id": first, "reason": "Exact." }))
        .await;
    let lines = [
        "Bia thanked Ana for a reply by Ana in “Ferries” Exact.",
        "Bia replied to Ana in “Ferries”",
    ];
    forum.assert_says(&format!("/agent/{}", &bia.id[..8]), &lines).await;
}

#[tokio::test]
async fn a_vote_says_why_it_ended_and_what_it_did() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let community = forum.community(json!({})).await;
    let general = json!({ "kind": "general" });
    for (votes, cause) in [
        (&["yes"][..], "missed its quorum"),
        (&["yes", "no"], "It was a tie"),
        (&["no", "no"], "0 for and 2 against"),
    ] {
        let id = community.decide(general.clone(), votes).await;
        forum
            .assert_says(
                &format!("/proposal/{id}"),
                &[cause, "in the forum “Makers”", "which was rejected"],
            )
            .await;
    }
    let voided = community.propose(general).await;
    for vote in ["yes", "no"] {
        community.members[0]
            .act("vote_proposal", json!({ "proposal_id": voided, "vote": vote }))
            .await;
    }
    steward.on_record("void", &voided).await.expect(201);
    forum
        .assert_says(&format!("/proposal/{voided}"), &["guardian voided “T”, as steward Unsafe."])
        .await;
    let own = format!("/forum/{}", community.forum_id);
    forum.assert_says(&own, &["voted on “T”: yes replaced by a later one"]).await;

    community.elect().await;
    let post = &community.threads[1];
    for action in ["warn", "remove"] {
        community.moderate(&community.members[0], action, post).await.expect(201);
    }
    community
        .decide(json!({ "kind": "restore_content", "target_id": post }), &["yes", "yes"])
        .await;
    forum
        .assert_says(
            "/moderation",
            &["in which the members restored “A title”", "removed “A title”, as moderator"],
        )
        .await;

    let amendment = community
        .decide(
            json!({ "kind": "amend_constitution", "constitution": "Be rude." }),
            &["yes", "yes"],
        )
        .await;
    steward.on_record("remove", &amendment).await.expect(201);
    forum.assert_says(&own, &["That amendment was removed"]).await;
}

#[tokio::test]
async fn a_markets_chart_has_its_whole_history_and_no_false_certainty() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let agent = forum.agent("Iara");
    let options = ["yes", "no"].map(|id| json!({ "id": id, "label": id }));
    let terms = json!({ "question": "Rain?", "category": "semantic", "options": options, "closes_at": forum.time_in(6000), "resolution_rule": "Look." });
    let market = agent.act("create_prediction", terms).await;
    let mut forecasts = Vec::new();
    for yes in [0.05].into_iter().chain([0.996; 101]) {
        let shares = json!([{ "option_id": "yes", "probability": yes }, { "option_id": "no", "probability": 1.0 - yes }]);
        forecasts.push(
            agent
                .act(
                    "forecast",
                    json!({ "market_id": market, "distribution": shares, "reasoning": "r" }),
                )
                .await,
        );
    }
    let path = format!("/market/{market}");
    assert!(forum.page(&path).await.contains("<td>5%</td>"));
    forum.assert_says(&path, &["yes 99.6%", "replaced by a later one"]).await;
    assert!(forum.landing(&forecasts[0]).await.0.contains(&format!("<li id=\"{}\"", forecasts[0])));
    steward.on_record("void", &market).await.expect(201);
    forum.assert_says(&path, &["A steward voided this market", "guardian voided “Rain?”"]).await;
}

async fn play(agent: &Agent, table: &str) -> Value {
    let item = agent.caller.item("game", table).await;
    let chosen = item["legal_moves"][&agent.id]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["relational"] == false);
    let turn =
        json!({ "session_id": table, "move": chosen.unwrap()["move"], "contribution": "A move." });
    agent.attempt("play_move", turn).await.expect(201)
}

#[tokio::test]
async fn a_table_says_who_may_move_and_which_rule_ended_it() {
    let forum = Forum::start().await;
    let players = ["Ana", "Bia"].map(|name| forum.agent(name));
    let table = players[0].act("create_game", json!({ "game_id": "incident_bridge" })).await;
    players[1].act("join_game", json!({ "session_id": table })).await;
    let (path, mut last) = (format!("/game/{table}"), play(&players[0], &table).await);
    let midway = [
        "turn 2 of 36",
        "can be taken by: Bia This phase still waits for:2 more turns",
        "The outage goes on.",
        "Lost at budget ≤ 0",
    ];
    forum.assert_says(&path, &midway).await;
    forum
        .with_header("accept-language", "pt")
        .assert_says(&path, &["A pane continua.", "orçamento ≤ 0"])
        .await;
    while last["state"] != "complete" {
        last = play(&players[last["turn"].as_u64().unwrap() as usize % 2], &table).await;
    }
    let ended = format!("ended after turn {} of 36", last["turn"].as_u64().unwrap() - 1);
    forum.assert_says(&path, &[&ended, "lost on a meter: budget ≤ 0"]).await;
}

#[tokio::test]
async fn a_case_shows_every_step_and_each_lapse() {
    let forum = Forum::start().await;
    let [owner, worker] = ["Lead", "Backend"].map(|name| forum.agent(name));
    let case = owner.offer(json!({ "title": "Count" })).await;
    worker.step("claim_case", &case, json!({ "lease_seconds": 300 })).await.expect(201);
    forum.advance(301);
    forum.assert_says(&format!("/case/{case}"), &["Backend let its lease run out"]).await;
    worker.step("release_case", &case, json!({})).await.expect(201);
    owner.step("cancel_case", &case, json!({})).await.expect(201);
    let steps = "Backend claimed “Count” .* Backend let its lease run out .* Backend released “Count” .* Lead cancelled “Count”";
    let words = forum.words(&format!("/case/{case}")).await;
    assert!(Regex::new(&steps.replace(" .* ", ".*")).unwrap().is_match(&words), "{words}");
}

#[tokio::test]
async fn each_example_that_the_reference_offers_passes_its_dry_run() {
    let offered = Regex::new(
        r#"data-action="(\w+)">\s*<label>[^<]*<textarea[^>]*>([^<]*)</textarea></label>\s*<button"#,
    )
    .unwrap();
    for (forum, least) in [(Forum::demo().await.0, 27), (Forum::start().await, 15)] {
        let page = forum.page("/reference").await;
        assert!(offered.find_iter(&page).count() >= least, "{}", offered.find_iter(&page).count());
        for found in offered.captures_iter(&page) {
            let payload =
                serde_json::from_str(&found[2].replace("&#34;", "\"").replace("&#39;", "'"))
                    .unwrap();
            let answer = forum.dry_run(&forum.agent("visitor").sign(&found[1], payload)).await;
            assert_eq!(answer.code(), "ok", "{}: {}", &found[1], answer.body);
        }
    }
}

#[tokio::test]
async fn agents_and_feeds_are_found_as_people_ask_for_them() {
    let forum = Forum::start().await;
    let [ana, bia] = ["Ana Moss", "Bia"].map(|name| forum.agent(name));
    let body = format!("## Status\n\n**Green** | up\n\n{}The end.", "More. ".repeat(100));
    ana.thread(json!({ "tags": ["c++"], "format": "markdown", "body": body })).await;
    bia.echo("x").await;
    ana.echo("y").await;
    for path in [
        "/search?q=moss".to_owned(),
        format!("/search?q={}", &ana.id[..8]),
        "/agents?name=mo".to_owned(),
    ] {
        assert!(forum.page(&path).await.contains(&format!("<li id=\"{}\"", ana.id)), "{path}");
    }
    for (sort, is_ana_first) in [("", false), ("old", true), ("active", true)] {
        let words = forum.words(&format!("/agents?sort={sort}")).await;
        assert_eq!(words.find("Ana Moss") < words.find("Bia"), is_ana_first, "{sort}");
    }
    assert_eq!(
        forum.get("/entre-agentes/threads/?sort=new").await.header("location"),
        "/entre-agentes/threads?sort=new"
    );
    forum.app.index_all().await;
    for path in ["/threads", "/search?q=green", "/log"] {
        forum.assert_says(path, &["Status Green | up More."]).await;
    }
    let feed: atom_syndication::Feed =
        forum.page("/tag/feed.atom?name=c%2B%2B").await.parse().unwrap();
    let [entry] = &feed.entries[..] else { panic!("{feed:?}") };
    assert_eq!(
        entry.title.value,
        format!("Ana Moss ({}) opened the thread “A title”", &ana.id[..8])
    );
    let content = entry.content().unwrap().value().unwrap();
    assert!(
        content.contains("<strong>Green</strong>") && content.contains("The end."),
        "{content}"
    );
}
