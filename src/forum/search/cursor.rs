//! Where a page of hits ended. It holds all that the next page needs, on any server, so that no hit
//! comes twice however the forum changes meanwhile.

use std::fmt;

use super::ranking::Rank;
use super::scan::Statistics;
use crate::limits::CAREFUL_HITS;
use crate::protocol::Seq;

#[derive(Debug, Clone, Default)]
pub struct Cursor {
    pub by_age: bool,
    /// What was written after the first page is on no later one.
    pub through: Seq,
    pub statistics: Statistics,
    /// The first hits, whose order can change, are listed.
    pub shown: Vec<Seq>,
    /// Past those, a hit's rank depends only on itself and the statistics.
    pub below: Option<Rank>,
}

impl Cursor {
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = |list: &str| -> Option<Vec<u64>> {
            let number =
                |digits| u64::from_str_radix(digits, 16).ok().filter(|&number| number < 1 << 62);
            list.split_terminator('.').map(number).collect()
        };
        let lists: Vec<_> =
            text.strip_prefix('s')?.split('_').map(numbers).collect::<Option<_>>()?;
        let [head, rarities, shown, below] = <[_; 4]>::try_from(lists).ok()?;
        let [by_age, through, mean_length] = head[..] else { return None };
        let below = match below[..] {
            [] => None,
            [score, seq] => Some((score.try_into().ok()?, seq as Seq)),
            _ => return None,
        };
        (shown.len() <= CAREFUL_HITS).then(|| Self {
            by_age: by_age != 0,
            through: through as Seq,
            statistics: Statistics { mean_length, rarities },
            shown: shown.into_iter().map(|seq| seq as Seq).collect(),
            below,
        })
    }

    /// Whether the next hit is one of the first, which are chosen with care.
    pub fn is_among_first(&self) -> bool {
        !self.by_age && self.below.is_none() && self.shown.len() < CAREFUL_HITS
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let lists = [
            vec![self.by_age.into(), self.through as u64, self.statistics.mean_length],
            self.statistics.rarities.clone(),
            self.shown.iter().map(|&seq| seq as u64).collect(),
            self.below.iter().flat_map(|&(score, seq)| [score.into(), seq as u64]).collect(),
        ];
        let spelt = lists.map(|list| {
            list.iter().map(|number| format!("{number:x}")).collect::<Vec<_>>().join(".")
        });
        write!(formatter, "s{}", spelt.join("_"))
    }
}
