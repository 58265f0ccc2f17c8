//! Gives a restored forum the entries that came after its backup.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use sqlx::PgPool;
use tokio::time::{Instant, sleep};

use super::Lines;
use crate::client::Client;
use crate::engine::log::{Head, access, replay, tree};
use crate::forum::stewards::sweeps;
use crate::limits;
use crate::protocol::Seq;
use crate::protocol::checkpoint::VerifierKey;
use crate::protocol::merkle::Frontier;
use crate::server::mirror::{Copier, Withheld};

/// `key` is the restored log's own, so the mirror can add nothing that the forum had not signed.
pub async fn from_mirror(client: Client, key: VerifierKey, pool: &PgPool) -> anyhow::Result<()> {
    prepare(pool).await?;
    let revised_rules_from = client.published().await?.log.revised_rules_from;
    let (held, mut reached) = (client.log_size().await?, None);
    let mut copier = Copier::new(client, key, Withheld::Keep, pool.clone());
    let deadline = Instant::now() + limits::CHECKPOINT_WAIT;
    loop {
        let (offer, own) = (copier.offer().await?, Head::read(pool).await?.seq);
        if copier.reach(&offer, revised_rules_from, copier.client().now()).await? {
            reached = Some(offer.size());
        }
        ensure!(held >= own || reached.is_some(), "it ends at seq {held}, before the backup does");
        if reached >= Some(held) {
            return Ok(());
        }
        ensure!(
            Instant::now() < deadline,
            "it holds {held} entries, and no checkpoint that it serves accounts for all of them. If you trust it, catch up from its operator's export"
        );
        sleep(limits::MIRROR_POLL).await;
    }
}

/// The file is read twice, since only its last line shows that it is whole.
pub async fn from_export(path: &Path, pool: &PgPool) -> anyhow::Result<()> {
    prepare(pool).await?;
    let open = || anyhow::Ok(Lines::new(File::open(path).context("it cannot be read")?));
    let size = Head::read(pool).await?.seq;
    tree::catch_up(pool).await?;
    let own_root = tree::frontier(size as u64, &mut *pool.acquire().await?).await?.root();

    let (mut lines, mut shared) = (open()?, Frontier::default());
    while let (_, page) = lines.next_page()?
        && !page.is_empty()
    {
        for entry in page.iter().filter(|entry| entry.leaf().seq <= size) {
            shared.push(entry.leaf().hash());
        }
    }
    let (trailer, revised_rules_from) = lines.finish()?;
    ensure!(trailer.size >= size as u64, "it ends at seq {}, before the backup does", trailer.size);
    ensure!(shared.root() == own_root, "it is of another forum, or of another history of this one");
    access::close_as_far_as(trailer.access, &mut *pool.acquire().await?).await?;

    let mut lines = open()?;
    while let (_, mut page) = lines.next_page()?
        && !page.is_empty()
    {
        page.retain(|entry| entry.leaf().seq > size);
        let mut db = pool.begin().await?;
        if let Some((seq, refusal)) = replay::extend(&page, revised_rules_from, &mut db).await? {
            bail!("seq {seq}: the forum's rules refuse it: {refusal}");
        }
        db.commit().await?;
    }
    if let Some::<Seq>(seq) = replay::first_lacking_text(pool).await? {
        bail!(
            "seq {seq}: its envelope is withheld, though no action in the file leaves it withdrawn"
        );
    }
    Ok(tree::catch_up(pool).await?)
}

async fn prepare(pool: &PgPool) -> anyhow::Result<()> {
    let is_mirror =
        sqlx::query("select from mirrored where singleton").fetch_optional(pool).await?.is_some();
    ensure!(
        !is_mirror,
        "this is a mirror's database, which catches up by itself when it is served"
    );
    // The backup may have been taken in the middle of one, and an agent has one sweep at a time.
    Ok(sweeps::finish(pool).await?)
}
