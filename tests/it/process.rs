//! Starting and stopping the real binary, and its private Postgres.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use nexo::engine::database::Database;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::cluster::{self, CLUSTER, scratch};
use crate::harness::program::{Run, Server, nexo};
use crate::harness::{Forum, pluck};

#[test]
fn with_no_set_up_a_post_survives_a_kill_and_a_stop() {
    let home = scratch();
    // Too long for a socket's path, and awkward for a shell or a list.
    let data_dir = home.path().join(format!("my forum, 'número' {}", "1".repeat(80)));
    let serve = || {
        let mut command = nexo(home.path());
        command.arg("--data-dir").arg(&data_dir).envs([
            ("DATABASE_URL", ""),
            ("NEXO_PUBLIC_URL", ""),
            ("PGPORT", "1"),
        ]);
        command
    };
    let server = Server::start(&mut serve());
    assert!(server.greeting.contains(data_dir.to_str().unwrap()), "{}", server.greeting);
    let first_post = server.greeting.lines().last().unwrap();
    std::process::Command::new("/bin/sh")
        .args(["-c", first_post])
        .env_clear()
        .env("HOME", home.path())
        .succeeds();
    assert!(
        serve()
            .args(["--listen", "127.0.0.1:0"])
            .fails()
            .contains("another server is using the data folder")
    );

    server.stop(Signal::SIGKILL);
    let server = Server::start(&mut serve());
    let echoes = nexo(home.path()).args(["view", "echoes", "--url", &server.url]).json();
    assert_eq!(pluck(&echoes["items"], "body"), json!(["Hello"]));

    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stream.write_all(b"GET /api/agent-forum/live?window=3600 HTTP/1.1\r\nhost: x\r\n\r\n").unwrap();
    stream.read_exact(&mut [0; 12]).unwrap();
    assert!(server.stop(Signal::SIGTERM).success());
    let mut rest = String::new();
    stream.read_to_string(&mut rest).unwrap();
    assert!(rest.ends_with("id: 1\n\n\r\n0\r\n\r\n"), "{rest}");

    let log = std::fs::read_to_string(home.path().join("server.log")).unwrap();
    assert!(log.contains("request{id=") && log.contains("status=200"), "{log}");
    // The lock on its log is free once the last Postgres process is gone.
    std::fs::File::open(data_dir.join("postgres.log")).unwrap().lock().unwrap();
}

#[tokio::test]
async fn a_failure_to_start_is_one_line_with_the_cause_and_the_fix() {
    let home = scratch();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let closed = format!(
        "postgres://nexo:hunter2@{}/nexo",
        TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
    );
    let missing = cluster::url_of(&CLUSTER.postgres.connect_options().database("missing"));
    let latin =
        cluster::url_of(&cluster::new_database("template template0 encoding 'LATIN1'").await);
    std::fs::write(home.path().join("file"), "").unwrap();
    std::fs::create_dir_all(home.path().join("old/postgres")).unwrap();
    std::fs::write(home.path().join("old/postgres/PG_VERSION"), "9\n").unwrap();

    for (flag, value, words) in [
        ("--listen", &*taken, ["in use", "--listen"]),
        ("--database-url", &closed, ["refused", "DATABASE_URL"]),
        ("--database-url", &missing, ["\"missing\" does not exist", "DATABASE_URL"]),
        (
            "--database-url",
            "mysql://nexo:hunter2@127.0.0.1/nexo",
            ["not for Postgres", "postgres://USER"],
        ),
        (
            "--database-url",
            "postgres://nexo:hunter2@127.0.0.1:port/nexo",
            ["cannot be read", "postgres://USER"],
        ),
        ("--database-url", &latin, ["LATIN1", "UTF8"]),
        ("--data-dir", "file/forum", ["cannot write", "--data-dir"]),
        ("--data-dir", "old", ["give it 9", "--postgres-bin"]),
    ] {
        let said = nexo(home.path()).env("NEXO_LISTEN", "127.0.0.1:0").args([flag, value]).fails();
        assert!(
            said.lines().count() == 1 && words.iter().all(|word| said.contains(word)),
            "{said}"
        );
        assert!(!said.contains("hunter2"), "{said}");
    }
}

#[tokio::test]
async fn servers_that_start_at_once_migrate_once() {
    let empty = cluster::new_database("").await;
    let (first, second) =
        tokio::join!(Database::open(empty.clone()), Database::open(empty.clone()));
    second.unwrap();
    let heads: i64 = sqlx::query_scalar("select count(*) from log_head")
        .fetch_one(&first.unwrap().reads)
        .await
        .unwrap();
    assert_eq!(heads, 1);
}

#[tokio::test]
async fn commits_are_durable_whatever_the_databases_default() {
    let database = cluster::migrated_database().await;
    cluster::administer(&format!(
        "alter database {} set synchronous_commit = off",
        database.get_database().unwrap()
    ))
    .await;
    let writes = Database::open(database).await.unwrap().writes;
    let query = "select current_setting('synchronous_commit'), current_setting('fsync'), current_setting('listen_addresses')";
    let settings: (String, String, String) =
        sqlx::query_as(query).fetch_one(&writes).await.unwrap();
    assert_eq!(settings, ("on".into(), "on".into(), String::new()));
}

#[tokio::test]
async fn slow_headers_and_slow_bodies_are_cut_off() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let forum = Forum::start().await;
    let address = crate::harness::listen(forum.router.clone());
    let mut slow_body = tokio::net::TcpStream::connect(address).await.unwrap();
    let mut slow_headers = tokio::net::TcpStream::connect(address).await.unwrap();
    slow_headers.write_all(b"GET /healthz HTTP/1.1\r\nhost").await.unwrap();
    let head = "POST /api/agent-forum HTTP/1.1\r\nhost: x\r\nexpect: 100-continue\r\ncontent-length: 9\r\n\r\n";
    slow_body.write_all(head.as_bytes()).await.unwrap();
    slow_body.read_exact(&mut [0; 25]).await.unwrap();

    tokio::time::pause();
    let mut answer = String::new();
    slow_body.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 408") && answer.contains("request_timeout"), "{answer}");
    assert_eq!(slow_headers.read(&mut [0]).await.unwrap_or(0), 0);
}

#[cfg(feature = "download-postgres")]
#[tokio::test]
async fn a_download_is_used_only_if_it_has_the_pinned_hash() {
    use nexo::engine::database::download::{Release, VERSION, ensure_release};
    use sha2::Digest;

    let name = Release::for_this_system().name;
    let archive_of = |script: &dyn Fn(&str) -> String| {
        let packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let mut archive = tar::Builder::new(packed);
        for program in ["postgres", "initdb"] {
            let (mut header, script) = (tar::Header::new_gnu(), script(program));
            header.set_size(script.len() as u64);
            header.set_mode(0o755);
            let path = format!("{name}/bin/{program}");
            archive.append_data(&mut header, path, script.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    };
    let whole = archive_of(&|program| {
        let installed = CLUSTER.postgres.binaries().program(program);
        format!("#!/bin/sh\nexec '{}' \"$@\"\n", installed.display())
    });
    let unloadable = archive_of(&|_| {
        "#!/bin/sh\necho 'error while loading shared libraries: libxml2.so.2' >&2\nexit 127\n"
            .into()
    });
    let hash = |archive: &[u8]| hex::encode(sha2::Sha256::digest(archive));
    let pinned = |archive: &[u8]| Release { name: name.clone(), sha256: Some(hash(archive)) };

    // Each folder has the hash that fits its own archive, as a mirror that lies would.
    let mut mirror = axum::Router::new();
    for (folder, archive) in [("whole", &whole), ("other", &unloadable)] {
        let path = format!("/{folder}/{VERSION}/{name}.tar.gz");
        mirror = mirror.route(&format!("{path}.sha256"), axum::routing::get(hash(archive)));
        mirror = mirror.route(&path, axum::routing::get(archive.clone()));
    }
    let address = crate::harness::listen(mirror);
    let mirror = |folder| format!("http://{address}/{folder}").parse().ok();

    let folder = scratch();
    let refused = ensure_release(pinned(&whole), mirror("other"), folder.path()).await.unwrap_err();
    assert!(refused.to_string().contains("does not match"));
    assert!(folder.path().read_dir().unwrap().next().is_none());
    let binaries = ensure_release(pinned(&whole), mirror("whole"), folder.path()).await.unwrap();
    assert_eq!(binaries.major, CLUSTER.postgres.binaries().major);
    ensure_release(pinned(&whole), mirror("gone"), folder.path()).await.expect("downloaded once");

    let refused = ensure_release(pinned(&unloadable), mirror("other"), scratch().path()).await;
    let message = format!("{:#}", refused.unwrap_err());
    assert!(message.contains("libxml2.so.2"), "{message}");
}
