//! The arithmetic in a definition: `2 * size - room`, `trust >= 6`, `after(probe)`.
//!
//! It is text so that a player can read the very rule that the engine applies.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

/// The ids that a definition declares, in its order.
pub struct Names {
    pub meters: Vec<String>,
    pub margins: Vec<String>,
    pub moves: Vec<String>,
}

pub fn index_of(kind: &str, ids: &[String], id: &str) -> Result<usize> {
    ids.iter().position(|known| known == id).with_context(|| format!("there is no {kind} {id}"))
}

#[derive(Debug, Clone, Copy)]
pub enum Quantity {
    Number(i32),
    Meter(usize),
    Margin(usize),
    /// How often the table has made this move.
    Played(usize),
    /// How often the player whose turn it is has.
    Own(usize),
    /// 1 if the latest turn was this move, else 0.
    After(usize),
}

#[derive(Debug)]
struct Term {
    factor: i32,
    quantity: Quantity,
    divisor: i32,
}

/// A sum of terms. It has none until it is linked.
#[derive(Debug, Deserialize)]
#[serde(from = "Value")]
pub struct Formula {
    pub text: String,
    terms: Vec<Term>,
}

impl From<Value> for Formula {
    fn from(value: Value) -> Self {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Self { text, terms: Vec::new() }
    }
}

impl Formula {
    pub fn link(&mut self, names: &Names) -> Result<()> {
        self.terms = parse_sum(&self.text, names).with_context(|| format!("in `{}`", self.text))?;
        Ok(())
    }

    pub fn value(&self, read: &impl Fn(Quantity) -> i32) -> i32 {
        total(&self.terms, read)
    }
}

/// Two sums compared by `>=`, `<=` or `==`. A sum alone means that it is at least 1.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Condition {
    pub text: String,
    left: Vec<Term>,
    holds: fn(&i32, &i32) -> bool,
    right: Vec<Term>,
}

impl From<String> for Condition {
    fn from(text: String) -> Self {
        Self { text, left: Vec::new(), holds: i32::ge, right: Vec::new() }
    }
}

impl Condition {
    pub fn link(&mut self, names: &Names) -> Result<()> {
        let comparisons = [(">=", i32::ge as fn(&_, &_) -> _), ("<=", i32::le), ("==", i32::eq)];
        let ((left, right), holds) = comparisons
            .into_iter()
            .find_map(|(sign, holds)| Some((self.text.split_once(sign)?, holds)))
            .unwrap_or(((&self.text, "1"), i32::ge));
        let parse = |sum| parse_sum(sum, names).with_context(|| format!("in `{}`", self.text));
        (self.left, self.holds, self.right) = (parse(left)?, holds, parse(right)?);
        Ok(())
    }

    pub fn all_hold(conditions: &[Self], read: &impl Fn(Quantity) -> i32) -> bool {
        conditions.iter().all(|it| (it.holds)(&total(&it.left, read), &total(&it.right, read)))
    }
}

fn total(terms: &[Term], read: &impl Fn(Quantity) -> i32) -> i32 {
    terms.iter().map(|term| term.factor * read(term.quantity) / term.divisor).sum()
}

fn parse_sum(text: &str, names: &Names) -> Result<Vec<Term>> {
    let signed = text.replace(' ', "").replace('-', "+-");
    signed.trim_start_matches('+').split('+').map(|term| parse_term(term, names)).collect()
}

/// `-2*size/3`, in which all but the quantity may be left out.
fn parse_term(text: &str, names: &Names) -> Result<Term> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (factor, text) = text.split_once('*').unwrap_or(("1", text));
    let (name, divisor) = text.split_once('/').unwrap_or((text, "1"));
    let (factor, divisor): (i32, i32) = (factor.parse()?, divisor.parse()?);
    ensure!(divisor > 0, "a divisor is at least 1");
    Ok(Term { factor: sign * factor, quantity: parse_quantity(name, names)?, divisor })
}

fn parse_quantity(text: &str, names: &Names) -> Result<Quantity> {
    if let Some((count, id)) = text.strip_suffix(')').and_then(|call| call.split_once('(')) {
        let index = index_of("move", &names.moves, id)?;
        return Ok(match count {
            "played" => Quantity::Played(index),
            "own" => Quantity::Own(index),
            "after" => Quantity::After(index),
            _ => bail!("{count} is not played, own or after"),
        });
    }
    text.parse()
        .map(Quantity::Number)
        .or_else(|_| index_of("margin", &names.margins, text).map(Quantity::Margin))
        .or_else(|_| index_of("meter or margin", &names.meters, text).map(Quantity::Meter))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(text: &str) -> Result<bool> {
        let names =
            Names { meters: vec!["air".into()], margins: vec![], moves: vec!["dive".into()] };
        let mut condition = Condition::from(text.to_owned());
        condition.link(&names)?;
        Ok(Condition::all_hold(&[condition], &|quantity| match quantity {
            Quantity::Number(number) => number,
            Quantity::Meter(_) => 7,
            Quantity::Played(_) => 2,
            _ => 0,
        }))
    }

    #[test]
    fn a_division_drops_its_remainder_whatever_the_sign() {
        for text in ["air / 2 == 3", "-air / 2 == -3", "10 - 2 * air / 3 + played(dive) == 8"] {
            assert!(holds(text).unwrap(), "{text}");
        }
    }

    #[test]
    fn a_sum_alone_asks_for_at_least_one() {
        assert!(holds("after(dive) + played(dive)").unwrap());
        assert!(!holds("after(dive)").unwrap());
    }

    #[test]
    fn what_cannot_be_read_is_refused() {
        for text in ["ice >= 1", "air > 1", "air / 0", "own(swim)", "last(dive)", "air +", ""] {
            assert!(holds(text).is_err(), "{text}");
        }
    }
}
