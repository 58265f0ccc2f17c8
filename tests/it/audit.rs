//! The audit, against honest forums and tampered databases.

use indicatif::ProgressBar;
use nexo::client::audit::{Fault, Report, State, audit};
use serde_json::json;

use crate::harness::program::{Run, nexo};
use crate::harness::{Agent, Forum, cluster, listen};

const REBUILD_TREE: &str = "truncate tree_hashes; update tree_head set size = 0";

impl Forum {
    pub async fn audit_from(&self, state: &mut State) -> anyhow::Result<Report> {
        audit(&self.client(), state, &ProgressBar::hidden()).await
    }

    pub fn new_audit(&self) -> State {
        State::new(self.app.site.log_key.verifier(), true)
    }

    pub async fn audit(&self) -> anyhow::Result<Report> {
        self.audit_from(&mut self.new_audit()).await
    }
}

/// Seven echoes, a retraction of the second, and a steward's removal and restoration of the third.
async fn forum_to_tamper_with() -> (Forum, Agent) {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let (agents, mut ids) = (forum.agents::<7>(), Vec::new());
    for agent in &agents {
        ids.push(agent.echo("As it was said.").await);
    }
    agents[1].act("retract", json!({ "target_id": ids[1] })).await;
    steward.on_record("remove", &ids[2]).await.expect(201);
    steward.on_record("restore", &ids[2]).await.expect(201);
    forum.app.grow_tree().await.unwrap();
    (forum, steward)
}

#[track_caller]
pub fn assert_fault(outcome: anyhow::Result<Report>, seq: i64, cause: &str) {
    let fault: Fault = outcome.unwrap_err().downcast().unwrap();
    assert!(fault.seq == seq && fault.cause.contains(cause), "{fault}");
}

#[tokio::test]
async fn the_demo_audits_clean_also_once_every_agent_is_removed() {
    let key = nexo::protocol::SecretKey::generate();
    let (forum, _) = Forum::demo_with(
        str::to_owned,
        &["--steward", &key.public_key().fingerprint().to_string()],
    )
    .await;
    let report = forum.audit().await.unwrap();
    assert_eq!(
        (report.withheld, report.erased, report.late, report.verified + report.delegated + 4),
        (3, 1, 0, report.size)
    );

    let agents = forum.list("agents", "agent_id").await;
    let agents: Vec<_> = agents.as_array().unwrap().iter().map(|id| id.as_str().unwrap()).collect();
    forum.agent_with(key, "steward").on_agents("remove_all", &agents).await.expect(201);
    let after = forum.audit().await.unwrap();
    let entries = forum.all("log").await;
    let shown = entries.as_array().unwrap().iter().filter(|entry| !entry["envelope"].is_null());
    assert_eq!((shown.count(), after.withheld + after.erased), (1, after.size - 1));
}

#[tokio::test]
async fn each_way_to_tamper_fails_at_its_seq() {
    let swap =
        "update log set seq = -seq where seq in (4, 5); update log set seq = 9 + seq where seq < 0";
    let swap_quietly = format!(
        "{swap}; update log set accepted_at = other.accepted_at from log other where log.seq in (4, 5) and other.seq = 9 - log.seq"
    );
    let copy = "drop index log_by_id;
        update log set (id, agent_id, envelope, seal) = (select id, agent_id, envelope, seal from log where seq = 4) where seq = 6";
    for (tampering, seq, cause) in [
        (
            "update log set envelope = replace(envelope, 'was said', 'was not said') where seq = 4",
            4,
            "signature",
        ),
        ("delete from log where seq = 5", 5, "missing"),
        ("delete from log where seq = 10", 10, "ends before it"),
        (swap, 4, "not the entry that the checkpoint signs"),
        (&swap_quietly, 4, "not the entry that the checkpoint signs"),
        (
            "update log set agent_id = (select agent_id from log where seq = 1) where seq = 6",
            6,
            "not that of the agent",
        ),
        ("update log set action = 'reply' where seq = 6", 6, "signature"),
        ("update log set stewarded_by = 9 where seq = 7", 7, "did not withdraw it"),
        ("update log set retracted_by = 1 where seq = 7", 7, "no public action"),
        ("update log set stewarded_by = 9 where seq = 3", 3, "restored it"),
        (&format!("{copy}; {REBUILD_TREE}"), 6, "repeats"),
    ] {
        let (forum, _) = forum_to_tamper_with().await;
        forum.sql(tampering).await;
        assert_fault(forum.audit().await, seq, cause);
    }
}

/// An entry from stored format 1 has an `action` of its own in its envelope, so its signature still holds.
#[tokio::test]
async fn an_entry_whose_action_is_not_its_envelopes_fails() {
    let (forum, _) = forum_to_tamper_with().await;
    let whole = &forum.all("log").await[5]["envelope"];
    let tampering = format!(
        "update log set action = 'reply', envelope = $${whole}$$, seal = null where seq = 6"
    );
    forum.sql(&tampering).await;
    assert_fault(forum.audit().await, 6, "action");
}

#[tokio::test]
async fn a_history_signed_anew_passes_a_first_audit_and_fails_one_that_remembers() {
    let drop_fifth = "delete from log where seq = 5; update log set seq = 1 - seq where seq > 5; update log set seq = -seq where seq < 0;
        update log set retracted_by = 7 where seq = 2; update log_head set seq = 9";
    let drop_last = "delete from log where seq = 10; update log_head set seq = 9";
    for (rewriting, new_entries, seq, cause) in [
        (drop_fifth, 0, 5, "rewritten"),
        (drop_fifth, 3, 5, "rewritten"),
        (drop_last, 0, 10, "ends before it"),
    ] {
        let (forum, steward) = forum_to_tamper_with().await;
        let mut state = forum.new_audit();
        forum.audit_from(&mut state).await.unwrap();
        forum.sql(&format!("{rewriting}; {REBUILD_TREE}")).await;
        let restarted = forum.replica().await;
        for _ in 0..new_entries {
            steward.via(&restarted).echo("Nothing has happened.").await;
        }
        restarted.app.grow_tree().await.unwrap();
        restarted.audit().await.unwrap();
        assert_fault(restarted.audit_from(&mut state).await, seq, cause);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_state_file_carries_keys_over_and_only_what_is_new_is_read() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let [agent, recovery, successor] = forum.agents();
    let run = |server: &Forum| {
        let mut command = nexo(home.path());
        command.args([
            "audit",
            "--state",
            "audit.json",
            "--url",
            &format!("http://{}", listen(server.router.clone())),
        ]);
        command
    };
    assert_eq!(run(&forum).json()["size"], 0);
    agent
        .act("set_recovery_key", json!({ "recovery_public_key": recovery.key.public_key() }))
        .await;
    assert_eq!(run(&forum).json()["verified"], 1);
    forum.send(&successor.sign_recovery(&agent.id, &recovery, &recovery)).await.expect(201);
    successor.echo("Under a new key.").await;
    assert_eq!(run(&forum).json()["verified"], 2);
    assert!(run(&forum.sibling().await).fails().contains("the log's key is now"));

    forum.sql("update keys set retired = false").await;
    agent.echo("Under the retired key.").await;
    assert!(run(&forum).fails().contains("at seq 4: its key"));
}
