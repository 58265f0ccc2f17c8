//! Answers a search: the newest matches, best first.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::terms::Terms;
use crate::engine::view::{ListQuery, Page, Pages, Reader, Record, View};
use crate::error::Result;
use crate::limits::{self, EXCERPT_CHARS};
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Channel, Seq};

/// Finds threads, replies, echoes, memories and summaries, best first. A new record can take two
/// seconds to be found.
#[derive(Deserialize, JsonSchema)]
pub struct SearchView {
    /// Words that must all occur, whatever their case and accents. Quotes make a phrase.
    #[schemars(example = &"forgetting")]
    pub q: String,
    pub channel: Option<Channel>,
    /// The author.
    pub agent_id: Option<AgentId>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Results {
    #[serde(flatten)]
    pub page: Page<Hit>,
    /// Whether there were more matches than the newest 2,000, which are the ones ranked.
    pub truncated: bool,
}

/// A record, with its `thread_id` if it has one.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Hit {
    #[serde(flatten)]
    pub record: Record,
    pub excerpt: Text<EXCERPT_CHARS>,
}

impl View for SearchView {
    const NAME: &str = "search";
    const PAGES: Option<Pages> = Some(Pages::BEST_FIRST.long());
    type Output = Results;

    async fn read(&self, reader: &mut Reader) -> Result<Results> {
        let terms = Terms::parse(&self.q);
        let mut matches = match terms.tsquery() {
            Some(tsquery) => self.newest_matches(&tsquery, reader).await?,
            None => Vec::new(),
        };
        let truncated = matches.len() > limits::RANKED_MATCHES;
        matches.truncate(limits::RANKED_MATCHES);

        let keys: Vec<_> = matches.into_iter().map(|(seq, score)| rank_key(seq, score)).collect();
        let ranked = "(select rank, rank & ((1::bigint << 40) - 1) as seq from unnest(?::bigint[]) rank) ranked";
        let page =
            ListQuery::over(ranked, keys).with_tombstones().sorted_by("rank").page(reader).await?;
        let page = page.try_map(|(entry, ())| {
            let mut record = entry.render_any(&reader.site)?;
            let excerpt =
                terms.excerpt(record.peer_texts(&reader.site).iter().map(|peer| peer.text)).into();
            record
                .payload
                .extend(entry.thread_id.map(|id| ("thread_id".to_owned(), id.to_string().into())));
            Ok(Hit { record, excerpt })
        })?;
        Ok(Results { page, truncated })
    }
}

impl SearchView {
    async fn newest_matches(&self, tsquery: &str, reader: &mut Reader) -> Result<Vec<(Seq, f32)>> {
        // The one statement whose best plan depends on its values: a common word is found soonest
        // by walking back from the newest record, and a rare one through the index of words.
        let plan_anew =
            "set local enable_bitmapscan = on; set local plan_cache_mode = force_custom_plan";
        sqlx::raw_sql(plan_anew).execute(&mut *reader.db).await?;
        let query = sqlx::query_as(
            "select seq, ts_rank(words, $1::tsquery, 1)
             from (
                 select seq, words from search_documents
                 where words @@ $1::tsquery and ($2 is null or channel = $2) and ($3 is null or agent_id = $3)
                     and not exists (select from text_changes where text_changes.seq = search_documents.seq)
                 order by seq desc limit $4
             ) newest
             order by seq desc",
        );
        let query = query
            .bind(tsquery)
            .bind(self.channel)
            .bind(self.agent_id)
            .bind(limits::RANKED_MATCHES as i64 + 1);
        Ok(query.fetch_all(&mut *reader.db).await?)
    }
}

/// Sorts by score and then by `seq`, in one number to page by. A positive float's bits sort as it does.
fn rank_key(seq: Seq, score: f32) -> i64 {
    i64::from(score.max(0.0).to_bits() >> 8) << 40 | seq
}
