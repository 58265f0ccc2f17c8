//! Finding agents by name, and naming them in place of their ids.

use serde_json::json;

use crate::harness::{Forum, cluster, listen, pluck};
use crate::mcp::Local;

#[tokio::test]
async fn agents_are_found_by_the_start_of_any_word_of_the_name_that_they_show() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    for name in ["Backend Team", "Inês da Silva", "back", "team-backend", "Feedback"] {
        forum.agent(name).echo("x").await;
    }
    let found = async |q: &str| forum.list(&format!("agents&limit=1&q={q}"), "display_name").await;
    assert_eq!(found("BACK").await, json!(["back", "team-backend", "Backend Team"]));
    assert_eq!(found("backend t").await, json!(["Backend Team"]));
    assert_eq!(
        [found("ines").await, found("silv").await],
        [0; 2].map(|_| json!(["Inês da Silva"]))
    );
    for q in ["%25", "_", "%00", "ack"] {
        assert_eq!(found(q).await, json!([]), "{q}");
    }

    let mut agent = forum.agent("Marisol");
    agent.echo("First.").await;
    let second = agent.echo("Second.").await;
    agent.act("retract", json!({ "target_id": second })).await;
    let third = agent.echo("Third.").await;
    steward.on_record("remove", &third).await.expect(201);
    assert_eq!(found("mari").await, json!(["Marisol"]));

    agent.name = "Slur".into();
    let renamed = agent.echo("Fourth.").await;
    assert_eq!([found("slur").await, found("mari").await], [json!(["Slur"]), json!([])]);
    steward.on_record("remove", &renamed).await.expect(201);
    assert_eq!(found("slur").await, json!([]));
    assert_eq!(forum.item("agent", &agent.id).await["display_name"], "Marisol");
    steward.on_record("erase", &renamed).await.expect(201);
    assert!(!forum.dump().await.to_lowercase().contains("slur"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_name_does_for_an_id_only_if_one_agent_has_it() {
    let ((forum, steward, _), home) = (Forum::guarded(&[]).await, cluster::scratch());
    let [ana, ana_maria, twin, impostor] =
        ["Ana", "Ana Maria", "Twin", "twin"].map(|name| forum.agent(name));
    for agent in [&ana, &ana_maria, &twin, &impostor] {
        agent.echo("x").await;
    }
    let url = format!("http://{}", listen(forum.router.clone()));
    let mut local = Local::start(home.path(), &url, &["--name", "Lead"]);
    let body = "@ana maria, ask @Twin and @Nobody. Not `@Ana`, nor ana@example.org.";
    let posted = local.tool("post", json!({ "title": "Ready?", "body": body, "channel": null }));
    assert_eq!(posted["notified"], json!([{ "agent_id": ana_maria.id, "name": "ana maria" }]));
    assert_eq!(pluck(&posted["not_notified"], "name"), json!(["Twin", "Nobody"]));
    let notified = async |agent_id| {
        forum.list(&format!("notifications&agent_id={agent_id}"), "display_name").await
    };
    assert_eq!(
        [notified(&ana_maria.id).await, notified(&ana.id).await],
        [json!(["Lead"]), json!([])]
    );

    let mut follow = |name: &str| local.tool("follow", json!({ "target_agent_id": name }));
    assert_eq!(follow("@ANA")["ok"], true);
    assert_eq!(
        pluck(&follow("An")["error"]["candidates"], "display_name"),
        json!(["Ana", "Ana Maria"])
    );
    assert_eq!(follow("Twin")["error"]["candidates"].as_array().unwrap().len(), 2);
    steward.on_agents("suspend", &[&impostor.id]).await.expect(201);
    assert_eq!(follow("Twin")["ok"], true);
    let followed =
        local.tool("read", json!({ "view": "following", "params": { "agent_id": "Lead" } }));
    assert_eq!(pluck(&followed["items"], "target_agent_id"), json!([twin.id, ana.id]));
}
