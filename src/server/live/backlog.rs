//! The stored records that a stream has yet to send. A filter walks an index of its own, so a quiet
//! thread or channel costs nothing however long the log is.

use std::collections::VecDeque;
use std::sync::Arc;

use super::event::RecordEvent;
use crate::engine::view::{ListQuery, Paging, Reader};
use crate::error::Result;
use crate::limits;
use crate::protocol::{Channel, Id, Seq};

#[derive(Default)]
pub struct Filter {
    /// Empty for all of them.
    pub actions: Vec<&'static str>,
    pub channel: Option<Channel>,
    pub thread: Option<(Id, Seq)>,
    /// Actions that pass whatever the rest says.
    pub also: Vec<&'static str>,
}

#[derive(Default)]
pub struct Backlog {
    pub events: VecDeque<Arc<RecordEvent>>,
    /// No other record up to here passes the filter.
    pub through: Seq,
}

impl Filter {
    fn passes(&self, event: &RecordEvent) -> bool {
        self.also.contains(&event.action)
            || (self.actions.is_empty() || self.actions.contains(&event.action))
                && self.channel.is_none_or(|channel| event.channel == Some(channel))
                && self.thread.is_none_or(|(id, _)| event.thread_id == Some(id))
    }

    /// The next few `seq`s that may pass. None if all do.
    async fn candidates(&self, after: Seq, reader: &mut Reader) -> Result<Option<Vec<Seq>>> {
        // `= any(array[…])` and the order by that column hold the planner to the right index, as in `ListQuery`.
        const IN_THREAD: &str = "(select seq from replies where thread_seq = any(array[$5]) and seq > $2 and 'reply' = any($1) order by thread_seq, seq limit $3)
             union (select seq from log where thread_id = any(array[$4]) and action <> 'reply' and action || '' = any($1) and seq > $2 order by thread_id, seq limit $3)
             order by seq limit $3";
        const IN_CHANNEL: &str = "select seq from unnest($1::text[]) wanted, lateral (
                 select seq from log where channel = any(array[$4]) and action = wanted and seq > $2 order by channel, seq limit $3
             ) found order by seq limit $3";
        const OF_ACTIONS: &str = "select seq from unnest($1::text[]) wanted, unnest(array[false, true]) state, lateral (
                 select seq from log where action = any(array[wanted]) and withdrawn = state and seq > $2 order by action, seq limit $3
             ) found order by seq limit $3";
        let all = reader.site.actions.iter().map(|spec| spec.name);
        let actions: Vec<_> =
            all.filter(|name| self.actions.is_empty() || self.actions.contains(name)).collect();
        let query_for = |sql, actions| {
            sqlx::query_scalar(sql)
                .bind::<&[&str]>(actions)
                .bind(after)
                .bind(limits::CATCH_UP_EVENTS as i64 + 1)
        };
        let query = |sql| query_for(sql, &actions);
        let query = match (self.thread, self.channel) {
            (Some((id, seq)), _) => query(IN_THREAD).bind(id).bind(seq),
            (None, Some(channel)) => query(IN_CHANNEL).bind(channel),
            (None, None) if self.actions.is_empty() => return Ok(None),
            (None, None) => query(OF_ACTIONS),
        };
        let mut seqs: Vec<Seq> = query.fetch_all(&mut *reader.db).await?;
        if !self.also.is_empty() {
            seqs.extend(query_for(OF_ACTIONS, &self.also).fetch_all(&mut *reader.db).await?);
            seqs.sort_unstable();
            seqs.dedup();
        }
        Ok(Some(seqs))
    }
}

impl Backlog {
    /// Of a run of records that ends at `through`.
    pub fn of(
        events: impl IntoIterator<Item = Arc<RecordEvent>>,
        through: Seq,
        filter: &Filter,
    ) -> Self {
        Self { events: events.into_iter().filter(|event| filter.passes(event)).collect(), through }
    }

    /// The next few after `seq`.
    pub async fn read(seq: Seq, filter: &Filter, reader: &mut Reader) -> Result<Self> {
        reader.bytes_left = limits::CATCH_UP_BYTES;
        let list = match filter.candidates(seq, reader).await? {
            Some(seqs) => ListQuery::over("(select unnest(?::bigint[]) as seq) found", seqs),
            None => ListQuery::of("log"),
        };
        let page = list
            .with_tombstones()
            .page_of(&Paging::after(seq, limits::CATCH_UP_EVENTS), reader)
            .await?;
        let page = page.try_map(|(entry, ())| RecordEvent::of(&entry, reader))?;
        let through =
            page.items.last().filter(|_| page.has_more).map_or(reader.head.seq, |last| last.seq);
        Ok(Self::of(page.items, through, filter))
    }
}
