//! Puts a search's matches in order.
//!
//! The first hits are chosen with care: by their words, by their meaning, and by what stands next to
//! them. All later ones follow by their words alone.

use std::collections::{BTreeMap, HashSet};

use super::meaning::Closeness;
use super::scan::{Collector, Scan, Tally};
use super::terms::Found;
use crate::engine::view::Reader;
use crate::error::Result;
use crate::limits::{CAREFUL_HITS, CONTEXT_HITS};
use crate::protocol::Seq;

/// Texts that have nothing to do with each other are seldom this close.
const UNRELATED: f32 = 0.3;

/// What the record that is closest in meaning gains. To have all the words gains 2 or so.
const MEANING_WEIGHT: f32 = 1.0 / 3.0;

/// An answer seldom repeats its question. So a record gains this much of what a neighbour has and it
/// lacks, which leaves a thread that says one thing many times no better off.
const CONTEXT_WEIGHT: f32 = 0.5;

/// Sorts by score, and of equals puts the newest first. A positive float's bits sort as it does.
pub type Rank = (u32, Seq);

#[derive(Debug, Clone, Copy, Default)]
struct Candidate {
    tally: Tally,
    /// How much closer to the query it is than an unrelated text.
    nearness: f32,
}

/// The highest of all that it is offered.
struct Best {
    count: usize,
    /// Nothing at or below it can be among them any more.
    floor: Rank,
    kept: Vec<(Rank, Candidate)>,
}

impl Best {
    fn new(count: usize) -> Self {
        Self { count, floor: (0, 0), kept: Vec::new() }
    }

    fn offer(&mut self, rank: Rank, candidate: Candidate) {
        if rank > self.floor {
            self.kept.push((rank, candidate));
        }
        if self.kept.len() > 2 * self.count {
            self.floor =
                self.kept.select_nth_unstable_by_key(self.count, |it| std::cmp::Reverse(it.0)).1.0;
            self.kept.truncate(self.count);
        }
    }

    fn into_sorted(mut self) -> Vec<(Rank, Candidate)> {
        self.kept.sort_unstable_by_key(|it| std::cmp::Reverse(it.0));
        self.kept.truncate(self.count);
        self.kept
    }
}

struct Gathering<'a> {
    by_words: Best,
    by_meaning: Best,
    closeness: Option<&'a Closeness<'a>>,
    by_age: bool,
    below: Rank,
}

impl Collector for Gathering<'_> {
    fn takes_all(&self) -> bool {
        self.closeness.is_some()
    }

    fn wants(&self, score: f32) -> bool {
        self.by_age
            || self.takes_all()
            || (self.by_words.floor.0..=self.below.0).contains(&score.to_bits())
    }

    fn take(&mut self, seq: Seq, tally: Option<Tally>) {
        let nearness =
            self.closeness.map_or(0.0, |closeness| (closeness.to(seq) - UNRELATED).max(0.0));
        let candidate = Candidate { tally: tally.unwrap_or_default(), nearness };
        let rank = (if self.by_age { 0 } else { candidate.tally.score.to_bits() }, seq);
        if tally.is_some() && rank < self.below {
            self.by_words.offer(rank, candidate);
        }
        if nearness > 0.0 {
            self.by_meaning.offer((nearness.to_bits(), seq), candidate);
        }
    }
}

/// What a scan is to gather.
#[derive(Clone, Copy)]
pub struct Demand {
    pub count: usize,
    pub by_age: bool,
    /// Where an earlier page ended.
    pub below: Option<Rank>,
}

#[derive(Default)]
pub struct Ranking {
    /// The best matches by their words alone, or the newest.
    pub plain: Vec<Rank>,
    /// Those that may be among the first hits.
    candidates: BTreeMap<Seq, Candidate>,
    /// The best nearness of any record.
    nearest: f32,
}

impl Ranking {
    pub fn of(scan: &Scan, closeness: Option<&Closeness>, demand: Demand) -> tantivy::Result<Self> {
        let (by_words, by_meaning) = gather(scan, closeness, None, demand)?;
        let plain = by_words.iter().map(|it| it.0).collect();
        let nearest = by_meaning.first().map_or(0.0, |it| it.1.nearness);
        let best = by_words.into_iter().take(CAREFUL_HITS).chain(by_meaning);
        Ok(Self {
            plain,
            candidates: best.map(|((_, seq), candidate)| (seq, candidate)).collect(),
            nearest,
        })
    }

    /// The best few, which lend to their neighbours.
    pub fn lenders(&self) -> Vec<Seq> {
        self.sorted(|_, candidate| self.score(candidate)).take(CONTEXT_HITS).collect()
    }

    /// The first hits. `neighbours` are pairs of a lender and a record next to it, which is still
    /// a hit only if it matches by itself.
    pub fn careful(
        &mut self,
        scan: &Scan,
        closeness: Option<&Closeness>,
        neighbours: &[(Seq, Seq)],
    ) -> tantivy::Result<Vec<Seq>> {
        let unseen: HashSet<_> = neighbours
            .iter()
            .map(|pair| pair.1)
            .filter(|seq| !self.candidates.contains_key(seq))
            .collect();
        if !unseen.is_empty() {
            let demand = Demand { count: unseen.len(), by_age: false, below: None };
            let (by_words, by_meaning) =
                gather(scan, closeness, Some(&Vec::from_iter(unseen)), demand)?;
            self.candidates.extend(
                by_words
                    .into_iter()
                    .chain(by_meaning)
                    .map(|((_, seq), candidate)| (seq, candidate)),
            );
        }
        let mut lent = BTreeMap::<Seq, (Found, f32)>::new();
        for (lender, neighbour) in neighbours {
            let (lender, (found, meaning)) =
                (&self.candidates[lender], lent.entry(*neighbour).or_default());
            (*found, *meaning) = (*found | lender.tally.found, meaning.max(self.meaning(lender)));
        }
        let in_context = |seq, own: &Candidate| {
            let (found, meaning) = lent.get(&seq).copied().unwrap_or_default();
            let lacking = scan.statistics.share(found & !own.tally.found)
                + (meaning - self.meaning(own)).max(0.0);
            self.score(own) + CONTEXT_WEIGHT * lacking
        };
        Ok(self.sorted(in_context).collect())
    }

    fn score(&self, candidate: &Candidate) -> f32 {
        candidate.tally.score + self.meaning(candidate)
    }

    fn meaning(&self, candidate: &Candidate) -> f32 {
        if self.nearest > 0.0 { MEANING_WEIGHT * candidate.nearness / self.nearest } else { 0.0 }
    }

    fn sorted(&self, score: impl Fn(Seq, &Candidate) -> f32) -> impl Iterator<Item = Seq> {
        let mut ranks: Vec<Rank> =
            self.candidates.iter().map(|(&seq, it)| (score(seq, it).to_bits(), seq)).collect();
        ranks.sort_unstable();
        ranks.into_iter().rev().map(|rank| rank.1)
    }
}

type Ranked = Vec<(Rank, Candidate)>;

/// The best by words, and the best by meaning.
fn gather(
    scan: &Scan,
    closeness: Option<&Closeness>,
    only: Option<&[Seq]>,
    Demand { count, by_age, below }: Demand,
) -> tantivy::Result<(Ranked, Ranked)> {
    let (by_words, by_meaning) = (Best::new(count), Best::new(CAREFUL_HITS));
    let mut gathering = Gathering {
        by_words,
        by_meaning,
        closeness,
        by_age,
        below: below.unwrap_or((u32::MAX, 0)),
    };
    scan.run(only, &mut gathering)?;
    Ok((gathering.by_words.into_sorted(), gathering.by_meaning.into_sorted()))
}

/// Each of these records, with the two before and the two after it in its thread or among its agent's memories.
pub async fn neighbours(seqs: &[Seq], reader: &mut Reader) -> Result<Vec<(Seq, Seq)>> {
    Ok(sqlx::query_as(include_str!("neighbours.sql")).bind(seqs).fetch_all(&mut *reader.db).await?)
}
