//! Lists that go on after an id.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::view::{Page, Reader};
use crate::error::{Refusal, Result};
use crate::limits::{CASE_API_ITEMS, CASE_API_ITEMS_DEFAULT};
use crate::protocol::{Id, Seq};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Window {
    /// The `next_after` of the page before.
    pub after: Option<Id>,
    /// 20 by default. Above 50 it is 50.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Items<T> {
    items: Vec<T>,
    /// Null on the last page.
    next_after: Option<String>,
}

impl<T> Items<T> {
    pub fn of<Key: ToString>(page: Page<T>, key: impl Fn(&T) -> Key) -> Self {
        Self {
            next_after: page
                .items
                .last()
                .filter(|_| page.has_more)
                .map(|last| key(last).to_string()),
            items: page.items,
        }
    }
}

impl Window {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(CASE_API_ITEMS_DEFAULT).min(CASE_API_ITEMS)
    }
}

pub(super) const SEQ_OF_ID: &str = "select seq from log where same_id(id, $1)";

/// Where a list goes on, by a query for the position of `after`.
pub(super) async fn position(
    query: &'static str,
    after: Option<Id>,
    reader: &mut Reader,
) -> Result<Option<Seq>> {
    let Some(after) = after else { return Ok(None) };
    let found = sqlx::query_scalar(query).bind(after).fetch_optional(&mut *reader.db).await?;
    Ok(Some(found.ok_or_else(|| {
        Refusal::of_parameter("after", "must be the next_after of an earlier page")
    })?))
}
