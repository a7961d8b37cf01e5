//! Cost: the agent's own figure where it gives one, and an estimate for the tokens that none covers.
//!
//! An agent may give its figure long after the tokens, as late as its exit. That figure then takes
//! the place of the estimate, and is shared out among the same days.

use std::ops::AddAssign;

use echo_common::prices::{Prices, plain_name};
use echo_proto::Usage;
use serde::{Deserialize, Serialize};

/// A cost, or the sum of several.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Cost {
    /// What can be told, in dollars. `None` if nothing can.
    pub(crate) known: Option<f64>,
    pub(crate) is_estimate: bool,
    /// Some of the tokens have no price.
    pub(crate) is_incomplete: bool,
}

/// Tokens, as prices tell them apart.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub(crate) usage: Usage,
    /// How many of the cache writes are kept for an hour.
    pub(crate) long_writes: u64,
}

impl Tokens {
    /// From counts whose input includes the cached tokens.
    pub(crate) fn from_gross([input, output, cache_read, cache_write]: [u64; 4]) -> Self {
        let input = input.saturating_sub(cache_read).saturating_sub(cache_write);
        Self::from_net([input, output, cache_read, cache_write])
    }

    pub(crate) fn from_net(counts: [u64; 4]) -> Self {
        let mut it = Usage::default();
        [it.input_tokens, it.output_tokens, it.cache_read_tokens, it.cache_write_tokens] = counts;
        Self { usage: it, long_writes: 0 }
    }
}

/// One session's spending, kept apart by a key such as the day.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Spending<K>(Vec<Entry<K>>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Entry<K> {
    key: K,
    model: Option<String>,
    tokens: Tokens,
    basis: Basis,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Basis {
    /// The agent's next figure will cover it.
    Pending,
    /// No figure will, as its run has ended.
    Estimated,
    Reported(f64),
}

impl<K: Copy + PartialEq> Spending<K> {
    /// Takes what one `usage` event says.
    pub(crate) fn add(&mut self, key: K, model: Option<&str>, tokens: Tokens, cost: Option<f64>) {
        if token_sum(tokens.usage) > 0 {
            self.merge(key, model, tokens, Basis::Pending);
        }
        let Some(cost) = cost else { return };
        let covered = self.take_covered_by(model);
        let total: f64 = covered.iter().map(|entry| weight(entry.tokens.usage)).sum();
        if covered.is_empty() {
            self.merge(key, model, tokens, Basis::Reported(cost));
        }
        for Entry { key, model, tokens, .. } in covered {
            let share = Basis::Reported(cost * (weight(tokens.usage) / total));
            self.merge(key, model.as_deref(), tokens, share);
        }
    }

    /// The agent has started anew, and its next figure leaves out what came before.
    pub(crate) fn begin_run(&mut self) {
        let pending = Vec::from_iter(self.0.extract_if(.., |it| it.basis == Basis::Pending));
        for Entry { key, model, tokens, .. } in pending {
            self.merge(key, model.as_deref(), tokens, Basis::Estimated);
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Each with its key and its model.
    pub(crate) fn costs(&self, prices: &Prices) -> impl Iterator<Item = (K, Option<&str>, Cost)> {
        self.0.iter().map(move |entry| {
            let cost = match entry.basis {
                Basis::Reported(cost) => Cost { known: Some(cost), ..Cost::default() },
                Basis::Pending | Basis::Estimated => {
                    let Tokens { usage, long_writes } = entry.tokens;
                    let known =
                        entry.model.as_ref().and_then(|it| prices.estimate(it, usage, long_writes));
                    Cost { known, is_estimate: known.is_some(), is_incomplete: known.is_none() }
                }
            };
            (entry.key, entry.model.as_deref(), cost)
        })
    }

    /// Totals may spell a model otherwise than messages do. A figure for one that has no tokens is
    /// therefore taken to be for all that are pending.
    fn take_covered_by(&mut self, model: Option<&str>) -> Vec<Entry<K>> {
        let name = model.map(plain_name);
        let is_its = |entry: &Entry<K>| entry.model.as_deref().map(plain_name) == name;
        let is_for_all = model.is_none() || !self.0.iter().any(is_its);
        let is_covered = |entry: &mut Entry<K>| {
            entry.basis == Basis::Pending && (is_for_all || entry.model.is_none() || is_its(entry))
        };
        self.0.extract_if(.., is_covered).collect()
    }

    fn merge(&mut self, key: K, model: Option<&str>, tokens: Tokens, basis: Basis) {
        let is_alike = |entry: &&mut Entry<K>| {
            let kind = std::mem::discriminant;
            entry.key == key
                && kind(&entry.basis) == kind(&basis)
                && entry.model.as_deref() == model
        };
        match self.0.iter_mut().rev().find(is_alike) {
            None => self.0.push(Entry { key, model: model.map(Into::into), tokens, basis }),
            Some(entry) => {
                add_tokens(&mut entry.tokens.usage, tokens.usage);
                entry.tokens.long_writes =
                    entry.tokens.long_writes.saturating_add(tokens.long_writes);
                if let (Basis::Reported(sum), Basis::Reported(cost)) = (&mut entry.basis, basis) {
                    *sum = (*sum + cost).min(f64::MAX);
                }
            }
        }
    }
}

impl Cost {
    /// `None` unless all of it can be told.
    pub(crate) fn whole(self) -> Option<f64> {
        self.known.filter(|_| !self.is_incomplete)
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.known = self.known.into_iter().chain(other.known).reduce(|a, b| (a + b).min(f64::MAX));
        self.is_estimate |= other.is_estimate;
        self.is_incomplete |= other.is_incomplete;
    }
}

pub(crate) fn add_tokens(sum: &mut Usage, more: Usage) {
    sum.input_tokens = sum.input_tokens.saturating_add(more.input_tokens);
    sum.output_tokens = sum.output_tokens.saturating_add(more.output_tokens);
    sum.cache_read_tokens = sum.cache_read_tokens.saturating_add(more.cache_read_tokens);
    sum.cache_write_tokens = sum.cache_write_tokens.saturating_add(more.cache_write_tokens);
}

fn counts(it: Usage) -> [u64; 4] {
    [it.input_tokens, it.output_tokens, it.cache_read_tokens, it.cache_write_tokens]
}

pub(crate) fn token_sum(tokens: Usage) -> u64 {
    counts(tokens).into_iter().fold(0, u64::saturating_add)
}

/// For sharing a figure out: the usual ratio of the four prices, which holds for any model.
fn weight(tokens: Usage) -> f64 {
    counts(tokens).into_iter().zip([1.0, 5.0, 0.1, 1.25]).map(|(n, price)| n as f64 * price).sum()
}

#[cfg(test)]
mod tests {
    use echo_common::config::Config;

    use super::*;

    /// Each step is a day, a model, millions of input tokens and the agent's figure. A day of 0
    /// begins a new run. Gives the cost of days 1 and 2.
    fn days(steps: &[(u8, &str, u64, Option<f64>)]) -> [Cost; 2] {
        let mut spending = Spending::default();
        for &(day, model, millions, cost) in steps {
            let mut tokens = Tokens::default();
            tokens.usage.input_tokens = millions * 1_000_000;
            match day {
                0 => spending.begin_run(),
                _ => spending.add(day, Some(model), tokens, cost),
            }
        }
        let prices = Config::parse("prices.a.input = 1\nprices.b.input = 10").unwrap().prices;
        let mut days = [Cost::default(); 2];
        spending.costs(&prices).for_each(|(day, _, cost)| days[usize::from(day) - 1] += cost);
        days
    }

    fn reported(dollars: f64) -> Cost {
        Cost { known: Some(dollars), ..Cost::default() }
    }

    fn estimated(dollars: f64) -> Cost {
        Cost { is_estimate: true, ..reported(dollars) }
    }

    #[test]
    fn the_agents_figure_replaces_the_estimate_on_the_days_of_the_tokens() {
        let spent = [(1, "a", 3, None), (2, "a", 1, None)];
        assert_eq!(days(&spent), [estimated(3.0), estimated(1.0)]);
        for spelling in ["a", "a[1m]", "an alias"] {
            let steps = [&spent[..], &[(2, spelling, 0, Some(8.0))]].concat();
            assert_eq!(days(&steps), [reported(6.0), reported(2.0)], "{spelling}");
        }
    }

    #[test]
    fn a_figure_covers_no_other_model_no_earlier_run_and_no_later_token() {
        let figure = (2, "a", 1, Some(5.0));
        assert_eq!(days(&[(1, "b", 1, None), figure]), [estimated(10.0), reported(5.0)]);
        let two_runs = [(1, "a", 2, None), (0, "", 0, None), figure];
        assert_eq!(days(&two_runs), [estimated(2.0), reported(5.0)]);
        assert_eq!(days(&[figure, (2, "a", 1, None)])[1], estimated(6.0));
    }

    #[test]
    fn an_unknown_model_leaves_the_cost_unknown_until_the_agent_gives_it() {
        let [mixed, unknown] = days(&[(1, "a", 1, None), (1, "new", 1, None), (2, "new", 1, None)]);
        assert_eq!((mixed.known, mixed.whole(), unknown.known), (Some(1.0), None, None));
        assert_eq!(days(&[(1, "new", 1, None), (1, "new", 0, Some(2.0))])[0], reported(2.0));
    }
}
