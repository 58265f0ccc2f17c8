//! Scores every record that a search can find, however old.
//!
//! The index's own top-k knows neither our BM25 constants nor which terms a record has. So each
//! term's list is added into a window of documents at a time, which fits the processor's cache.

use std::ops::{Bound, RangeInclusive};
use std::sync::Arc;

use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::{Postings, SegmentPostings};
use tantivy::query::{
    AllQuery, BooleanQuery, EnableScoring, InvertedIndexRangeQuery, PhraseQuery, Query, Scorer,
    TermQuery, Weight,
};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, DocSet, Searcher, SegmentReader, TERMINATED, Term};

use super::document::{self, SEQ_NAME, STEMS, WORDS};
use super::filters::Filters;
use super::terms::{Found, Match, Pattern, Terms};
use crate::limits;
use crate::protocol::Seq;

/// BM25's constants. Posts are short, so neither repetition nor length should count for much.
const K1: f32 = 0.9;
const B: f32 = 0.3;

/// Without it a record scores under 1.45, and with every word at least 0.5. So those come first.
const EVERY_WORD_BONUS: f32 = 1.0;

const WINDOW: DocId = 2048;

/// Where a filter lets through fewer than one record in this many, each is looked up by itself.
const SPARSE: u64 = 64;

/// What scores depend on besides the record. A cursor carries it, so that they stay as they were
/// on the first page while the forum grows.
#[derive(Debug, Clone, Default)]
pub struct Statistics {
    pub mean_length: u64,
    /// Of each wanted term: its inverse document frequency, in sixteenths.
    pub rarities: Vec<u64>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub score: f32,
    pub found: Found,
}

pub trait Collector {
    /// Whether it wants to see records that have none of the words.
    fn takes_all(&self) -> bool;
    /// A first look, before the filters are asked.
    fn wants(&self, score: f32) -> bool;
    /// `tally` is None for a record that the words alone do not find.
    fn take(&mut self, seq: Seq, tally: Option<Tally>);
}

pub struct Scan {
    pub searcher: Searcher,
    pub terms: Arc<Terms>,
    pub matching: Match,
    pub filters: Filters,
    pub statistics: Statistics,
}

impl Statistics {
    pub fn of(terms: &Terms, searcher: &Searcher) -> tantivy::Result<Self> {
        let (records, mut stored, mut words) = (searcher.num_docs(), 0, 0);
        for segment in searcher.segment_readers() {
            stored += u64::from(segment.max_doc());
            words += segment.inverted_index(WORDS)?.total_num_tokens();
        }
        let frequency = |term: Term| {
            searcher.segment_readers().iter().map(|segment| standing_with(&term, segment)).sum()
        };
        let rarity = |pattern: &Pattern| {
            let counts = index_terms(pattern)
                .into_iter()
                .map(frequency)
                .collect::<tantivy::Result<Vec<u64>>>()?;
            let count = match pattern {
                Pattern::Stem(_) => counts.into_iter().max(),
                Pattern::Sequence(_) => counts.into_iter().min(),
                // To count would be to search twice, so it is taken for a word of middling rarity.
                Pattern::Prefix(_) => Some(records / 50 + 1),
            };
            let count = count.unwrap_or(0).min(records) as f64;
            Ok(((1.0 + (records as f64 - count + 0.5) / (count + 0.5)).ln() * 16.0).ceil() as u64)
        };
        let rarities = terms.wanted.iter().map(rarity).collect::<tantivy::Result<_>>()?;
        Ok(Self { mean_length: words / stored.max(1), rarities })
    }

    /// Of all the terms' weight, the share that these have.
    pub fn share(&self, found: Found) -> f32 {
        let rarities = || self.rarities.iter().map(|&rarity| rarity.max(1) as f32);
        let own = rarities().enumerate().filter(|(place, _)| found >> place & 1 == 1);
        own.map(|(_, rarity)| rarity).sum::<f32>() / rarities().sum::<f32>().max(1.0)
    }
}

/// A segment keeps the words of a withdrawn record. A cursor shows each term's rarity, so to count those would confirm a guess.
fn standing_with(term: &Term, segment: &SegmentReader) -> tantivy::Result<u64> {
    let postings =
        segment.inverted_index(term.field())?.read_postings(term, IndexRecordOption::Basic)?;
    let count = |postings: SegmentPostings| match segment.alive_bitset() {
        Some(alive) if postings.doc_freq() <= limits::RECOUNTED_RECORDS => {
            postings.doc_freq_given_deletes(alive)
        }
        _ => postings.doc_freq(),
    };
    Ok(postings.map_or(0, count).into())
}

impl Scan {
    /// Offers every record that passes the filters, or only those among `only`.
    pub fn run(&self, only: Option<&[Seq]>, collector: &mut impl Collector) -> tantivy::Result<()> {
        let gate = self.weight(&self.gate(only))?;
        let mean_length = self.statistics.mean_length.max(1) as f32;
        let dampings = std::array::from_fn(|id| {
            K1 * (1.0 - B + B * FieldNormReader::id_to_fieldnorm(id as u8) as f32 / mean_length)
        });
        for segment in self.searcher.segment_readers() {
            let seqs = segment.fast_fields().i64(SEQ_NAME)?;
            let held = seqs.min_value()..=seqs.max_value();
            if overlap(&held, &self.filters.seqs)
                && only.is_none_or(|only| only.iter().any(|seq| held.contains(seq)))
            {
                self.run_in(segment, gate.scorer(segment, 1.0)?, &dampings, collector)?;
            }
        }
        Ok(())
    }

    fn run_in(
        &self,
        segment: &SegmentReader,
        mut gate: Box<dyn Scorer>,
        dampings: &[f32; 256],
        collector: &mut impl Collector,
    ) -> tantivy::Result<()> {
        if gate.doc() == TERMINATED {
            return Ok(());
        }
        let (seqs, lengths) =
            (segment.fast_fields().i64(SEQ_NAME)?, segment.get_fieldnorms_reader(WORDS)?);
        let damping = |doc| dampings[usize::from(lengths.fieldnorm_id(doc))];
        let mut lists = self.lists(segment)?;
        let excluded = self
            .terms
            .excluded
            .iter()
            .map(|pattern| self.weight(&*query(pattern))?.scorer(segment, 1.0));
        let mut excluded = excluded.collect::<tantivy::Result<Vec<_>>>()?;
        let has_phrase = !self.terms.phrases.is_empty();
        let needs_a_word = self.matching == Match::All || !(has_phrase || collector.takes_all());
        let width = if u64::from(gate.size_hint()) * SPARSE < u64::from(segment.max_doc()) {
            1
        } else {
            WINDOW
        };
        let (mut tallies, mut start) = (vec![Tally::default(); width as usize], 0);
        loop {
            if needs_a_word {
                start = lists.iter_mut().map(|list| list.reach(start)).min().unwrap_or(TERMINATED);
            }
            start = reach(&mut gate, start);
            if start == TERMINATED {
                return Ok(());
            }
            let end = segment.max_doc().min(start + width);
            lists.iter_mut().for_each(|list| list.add(start, &mut tallies, damping));
            for (doc, tally) in (start..end).zip(&mut tallies) {
                let mut tally = std::mem::take(tally);
                if tally.found == 0 && needs_a_word {
                    continue;
                }
                if self.terms.has_every_word(tally.found) {
                    tally.score += EVERY_WORD_BONUS;
                } else if self.matching == Match::All {
                    continue;
                }
                if collector.wants(tally.score)
                    && reach(&mut gate, doc) == doc
                    && !segment.is_deleted(doc)
                    && excluded.iter_mut().all(|docs| reach(docs, doc) != doc)
                    && let Some(seq) = seqs.first(doc).filter(|seq| self.filters.seqs.contains(seq))
                {
                    collector.take(seq, (tally.found != 0 || has_phrase).then_some(tally));
                }
            }
            if end == segment.max_doc() {
                return Ok(());
            }
            start = end;
        }
    }

    /// What a record must pass, whatever its score: the filters and the phrases.
    fn gate(&self, only: Option<&[Seq]>) -> BooleanQuery {
        let only = only.map(|seqs| seqs.iter().copied().map(document::seq_term).collect());
        let keys = self.filters.keys.iter().cloned().chain(only).map(any_of);
        let mut required: Vec<_> = keys.chain(self.terms.phrases.iter().map(query)).collect();
        if required.is_empty() {
            required.push(Box::new(AllQuery));
        }
        BooleanQuery::intersection(required)
    }

    fn lists(&self, segment: &SegmentReader) -> tantivy::Result<Vec<List>> {
        let mut lists = Vec::new();
        for (place, pattern) in self.terms.wanted.iter().enumerate() {
            let (bit, terms) = (1 << place, index_terms(pattern));
            let share = self.statistics.share(bit);
            if !matches!(pattern, Pattern::Stem(_)) && terms.len() != 1 {
                let docs = Docs::Uncounted(self.weight(&*query(pattern))?.scorer(segment, 1.0)?);
                lists.push(List { bit, share, docs });
                continue;
            }
            for term in terms {
                let postings = segment
                    .inverted_index(term.field())?
                    .read_postings(&term, IndexRecordOption::WithFreqs)?;
                lists.extend(postings.map(|postings| List {
                    bit,
                    share,
                    docs: Docs::Counted(Box::new(postings)),
                }));
            }
        }
        Ok(lists)
    }

    fn weight(&self, query: &dyn Query) -> tantivy::Result<Box<dyn Weight>> {
        query.weight(EnableScoring::disabled_from_searcher(&self.searcher))
    }
}

/// The documents that have a wanted term. A word has a list for each of its stems.
struct List {
    bit: Found,
    share: f32,
    docs: Docs,
}

enum Docs {
    Counted(Box<SegmentPostings>),
    /// Each is taken to have the term once.
    Uncounted(Box<dyn Scorer>),
}

impl List {
    fn reach(&mut self, target: DocId) -> DocId {
        match &mut self.docs {
            Docs::Counted(docs) => reach(docs, target),
            Docs::Uncounted(docs) => reach(docs, target),
        }
    }

    /// `tallies` are those of the documents from `start` on.
    fn add(&mut self, start: DocId, tallies: &mut [Tally], damping: impl Fn(DocId) -> f32) {
        let mut doc = self.reach(start);
        while let Some(tally) = tallies.get_mut((doc - start) as usize) {
            if tally.found & self.bit == 0 {
                let count = if let Docs::Counted(docs) = &self.docs {
                    docs.term_freq() as f32
                } else {
                    1.0
                };
                // Half is for having the word at all, and half is BM25's.
                tally.score +=
                    self.share * 0.5 * (1.0 + count * (K1 + 1.0) / (count + damping(doc)));
                tally.found |= self.bit;
            }
            doc = match &mut self.docs {
                Docs::Counted(docs) => docs.advance(),
                Docs::Uncounted(docs) => docs.advance(),
            };
        }
    }
}

/// The first document from `target` on. A set must not be asked to seek backwards.
fn reach(docs: &mut impl DocSet, target: DocId) -> DocId {
    match docs.doc() {
        doc if doc >= target => doc,
        _ if target == TERMINATED => TERMINATED,
        doc if doc + 1 == target => docs.advance(),
        _ => docs.seek(target),
    }
}

fn overlap(first: &RangeInclusive<Seq>, second: &RangeInclusive<Seq>) -> bool {
    first.start().max(second.start()) <= first.end().min(second.end())
}

fn index_terms(pattern: &Pattern) -> Vec<Term> {
    match pattern {
        Pattern::Stem(keys) => keys.iter().map(|key| Term::from_field_text(STEMS, key)).collect(),
        Pattern::Sequence(words) => {
            words.iter().map(|word| Term::from_field_text(WORDS, word)).collect()
        }
        Pattern::Prefix(_) => Vec::new(),
    }
}

fn query(pattern: &Pattern) -> Box<dyn Query> {
    match pattern {
        Pattern::Sequence(words) if words.len() > 1 => {
            Box::new(PhraseQuery::new(index_terms(pattern)))
        }
        Pattern::Stem(_) | Pattern::Sequence(_) => any_of(index_terms(pattern)),
        Pattern::Prefix(prefix) => {
            let [first, last] = [prefix, &format!("{prefix}{}", char::MAX)]
                .map(|text| Term::from_field_text(WORDS, text));
            Box::new(InvertedIndexRangeQuery::new(Bound::Included(first), Bound::Included(last)))
        }
    }
}

fn any_of(terms: Vec<Term>) -> Box<dyn Query> {
    let query = |term| Box::new(TermQuery::new(term, IndexRecordOption::Basic)) as Box<dyn Query>;
    Box::new(BooleanQuery::union(terms.into_iter().map(query).collect()))
}
