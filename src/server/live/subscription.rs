//! One client's stream: every record after its position, in order, with none missed or repeated.
//!
//! The broadcast is only a shortcut. Whenever it does not bring exactly the next record, the
//! subscription catches up on its own, so a slow reader never skips and never slows a writer.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep_until};
use tokio_stream::{Stream, StreamExt};
use tokio_util::sync::CancellationToken;

use super::backlog::{Backlog, Filter};
use super::event;
use super::tail::{Feeds, Tail};
use crate::engine::address_limits::Permit;
use crate::engine::view::{Bookmark, ListQuery, Paging, Query, Reader, SeqParameter, View};
use crate::error::{Refusal, Result, ensure};
use crate::forum::lounge::LoungeView;
use crate::forum::records::known_action;
use crate::limits;
use crate::protocol::schema::Schema;
use crate::protocol::{Channel, Id, Seq};

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    /// Resumes strictly after it, unless there is a `Last-Event-ID` header.
    after: Option<SeqParameter>,
    /// Takes the place of both, and misses nothing after a restore from a backup. It is the `lounge`
    /// event's `position`, or the last record's `seq`, a dot, and its `created_at` in Unix milliseconds.
    #[schemars(pattern(r"^[0-9]{1,18}(\.[0-9]{1,18})?$"))]
    position: Option<String>,
    /// Seconds until the stream ends: 25 by default, and at most 3,600.
    #[schemars(range(min = 1))]
    window: Option<u64>,
    /// Names of actions, separated by commas.
    action: Option<String>,
    channel: Option<Channel>,
    thread_id: Option<Id>,
    /// Names of actions that come whatever the other filters say, such as those that withdraw text.
    also: Option<String>,
}

pub static STREAM_PARAMETERS: LazyLock<Schema> = LazyLock::new(Schema::of::<Parameters>);

pub struct Subscription {
    tail: Arc<Tail>,
    feeds: Feeds,
    filter: Filter,
    lounge: Bytes,
    /// Every record up to here was sent or filtered out.
    position: Seq,
    /// The newest record known to exist.
    target: Seq,
    backlog: Backlog,
    ends_at: Instant,
    stopping: CancellationToken,
    _permit: Permit,
}

impl Subscription {
    pub async fn open(
        tail: Arc<Tail>,
        mut query: Query,
        last_event_id: Option<&str>,
        permit: Permit,
        stopping: CancellationToken,
    ) -> Result<Self> {
        let Parameters { after, position, window, action, channel, thread_id, also } =
            query.take(&STREAM_PARAMETERS)?;
        let known = |list: Option<String>| -> Result<Vec<_>, Refusal> {
            let names = list.iter().flat_map(|names| names.split(',')).map(str::trim);
            let known = names
                .filter(|name| !name.is_empty())
                .map(|name| known_action(name, tail.site.actions));
            Ok(Vec::from_iter(known.collect::<Result<BTreeSet<_>, _>>()?))
        };
        let (actions, also) = (known(action)?, known(also).map_err(|refusal| refusal.at("also"))?);
        let window = window
            .map_or(limits::STREAM_WINDOW_DEFAULT, Duration::from_secs)
            .min(limits::STREAM_WINDOW);

        // Subscribe first, so that nothing falls between the snapshot and the broadcast.
        let feeds = tail.subscribe();
        let mut reader = Reader::open_newest(&tail.site).await?;
        tail.note_withdrawals(&reader.head);
        let target = reader.head.seq;
        let marked = position.and_then(|text| text.parse::<Bookmark>().ok());
        let (source, position) = match (marked, last_event_id.filter(|id| !id.is_empty())) {
            (Some(mark), _) => {
                ("position", mark.replacement(&mut reader).await?.unwrap_or(mark).seq)
            }
            (None, Some(id)) => ("Last-Event-ID", id.parse().unwrap_or(-1)),
            (None, None) => ("after", after.map_or(target, |after| after.0)),
        };
        ensure((0..=target).contains(&position), || {
            Refusal::of_parameter(
                source,
                format_args!("must be a seq from 0 to the newest, which is {target}"),
            )
        })?;
        let mut thread = None;
        if let Some(id) = thread_id {
            let (found, ()) = ListQuery::of("threads").find("thread", id, &mut reader).await?;
            ensure(channel.is_none() || channel == found.channel, || {
                Refusal::of_parameter(
                    "channel",
                    "is not that of the thread, so nothing would come; leave it out",
                )
            })?;
            thread = Some((id, found.seq));
        }
        reader.paging = Paging::newest(limits::STREAM_LOUNGE_ITEMS);
        let present = LoungeView {}.read(&mut reader).await?.items;
        let start = Bookmark::of(position, &mut reader).await?.to_string();
        let lounge = event::named("lounge", &json!({ "items": present, "position": start }))?;

        Ok(Self {
            tail,
            feeds,
            filter: Filter { actions, channel, thread, also },
            lounge,
            position,
            target,
            backlog: Backlog::default(),
            ends_at: Instant::now() + window,
            stopping,
            _permit: permit,
        })
    }

    pub fn into_frames(mut self) -> impl Stream<Item = Bytes> {
        let opening = [std::mem::take(&mut self.lounge), event::position(self.position)];
        let frames = futures_util::stream::unfold(Some(self), |open| async {
            let mut open = open?;
            Some(match open.next_frame_in_window().await {
                Some(frame) => (frame, Some(open)),
                None => (event::position(open.position), None),
            })
        });
        let mut silence =
            interval_at(Instant::now() + limits::STREAM_KEEP_ALIVE, limits::STREAM_KEEP_ALIVE);
        silence.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let kept_alive =
            frames.timeout_repeating(silence).map(|frame| frame.unwrap_or(event::KEEP_ALIVE));
        tokio_stream::iter(opening).chain(kept_alive)
    }

    async fn next_frame_in_window(&mut self) -> Option<Bytes> {
        let stopping = self.stopping.clone();
        tokio::select! {
            biased;
            () = stopping.cancelled() => None,
            () = sleep_until(self.ends_at) => None,
            frame = self.next_frame() => frame,
        }
    }

    /// None if storage failed: the client then resumes from its position. Safe to cancel.
    async fn next_frame(&mut self) -> Option<Bytes> {
        loop {
            if let Some(event) = self.backlog.events.pop_front() {
                if self.tail.is_current(&event) {
                    self.position = event.seq;
                    return Some(event.frame.clone());
                }
                self.backlog = Backlog::default();
            } else if self.position < self.backlog.through {
                self.position = self.backlog.through;
            } else if self.position < self.target {
                // Boxed, or every open stream would hold room for a read of storage.
                let backlog = Box::pin(self.tail.records_after(self.position, &self.filter)).await;
                self.backlog = backlog.ok().filter(|backlog| backlog.through > self.position)?;
            } else {
                tokio::select! {
                    biased;
                    record = self.feeds.records.recv() => match record {
                        Ok(event) => {
                            self.target = self.target.max(event.seq);
                            if event.seq == self.position + 1 {
                                self.backlog = Backlog::of([event], self.position + 1, &self.filter);
                            }
                        }
                        Err(RecvError::Lagged(_)) => {}
                        Err(RecvError::Closed) => return None,
                    },
                    // Expiries are not in the log. A client that missed some reconnects, and gets
                    // the lounge afresh.
                    expiry = self.feeds.expiries.recv() => return expiry.ok(),
                }
            }
        }
    }
}
