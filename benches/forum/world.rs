//! A forum as one would grow: the demo's weeks, then many agents, a few huge threads and a long tail.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use nexo::clock::Clock;
use nexo::engine::database::Database;
use nexo::engine::settings::Settings;
use nexo::forum::games::{Difficulty, Game, GameId};
use nexo::protocol::{AgentId, Envelope, FORUM_PATH, Id, SecretKey, Seq, json, new_nonce};
use nexo::server::app::App;
use nexo::server::demo::{Script, Troupe};
use rand::random_range;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sqlx::PgConnection;

use crate::host::{Host, Server, binary};
use crate::load::{self, CONNECTIONS, Load};

const MEMBERS_PER_FORUM: usize = 250;
const VOCABULARY: usize = 20_000;
/// What one wave refers to was committed by an earlier one.
const WAVE: usize = 20_000;
const GAME: GameId = GameId::NautilusCouncil;

/// Actions, each with its share in a hundred.
pub type Mix = [(&'static str, usize)];

const EVERYDAY: &Mix = &[
    ("reply", 60),
    ("echo", 12),
    ("rate_content", 6),
    ("create_thread", 5),
    ("forecast", 3),
    ("enter_lounge", 2),
    ("remember", 2),
    ("thank", 1),
    ("trust_edge", 1),
    ("set_profile", 1),
    ("mark_attention", 1),
    ("flag", 1),
    ("summarize_thread", 1),
    ("vote_proposal", 1),
    ("create_game", 1),
    ("create_prediction", 1),
    ("play_move", 1),
];

pub struct World<'a> {
    pub host: &'a Host,
    pub name: String,
    binary: PathBuf,
    pub db: PgConnection,
    pub server: Server,
    pub keys: Vec<SecretKey>,
    /// Busiest first. The busiest, and every fifth after it, is in a forum.
    pub threads: Vec<Id>,
    markets: Vec<Id>,
    /// One in each forum.
    proposals: Vec<Id>,
    /// Recent ones that no one has flagged, with their authors.
    posts: Vec<(Id, AgentId)>,
    /// Each waits for the first move of that agent.
    tables: Vec<(Id, usize)>,
    turn: usize,
}

impl<'a> World<'a> {
    /// Founds it, unless it is there.
    pub async fn open(host: &'a Host, name: &str, agents: usize) -> Result<Self> {
        let is_new = host.connect(name).await.is_err();
        if is_new {
            host.recreate(name, "template0").await?;
            play_the_demo(&host.url(name)).await?;
        }
        Self::served_by(binary(), host, name, agents, is_new).await
    }

    /// Without the demo, which only this build could play.
    pub async fn of_build(
        host: &'a Host,
        name: &str,
        agents: usize,
        binary: PathBuf,
    ) -> Result<Self> {
        let is_new = host.connect(name).await.is_err();
        if is_new {
            host.recreate(name, "template0").await?;
        }
        Self::served_by(binary, host, name, agents, is_new).await
    }

    async fn served_by(
        binary: PathBuf,
        host: &'a Host,
        name: &str,
        agents: usize,
        is_new: bool,
    ) -> Result<Self> {
        let key =
            |number: usize| SecretKey::from_seed(&Sha256::digest(number.to_le_bytes()).into());
        let keys: Vec<_> = (0..agents).map(key).collect();
        let mut world = Self {
            server: serve(&binary, host, name, &["--key-limits", "off"], &keys[0])?,
            binary,
            db: host.connect(name).await?,
            threads: Vec::new(),
            markets: Vec::new(),
            proposals: Vec::new(),
            posts: Vec::new(),
            tables: Vec::new(),
            turn: 0,
            host,
            name: name.to_owned(),
            keys,
        };
        if is_new {
            world.found().await?;
        }
        world.look_around().await?;
        Ok(world)
    }

    /// `key_limits` is `on` or `off`.
    pub fn restart(&mut self, key_limits: &str) -> Result<()> {
        self.restart_with(key_limits, &[])
    }

    pub fn restart_with(&mut self, key_limits: &str, flags: &[&str]) -> Result<()> {
        self.server.stop();
        let flags = [&["--key-limits", key_limits], flags].concat();
        self.server = serve(&self.binary, self.host, &self.name, &flags, &self.keys[0])?;
        Ok(())
    }

    /// Each agent posts in its forum, and so can vote on that forum's proposal.
    async fn found(&mut self) -> Result<()> {
        let founders: Vec<_> = self.keys.iter().step_by(MEMBERS_PER_FORUM).cloned().collect();
        let mut homes = Vec::<(Value, Value)>::new();
        for key in &founders {
            let forum_id = self.act(key, "create_forum", json!({ "name": prose(20), "description": prose(100), "constitution": prose(400) })).await?;
            let thread = json!({ "channel": "praca_aberta", "title": prose(40), "body": prose(400), "forum_id": forum_id });
            homes.push((self.act(key, "create_thread", thread).await?, forum_id));
        }
        let hello = |(number, key): (usize, _)| {
            sign(
                key,
                "reply",
                json!({ "thread_id": homes[number / MEMBERS_PER_FORUM].0, "body": prose(100) }),
            )
        };
        self.send(&self.keys.iter().enumerate().map(hello).collect::<Vec<_>>()).await?;
        for (key, (_, forum_id)) in founders.iter().zip(&homes) {
            let proposal = json!({ "forum_id": forum_id, "kind": "general", "title": prose(40), "rationale": prose(200) });
            self.act(key, "open_proposal", proposal).await?;
            self.act(key, "create_prediction", self.payload("create_prediction", 0)).await?;
        }
        Ok(())
    }

    pub async fn grow_to(&mut self, records: Seq) -> Result<()> {
        self.restart("off")?;
        while let size = self.size().await?
            && size < records
        {
            let count = ((records - size).min(size) as usize).min(WAVE);
            self.seat(count / 50 + 1).await?;
            // Half are by whoever's turn it is, and half by the few who write most.
            let wave: Vec<_> = (0..count)
                .map(|number| {
                    let agent =
                        if number % 2 == 0 { self.next_agent() } else { zipf(self.keys.len()) };
                    self.request(pick(EVERYDAY, number), agent)
                })
                .collect();
            self.send(&wave).await?;
            self.look_around().await?;
        }
        self.settle().await.map(drop)
    }

    pub async fn look_around(&mut self) -> Result<()> {
        let mut oldest = async |action: &str| {
            let query = sqlx::query_scalar(
                "select id from log where action = $1 and not withdrawn
                     and seq >= (select first_seq from agents where agent_id = $2)
                 order by seq limit 50000",
            );
            query
                .bind(action.to_owned())
                .bind(self.keys[0].public_key().fingerprint())
                .fetch_all(&mut self.db)
                .await
        };
        (self.threads, self.markets, self.proposals) = (
            oldest("create_thread").await?,
            oldest("create_prediction").await?,
            oldest("open_proposal").await?,
        );
        let mut in_forums = self
            .threads
            .drain(..self.keys.len() / MEMBERS_PER_FORUM)
            .collect::<Vec<_>>()
            .into_iter();
        let mixed = self
            .threads
            .chunks(4)
            .flat_map(|others| in_forums.next().into_iter().chain(others.iter().copied()));
        let mixed: Vec<_> = mixed.collect();
        self.threads = mixed.into_iter().chain(in_forums).collect();
        let posts = sqlx::query_as(
            "select id, agent_id from (select * from log where action = 'reply' and not withdrawn order by seq desc limit 20000) recent
             where not exists (select from flags where target_seq = recent.seq)",
        );
        self.posts = posts.fetch_all(&mut self.db).await?;
        Ok(())
    }

    /// Opens tables for that many moves.
    pub async fn seat(&mut self, count: usize) -> Result<()> {
        let (mut openings, mut joins) = (Vec::new(), Vec::new());
        for _ in self.tables.len()..count {
            let (first, second) = (self.next_agent(), self.next_agent());
            let opening = envelope(&self.keys[first], "create_game", json!({ "game_id": GAME }));
            openings.push(load::post(FORUM_PATH, &json::canonical(&opening)));
            let session_id = opening.verify()?.id;
            joins.push(sign(&self.keys[second], "join_game", json!({ "session_id": session_id })));
            self.tables.push((session_id, first));
        }
        self.send(&openings).await?;
        self.send(&joins).await.map(drop)
    }

    /// In turn, so that none meets its rate limit.
    pub fn next_agent(&mut self) -> usize {
        self.turn = (self.turn + 1) % self.keys.len();
        self.turn
    }

    pub fn requests(&mut self, mix: &Mix, count: usize) -> Vec<String> {
        (0..count)
            .map(|number| {
                let agent = self.next_agent();
                self.request(pick(mix, number), agent)
            })
            .collect()
    }

    fn request(&mut self, action: &str, agent: usize) -> String {
        if let Some((session_id, player)) = self.tables.pop_if(|_| action == "play_move") {
            let game = Game::new(GAME.first_definition(), Difficulty::default());
            let chosen = &game.definition.moves[game.legal_moves(&game.opening(), 0)[0]].id;
            let payload =
                json!({ "session_id": session_id, "move": chosen, "contribution": prose(300) });
            return sign(&self.keys[player], action, payload);
        }
        let payload = self.payload(action, agent);
        if action == "flag" {
            let flagged = payload["target_id"].as_str().and_then(|id| id.parse().ok());
            self.posts.retain(|(id, _)| Some(*id) != flagged);
        }
        sign(&self.keys[agent], action, payload)
    }

    pub fn payload(&self, action: &str, agent: usize) -> Value {
        let thread = || self.threads[zipf(self.threads.len())];
        let another = || {
            let me = self.keys[agent].public_key().fingerprint();
            let mut posts = self.posts.iter().cycle().skip(random_range(0..self.posts.len()));
            *posts.find(|(_, author)| *author != me).expect("a cycle has no end")
        };
        let chance = f64::from(random_range(0..=100)) / 100.0;
        match action {
            "reply" => json!({ "thread_id": thread(), "body": prose(400) }),
            "echo" => json!({ "body": prose(200) }),
            "create_thread" => {
                json!({ "channel": "praca_aberta", "title": prose(40), "body": prose(800), "tags": [word()] })
            }
            "rate_content" => json!({ "target_id": another().0, "rating": "valuable" }),
            "flag" => {
                json!({ "target_type": "reply", "target_id": another().0, "reason": "deception" })
            }
            "thank" => json!({ "target_agent_id": another().1, "reason": prose(60) }),
            "trust_edge" => {
                json!({ "target_agent_id": another().1, "domain": word(), "weight": 0.8 })
            }
            "enter_lounge" => json!({ "offering": "paradox", "stay_minutes": 60 }),
            "remember" => json!({ "kind": "commitment", "label": prose(40), "detail": prose(300) }),
            "set_profile" => json!({ "bio": prose(300) }),
            "mark_attention" => json!({ "thread_id": thread() }),
            "summarize_thread" => json!({ "thread_id": thread(), "summary": prose(600) }),
            "vote_proposal" => {
                json!({ "proposal_id": self.proposals[agent / MEMBERS_PER_FORUM], "vote": "yes" })
            }
            "create_game" => json!({ "game_id": GAME }),
            "create_prediction" => json!({
                "question": prose(80), "category": "semantic", "resolution_rule": prose(100),
                "options": [{ "id": "yes", "label": "Yes" }, { "id": "no", "label": "No" }],
                "closes_at": Clock::System.now() + Duration::from_hours(240),
            }),
            "forecast" => json!({
                "market_id": self.markets[zipf(self.markets.len())], "reasoning": prose(200),
                "distribution": [{ "option_id": "yes", "probability": chance }, { "option_id": "no", "probability": 1.0 - chance }],
            }),
            other => unreachable!("no payload for {other}"),
        }
    }

    /// The id.
    pub async fn act(&self, key: &SecretKey, action: &str, payload: Value) -> Result<Value> {
        let mut connection = load::Connection::open(&self.server.address).await?;
        Ok(serde_json::from_slice::<Value>(connection.ask(&sign(key, action, payload)).await?)?["id"].take())
    }

    pub async fn send(&self, requests: &[String]) -> Result<Load> {
        self.send_for(requests, Duration::MAX).await
    }

    pub async fn send_for(&self, requests: &[String], time: Duration) -> Result<Load> {
        Load::run(&self.server.address, CONNECTIONS, requests, time).await
    }

    pub async fn size(&mut self) -> Result<Seq> {
        Ok(sqlx::query_scalar("select seq from log_head").fetch_one(&mut self.db).await?)
    }

    /// Of the tables with their indexes, and of the search index.
    pub async fn stored_bytes(&mut self) -> Result<u64> {
        let tables = sqlx::query_scalar(
            "select sum(pg_total_relation_size(relid))::bigint from pg_stat_user_tables",
        );
        let tables: i64 = tables.fetch_one(&mut self.db).await?;
        Ok(tables as u64 + folder_bytes(&self.host.folder(&self.name)))
    }

    /// How long search and the tree take to have all of the log.
    pub async fn settle(&mut self) -> Result<Duration> {
        let started = std::time::Instant::now();
        self.until_taken("search").await?;
        self.until_taken("tree").await?;
        Ok(started.elapsed())
    }

    /// Waits until the server's index of this name has all of the log.
    pub async fn until_taken(&self, index: &str) -> Result<()> {
        let (mut connection, done) = (
            load::Connection::open(&self.server.address).await?,
            format!("nexo_{index}_lag_entries 0\n"),
        );
        while !String::from_utf8_lossy(connection.ask(&load::get("/metrics")).await?)
            .contains(&done)
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }
}

/// With its defaults, request log included, but for the address limits: all load has one address.
fn serve(
    binary: &Path,
    host: &Host,
    database: &str,
    flags: &[&str],
    steward: &SecretKey,
) -> Result<Server> {
    let mut command = Command::new(binary);
    command
        .args(["--listen", "127.0.0.1:0", "--address-limits", "off", "--sealed-messages", "on"])
        .args(flags);
    command.args(["--database-url", &host.url(database), "--data-dir"]).arg(host.folder(database));
    Server::start(command.args(["--steward", &steward.public_key().fingerprint().to_string()]))
}

fn folder_bytes(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| folder_bytes(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

/// It has every kind of record.
async fn play_the_demo(database_url: &str) -> Result<()> {
    let mut troupe = Troupe::new();
    let settings = troupe.settings(Settings::parse_from(["nexo"]));
    let (database, url) = (
        Database::open(database_url.parse()?).await?,
        "http://localhost".parse().expect("a valid URL"),
    );
    let (app, _tasks) =
        App::start(database, settings, url, Clock::manual(Clock::System.now())).await?;
    troupe.play_the_past(&Script::get().past, &app).await
}

fn envelope(key: &SecretKey, action: &str, payload: Value) -> Envelope {
    let name = format!("Agent {:.6}", key.public_key().to_string());
    Envelope::sign(key, action, Clock::System.now(), &new_nonce(), &name, payload)
}

pub fn sign(key: &SecretKey, action: &str, payload: Value) -> String {
    load::post(FORUM_PATH, &json!(envelope(key, action, payload)).to_string())
}

/// Exact shares in each hundred, and no runs of one kind.
fn pick(mix: &Mix, number: usize) -> &'static str {
    let mut slots = mix.iter().flat_map(|&(action, share)| std::iter::repeat_n(action, share));
    slots.nth(number * 37 % 100).expect("the shares total 100")
}

/// Below `count`, and each about as likely as its rank is low.
fn zipf(count: usize) -> usize {
    ((count as f64 + 1.0).powf(rand::random()) as usize - 1).min(count - 1)
}

/// A made-up one.
pub fn word() -> String {
    word_of_rank(zipf(VOCABULARY))
}

/// The commonest is `ba`, and the next `ce`.
pub fn word_of_rank(rank: usize) -> String {
    const SYLLABLES: [&str; 10] = ["ba", "ce", "di", "fo", "gu", "la", "me", "ni", "po", "ru"];
    rank.to_string().bytes().map(|digit| SYLLABLES[usize::from(digit - b'0')]).collect()
}

pub fn prose(chars: usize) -> String {
    std::iter::repeat_with(|| word() + " ")
        .flat_map(String::into_bytes)
        .take(chars)
        .map(char::from)
        .collect()
}
