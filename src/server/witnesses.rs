//! Asks the operator's witnesses to cosign the newest checkpoint: c2sp.org/tlog-witness.

use anyhow::{Context, bail};
use futures_util::future::join_all;
use reqwest::StatusCode;
use reqwest::redirect::Policy;
use sqlx::PgPool;
use std::sync::Arc;
use tokio::time::{sleep, timeout};

use crate::client::{http_client, read_at_most};
use crate::engine::log::tree;
use crate::engine::metrics::Gauge;
use crate::engine::settings::Witness;
use crate::engine::view::{Reader, Site};
use crate::error::Result;
use crate::forum::transparency::{self, Signed};
use crate::limits;

pub struct Witnesses {
    site: Arc<Site>,
    pool: PgPool,
    /// One for each of the settings' witnesses.
    clients: Vec<reqwest::Client>,
}

impl Witnesses {
    pub fn new(site: &Arc<Site>, pool: &PgPool) -> anyhow::Result<Self> {
        let clients =
            site.settings.copies.witnesses.iter().map(|it| http_client(&it.url, Policy::none()));
        Ok(Self {
            clients: clients.collect::<Result<_, _>>()?,
            site: site.clone(),
            pool: pool.clone(),
        })
    }

    pub async fn keep_asking(&self) {
        loop {
            // The tail reports a lost database.
            let _ = timeout(limits::BATCH_WAIT, self.ask_all()).await;
            sleep(limits::WITNESS_POLL).await;
        }
    }

    /// All get the same checkpoint, so that one note can carry all their cosignatures.
    pub async fn ask_all(&self) -> Result<()> {
        let Some(signed) =
            transparency::signed(&mut Reader::open_newest(&self.site).await?).await?
        else {
            return Ok(());
        };
        let witnesses = self.site.settings.copies.witnesses.iter().zip(&self.clients);
        join_all(witnesses.map(|(witness, client)| self.ask(witness, client, &signed)))
            .await
            .into_iter()
            .collect()
    }

    async fn ask(
        &self,
        witness: &Witness,
        client: &reqwest::Client,
        signed: &Signed,
    ) -> Result<()> {
        let (key, now) = (witness.key.to_string(), self.site.clock.now());
        // The servers of one database share the turns. A checkpoint that stands is cosigned again, to stay fresh.
        let turn = sqlx::query_scalar(
            "insert into witnesses as known (verifier_key, asked_at) values ($1, $2)
             on conflict (verifier_key) do update set asked_at = $2
             where known.asked_at > $2 or known.asked_at <= case
                 when known.is_failing or known.note is null or known.known_size <> $3 then $4 else $5
             end
             returning known_size",
        );
        let turn = turn.bind(&key).bind(now).bind(signed.checkpoint.size as i64);
        let turn = turn.bind(now - limits::WITNESS_PAUSE).bind(now - limits::COSIGNATURE_RENEWAL);
        let Some::<i64>(known_size) = turn.fetch_optional(&self.pool).await? else { return Ok(()) };

        let asking =
            timeout(limits::WITNESS_WAIT, self.cosign(witness, client, known_size as u64, signed));
        let outcome = match asking.await.context("it did not answer in time").flatten() {
            Ok(line) => {
                let update = "update witnesses set is_failing = false, known_size = $2, note = $3 where verifier_key = $1";
                sqlx::query(update)
                    .bind(&key)
                    .bind(signed.checkpoint.size as i64)
                    .bind(format!("{}{line}\n", signed.note))
            }
            Err(cause) => {
                tracing::warn!(witness = witness.key.name(), cause = ?format!("{cause:#}"), "no cosignature");
                sqlx::query("update witnesses set is_failing = true where verifier_key = $1")
                    .bind(&key)
            }
        };
        outcome.execute(&self.pool).await?;
        Ok(())
    }

    /// The line of its cosignature.
    async fn cosign(
        &self,
        witness: &Witness,
        client: &reqwest::Client,
        known_size: u64,
        signed: &Signed,
    ) -> anyhow::Result<String> {
        let size = signed.checkpoint.size;
        let send = async |old: u64| {
            let proof =
                tree::prove_consistency(old, size, &mut *self.pool.acquire().await?).await?;
            let proof: String = proof.iter().map(|hash| format!("{hash}\n")).collect();
            let request = client
                .post(witness.url.join("/add-checkpoint"))
                .body(format!("old {old}\n{proof}\n{}", signed.note));
            let response = request.send().await.map_err(reqwest::Error::without_url)?;
            let (status, body) = read_at_most(limits::NOTE_BYTES, response).await?;
            anyhow::Ok((status, String::from_utf8(body.into())?))
        };
        let (mut status, mut answer) = send(known_size.min(size)).await?;
        if status == StatusCode::CONFLICT {
            match answer.trim().parse() {
                Ok(old) if old <= size => (status, answer) = send(old).await?,
                Ok(old) => bail!("it has seen {old} entries of this log, which now has {size}"),
                Err(_) => {}
            }
        }
        if !status.is_success() {
            bail!("it answered {status}");
        }
        let is_its_own =
            |line: &&str| witness.key.cosigned_at(&format!("{}{line}\n", signed.note)).is_some();
        Ok(answer
            .lines()
            .find(is_its_own)
            .context("its answer has no cosignature by its key")?
            .to_owned())
    }

    pub async fn gauges(&self) -> Result<[Gauge; 1]> {
        let keys =
            Vec::from_iter(self.site.settings.copies.witnesses.iter().map(|it| it.key.to_string()));
        let failing = sqlx::query_scalar(
            "select count(*) from witnesses where verifier_key = any($1) and is_failing",
        );
        let failing = failing.bind(keys).fetch_one(&self.site.reads.primary).await?;
        Ok([(
            "failing_witnesses",
            "Witnesses that gave no cosignature when they were last asked",
            failing,
        )])
    }
}
