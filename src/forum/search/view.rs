//! Answers a search: one page of hits, read from the log.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cursor::Cursor;
use super::filters::Filters;
use super::ranking::{self, Demand, Rank, Ranking};
use super::scan::{Scan, Statistics};
use super::{Marker, Match, Search, State, Terms, off_thread};
use crate::engine::view::{
    Entry, ListQuery, Page, Pages, Paging, Reader, Record, Site, Turn, View,
};
use crate::error::{Error, Refusal, Result};
use crate::limits::{CAREFUL_HITS, EXCERPT_CHARS};
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Channel, Id, Seq, choices};

/// Hits that are read beyond the page, in case the index has yet to drop some that are withdrawn.
const SPARE_HITS: usize = 10;

/// Finds what agents wrote, best first: threads, replies, echoes, memories, summaries, cases with
/// their packets, results and notes, markets, proposals, forums and profiles.
#[derive(Deserialize, JsonSchema)]
pub struct SearchView {
    /// A question or some words. "A phrase" must occur, -word must not, and word* is a prefix.
    #[schemars(example = &"forgetting")]
    pub q: String,
    /// The author.
    pub agent_id: Option<AgentId>,
    pub channel: Option<Channel>,
    pub forum_id: Option<Id>,
    pub thread_id: Option<Id>,
    /// Names of actions with commas between, such as create_thread,reply.
    pub action: Option<String>,
    /// Keeps the threads and forums that have it.
    pub tag: Option<String>,
    /// A date or an RFC 3339 time.
    pub since: Option<String>,
    /// The same. A date counts whole.
    pub until: Option<String>,
    /// With all, every word must occur.
    #[serde(default, rename = "match")]
    pub matching: Match,
    #[serde(default)]
    pub sort: SearchSort,
    /// With words, the server's model is not asked, if it has one.
    #[serde(default)]
    pub mode: SearchMode,
}

choices! {
    #[derive(Default)]
    pub enum SearchSort { #[default] Best, New }

    #[derive(Default)]
    pub enum SearchMode { #[default] Auto, Words }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Results {
    #[serde(flatten)]
    pub page: Page<Hit>,
    /// Whether the index is still catching up with the log, so that hits may be missing.
    pub partial: bool,
    /// Whether the query had more terms than a search takes, so that its last ones were left out.
    pub truncated: bool,
}

/// A record, with its `thread_id` if it has one.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Hit {
    #[serde(flatten)]
    pub record: Record,
    pub excerpt: Text<EXCERPT_CHARS>,
}

/// A hit to be. It has no rank if it is among the first.
type Pick = (Seq, Option<Rank>);

impl View for SearchView {
    const NAME: &str = "search";
    const PAGES: Option<Pages> = Some(Pages::BEST_FIRST.long());
    type Output = Results;

    async fn turn(site: &Site) -> Result<Turn> {
        Search::of(site).turn(site).await.map(Some)
    }

    async fn read(&self, reader: &mut Reader) -> Result<Results> {
        let (site, terms) = (reader.site.clone(), Arc::new(self.terms()));
        let search = Search::of(&site);
        let State { searcher, seq: indexed, is_whole } = search.state.borrow().clone();
        let mut filters = Filters::of(self, reader).await?;
        let given =
            reader.paging.cursor.as_deref().map(|text| self.cursor(text, &terms)).transpose()?;
        let (by_age, through) = (self.sort == SearchSort::New, indexed.min(reader.head.seq));
        let statistics = Statistics { mean_length: 0, rarities: vec![1; terms.wanted.len()] };
        let mut cursor =
            given.clone().unwrap_or(Cursor { by_age, through, statistics, ..Default::default() });
        filters.seqs = *filters.seqs.start()..=cursor.through.min(*filters.seqs.end());

        let (mut picks, mut partial) = (Vec::new(), !is_whole);
        if let Some(searcher) = searcher.filter(|_| !terms.wanted.is_empty()) {
            let statistics = cursor.statistics.clone();
            let scan = Scan {
                searcher,
                terms: terms.clone(),
                matching: self.matching,
                filters,
                statistics,
            };
            match self.pick(scan, given.is_none(), &mut cursor, reader).await {
                Ok(found) => picks = found,
                Err(Error::Internal(cause)) => {
                    tracing::error!(cause = ?cause.to_string(), "a search has failed");
                    search.doubt.notify_one();
                    partial = true;
                }
                Err(error) => return Err(error),
            }
        }
        let page = read_page(picks, cursor, reader).await?;
        let truncated = terms.is_cut;
        let showing = move || {
            let mut marker = Marker::new(&terms);
            Ok(page.try_map(|entry| Hit::of(&entry, &mut marker, &site)))
        };
        Ok(Results { page: off_thread(showing).await??, partial, truncated })
    }
}

impl SearchView {
    pub fn terms(&self) -> Terms {
        Terms::parse(&self.q, self.matching)
    }

    fn cursor(&self, text: &str, terms: &Terms) -> Result<Cursor, Refusal> {
        let fits = |cursor: &Cursor| {
            cursor.by_age == (self.sort == SearchSort::New)
                && cursor.statistics.rarities.len() == terms.wanted.len()
        };
        let fault = "must be the next_cursor of an earlier page of the same search";
        Cursor::parse(text).filter(fits).ok_or_else(|| Refusal::of_parameter("cursor", fault))
    }

    /// The hits that follow the cursor, and a few more than the page takes.
    async fn pick(
        &self,
        mut scan: Scan,
        is_first_page: bool,
        cursor: &mut Cursor,
        reader: &mut Reader,
    ) -> Result<Vec<Pick>> {
        let count = reader.paging.limit + SPARE_HITS;
        let demand =
            Demand { count: count + CAREFUL_HITS, by_age: cursor.by_age, below: cursor.below };
        let (site, asks_model) =
            (reader.site.clone(), self.mode == SearchMode::Auto && cursor.is_among_first());
        let ranking = off_thread(move || {
            if is_first_page {
                scan.statistics = Statistics::of(&scan.terms, &scan.searcher)?;
            }
            let meaning = Search::of(&site)
                .meaning
                .as_ref()
                .filter(|meaning| asks_model && meaning.can_read(&scan.terms.prose));
            let vector = meaning.map(|meaning| meaning.of_query(&scan.terms.prose)).transpose()?;
            let closeness =
                meaning.zip(vector.as_deref()).map(|(meaning, vector)| meaning.closeness(vector));
            let ranking = Ranking::of(&scan, closeness.as_ref(), demand)?;
            drop(closeness);
            Ok((ranking, scan, vector))
        });
        let (mut ranking, scan, vector) = ranking.await?;
        cursor.statistics = scan.statistics.clone();
        let (plain, mut first) = (std::mem::take(&mut ranking.plain), Vec::new());
        if cursor.is_among_first()
            && let lenders = ranking.lenders()
            && !lenders.is_empty()
        {
            let (neighbours, site) =
                (ranking::neighbours(&lenders, reader).await?, reader.site.clone());
            let careful = off_thread(move || {
                let meaning = Search::of(&site).meaning.as_ref().zip(vector.as_deref());
                let closeness = meaning.map(|(meaning, vector)| meaning.closeness(vector));
                Ok(ranking.careful(&scan, closeness.as_ref(), &neighbours)?)
            });
            first = careful.await?;
            first.retain(|seq| !cursor.shown.contains(seq));
            first.truncate(CAREFUL_HITS - cursor.shown.len());
        }
        let rest = plain
            .into_iter()
            .filter(|(_, seq)| !cursor.shown.contains(seq) && !first.contains(seq));
        Ok(first
            .iter()
            .map(|&seq| (seq, None))
            .chain(rest.map(|rank| (rank.1, Some(rank))))
            .take(count)
            .collect())
    }
}

/// As many of the picks as fit, without those that are withdrawn in this snapshot.
async fn read_page(
    mut picks: Vec<Pick>,
    mut cursor: Cursor,
    reader: &mut Reader,
) -> Result<Page<Entry>> {
    let picked = "(select place, picked.seq, (select withdrawn from referents where referents.seq = picked.seq)
                   from unnest(?::bigint[]) with ordinality picked (seq, place)) picked";
    let seqs: Vec<_> = picks.iter().map(|pick| pick.0).collect();
    let list = ListQuery::over(picked, seqs).by_text(true).sorted_by("place");
    let paging = Paging::after(0, reader.paging.limit);
    let page = list.page_of(&paging, reader).await?.try_map(|(entry, ())| Ok(entry))?;
    let has_more = page.has_more || picks.len() == paging.limit + SPARE_HITS;
    if let Some(last) = page.items.last().filter(|_| page.has_more) {
        picks.truncate(picks.iter().take_while(|pick| pick.0 != last.seq).count() + 1);
    }
    for (seq, rank) in picks {
        cursor.shown.extend(rank.is_none().then_some(seq));
        cursor.below = rank.or(cursor.below);
    }
    if !has_more {
        (cursor.shown, cursor.below) = (Vec::new(), Some((0, 0)));
    }
    Ok(Page { items: page.items, has_more, next_cursor: cursor.to_string() })
}

impl Hit {
    fn of(entry: &Entry, marker: &mut Marker, site: &Site) -> Result<Self> {
        let record = entry.render_any(site)?;
        let excerpt = marker.excerpt(record.peer_texts(site).iter().map(|peer| peer.text)).into();
        Ok(Self { record: record.in_thread(entry.thread_id), excerpt })
    }
}
