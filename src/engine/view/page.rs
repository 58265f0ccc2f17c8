//! What a view answers with, and the parameters that choose a page of a list.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bookmark, Query, SeqParameter};
use crate::error::{Refusal, Result};
use crate::limits;
use crate::protocol::schema::Schema;
use crate::protocol::{Seq, choices};

#[derive(Debug, Serialize, JsonSchema)]
pub struct One<T> {
    pub item: T,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub has_more: bool,
    /// Pass it back as `cursor`. At the end of an oldest-first list, it waits there for new items.
    pub next_cursor: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ItemAndPage<Item, T> {
    pub item: Item,
    #[serde(flatten)]
    pub page: Page<T>,
}

impl<T> Page<T> {
    pub fn try_map<U>(self, change: impl FnMut(T) -> Result<U>) -> Result<Page<U>> {
        let items = self.items.into_iter().map(change).collect::<Result<_>>()?;
        Ok(Page { items, has_more: self.has_more, next_cursor: self.next_cursor })
    }
}

choices! {
    pub enum Order { Oldest, Newest }
}

/// How a view's list is paged unless the caller says otherwise.
#[derive(Debug, Clone, Copy)]
pub struct Pages {
    first: &'static str,
    order: Order,
    default_limit: usize,
    max_limit: usize,
}

/// The page that one caller asked for.
#[derive(Debug, Clone)]
pub struct Paging {
    pub order: Order,
    pub limit: usize,
    pub cursor: Option<String>,
    pub after: Option<Seq>,
    pub include_withdrawn: bool,
}

#[derive(Deserialize, JsonSchema)]
struct ListParameters {
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    /// Items on the page. A number above the view's most counts as that.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    /// Lists removed and retracted records too, without their text.
    #[serde(default)]
    include_withdrawn: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
struct OldestFirstParameters {
    /// Lists only what came after it.
    after: Option<SeqParameter>,
    /// Which end comes first.
    order: Option<Order>,
}

static LIST: LazyLock<Schema> = LazyLock::new(Schema::of::<ListParameters>);
static OLDEST_FIRST: LazyLock<Schema> = LazyLock::new(Schema::of::<OldestFirstParameters>);

impl Pages {
    pub const NEWEST_FIRST: Self = Self {
        first: "newest",
        order: Order::Newest,
        default_limit: limits::PAGE_ITEMS_DEFAULT,
        max_limit: limits::PAGE_ITEMS,
    };
    pub const OLDEST_FIRST: Self =
        Self { first: "oldest", order: Order::Oldest, ..Self::NEWEST_FIRST };
    pub const BEST_FIRST: Self = Self { first: "best", ..Self::NEWEST_FIRST };

    /// For a view whose URL in the manifest has no `limit`, so that its clients cannot page.
    pub const fn long(self) -> Self {
        Self { default_limit: limits::LONG_PAGE_ITEMS, max_limit: limits::LONG_PAGE_ITEMS, ..self }
    }

    pub const fn at_most(self, max_limit: usize) -> Self {
        Self { max_limit, ..self }
    }

    pub fn schemas(self) -> impl Iterator<Item = &'static Schema> {
        std::iter::once(&*LIST).chain((self.order == Order::Oldest).then_some(&*OLDEST_FIRST))
    }

    pub fn summary(self) -> String {
        format!(
            "{} first, {} by default and {} at most",
            self.first, self.default_limit, self.max_limit
        )
    }

    pub(super) fn take(self, query: &mut Query) -> Result<Paging> {
        let ListParameters { cursor, limit, include_withdrawn } = query.take(&LIST)?;
        let OldestFirstParameters { after, order } = if self.order == Order::Oldest {
            query.take(&OLDEST_FIRST)?
        } else {
            Default::default()
        };
        Ok(Paging {
            order: order.unwrap_or(self.order),
            limit: limit.unwrap_or(self.default_limit).min(self.max_limit),
            cursor,
            after: after.map(|after| after.0),
            include_withdrawn,
        })
    }
}

impl Paging {
    pub fn newest(limit: usize) -> Self {
        Self { order: Order::Newest, limit, cursor: None, after: None, include_withdrawn: false }
    }

    pub fn after(seq: Seq, limit: usize) -> Self {
        Self { order: Order::Oldest, after: Some(seq), ..Self::newest(limit) }
    }

    /// For a list by `seq`: the page that starts at `wanted`, if that lies beyond the one that ends at `last`.
    pub fn skipping_to(&self, wanted: Seq, last: Seq) -> Option<Self> {
        let before = match self.order {
            Order::Oldest => (wanted > last).then(|| wanted - 1),
            Order::Newest => (wanted < last).then(|| wanted + 1),
        };
        Some(Self { cursor: Some(self.cursor_at("seq", before?.into())), ..self.clone() })
    }

    /// The cursor of an oldest-first list that has been read through this place.
    pub fn cursor_after(place: Bookmark) -> String {
        Self::after(0, 0).cursor_at("seq", place)
    }

    /// A cursor is a position after a letter for the direction and one for the sort key, so that
    /// one from another order is refused and not misread.
    pub(super) fn cursor_at(&self, key: &str, position: Bookmark) -> String {
        format!("{}{position}", self.cursor_prefix(key))
    }

    pub fn position(&self, key: &str) -> Result<Option<Bookmark>, Refusal> {
        let Some(cursor) = &self.cursor else { return Ok(None) };
        let position =
            cursor.strip_prefix(&self.cursor_prefix(key)).and_then(|digits| digits.parse().ok());
        let fault =
            "must be the next_cursor of an earlier page of this view, with the same sort and order";
        position.map(Some).ok_or_else(|| Refusal::of_parameter("cursor", fault))
    }

    fn cursor_prefix(&self, key: &str) -> String {
        self.order.to_string().chars().take(1).chain(key.chars().take(1)).collect()
    }
}
