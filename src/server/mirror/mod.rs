//! A server that copies another forum's public log, and takes no writes of its own.

mod copier;
mod texts;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::{Context, ensure};
use sqlx::PgPool;
use tokio::sync::Mutex;
use tokio::time::sleep;

use copier::patiently;
pub use copier::{Copier, Divergence, Withheld};

use crate::client::{Client, ClientError, Published, key_file};
use crate::clock::Clock;
use crate::engine::log::origin::{Evidence, Origin, Standing};
use crate::engine::log::{Head, access};
use crate::engine::metrics::Gauge;
use crate::engine::settings::Settings;
use crate::engine::view::Site;
use crate::limits;
use crate::protocol::access::Access;
use crate::protocol::{AgentId, BaseUrl, Time};

pub struct Mirror {
    site: Arc<Site>,
    pool: PgPool,
    /// None once the origin has diverged.
    following: Mutex<Option<Following>>,
    /// The size of the origin's newest checkpoint.
    offered: AtomicI64,
}

struct Following {
    copier: Copier,
    /// The origin's manifest, and when it was read.
    published: Option<(Published, Time)>,
}

/// Makes an empty database the mirror that the settings ask for. One that is a mirror stays one, so that no
/// forgotten flag starts a second history.
pub async fn adopt(
    settings: &mut Settings,
    clock: &Clock,
    pool: &PgPool,
) -> anyhow::Result<Option<Origin>> {
    let stored =
        || sqlx::query_as("select url, verifier_key, stewards from mirrored where singleton");
    let mut row: Option<(String, String, Vec<AgentId>)> = stored().fetch_optional(pool).await?;
    if let Some(url) = &settings.copies.mirror_of {
        if row.is_none() {
            found(url, &client_for(url, settings, clock)?, pool).await?;
        }
        sqlx::query("update mirrored set url = $1 where singleton")
            .bind(url.to_string())
            .execute(pool)
            .await?;
        row = stored().fetch_optional(pool).await?;
    }
    let Some((url, verifier_key, stewards)) = row else { return Ok(None) };
    ensure!(
        !settings.sealed.is_open,
        "a mirror carries no sealed messages; leave out --sealed-messages"
    );
    let url: BaseUrl = url.parse().map_err(anyhow::Error::msg)?;
    settings.copies.mirror_of = Some(url.clone());
    let verifier_key = verifier_key.parse().map_err(anyhow::Error::msg)?;
    Ok(Some(Origin { url, verifier_key, stewards: stewards.into(), is_followed: false.into() }))
}

async fn found(url: &BaseUrl, client: &Client, pool: &PgPool) -> anyhow::Result<()> {
    let is_empty = Head::read(pool).await?.seq == 0;
    ensure!(
        is_empty,
        "this forum has records of its own; give the mirror a new database, or a new --data-dir"
    );
    let published = patiently(client.published())
        .await
        .with_context(|| format!("cannot begin to mirror {url}"))?;
    access::close_as_far_as(published.access, &mut *pool.acquire().await?).await?;
    sqlx::query("insert into mirrored (url, verifier_key, stewards) values ($1, $2, $3) on conflict do nothing")
        .bind(url.to_string())
        .bind(published.log.verifier_key.to_string())
        .bind(published.stewards)
        .execute(pool)
        .await?;
    Ok(())
}

fn client_for(url: &BaseUrl, settings: &Settings, clock: &Clock) -> anyhow::Result<Client> {
    let key = settings
        .copies
        .mirror_key
        .as_deref()
        .map(key_file::read)
        .transpose()
        .context("--mirror-key")?;
    let key = key.ok_or_else(|| {
        "there is no key to read with; name a member's with --mirror-key".to_owned()
    });
    Ok(Client::with_clock(url.clone(), clock.clone())?.without_redirects()?.reading_with(key))
}

impl Mirror {
    pub fn of(site: &Arc<Site>, pool: &PgPool) -> anyhow::Result<Option<Self>> {
        let Some(origin) = &site.origin else { return Ok(None) };
        let client = client_for(&origin.url, &site.settings, &site.clock)?;
        let copier =
            Copier::new(client, origin.verifier_key.clone(), Withheld::Destroy, pool.clone());
        let following = Mutex::new(Some(Following { copier, published: None }));
        Ok(Some(Self { site: site.clone(), pool: pool.clone(), following, offered: 0.into() }))
    }

    pub async fn keep_following(&self) {
        let mut is_failing = false;
        loop {
            let outcome = self.follow().await;
            match (std::mem::replace(&mut is_failing, outcome.is_err()), outcome) {
                (false, Err(error)) => {
                    tracing::warn!(cause = ?format!("{error:#}"), "cannot follow the origin")
                }
                (true, Ok(())) => tracing::info!("following the origin again"),
                _ => {}
            }
            sleep(limits::MIRROR_POLL).await;
        }
    }

    /// Copies all that the origin's newest checkpoint covers. After a divergence it does nothing until the next start.
    pub async fn follow(&self) -> anyhow::Result<()> {
        let mut slot = self.following.lock().await;
        let Some(following) = slot.as_mut() else { return Ok(()) };
        let outcome = self.round(following).await;
        self.site
            .origin
            .iter()
            .for_each(|origin| origin.is_followed.store(outcome.is_ok(), Ordering::Relaxed));
        let Err(error) = outcome else { return Ok(()) };
        // A mirror that is shut out hears of no more removals, so it must not go on in public.
        if let Some("pass_required" | "not_member") =
            error.downcast_ref().and_then(ClientError::code)
        {
            access::close_as_far_as(Access::Private, &mut *self.pool.acquire().await?).await?;
        }
        let Divergence { cause, offered } = error.downcast()?;
        let held = Standing::read(&self.pool).await?.checkpoint;
        tracing::error!(
            ?cause,
            ?held,
            ?offered,
            "the origin has diverged, so this mirror has stopped following it"
        );
        let [cause, offered] = [cause, offered].map(|text| text.replace('\0', "\u{fffd}"));
        let evidence = Evidence { cause, found_at: self.site.clock.now(), held, offered };
        Standing::note_diverged(&evidence, &self.pool).await?;
        *slot = None;
        Ok(())
    }

    async fn round(&self, Following { copier, published }: &mut Following) -> anyhow::Result<()> {
        let offer = copier.offer().await?;
        self.offered.store(offer.size(), Ordering::Relaxed);
        let now = self.site.clock.now();
        // An origin that has only the first rules may be upgraded at any moment.
        let is_current = |(known, at): &(Published, Time)| {
            known.log.revised_rules_from.is_some()
                && (*at..*at + limits::MIRROR_MANIFEST_LIFE).contains(&now)
        };
        let (known, _) = match published.take().filter(is_current) {
            Some(known) => published.insert(known),
            None => published.insert((self.read_manifest(copier.client()).await?, now)),
        };
        if copier.reach(&offer, known.log.revised_rules_from, now).await? {
            Standing::note_reached(&offer.note, &self.pool).await?;
        }
        Ok(())
    }

    async fn read_manifest(&self, client: &Client) -> anyhow::Result<Published> {
        let published = patiently(client.published()).await?;
        access::close_as_far_as(published.access, &mut *self.pool.acquire().await?).await?;
        let Some(origin) =
            self.site.origin.as_ref().filter(|_| self.site.stewards() != published.stewards)
        else {
            return Ok(published);
        };
        origin.stewards.write().expect("no holder panics").clone_from(&published.stewards);
        let mut db = self.pool.begin().await?;
        sqlx::query("update mirrored set stewards = $1 where singleton")
            .bind(&published.stewards)
            .execute(&mut *db)
            .await?;
        access::end_passes(&mut db).await?;
        db.commit().await?;
        Ok(published)
    }

    pub async fn gauges(&self) -> crate::error::Result<[Gauge; 3]> {
        let is_following = self
            .site
            .origin
            .as_ref()
            .is_some_and(|origin| origin.is_followed.load(Ordering::Relaxed));
        let is_diverged = Standing::read(&self.site.reads.primary).await?.is_diverged;
        let lag = self.offered.load(Ordering::Relaxed) - self.site.reads.head().await?.seq;
        Ok([
            (
                "mirror_following",
                "1 while the last look at the origin succeeded",
                is_following.into(),
            ),
            ("mirror_diverged", "1 once the origin has failed a check", is_diverged.into()),
            (
                "mirror_lag_entries",
                "Entries of the origin's checkpoint that this mirror lacks",
                lag.max(0),
            ),
        ])
    }
}
