//! Export and import.

use std::collections::BTreeSet;
use std::io::Cursor;

use indicatif::ProgressBar;
use nexo::engine::database::Database;
use nexo::forum::registry::ACTIONS;
use nexo::server::archive::{Trailer, export_whole, import};
use serde_json::{Value, json};

use crate::harness::program::{Run, Server, nexo};
use crate::harness::{Forum, cluster, listen};

impl Forum {
    pub async fn export(&self) -> String {
        let mut lines = Vec::new();
        export_whole(&mut self.db().await, 0, &mut lines, &ProgressBar::hidden()).await.unwrap();
        String::from_utf8(lines).unwrap()
    }

    pub async fn import(&self, file: impl Into<Vec<u8>>) -> Result<Trailer, String> {
        let database = Database::open(self.database_url().parse().unwrap()).await.unwrap();
        import(Cursor::new(file.into()), &database).await.map_err(|error| format!("{error:#}"))
    }
}

async fn small_forum() -> Forum {
    let forum = Forum::start().await;
    let thread = forum.agent("Inês").thread(json!({})).await;
    for agent in forum.agents::<3>() {
        agent.reply(&thread, json!({})).await;
    }
    forum
}

#[tokio::test]
async fn a_forum_with_every_public_action_comes_out_the_same() {
    let (forum, _) = Forum::demo().await;
    let entries = forum.all("log").await;
    let entries = entries.as_array().unwrap();
    let used: BTreeSet<_> = entries.iter().map(|entry| entry["action"].as_str().unwrap()).collect();
    assert_eq!(
        used,
        ACTIONS.iter().filter(|spec| spec.policy.is_public()).map(|spec| spec.name).collect()
    );

    let copy = forum.sibling().await;
    let trailer = copy.import(forum.export().await).await.unwrap();
    assert_eq!(
        (trailer.root, copy.checkpoint().await),
        (forum.checkpoint().await.root, forum.checkpoint().await)
    );
    forum.assert_same_as(&copy).await;
    copy.agent("Iara").echo("It goes on from there.").await;
    assert!(copy.import(forum.export().await).await.unwrap_err().contains("has records already"));
    assert_eq!(copy.audit().await.unwrap().size, trailer.size + 1);
}

#[tokio::test]
async fn a_damaged_export_names_its_line_and_leaves_nothing() {
    let forum = small_forum().await;
    let (whole, copy) = (forum.export().await, forum.sibling().await);
    let (header, good) = whole.split_once('\n').unwrap();
    let lines: Vec<_> = good.lines().collect();
    let pick =
        |order: &[usize]| order.iter().map(|&index| lines[index]).collect::<Vec<_>>().join("\n");
    let edit = |index: usize, field: &str, value: Value| {
        let mut entry: Value = serde_json::from_str(lines[index]).unwrap();
        entry[field] = value;
        good.replace(lines[index], &entry.to_string())
    };
    for (file, cause) in [
        (String::new(), "cut short"),
        (format!("{}\n{header}", lines[0]), "line 2: a header can only be the first line"),
        (pick(&[0, 1, 2, 3]), "ends after seq 4"),
        (good[..lines[0].len() + 50].to_owned(), "line 2: it is not an entry"),
        (pick(&[0, 1, 2, 4]), "line 4: it counts 4 entries"),
        (pick(&[0, 2, 1, 3, 4]), "line 2: seq 3 stands where seq 2 should"),
        (pick(&[0, 1, 2, 3, 4, 4]), "line 6: it stands after the last line"),
        (good.replacen("An answer.", "An edit.", 1), "line 2: its signature"),
        (edit(3, "accepted_at", forum.time_in(9).into()), "line 5: its root"),
        (edit(1, "envelope", Value::Null), "line 2: its envelope is withheld"),
        ("x".repeat(2_000_000), "line 1: it is longer"),
    ] {
        let error = copy.import(file).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }

    // These two have a last line that fits, so only the rules can object.
    forum
        .sql("update log set agent_id = (select agent_id from log where seq = 1) where seq = 3")
        .await;
    assert!(
        copy.import(forum.export().await)
            .await
            .unwrap_err()
            .starts_with("line 4: the forum's rules refuse it: its key")
    );
    forum
        .sql("delete from log where seq <> 2; update log set seq = 1; update log_head set seq = 1")
        .await;
    assert!(
        copy.import(forum.export().await).await.unwrap_err().contains("thread_id names no record")
    );

    assert_eq!(copy.view("home").await["item"]["counts"]["records"], 0);
    assert_eq!(copy.import(good).await.unwrap().size, 4);
}

#[tokio::test]
async fn an_export_that_was_saved_again_imports_as_the_clean_one() {
    let forum = small_forum().await;
    let resaved = format!("\u{feff}\r\n{}  \r\n", forum.export().await.replace('\n', "\r\n\r\n"));
    for file in
        [resaved.clone().into_bytes(), resaved.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        assert_eq!(
            forum.sibling().await.import(file).await.unwrap().root,
            forum.checkpoint().await.root
        );
    }
}

#[tokio::test]
async fn an_import_that_was_killed_is_not_served_and_can_be_run_again() {
    let forum = small_forum().await;
    let good = forum.export().await;
    forum.sql("update log_head set is_importing = true").await;
    assert!(
        forum.try_view("threads").await.refused(503, "unavailable")["message"]
            .to_string()
            .contains("unfinished import")
    );
    forum.agent("Iara").try_echo().await.refused(503, "unavailable");
    forum.import(good.clone()).await.unwrap();
    assert_eq!(forum.export().await, good);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_commands_move_a_forum_into_a_data_folder_and_keep_withheld_text_from_the_public() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let agent = forum.agent("Iara");
    agent.act("retract", json!({ "target_id": agent.echo("pangolin").await })).await;
    let run = |arguments: &[&str]| {
        let mut command = nexo(home.path());
        command.args(arguments);
        command
    };
    let url = format!("http://{}", listen(forum.router.clone()));
    let public =
        run(&["export", "--url", &url]).env("DATABASE_URL", forum.database_url()).succeeds();
    assert!(public.lines().count() == 2 && !public.contains("pangolin"));
    assert_eq!(
        run(&["export", "--url", &url, "--after", "1"]).succeeds().trim(),
        public.lines().last().unwrap()
    );

    let whole = run(&["export", "--database-url", &forum.database_url()]).succeeds();
    assert!(run(&["export", "--data-dir", "data"]).fails().contains("there is no forum in data"));
    assert_eq!(run(&["import", "-", "--data-dir", "data"]).given(&whole).json()["size"], 2);
    let _server = Server::start(&mut run(&["serve", "--data-dir", "data"]));
    assert_eq!(run(&["export", "--data-dir", "data"]).succeeds(), whole);
}
