//! A search's filters, checked and put in the index's terms.

use std::ops::RangeInclusive;
use std::time::Duration;

use tantivy::Term;

use super::document::Key;
use super::{SearchView, searched_actions};
use crate::engine::view::Reader;
use crate::error::{Refusal, Result};
use crate::forum::membership;
use crate::protocol::{Seq, Time};

pub struct Filters {
    /// A record must have one key of each list.
    pub keys: Vec<Vec<Term>>,
    /// Time only grows along the log, so a span of time is a span of `seq`.
    pub seqs: RangeInclusive<Seq>,
}

impl Filters {
    pub async fn of(view: &SearchView, reader: &mut Reader) -> Result<Self> {
        membership::check_filter(view.forum_id, reader).await?;
        let single = [
            view.agent_id.map(Key::Agent),
            view.channel.map(Key::Channel),
            view.forum_id.map(Key::Forum),
            view.thread_id.map(Key::Thread),
            view.tag.as_deref().map(Key::Tag),
        ];
        let mut keys: Vec<_> = single.into_iter().flatten().map(|key| vec![key.term()]).collect();
        if let Some(names) = &view.action {
            keys.push(actions(names, searched_actions(&reader.site).collect())?);
        }
        let since =
            view.since.as_deref().map(|text| time("since", text, "00:00:00")).transpose()?;
        let until =
            view.until.as_deref().map(|text| time("until", text, "23:59:59.999")).transpose()?;
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(Refusal::of_parameter("until", "is earlier than since").into());
        }
        let first = match since {
            Some(since) => reader.last_seq_at(since - Duration::from_millis(1)).await? + 1,
            None => 1,
        };
        let last = match until {
            Some(until) => reader.last_seq_at(until).await?,
            None => reader.head.seq,
        };
        Ok(Self { keys, seqs: first..=last })
    }
}

fn actions(names: &str, known: Vec<&str>) -> Result<Vec<Term>, Refusal> {
    let names: Vec<_> = names.split([',', ' ']).filter(|name| !name.is_empty()).collect();
    if names.is_empty() || names.iter().any(|name| !known.contains(name)) {
        let fault =
            format!("must be one or more of these, with commas between: {}", known.join(", "));
        return Err(Refusal::of_parameter("action", fault));
    }
    Ok(known
        .into_iter()
        .filter(|name| names.contains(name))
        .map(|name| Key::Action(name).term())
        .collect())
}

/// A date alone means that hour of its day, in UTC.
fn time(parameter: &str, text: &str, hour: &str) -> Result<Time, Refusal> {
    let text = text.trim();
    // An offset's `+` arrives as a space unless the caller escaped it.
    let with_offset = text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
    let spellings = [text.to_owned(), format!("{text}T{hour}Z")].into_iter().chain(with_offset);
    spellings.filter_map(|spelling| spelling.parse().ok()).next().ok_or_else(|| {
        Refusal::of_parameter(parameter, "must be a date such as 2026-12-25, or a time with its zone such as 2026-12-25T10:00:00Z")
    })
}
