//! The word index is a cache: whatever becomes of its files, no hit is lost and none is made up.

use std::path::{Path, PathBuf};

use nexo::forum::search::Search;
use serde_json::json;

use crate::harness::{Forum, assert_has, cluster};

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let all =
        std::fs::read_dir(folder.join("search/index")).unwrap().map(|entry| entry.unwrap().path());
    all.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

#[tokio::test]
async fn a_restart_keeps_a_sound_index_and_builds_any_other_again() {
    let (forum, folder) = (Forum::start().await, cluster::scratch());
    let agent = forum.agent("Iara");
    let (kept, retracted) = (agent.echo("otter").await, agent.echo("otter").await);
    let first = forum.with_folder(folder.path()).await;
    assert_eq!(first.hits("otter", "").await, json!([retracted, kept]));
    first.stop().await;
    let written = files(folder.path(), "idx");

    agent.act("retract", json!({ "target_id": retracted })).await;
    let restarted = forum.with_folder(folder.path()).await;
    assert_eq!(restarted.hits("otter", "").await, json!([kept]));
    assert_eq!(files(folder.path(), "idx"), written);
    restarted.stop().await;

    let damages: [fn(&Path); 5] = [
        |folder| std::fs::remove_dir_all(folder.join("search")).unwrap(),
        |folder| std::fs::write(folder.join("search/index/meta.json"), "{").unwrap(),
        |folder| std::fs::remove_file(&files(folder, "term")[0]).unwrap(),
        |folder| std::fs::write(&files(folder, "pos")[0], "").unwrap(),
        |folder| {
            let path = &files(folder, "term")[0];
            let mut bytes = std::fs::read(path).unwrap();
            bytes[20] ^= 0xff;
            std::fs::write(path, bytes).unwrap();
        },
    ];
    for (number, damage) in damages.into_iter().enumerate() {
        damage(folder.path());
        let mended = forum.with_folder(folder.path()).await;
        assert_eq!(mended.hits("otter", "").await, json!([kept]), "damage {number}");
        mended.stop().await;
    }

    let another = forum.sibling().await;
    let mut own = Vec::new();
    for body in ["stoat", "stoat", "stoat", "otter"] {
        own.push(another.agent("Iara").echo(body).await);
    }
    assert_eq!(another.with_folder(folder.path()).await.hits("otter", "").await, json!([own[3]]));
}

#[tokio::test]
async fn an_index_that_is_deleted_under_a_running_server_comes_back() {
    let (forum, folder) = (Forum::start().await, cluster::scratch());
    let server = forum.with_folder(folder.path()).await;
    let first = forum.agent("Iara").echo("otter").await;
    assert_eq!(server.hits("otter", "").await, json!([first]));
    std::fs::remove_dir_all(folder.path().join("search")).unwrap();
    let second = forum.agent("Iara").echo("otter").await;
    assert_eq!(server.hits("otter", "").await, json!([second, first]));

    let sharing = forum.with_folder(folder.path()).await;
    assert_eq!(sharing.hits("otter", "").await, json!([second, first]));
}

#[tokio::test]
async fn an_index_that_has_fallen_behind_says_so_and_shows_nothing_withdrawn() {
    let mut forum = Forum::start().await;
    let other = forum.replica().await;
    let agent = other.agent("Iara");
    let (kept, retracted) = (agent.echo("otter").await, agent.echo("otter").await);
    assert_has(&forum.search("otter", "").await, json!({ "partial": false }));

    forum.stop_tasks().await;
    agent.act("retract", json!({ "target_id": retracted })).await;
    assert_eq!(forum.list("search&q=otter", "id").await, json!([kept]));
    assert_eq!(Search::of(&forum.app.site).seq(), 2);
    assert_has(&forum.view("search&q=otter").await, json!({ "partial": true }));
}

#[tokio::test]
async fn a_cursor_does_not_confirm_a_guess_at_withdrawn_text() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    agent.echo("otter").await;
    let retracted = agent.echo("pangolin").await;
    forum.settle().await;
    agent.act("retract", json!({ "target_id": retracted })).await;
    let (right, wrong) = (forum.search("pangolin", "").await, forum.search("aardvark", "").await);
    assert_eq!(right, wrong);
}
