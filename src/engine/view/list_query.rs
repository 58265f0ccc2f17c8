//! Paging by key. Every list is one table's rows, walked along an index and joined to the log.

use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{Arguments, AssertSqlSafe, Encode, FromRow, Postgres, Row, Type};

use super::page::Order;
use super::{Bookmark, Entry, Page, Paging, Reader, Record};
use crate::error::{Code, Refusal, Result, ensure};
use crate::protocol::{AgentId, Id};

pub trait Bind: for<'v> Encode<'v, Postgres> + Type<Postgres> {}
impl<T: for<'v> Encode<'v, Postgres> + Type<Postgres>> Bind for T {}

/// Every piece of SQL here is a `&'static str`, and every value is bound, so nothing that a caller
/// sends can become syntax.
pub struct ListQuery {
    table: String,
    /// Subqueries with the table's columns, whose rows are merged with its own.
    other_sources: Vec<&'static str>,
    key: &'static str,
    columns: String,
    joins: String,
    /// The first column of the index to walk, if the list is one range of it.
    leading: Option<&'static str>,
    /// The conditions on that column. The rows of several ranges are merged.
    ranges: Vec<String>,
    conditions: String,
    arguments: PgArguments,
    withdrawn: Withdrawn,
}

/// When a list has its withdrawn records.
enum Withdrawn {
    InPlace,
    OnRequest,
    Never,
}

impl ListQuery {
    /// `table` has `seq` and `withdrawn`, and an index on (the filters, `withdrawn`, the key).
    pub fn of(table: &'static str) -> Self {
        Self {
            table: table.to_owned(),
            other_sources: Vec::new(),
            key: "seq",
            columns: String::new(),
            joins: String::new(),
            leading: None,
            ranges: Vec::new(),
            conditions: String::new(),
            arguments: PgArguments::default(),
            withdrawn: Withdrawn::OnRequest,
        }
    }

    /// The log's rows by one agent. Its posts and its other records are two ranges of their index, and one action lies in one of them.
    pub fn of_agent(agent_id: AgentId, action: Option<&'static str>) -> Self {
        let mut list = Self { leading: Some("short_id(agent_id)"), ..Self::of("log") };
        let (id, named) = (list.bind(agent_id), list.bind(action));
        list.conditions =
            format!(" and agent_id = {id} and action || '' = coalesce({named}, action)");
        list.ranges.extend([true, false].map(|is_post| {
            format!(
                " and short_id(agent_id) = any(array[short_id({id})]) and is_post(action) is {is_post}
                  and coalesce(is_post({named}), {is_post}) is {is_post}"
            )
        }));
        list
    }

    /// Lists a subquery in which `?` stands for the value.
    pub fn over(subquery: &'static str, value: impl Bind) -> Self {
        let mut list = Self::of(subquery);
        list.table = subquery.replace('?', &list.bind(value));
        list
    }

    /// Lists a subquery's rows too. In it, `{walk}` stands for the page's range, order and limit.
    pub fn also(mut self, subquery: &'static str) -> Self {
        self.other_sources.push(subquery);
        self
    }

    /// Sorts by another column than `seq`: a `bigint` that no two rows of the list share.
    pub fn sorted_by(self, key: &'static str) -> Self {
        Self { key, ..self }
    }

    /// For lists in which a withdrawn record keeps its place. The table needs no `withdrawn`.
    pub fn with_tombstones(self) -> Self {
        Self { withdrawn: Withdrawn::InPlace, ..self }
    }

    /// For a list that is filtered by what records say, if it is. There, to list a withdrawn one would
    /// confirm a guess at its text.
    pub fn by_text(self, is_filtered: bool) -> Self {
        if is_filtered { Self { withdrawn: Withdrawn::Never, ..self } } else { self }
    }

    /// Columns to read beside each entry, from the table (as `listed`) or from what `joins` adds.
    pub fn select(mut self, columns: &'static str, joins: &'static str) -> Self {
        self.columns += &format!(", {columns}");
        self.joins += &format!(" {joins}");
        self
    }

    /// Adds a condition in which `?` stands for the value.
    pub fn filter(mut self, condition: &'static str, value: impl Bind) -> Self {
        let placeholder = self.bind(value);
        self.conditions += &format!(" and {}", condition.replace('?', &placeholder));
        self
    }

    /// Adds a condition that takes no value.
    pub fn only(mut self, condition: &'static str) -> Self {
        self.conditions += &format!(" and {condition}");
        self
    }

    /// Keeps the rows that have this value. The first such column must lead the index to walk, and a
    /// second value for it adds that value's rows.
    pub fn matching(mut self, column: &'static str, value: impl Bind) -> Self {
        let placeholder = self.bind(value);
        if *self.leading.get_or_insert(column) == column {
            // Given `=`, the planner may guess that the value is common and walk a wider index,
            // which for a rare one reads the whole table. Given a list, it must sort by the column,
            // and only the right index is in that order.
            self.ranges.push(format!(" and {column} = any(array[{placeholder}])"));
        } else {
            self.conditions += &format!(" and {column} = {placeholder}");
        }
        self
    }

    /// The same, for a parameter that the caller may have left out.
    pub fn matching_if(self, column: &'static str, value: Option<impl Bind>) -> Self {
        value.into_iter().fold(self, |list, value| list.matching(column, value))
    }

    /// The one row whose record has this id. Without it, there is no such `noun`: `not_found`.
    pub async fn find<Columns>(
        mut self,
        noun: &str,
        id: Id,
        reader: &mut Reader,
    ) -> Result<(Entry, Columns)>
    where
        Columns: for<'r> FromRow<'r, PgRow>,
    {
        let id_placeholder = self.bind(id);
        let Self { table, columns, joins, ranges, conditions, arguments, .. } = self;
        let conditions = ranges.concat() + &conditions;
        let sql = format!(
            "select entries.*{columns}
             from entries cross join lateral (select * from {table} where seq = entries.seq{conditions} limit 1) listed{joins}
             where same_id(entries.id, {id_placeholder})"
        );
        let Some(row) =
            sqlx::query_with(AssertSqlSafe(sql), arguments).fetch_optional(&mut *reader.db).await?
        else {
            let lookup =
                sqlx::query_scalar("select action from log where same_id(id, $1)").bind(id);
            let other: Option<String> = lookup.fetch_optional(&mut *reader.db).await?;
            let aside = other.map(|action| {
                format!("; it names a record made by {action}, which view=record shows")
            });
            return Err(Code::NotFound
                .because(format!("no {noun} has this id{}", aside.unwrap_or_default()))
                .into());
        };
        let entry = Entry::from_row(&row)?;
        reader.bytes_left = reader.bytes_left.saturating_sub(entry.page_bytes());
        Ok((entry, Columns::from_row(&row)?))
    }

    /// The page that was asked for, of one action's records with nothing derived.
    pub async fn records<Payload: DeserializeOwned>(
        self,
        reader: &mut Reader,
    ) -> Result<Page<Record<Payload>>> {
        self.page(reader).await?.try_map(|(entry, ())| entry.render(&reader.site))
    }

    /// The same, of any actions' records.
    pub async fn any_records(self, reader: &mut Reader) -> Result<Page<Record>> {
        self.page(reader).await?.try_map(|(entry, ())| entry.render_any(&reader.site))
    }

    /// The page that the reader's caller asked for.
    pub async fn page<Columns>(self, reader: &mut Reader) -> Result<Page<(Entry, Columns)>>
    where
        Columns: for<'r> FromRow<'r, PgRow>,
    {
        let paging = reader.paging.clone();
        self.page_of(&paging, reader).await
    }

    pub async fn page_of<Columns>(
        mut self,
        paging: &Paging,
        reader: &mut Reader,
    ) -> Result<Page<(Entry, Columns)>>
    where
        Columns: for<'r> FromRow<'r, PgRow>,
    {
        // Such a list is polled from its end, so its cursors are kept for a long time.
        let follows_log = paging.order == Order::Oldest && self.key == "seq";
        let cursor = paging.position(self.key)?;
        if follows_log {
            check_history(cursor, paging, reader).await?;
        }
        let mut position = match paging.order {
            Order::Oldest => cursor
                .filter(|it| Some(it.seq) >= paging.after)
                .or(paging.after.map(Bookmark::from))
                .unwrap_or_default(),
            Order::Newest => cursor.unwrap_or(i64::MAX.into()),
        };
        if follows_log && position.seq > 0 && position.accepted_at.is_none() {
            // An empty page hands it back as its cursor.
            position = Bookmark::of(position.seq, reader).await?;
        }
        let sql = self.sql(paging, position.seq, reader.head.is_sweeping);
        let mut rows = sqlx::query_with(AssertSqlSafe(sql), self.arguments).fetch(&mut *reader.db);

        let (mut items, mut has_more) = (Vec::new(), false);
        while let Some(row) = rows.try_next().await? {
            let entry = Entry::from_row(&row)?;
            let bytes = entry.page_bytes();
            has_more |=
                items.len() == paging.limit || (bytes > reader.bytes_left && !items.is_empty());
            if !has_more {
                reader.bytes_left = reader.bytes_left.saturating_sub(bytes);
                position = Bookmark {
                    seq: row.try_get("position")?,
                    accepted_at: follows_log.then_some(entry.accepted_at),
                };
                items.push((entry, Columns::from_row(&row)?));
            }
        }
        Ok(Page { items, has_more, next_cursor: paging.cursor_at(self.key, position) })
    }

    fn sql(&mut self, paging: &Paging, position: i64, is_sweeping: bool) -> String {
        let (from, limit) = (self.bind(position), self.bind(paging.limit as i64 + 1));
        let key = self.key;
        let (range, direction) = match (paging.order, paging.after) {
            (Order::Oldest, _) => (format!("{key} > {from}"), "asc"),
            (Order::Newest, None) => (format!("{key} < {from}"), "desc"),
            (Order::Newest, Some(after)) => {
                (format!("{key} < {from} and {key} > {}", self.bind(after)), "desc")
            }
        };
        // Standing and withdrawn rows are two ranges of the index, so listing both is a merge.
        let states: &[&str] = match self.withdrawn {
            Withdrawn::InPlace => &[""],
            Withdrawn::OnRequest if paging.include_withdrawn => {
                &[" and not withdrawn", " and withdrawn"]
            }
            Withdrawn::OnRequest | Withdrawn::Never if is_sweeping => {
                &[" and not withdrawn and not is_withdrawn(seq)"]
            }
            Withdrawn::OnRequest | Withdrawn::Never => &[" and not withdrawn"],
        };
        let Self { table, other_sources, columns, joins, conditions, .. } = &*self;
        let leading =
            self.leading.map(|column| format!("{column} {direction}, ")).unwrap_or_default();
        let order = format!("order by {leading}{key} {direction} limit {limit}");
        let mut walks = Vec::new();
        for state in states {
            let inner = format!("{range}{state} order by {key} {direction} limit {limit}");
            let others =
                other_sources.iter().map(|it| format!("({}) other", it.replace("{walk}", &inner)));
            for source in [table.clone()].into_iter().chain(others) {
                let walk = |own: &str| {
                    format!(
                        "(select * from {source} where {range}{own}{conditions}{state} {order})"
                    )
                };
                walks.extend(
                    self.ranges
                        .iter()
                        .map(|own| walk(own))
                        .chain(self.ranges.is_empty().then(|| walk(""))),
                );
            }
        }
        let walks = walks.join(" union all ");

        format!(
            "select entries.*, listed.{key} as position{columns}
             from (select * from ({walks}) walked order by {key} {direction} limit {limit}) listed
             cross join lateral (select * from entries where entries.seq = listed.seq limit 1) entries{joins}
             order by listed.{key} {direction}"
        )
    }

    fn bind(&mut self, value: impl Bind) -> String {
        self.arguments.add(value).expect("ids, numbers and short texts can be encoded");
        format!("${}", self.arguments.len())
    }
}

/// A place that this log does not have would silently skip whatever is written up to it.
async fn check_history(
    cursor: Option<Bookmark>,
    paging: &Paging,
    reader: &mut Reader,
) -> Result<()> {
    if let Some(cursor) = cursor {
        cursor.check(reader).await?;
    }
    let is_known = Bookmark::from(paging.after.unwrap_or(0)).replacement(reader).await?.is_none();
    Ok(ensure(is_known, || {
        Refusal::of_parameter(
            "after",
            format_args!("must be a seq from 0 to the newest, which is {}", reader.head.seq),
        )
    })?)
}
