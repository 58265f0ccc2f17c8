//! After a restore from a backup, no reader's place skips what is written next.

use nexo::client::inbox::Inbox;
use nexo::client::state_folder::StateFolder;
use serde_json::json;

use crate::harness::{Forum, URL, cluster, pluck};

#[tokio::test]
async fn a_cursor_from_a_lost_history_is_refused_and_the_client_misses_nothing() {
    let (forum, folder) = (Forum::start().await, cluster::scratch());
    let [reader, writer] = forum.agents();
    let mention = |body: &str| json!({ "body": body, "mentions": [reader.id] });
    let agent_id = reader.key.public_key().fingerprint();
    let state_folder =
        StateFolder::open(folder.path(), agent_id, &URL.parse().unwrap(), None).unwrap();
    writer.act("echo", mention("In the backup.")).await;
    let backup = forum.export().await;
    forum.advance(3600);
    for _ in 0..2 {
        writer.act("echo", mention("Lost.")).await;
    }
    let inbox = Inbox { client: &forum.client(), agent_id, folder: &state_folder };
    let seen = inbox.briefing().await.unwrap();
    inbox.acknowledge(&seen).unwrap();
    let cursor = seen["next_cursor"].as_str().unwrap();

    let restored = forum.sibling().await;
    restored.import(backup).await.unwrap();
    restored.try_view("log&after=3").await.refused(400, "invalid_query");
    forum.advance(3600);
    // The cursor is ahead of the log, then at its end, and then inside it.
    for _ in 0..3 {
        writer.via(&restored).act("echo", mention("New.")).await;
        for view in ["notifications&cursor", "briefing&cursor", "feed&briefing_cursor"] {
            let query = format!("{view}={cursor}&agent_id={agent_id}");
            let refusal = restored.try_view(&query).await.refused(400, "invalid_query");
            assert!(refusal["resume_cursor"].is_string());
        }
    }
    let mut stream = restored.live(&format!("position={}", &cursor[2..])).await;
    assert_eq!(pluck(&stream.records(3).await, "seq"), json!([2, 3, 4]));
    let news = Inbox { client: &restored.client(), ..inbox }.briefing().await.unwrap();
    assert_eq!(pluck(&news["items"], "excerpt"), json!(["New.", "New.", "New."]));
}
