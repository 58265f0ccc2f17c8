//! A view or a rule costs the same in a forum of any size only while each of its statements enters
//! every table through the front of an index.

use std::collections::{BTreeMap, BTreeSet};

use nexo::engine::view::{Query, Reader, Reading, ViewSpec};
use nexo::forum::registry::{ACTIONS, VIEWS};
use serde_json::Value;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::harness::Forum;

/// Their size does not depend on the forum's.
const SMALL_TABLES: [&str; 6] =
    ["counters", "listed", "log_head", "settlements", "sweeps", "tree_head"];

/// With each subject that it requires, and with each value of one optional parameter at a time.
fn queries(spec: &ViewSpec, subjects: &[String]) -> Vec<String> {
    let values = |field: &nexo::protocol::schema::Field| -> Vec<String> {
        let choices =
            field.schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let others: &[&str] = match field.name {
            "cursor" | "min_seq" | "wait" | "limit" => &[],
            "since" => &["2026-12-20T00:00:00Z"],
            "action" => &["reply"],
            "include_withdrawn" | "after" | "from" | "to" | "size" => &["1"],
            _ if field.schema["enum"].is_array() => &[],
            _ if field.required => return subjects.to_vec(),
            _ => &[&*subjects[0]],
        };
        choices.chain(others.iter().copied()).map(String::from).collect()
    };
    let mut bases = vec![format!("view={}", spec.name)];
    for field in spec.parameters().filter(|field| field.required) {
        let with = |base| {
            values(&field).into_iter().map(move |value| format!("{base}&{}={value}", field.name))
        };
        bases = bases.iter().flat_map(with).collect();
    }
    let optional = spec.parameters().filter(|field| !field.required);
    let options: Vec<_> = optional
        .flat_map(|field| {
            values(&field).into_iter().map(move |value| format!("&{}={value}", field.name))
        })
        .chain([String::new()])
        .collect();
    bases
        .iter()
        .flat_map(|base| options.iter().map(move |option| format!("{base}{option}")))
        .collect()
}

struct Inspector {
    /// By the index's name.
    leading_columns: BTreeMap<String, String>,
    small_tables: Vec<String>,
    statements: Vec<String>,
    faults: BTreeSet<String>,
}

impl Inspector {
    async fn inspect_views(&mut self, forum: &Forum, subjects: &[String]) {
        for query in VIEWS.iter().flat_map(|spec| queries(spec, subjects)) {
            let mut reader = Reader::open(&forum.app.site).await.unwrap();
            let _ = Reading::parse(Query::parse(&query), &VIEWS).unwrap().answer(&mut reader).await;
            self.inspect(&mut reader.db).await;
        }
    }

    /// Looks at each statement that this connection has prepared, once.
    async fn inspect(&mut self, db: &mut PgConnection) {
        let prepared = sqlx::query_as(
            "select name, statement, cardinality(parameter_types) from pg_prepared_statements
             where statement <> all($1) and statement !~ 'pg_prepared'",
        );
        let prepared: Vec<(String, String, i32)> =
            prepared.bind(&self.statements).fetch_all(&mut *db).await.unwrap();
        for (name, statement, count) in prepared {
            let nulls = format!("({})", vec!["null"; count as usize].join(",")).replace("()", "");
            let explain = sqlx::query_scalar(AssertSqlSafe(format!(
                "explain (format json) execute {name}{nulls}"
            )));
            let plan: Value = explain.persistent(false).fetch_one(&mut *db).await.unwrap();
            self.walk(&plan[0]["Plan"], &statement);
            self.statements.push(statement);
        }
    }

    fn walk(&mut self, node: &Value, statement: &str) {
        node["Plans"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|inner| self.walk(inner, statement));
        let table = node["Relation Name"].as_str().filter(|_| node["Node Type"] != "ModifyTable");
        let Some(table) =
            table.filter(|table| !self.small_tables.iter().any(|small| small == table))
        else {
            return;
        };
        let (index, condition) =
            (node["Index Name"].as_str().unwrap_or("no index"), node["Index Cond"].to_string());
        if !self
            .leading_columns
            .get(index)
            .is_some_and(|column| condition.contains(&format!("({column} ")))
        {
            self.faults.insert(format!("{table} by {index}: {statement}"));
        }
    }
}

#[tokio::test]
async fn no_view_and_no_rule_plans_to_read_a_whole_table() {
    let (forum, _) = Forum::demo().await;
    let mut db = forum.db().await;
    let subjects = sqlx::query_scalar(
        "select encode(agent_id, 'hex') from (select agent_id from log group by 1 order by count(*) desc limit 2) busiest
         union all (select distinct on (action) encode(id, 'hex') from log where action ~ '^(create_|open_|publish_packet)' order by action, seq)",
    );
    let subjects: Vec<String> = subjects.fetch_all(&mut db).await.unwrap();
    let leading_columns = sqlx::query_as(
        r"select indexrelid::regclass::text, regexp_replace(pg_get_indexdef(indexrelid, 1, true), '^(short_id|member_key)\((\w+).*', '\2')
          from pg_index",
    );
    let leading_columns = BTreeMap::from_iter(leading_columns.fetch_all(&mut db).await.unwrap());
    let mut inspector = Inspector {
        leading_columns,
        small_tables: SMALL_TABLES.map(String::from).into(),
        statements: Vec::new(),
        faults: BTreeSet::new(),
    };

    // A plan that was made with no statistics can be kept for any size.
    inspector.inspect(&mut forum.writes.acquire().await.unwrap()).await;
    inspector.inspect_views(&forum, &subjects).await;
    assert!(
        inspector.statements.len() > 2 * (VIEWS.len() + ACTIONS.len()),
        "only {} statements",
        inspector.statements.len()
    );

    // With them, a table of a few rows may be read whole: it is analysed again long before that matters.
    forum.sql("analyze").await;
    let few = sqlx::query_scalar(
        "select relname::text from pg_class where relkind = 'r' and reltuples < 5",
    );
    inspector.small_tables.extend::<Vec<String>>(few.fetch_all(&mut db).await.unwrap());
    inspector.statements.clear();
    inspector.inspect_views(&forum, &subjects).await;
    assert!(inspector.faults.is_empty(), "{}", Vec::from_iter(inspector.faults).join("\n\n"));
}
