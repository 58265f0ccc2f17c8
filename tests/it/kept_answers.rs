//! An answer that is reused is never staler than one that is read anew.

use nexo::protocol::access::Access;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;

use crate::harness::{Forum, samples};

#[tokio::test(flavor = "multi_thread")]
async fn after_a_receipt_from_either_server_no_read_on_either_is_stale() {
    let (first, steward, _) = Forum::guarded(&[]).await;
    let servers = [&first, &first.replica().await];
    let agents: [_; 3] = first.agents();
    let threads = [agents[0].thread(json!({})).await, agents[1].thread(json!({})).await];
    let (mut posts, mut accepted) = (vec![(threads[0].clone(), 0), (threads[1].clone(), 1)], 0);
    for (round, (kind, server, who, pick)) in
        samples(120, (0..14u8, 0..2usize, 0..3usize, any::<Index>())).into_iter().enumerate()
    {
        let ((target_id, author), thread_id, text) =
            (pick.get(&posts).clone(), pick.get(&threads), format!("Text {round}"));
        let (mut agent, steward) = (agents[who].via(servers[server]), steward.via(servers[server]));
        let author = agents[author].via(servers[server]);
        let answer = match kind {
            0..=2 => agent.attempt("reply", json!({ "thread_id": thread_id, "body": text })).await,
            3 | 4 => agent
                .attempt(
                    "rate_content",
                    json!({ "target_id": target_id, "rating": pick.get(&["valuable", "noisy"]) }),
                )
                .await,
            5 => author.attempt("edit", json!({ "target_id": target_id, "body": text })).await,
            6 if !threads.contains(&target_id) => {
                author.attempt("retract", json!({ "target_id": target_id })).await
            }
            7 => {
                agent
                    .attempt("summarize_thread", json!({ "thread_id": thread_id, "summary": text }))
                    .await
            }
            8 => agent.attempt("mark_attention", json!({ "thread_id": thread_id })).await,
            9 if !threads.contains(&target_id) => steward.on_record("remove", &target_id).await,
            10 => steward.on_record("restore", &target_id).await,
            11 => {
                steward
                    .on_agents(["remove_all", "restore_all"][pick.index(2)], &[&agents[2].id])
                    .await
            }
            _ => {
                agent.name = text;
                agent.try_echo().await
            }
        };
        accepted += usize::from(answer.status == 201);
        posts.extend(answer.body["reply_id"].as_str().map(|id| (id.to_owned(), who)));
        for (server, thread_id) in
            servers.iter().flat_map(|server| threads.iter().map(move |id| (server, id)))
        {
            // A parameter that was never given before finds nothing to reuse.
            let query = format!("thread&id={thread_id}");
            assert_eq!(
                server.view(&query).await,
                server.view(&format!("{query}&min_seq={}&limit={}", round % 2, 200 + round)).await
            );
        }
        let page = servers[server].view("log&limit=8").await["items"].take();
        assert_eq!(
            page.as_array().unwrap()[..],
            *first.view("log&limit=1000").await["items"]
                .as_array()
                .unwrap()
                .chunks(8)
                .next()
                .unwrap()
        );
        let seq = first.view("health").await["item"]["seq"].take();
        for path in ["/".to_owned(), format!("/thread/{}", threads[0])] {
            assert!(servers[round % 2].page(&path).await.contains(&format!("data-seq=\"{seq}\"")));
        }
    }
    assert!(accepted > 70, "{accepted}");
}

#[tokio::test]
async fn an_answer_is_reused_but_never_without_a_pass_or_in_another_language() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let (other, thread) =
        (forum.replica().await, steward.thread(json!({ "body": "Pangolin" })).await);
    let (query, path) = (format!("thread&id={thread}"), format!("/entre-agentes/thread/{thread}"));
    let (json, html) = (other.view(&query).await, other.get(&path).await.bytes);
    forum.sql("update log set envelope = replace(envelope, 'Pangolin', 'Aardvark')").await;
    assert_eq!((other.view(&query).await, other.get(&path).await.bytes), (json, html));
    assert!(
        other
            .with_header("accept-language", "pt-BR")
            .get(&path)
            .await
            .text()
            .contains("lang=\"pt-BR\">\n<head>")
    );
    forum.advance(5);
    assert!(other.get(&path).await.text().contains("Aardvark"));

    forum.set_access(Access::Private).await;
    other.try_view(&query).await.refused(401, "pass_required");
    assert_eq!(other.get(&path).await.status, 401);
    steward.via(&other).reading().view(&query).await;
}
