//! The running forum, as every protocol adapter sees it: act, read, subscribe.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use serde_json::Value;
use sqlx::PgPool;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::clock::Clock;
use crate::engine::address_limits::AddressLimits;
use crate::engine::database::Database;
use crate::engine::log;
use crate::engine::log::{Arrival, Credential, Gate, Head, Reads, Receipt, Submission, Writer};
use crate::engine::metrics::{Gauge, Metrics};
use crate::engine::settings::Settings;
use crate::engine::view::{Query, Reader, Reading, Rendered, Site};
use crate::error::{Error, Refusal, Result, within};
use crate::forum::registry;
use crate::forum::sealed_rows::SealedRows;
use crate::forum::search::{Search, forget_stale_vectors};
use crate::forum::stewards::sweeps;
use crate::forum::{markets, transparency};
use crate::limits;
use crate::protocol::bearer::{Delegated, Token};
use crate::protocol::{AgentId, BaseUrl, Envelope, FORUM_PATH, Verified};
use crate::server::answers::{Answer, Answers};
use crate::server::live::{Subscription, Tail};
use crate::server::mirror::{self, Mirror};
use crate::server::passes::Passes;
use crate::server::witnesses::Witnesses;

pub struct App {
    pub site: Arc<Site>,
    pub addresses: Arc<AddressLimits>,
    /// Cancelled at a stop, which ends every stream and wait.
    pub stopping: CancellationToken,
    pub writer: Writer,
    pub sealed_rows: SealedRows,
    pub metrics: Arc<Metrics>,
    pub mirror: Option<Mirror>,
    pub witnesses: Witnesses,
    pub(super) answers: Arc<Answers>,
    pub(super) passes: Passes,
    pub(super) public_urls: Arc<[BaseUrl]>,
    tail: Arc<Tail>,
    background: PgPool,
}

/// A signed action, as an adapter hands it over.
pub struct Request {
    /// The path that it came by.
    pub route: &'static str,
    pub verified: Verified,
    /// With emergency control. It goes no further than this module.
    pub phrase: Option<String>,
    pub mode: Mode,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Commit,
    DryRun,
}

impl App {
    /// The app works for as long as the tasks that are returned with it are kept.
    pub async fn start(
        database: Database,
        settings: Settings,
        listen_url: BaseUrl,
        clock: Clock,
    ) -> anyhow::Result<(Arc<Self>, JoinSet<()>)> {
        Self::start_with_writer_on(&Handle::current(), database, settings, listen_url, clock).await
    }

    /// Every write waits for the writer. On a runtime of its own, it never waits behind the requests
    /// that are being verified for its next batch.
    pub async fn start_with_writer_on(
        runtime: &Handle,
        database: Database,
        mut settings: Settings,
        listen_url: BaseUrl,
        clock: Clock,
    ) -> anyhow::Result<(Arc<Self>, JoinSet<()>)> {
        let Database { reads, replica, writes, background, sealed, listener, disk } = database;
        let reads = Arc::new(Reads::new(reads, replica));
        let origin = mirror::adopt(&mut settings, &clock, &background).await?;
        log::access::adopt(&settings, &background).await?;
        reads.head().await?;
        let metrics = Arc::new(Metrics::default());
        let public_urls: Arc<[BaseUrl]> = settings.public_urls.clone().into();
        let base_url = public_urls.first().cloned().unwrap_or(listen_url);
        let log_key =
            log::key::load(settings.signing.log_key.as_deref(), &base_url, &background).await?;
        let addresses = Arc::new(AddressLimits::new(&settings));
        let gate = Gate {
            clock: clock.clone(),
            settings: settings.clone(),
            addresses: addresses.clone(),
            disk: disk.clone(),
        };
        let writer = Writer::new(gate, writes, reads.clone(), metrics.clone());
        let site = Arc::new(Site {
            actions: &registry::ACTIONS,
            views: &registry::VIEWS,
            catalog: &crate::forum::catalog::CATALOG,
            base_url,
            log_key,
            origin,
            search: Box::new(Search::new(&settings).await?),
            settings,
            clock,
            reads,
        });
        let answers = Arc::new(Answers::new(site.clone()));
        let tail = Arc::new(Tail::new(site.clone(), answers.clone()));

        let sealed_rows = SealedRows::new(site.clone(), sealed, disk);
        let app = Arc::new(Self {
            sealed_rows,
            mirror: Mirror::of(&site, &background)?,
            witnesses: Witnesses::new(&site, &background)?,
            site,
            addresses,
            stopping: CancellationToken::new(),
            writer,
            metrics,
            answers,
            passes: Passes::default(),
            public_urls,
            tail,
            background,
        });

        let mut tasks = JoinSet::new();
        let writing = app.clone();
        tasks.spawn_on(async move { writing.writer.run(|| writing.tail.wake()).await }, runtime);
        tasks.spawn(app.tail.clone().follow());
        tasks.spawn(app.tail.clone().listen(listener));
        tasks.spawn(app.clone().keep_indexing());
        tasks.spawn(app.clone().trail("the tree", |app| app.grow_tree().boxed()));
        tasks.spawn(app.clone().trail("the markets' scores", |app| app.settle_markets().boxed()));
        tasks.spawn(app.clone().trail("the stewards' orders", |app| app.finish_changes().boxed()));
        tasks.spawn(app.clone().keep_priority_current());
        if app.mirror.is_some() {
            let following = app.clone();
            tasks.spawn(async move {
                _ = OptionFuture::from(following.mirror.as_ref().map(Mirror::keep_following)).await
            });
        }
        if !app.site.settings.copies.witnesses.is_empty() {
            let asking = app.clone();
            tasks.spawn(async move { asking.witnesses.keep_asking().await });
        }
        if app.site.settings.sealed.is_open {
            let releasing = app.clone();
            tasks.spawn(async move { releasing.sealed_rows.keep_releasing().await });
        }
        Ok((app, tasks))
    }

    async fn keep_indexing(self: Arc<Self>) {
        let search = Search::of(&self.site);
        let embedding = search.meaning.as_ref().map(|it| it.follow(&self.site, &self.background));
        tokio::join!(
            search.follow(&self.site, self.tail.position()),
            OptionFuture::from(embedding)
        );
    }

    /// Returns once search has all that was committed before the call.
    pub async fn index_all(&self) {
        let (search, head) = (Search::of(&self.site), self.site.reads.head().await);
        let seq = head.map_or(self.site.reads.newest_seen(), |head| head.seq);
        search.reach(seq).await;
        OptionFuture::from(search.meaning.as_ref().map(|it| it.reach(seq))).await;
    }

    /// Returns once the tree has all that was committed before the call.
    pub async fn grow_tree(&self) -> Result<()> {
        log::tree::catch_up(&self.background).await
    }

    /// Returns once every market that ended before the call has its scores stored.
    pub async fn settle_markets(&self) -> Result<()> {
        markets::settle(&self.background).await
    }

    /// Returns once every removal, erasure and edit before the call has reached all the rows that it concerns.
    pub async fn finish_changes(&self) -> Result<()> {
        sweeps::finish(&self.background).await?;
        forget_stale_vectors(&self.background).await
    }

    /// Keeps something in step with the log.
    async fn trail(self: Arc<Self>, what: &str, catch_up: fn(&Self) -> BoxFuture<'_, Result<()>>) {
        let mut position = self.tail.position();
        loop {
            position.mark_unchanged();
            match timeout(limits::BATCH_WAIT, catch_up(&self)).await {
                Ok(Ok(())) => drop(position.changed().await),
                Ok(Err(Error::Internal(cause))) => {
                    tracing::error!(cause = ?cause.to_string(), "cannot bring {what} up to date");
                    drop(position.changed().await);
                }
                // The tail reports a lost database, and a long catch-up keeps what it has done.
                Ok(Err(_)) | Err(_) => {}
            }
            sleep(limits::TRAIL_PAUSE).await;
        }
    }

    async fn keep_priority_current(self: Arc<Self>) {
        loop {
            // Until the database is back, the same keys have priority.
            let _ = timeout(
                limits::READ_WAIT,
                self.writer.priority.follow_recoveries(&self.site.reads.primary),
            )
            .await;
            sleep(limits::PRIORITY_REFRESH).await;
        }
    }

    pub async fn act(&self, request: Request, arrival: &Arrival) -> Result<Receipt> {
        let Request { route, verified, phrase, mode } = request;
        let level = serde::Deserialize::deserialize(&verified.payload["level"]).ok();
        let has_phrase = phrase.zip(level).is_some_and(|(phrase, level)| {
            self.site.settings.safety.accepts_phrase(level, &phrase)
        });

        let actions = self.site.actions.iter().filter(|spec| spec.route == route);
        let mut submission = Submission::new(verified, actions, arrival, self.site.clock.now())?;
        submission.has_phrase = has_phrase;
        match mode {
            Mode::Commit => self.writer.submit(submission).await,
            Mode::DryRun => self.writer.dry_run(submission).await,
        }
    }

    /// For an envelope that came inside another protocol's message.
    pub async fn act_on_envelope(&self, envelope: Value, arrival: &Arrival) -> Result<Receipt> {
        let verified = Envelope::from_json(envelope)?.verify()?;
        let request = Request { route: FORUM_PATH, verified, phrase: None, mode: Mode::Commit };
        self.act(request, arrival).await
    }

    /// The credential, with the fingerprint of its agent's key. It is read from the primary, so
    /// that a revocation holds at once.
    pub async fn authenticate(&self, token: Token) -> Result<(Credential, AgentId)> {
        let finding =
            Credential::authenticate(token, self.site.clock.now(), &self.site.reads.primary);
        within(limits::READ_WAIT, "finding a credential", finding).await
    }

    /// For a credential that [`Self::authenticate`] has accepted, and the fingerprint that came with it.
    pub async fn delegate(
        &self,
        delegated: Delegated,
        signer: AgentId,
        arrival: &Arrival,
    ) -> Result<Receipt> {
        self.writer
            .submit(Submission::delegated(delegated, signer, self.site.actions, arrival)?)
            .await
    }

    /// A view's whole answer, as JSON.
    pub async fn read(&self, query: Query, arrival: &Arrival) -> Result<Bytes> {
        arrival.rights.reads_views.clone()?;
        let asked = format!("{query:?}");
        let reading = Reading::parse(query, self.site.views)?;
        if let Some(seq) = reading.min_seq {
            let late = |_| Refusal::unavailable("this server does not have min_seq yet");
            timeout(limits::MIN_SEQ_WAIT, self.tail.reach(seq)).await.map_err(late)?;
        }
        if reading.is_reused() {
            if let Some(json) =
                within(limits::READ_WAIT, "a view", self.answers.find(&asked)).await?
            {
                return Ok(json);
            }
            let Rendered { json, head, basis, .. } = self.render(&reading, arrival).await?;
            if let Some(basis) = basis {
                self.answers.keep(asked, Answer { body: json.clone(), basis, head });
            }
            return Ok(json);
        }
        let Some(wait) = reading.wait() else {
            return Ok(self.render(&reading, arrival).await?.json);
        };

        // Joined before the first look, so that nothing can arrive unheard. No connection is held between looks.
        let mut waiter = self.tail.waiters.join(wait.agent_id);
        let mut patience = std::pin::pin!(timeout(wait.duration, self.stopping.cancelled()));
        loop {
            let Rendered { json, is_worth_waiting, .. } = self.render(&reading, arrival).await?;
            if !is_worth_waiting {
                return Ok(json);
            }
            tokio::select! {
                () = waiter.woken() => {}
                _ = &mut patience => return Ok(json),
            }
        }
    }

    /// The same, for an answer that goes inside another protocol's message.
    pub async fn read_value(&self, query: Query, arrival: &Arrival) -> Result<Value> {
        Ok(serde_json::from_slice(&self.read(query, arrival).await?)?)
    }

    pub async fn checkpoint(&self) -> Result<String> {
        let reading =
            async { transparency::checkpoint(&mut Reader::open(&self.site).await?).await };
        within(limits::READ_WAIT, "the checkpoint", reading).await
    }

    async fn render(&self, reading: &Reading, arrival: &Arrival) -> Result<Rendered> {
        let answer = within(limits::READ_WAIT, "a view", async {
            let _turn = reading.turn(&self.site).await?;
            let mut reader = Reader::open(&self.site).await?;
            reader.base_url = arrival.base_url.clone();
            reading.answer(&mut reader).await
        });
        answer.await
    }

    pub async fn subscribe(
        &self,
        query: Query,
        last_event_id: Option<&str>,
        arrival: &Arrival,
    ) -> Result<Subscription> {
        let permit = self.addresses.streams.hold(arrival.address, 1)?;
        let opening = Subscription::open(
            self.tail.clone(),
            query,
            last_event_id,
            permit,
            self.stopping.clone(),
        );
        within(limits::READ_WAIT, "opening a stream", opening).await
    }

    /// In the OpenMetrics format. What only the database knows is left out while it is away.
    pub async fn measure(&self) -> String {
        let positions = sqlx::query_as(
            "select log_head.seq, tree_head.size from log_head join tree_head using (singleton) where singleton",
        );
        let (positions, of_copies) = tokio::join!(
            timeout(limits::READY_WAIT, positions.fetch_one(&self.site.reads.primary)),
            timeout(limits::READY_WAIT, self.measure_copies()),
        );
        let of_copies = of_copies.ok().and_then(Result::ok);
        let search = Search::of(&self.site);
        let stored = positions.into_iter().flatten().flat_map(|(log, tree): (i64, i64)| {
            let embedding = search.meaning.as_ref().map(|meaning| {
                (
                    "embedding_lag_entries",
                    "Entries that the model has yet to take",
                    meaning.lag(log),
                )
            });
            let always = [
                ("log_entries", "Entries in the log", log),
                (
                    "search_lag_entries",
                    "Entries that the word index has yet to take",
                    (log - search.seq()).max(0),
                ),
                ("tree_lag_entries", "Entries that the tree has yet to take", log - tree),
            ];
            always.into_iter().chain(embedding)
        });
        let local = [
            ("queue_depth", "Actions waiting for the writer", self.writer.queue_depth() as i64),
            ("open_streams", "Live streams", self.tail.open_streams() as i64),
        ];
        self.metrics.encode(stored.chain(local).chain(of_copies.unwrap_or_default()))
    }

    async fn measure_copies(&self) -> Result<Vec<Gauge>> {
        let mut gauges = self.witnesses.gauges().await?.to_vec();
        if let Some(mirror) = &self.mirror {
            gauges.extend(mirror.gauges().await?);
        }
        Ok(gauges)
    }

    /// Whether the database answers and is migrated.
    pub async fn check_ready(&self) -> Result<Head> {
        within(limits::READY_WAIT, "the readiness check", self.site.reads.head()).await
    }
}
