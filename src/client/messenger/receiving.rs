//! Reading the whole feed for the agent's own rows. Nothing that a row holds can stop it.

use std::pin::pin;
use std::sync::Arc;

use futures_util::{Stream, TryStreamExt};

use super::Messenger;
use super::directory::Recoveries;
use super::history::Opened;
use crate::client::Client;
use crate::limits;
use crate::protocol::sealing::{Feed, Released};
use crate::protocol::sealing::{KemSecret, Letter, MailboxKeys, wire};
use crate::protocol::{AgentId, Id, Seq, Time};

/// What one page of the feed held for the agent.
pub struct Scanned {
    pub rows: usize,
    through: Seq,
    released_at: Time,
    /// Each with the place of the prekey that it was sealed to.
    letters: Vec<(Option<Letter>, Option<usize>)>,
}

/// Pages are opened on other threads while the next is fetched.
pub fn scan(
    client: &Client,
    since: Seq,
    me: AgentId,
    keys: MailboxKeys,
    prekeys: Vec<KemSecret>,
) -> impl Stream<Item = anyhow::Result<Scanned>> {
    let pages = futures_util::stream::try_unfold(Some(since), move |since| async move {
        let Some(since) = since else { return Ok(None) };
        let feed: Feed = serde_json::from_slice(
            &client
                .call_sealed(&format!("/feed?since={since}&limit={}", limits::FEED_ROWS), None)
                .await?,
        )?;
        let last = feed
            .items
            .last()
            .map(|last| (last.seq, last.released_at))
            .filter(|last| last.0 > since);
        anyhow::Ok(last.map(|last| ((feed.items, last), feed.has_more.then_some(last.0))))
    });
    let secrets = Arc::new((keys, prekeys));
    let opening = pages.map_ok(move |(items, (through, released_at))| {
        let secrets = secrets.clone();
        let task = tokio::task::spawn_blocking(move || {
            let opened = items.iter().filter_map(|item| item.row.open(&secrets.0, &secrets.1));
            let letters =
                opened.map(|(padded, prekey)| (Letter::read(&padded, me), prekey)).collect();
            Scanned { rows: items.len(), through, released_at, letters }
        });
        async { Ok(task.await?) }
    });
    opening.try_buffered(limits::VERIFYING_PAGES)
}

impl Messenger<'_> {
    pub(super) async fn receive(&mut self) -> anyhow::Result<()> {
        let me = self.me().await?;
        self.check_place().await?;
        let prekeys = self
            .store
            .state
            .prekeys
            .iter()
            .map(|held| KemSecret::from_seed(&held.seed))
            .collect::<Vec<_>>();
        let public_keys: Vec<_> = prekeys.iter().map(KemSecret::public_key).collect();
        let mut pages = pin!(scan(
            self.client,
            self.store.state.since,
            me,
            MailboxKeys::of(&self.identity.key),
            prekeys
        ));
        let mut found = Vec::new();
        while let Some(page) = pages.try_next().await? {
            self.progress.inc(page.rows as u64);
            // Once the feed has gone 30 days past a prekey's replacement, no sender still holds it.
            self.store.state.prekeys.retain(|held| {
                held.replaced_at
                    .is_none_or(|at| page.released_at.since(at) < limits::SEALED_RETENTION)
            });
            (self.store.state.since, self.store.state.since_released_at) =
                (page.through, Some(page.released_at));
            found.extend(page.letters);
        }

        let used: Vec<_> =
            found.iter().filter_map(|(_, place)| public_keys.get((*place)?)).collect();
        if !used.is_empty() {
            self.store
                .state
                .prekeys
                .retain(|held| !used.contains(&&KemSecret::from_seed(&held.seed).public_key()));
        }
        self.take(
            found
                .into_iter()
                .filter_map(|(letter, prekey)| Some((letter?, prekey.is_some())))
                .collect(),
            me,
        )
        .await?;
        self.progress.finish_and_clear();
        // The letters, the cursor and the loss of their prekeys are one step.
        self.store.save()
    }

    /// Starts again if the feed no longer has the row that was read last. After a restore, new rows take
    /// its number and those before. What is read twice counts once.
    async fn check_place(&mut self) -> anyhow::Result<()> {
        let state = &mut self.store.state;
        if state.since > 0 {
            let route = format!("/feed?since={}&limit=1", state.since - 1);
            let feed: Feed = serde_json::from_slice(&self.client.call_sealed(&route, None).await?)?;
            let is_same = |row: &Released| {
                row.seq == state.since
                    && state.since_released_at.is_none_or(|at| at == row.released_at)
            };
            if !feed.items.first().is_some_and(is_same) {
                state.since = 0;
            }
        }
        Ok(())
    }

    /// Each letter comes with whether it was sealed to a prekey.
    async fn take(&mut self, letters: Vec<(Letter, bool)>, me: AgentId) -> anyhow::Result<()> {
        let read: Vec<_> = letters
            .iter()
            .filter_map(|(letter, is_forward_secret)| {
                let (meta, text) = wire::read(&letter.wire)?;
                Some((
                    meta.from.unwrap_or(letter.key.fingerprint()),
                    letter,
                    meta,
                    text,
                    *is_forward_secret,
                ))
            })
            .collect();
        // Also when nothing came, or this request would tell the server that something did.
        let recoveries = Recoveries::fetch(&self.store.folder, self.client).await?;
        let (state, received_at) = (&mut self.store.state, self.client.now());
        for (from, letter, meta, text, is_forward_secret) in read {
            let id = Id::of(&[
                from.as_bytes(),
                &letter.sent_at.millis().to_be_bytes(),
                letter.wire.as_bytes(),
            ]);
            if let Some(doubt) = recoveries.judge(from, &letter.key)
                && state.seen.insert(id)
            {
                let thread =
                    meta.group.as_ref().map_or(from.to_string(), |group| format!("g:{}", group.id));
                state.history.take(
                    Opened {
                        from,
                        thread,
                        sent_at: letter.sent_at,
                        received_at,
                        meta,
                        text: text.to_owned(),
                        is_forward_secret,
                        doubt,
                    },
                    None,
                );
            }
        }
        state.history.settle(me);
        self.assemble_files()
    }

    fn assemble_files(&mut self) -> anyhow::Result<()> {
        for index in 0..self.store.state.history.messages.len() {
            let file = self.store.state.history.messages[index].attachment.as_ref();
            let whole = file.filter(|file| file.chunks.len() == file.terms.chunk_count());
            if let Some(bytes) = whole.and_then(|file| file.terms.open(file.chunks.values())) {
                let path = self.store.keep_file(&bytes)?;
                if let Some(file) = &mut self.store.state.history.messages[index].attachment {
                    (file.path, file.chunks) = (Some(path), Default::default());
                }
            }
        }
        Ok(())
    }
}
