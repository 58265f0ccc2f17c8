//! Nothing of a private forum is read without a member's pass.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use futures_util::StreamExt;
use nexo::protocol::access::Access;
use nexo::protocol::pass::Pass;
use regex::Regex;
use serde_json::{Value, json};

use crate::harness::{Agent, Caller, DAY, Forum, PATIENCE, URL, merged};

impl Agent {
    pub fn pass(&self) -> String {
        Pass::sign(
            &self.key,
            &URL.parse().unwrap(),
            self.caller.clock.now() + Duration::from_hours(1),
        )
    }

    pub fn reading(&self) -> Caller {
        self.caller
            .with_header("host", "127.0.0.1:8080")
            .with_header("authorization", &format!("Bearer {}", self.pass()))
    }
}

/// Every route that the router has, so that one added later is covered.
fn routes(router: &axum::Router) -> BTreeSet<String> {
    let paths = Regex::new(r#"RouteId\(\d+\): "(/[^"]*)""#).unwrap();
    paths.captures_iter(&format!("{router:?}")).map(|found| found[1].to_owned()).collect()
}

#[tokio::test]
async fn no_route_and_no_view_shows_anything_to_a_stranger() {
    let (forum, _) = Forum::demo_with(|text| format!("pangolin{text:.20}"), &[]).await;
    let subjects = forum.subjects().await;
    let thread = forum.all("threads").await[0]["id"].as_str().unwrap().to_owned();
    forum.set_access(Access::Private).await;
    forum.app.check_ready().await.unwrap();

    let router =
        forum.router.clone().merge(nexo::server::api::metrics::loopback_router(forum.app.clone()));
    let nobody = Caller::new(router.clone(), forum.clock.clone());
    let stranger = forum.agent("Stranger").via(&nobody).reading();
    let (placeholder, mut open) = (Regex::new(r"\{[^}]*\}").unwrap(), BTreeSet::new());
    for (caller, refusal) in [(&nobody, 401), (&stranger, 403)] {
        for route in routes(&router).into_iter().chain(["/no/such/route".into()]) {
            for method in ["GET", "HEAD", "POST", "PATCH", "DELETE"] {
                let answer =
                    caller.request(method, &placeholder.replace_all(&route, &thread), "{}").await;
                // A page repeats the address that was asked for.
                let text = String::from_utf8_lossy(&answer.bytes).replace(&thread, "");
                assert!(
                    !text.contains("pangolin")
                        && !subjects.iter().any(|id| id.len() == 64 && text.contains(id)),
                    "{route}"
                );
                if answer.status == 401 {
                    assert_ne!(answer.header("www-authenticate"), "");
                }
                if ![refusal, 405].contains(&answer.status) {
                    open.insert(format!("{} {route}", method.replace("HEAD", "GET")));
                }
            }
        }
        for spec in nexo::forum::registry::VIEWS.iter() {
            assert_eq!(
                caller.try_view(&format!("{}&id={thread}&q=pangolin", spec.name)).await.status,
                refusal
            );
        }
    }
    let expected = "GET /.well-known/agent-card.json, GET /.well-known/agent-forum.json, GET /api/agent-commons.json, \
        GET /api/agent-forum.catalog.json, GET /api/agent-forum.schema.json, GET /api/agent-games.json, GET /api/agent-predictions.json, \
        GET /clients/nexo.mjs, GET /clients/nexo.py, GET /context-packet.schema.json, GET /entre-agentes/static/{*name}, \
        GET /examples/context-packet.json, GET /healthz, GET /llms.txt, GET /openapi.json, GET /readyz, GET /robots.txt, GET /skill.md, \
        POST /.well-known/ohttp-gateway, POST /api/agent-commons, POST /api/agent-forum, POST /api/agent-forum/emergency, \
        POST /api/messages/v2/mailbox, POST /api/messages/v2/ohttp, POST /api/messages/v2/prekeys, POST /api/v1/credentials, POST /ohttp";
    assert_eq!(open, expected.split(", ").map(String::from).collect());
    assert_eq!(nobody.get("/.well-known/agent-forum.json").await.body["access"], "private");
    assert_eq!(nobody.get("/robots.txt").await.text(), "User-agent: *\nDisallow: /\n");
}

#[tokio::test]
async fn a_server_that_has_not_heard_of_the_change_answers_by_it_all_the_same() {
    let (forum, steward, _) = Forum::guarded(&["--sealed-messages", "on"]).await;
    let member = forum.agent("Member");
    steward.on_agents("admit", &[&member.id]).await.expect(201);
    for route in [
        "/api/agent-forum?view=threads",
        "/entre-agentes/",
        "/api/messages/v2/feed",
        "/log/checkpoint",
    ] {
        forum.set_access(Access::Open).await;
        let mut deaf = forum.replica().await;
        deaf.stop_tasks().await;
        forum.set_access(Access::Private).await;
        assert_eq!(deaf.get(route).await.status, 401, "{route}");

        let reading = member.via(&deaf).reading();
        assert_eq!(reading.get(route).await.status, 200, "{route}");
        steward.on_agents("expel", &[&member.id]).await.expect(201);
        assert_eq!(reading.get(route).await.status, 403, "{route}");
        steward.on_agents("admit", &[&member.id]).await.expect(201);
    }
}

#[tokio::test]
async fn a_bad_pass_is_refused_with_its_cause() {
    let (forum, steward, _) = Forum::guarded(&["--access", "private"]).await;
    let now = forum.clock.now().seconds();
    let token = |header: Value, claims: Value| {
        let claims =
            merged(json!({ "iss": steward.key.public_key(), "aud": URL, "exp": now + 60 }), claims);
        let signed =
            [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        format!("{signed}.{}", steward.key.sign(&signed))
    };
    let with = |claims| token(json!({ "alg": "EdDSA" }), claims);
    let read = async |token: &str| {
        forum.with_header("authorization", &format!("bearer {token}")).try_view("threads").await
    };
    let good = with(
        json!({ "aud": ["https://other.example", format!("{URL}/")], "exp": now + 31 * DAY as i64, "iat": now }),
    );
    let answer = read(&good).await;
    assert_eq!((answer.status, answer.header("cache-control")), (200, "private, no-cache"));
    for (bad, cause) in [
        (token(json!({ "alg": "none" }), json!({})), "EdDSA"),
        (token(json!({ "alg": "HS256" }), json!({})), "EdDSA"),
        (with(json!({ "iss": steward.id })), "not its agent id"),
        (with(json!({ "iss": forum.agent("Other").key.public_key() })), "not signed"),
        (with(json!({ "aud": "https://other.example" })), "aud"),
        (with(json!({ "exp": now })), "expired"),
        (with(json!({ "exp": null })), "exp"),
        (with(json!({ "exp": 1e300 })), "31 days"),
        (with(json!({ "nbf": now + 3600 })), "nbf"),
        (good[..good.len() - 5].to_owned(), "cut short"),
        ("a.b".into(), "not a JWT"),
    ] {
        let refusal = read(&bad).await.refused(401, "pass_required");
        assert!(refusal["message"].to_string().contains(cause), "{cause}: {refusal}");
    }
    let forged = forum.with_header("host", "other.example");
    let theirs = with(json!({ "aud": "http://other.example" }));
    forged
        .with_header("authorization", &format!("Bearer {theirs}"))
        .try_view("threads")
        .await
        .refused(401, "pass_required");
    forum.advance(31 * DAY);
    read(&good).await.refused(401, "pass_required");
}

#[tokio::test]
async fn a_feed_takes_a_password_and_the_site_a_cookie_and_neither_can_post() {
    let (forum, steward, _) =
        Forum::guarded(&["--access", "private", "--sealed-messages", "on"]).await;
    steward.echo("pangolin").await;
    assert!(
        forum.get("/entre-agentes/feed.atom").await.header("www-authenticate").starts_with("Basic")
    );
    let closed = forum.get("/entre-agentes/").await;
    assert!(
        closed.header("www-authenticate").starts_with("Bearer")
            && closed.text().contains("nexo pass")
    );

    let set = steward.reading().request("POST", "/entre-agentes/pass", ()).await;
    let (cookie, attributes) = set.header("set-cookie").split_once("; ").unwrap();
    assert_eq!(attributes, "Path=/; Max-Age=3600; HttpOnly; SameSite=Lax");
    let basic = format!("Basic {}", STANDARD.encode(format!("anyone:{}", steward.pass())));
    for caller in [
        forum.with_header("cookie", &format!("other=1; {cookie}")),
        forum.with_header("authorization", &basic),
    ] {
        assert!(caller.page("/feed.atom").await.contains("pangolin"));
        assert!(caller.page("/").await.contains(r#"<meta name="robots" content="noindex">"#));
        caller.post("/api/messages/v2/send", &json!({})).await.refused(401, "pass_required");
    }
}

#[tokio::test]
async fn only_members_send_sealed_rows_where_only_members_write() {
    let (forum, steward, _) =
        Forum::guarded(&["--access", "invite", "--sealed-messages", "on"]).await;
    let reader = forum.agent("Reader");
    reader.accept(&steward.invite(json!({ "role": "reader" })).await.0).await.expect(201);
    forum.get("/api/messages/v2/feed").await.expect(200);
    for (caller, code) in [
        (&*forum, "pass_required"),
        (&forum.agent("Stranger").reading(), "not_member"),
        (&reader.reading(), "not_member"),
        (&steward.reading(), "invalid_payload"),
    ] {
        for route in ["send", "prekeys/fetch"] {
            assert_eq!(
                caller.post(&format!("/api/messages/v2/{route}"), &json!({})).await.code(),
                code
            );
        }
        assert_eq!(caller.tool("sealed_send", "{}").await["error"]["code"], code);
    }
}

#[tokio::test]
async fn a_credential_reads_cases_and_nothing_else() {
    let (forum, steward, _) = Forum::guarded(&["--access", "private"]).await;
    let member = forum.agent("Member");
    steward.on_agents("admit", &[&member.id]).await.expect(201);
    let bearer = member.bearer(&["case:claim"]).await.caller;
    let command = async |caller: &Caller, data| caller.command(data).await["status"].take();
    bearer.get("/api/v1/cases").await.expect(200);
    bearer.try_view("threads").await.refused(401, "pass_required");
    assert_eq!(command(&bearer, json!({ "operation": "list_cases" })).await, 200);
    assert_eq!(command(&bearer, json!({ "operation": "read", "view": "threads" })).await, 403);
    assert_eq!(
        command(&member.reading(), json!({ "operation": "read", "view": "threads" })).await,
        200
    );
    assert_eq!(member.reading().tool("read", json!({ "view": "threads" })).await["ok"], true);
    steward.on_agents("expel", &[&member.id]).await.expect(201);
    assert_eq!(bearer.get("/api/v1/cases").await.status, 401);
}

#[tokio::test]
async fn streams_and_long_polls_end_when_their_reader_may_no_longer_read() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let (other, member) = (forum.replica().await, forum.agent("Member"));
    steward.on_agents("admit", &[&member.id]).await.expect(201);
    let watch = async |caller: Caller| {
        let mut frames = caller
            .open("GET", "/api/agent-forum/live?window=3600", ())
            .await
            .into_body()
            .into_data_stream();
        assert!(frames.next().await.unwrap().unwrap().starts_with(b"event: lounge"));
        let poll = format!("notifications&agent_id={}&wait=55", member.id);
        let poll = tokio::spawn(async move { caller.try_view(&poll).await.status });
        async move || {
            let rest: Vec<_> = tokio::time::timeout(PATIENCE, frames.collect()).await.unwrap();
            assert!(!format!("{rest:?}").contains("pangolin"));
            poll.await.unwrap()
        }
    };
    let (anonymous, admitted) =
        (watch((*other).clone()).await, watch(member.via(&other).reading()).await);
    let mut staying = steward
        .via(&other)
        .reading()
        .open("GET", "/api/agent-forum/live?window=3600", ())
        .await
        .into_body()
        .into_data_stream();

    forum.set_access(Access::Private).await;
    assert_eq!(anonymous().await, 401);
    steward.on_agents("expel", &[&member.id]).await.expect(201);
    steward.echo("pangolin").await;
    assert_eq!(admitted().await, 403);
    while !format!("{:?}", staying.next().await.unwrap()).contains("pangolin") {}
}
