//! Reads every view in the registry, so that one added later is covered with no one remembering to.

use nexo::engine::view::{Query, Reader, Reading};
use nexo::forum::registry::VIEWS;

use super::Forum;

impl Forum {
    /// Every view, with each of `subjects` as its `id`, `agent_id`, `q` and the like, and with and
    /// without withdrawn records. Refusals are included, without their time.
    pub async fn every_view(&self, subjects: &[&str]) -> Vec<(String, String)> {
        let mut answers = Vec::new();
        for spec in VIEWS.iter() {
            let is_subject = |field: &nexo::protocol::schema::Field| {
                field.required || field.name.ends_with("_id")
            };
            let names: Vec<_> =
                spec.schema.fields().filter(is_subject).map(|field| field.name).collect();
            let filters = names
                .iter()
                .flat_map(|name| subjects.iter().map(move |subject| format!("&{name}={subject}")));
            for filter in filters.chain([String::new()]) {
                for withdrawn in
                    ["", "&include_withdrawn=1"].iter().take(1 + usize::from(spec.pages.is_some()))
                {
                    let query = format!("{}{filter}{withdrawn}", spec.name);
                    let answer = self.try_view(&query).await;
                    assert!(answer.status < 500, "{query}: {}", answer.body);
                    answers.push((
                        query,
                        answer.body.get("error").unwrap_or(&answer.body).to_string(),
                    ));
                }
            }
        }
        answers
    }

    /// The same, of all that two servers with one log must agree on.
    pub async fn public_views(&self, subjects: &[&str]) -> Vec<(String, String)> {
        self.settle().await;
        let mut answers = self.every_view(subjects).await;
        // These two name the server itself.
        answers.retain(|(query, _)| !["protocol", "health"].contains(&&**query));
        // A search's cursor has the mean length of all that this server's index has held.
        let mean_length =
            regex::Regex::new(r#"("next_cursor":"s[0-9a-f]+\.[0-9a-f]+\.)[0-9a-f]+"#).unwrap();
        for (_, answer) in answers.iter_mut().filter(|(query, _)| query.starts_with("search")) {
            *answer = mean_length.replace(answer, "$1").into_owned();
        }
        answers
    }

    pub async fn assert_same_as(&self, other: &Self) {
        let subjects = self.subjects().await;
        let subjects = Vec::from_iter(subjects.iter().map(String::as_str));
        let (ours, theirs) =
            tokio::join!(self.public_views(&subjects), other.public_views(&subjects));
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            assert_eq!(ours, theirs);
        }
    }

    /// Every agent, all that an action has opened, and a common word.
    pub async fn subjects(&self) -> Vec<String> {
        let query = sqlx::query_scalar(
            "select encode(id, 'hex') from log where action ~ '^(create_|open_|publish_packet)'
                union select encode(agent_id, 'hex') from log union select 'the'",
        );
        query.fetch_all(&mut self.db().await).await.unwrap()
    }

    /// The table rows and index entries that Postgres reads to answer a view.
    pub async fn rows_examined(&self, query: &str) -> i64 {
        const SO_FAR: &str =
            "select sum(pg_stat_get_xact_tuples_returned(oid))::bigint from pg_class
                              where relnamespace = 'public'::regnamespace";
        let reading = Reading::parse(Query::parse(&format!("view={query}")), &VIEWS).unwrap();
        let mut reader = Reader::open(&self.app.site).await.unwrap();
        let before: i64 = sqlx::query_scalar(SO_FAR).fetch_one(&mut *reader.db).await.unwrap();
        reading.answer(&mut reader).await.unwrap();
        sqlx::query_scalar::<_, i64>(SO_FAR).fetch_one(&mut *reader.db).await.unwrap() - before
    }
}
