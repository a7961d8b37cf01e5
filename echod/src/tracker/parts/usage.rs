//! Token counts: each message's once, and whatever else the agent's own totals show.

use std::collections::BTreeMap;
use std::ops::{Add, Sub};

use echo_common::Time;
use echo_proto::Usage;
use serde::{Deserialize, Serialize};

use crate::model::{ModelTotal, Totals, digest};

/// The tokens of any further model are counted under no model.
const MAX_MODELS: usize = 16;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct TokenUsage {
    total: Usage,
    /// The sum of the increments so far. The first release made none: see [`Self::carry_over`].
    reported: Counts,
    reported_by_model: BTreeMap<String, Counts>,
    last_totals: Option<LastTotals>,
    /// The first release kept its last few figures here, each with the digest of its message's id.
    #[serde(rename = "recent", skip_serializing_if = "Vec::is_empty")]
    old_figures: Vec<(u64, Counts)>,
}

/// The agent's latest totals, and what was made of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct LastTotals {
    counted_since: Option<u64>,
    theirs: Counts,
    /// The same, less what was spent before Echo was looking.
    ours: Counts,
    /// How much of that no message has accounted for.
    unexplained: Counts,
    read_at: Time,
    #[serde(default)]
    cost_by_model: BTreeMap<String, f64>,
}

/// What one `usage` event says.
pub(in crate::tracker) struct Increment {
    pub(in crate::tracker) model: Option<String>,
    pub(in crate::tracker) tokens: Counts,
    pub(in crate::tracker) cost_usd: Option<f64>,
}

impl TokenUsage {
    pub(in crate::tracker) fn total(&self) -> Usage {
        self.total
    }

    /// What the first release counted for this message, if it still knew.
    pub(in crate::tracker) fn old_figure(&self, message_id: &str) -> Option<Counts> {
        let key = digest::of([message_id]);
        self.old_figures.iter().find(|(known, _)| *known == key).map(|&(_, counts)| counts)
    }

    /// What the first release counted. It is of no known model.
    pub(in crate::tracker) fn carry_over(&mut self) -> Increment {
        self.report(None, self.unreported(), None)
    }

    /// Replaces a message's `earlier` figure. A subagent's message comes with its time, since its
    /// file may be read after totals that include it.
    pub(in crate::tracker) fn count_message(
        &mut self,
        earlier: Counts,
        latest: Counts,
        model: Option<&str>,
        by_subagent_at: Option<Time>,
    ) -> Increment {
        let mut total = Counts::from(self.total) + latest - earlier;
        if let Some(last) = &mut self.last_totals
            && by_subagent_at.is_some_and(|at| at < last.read_at)
        {
            let explained = (latest - earlier).min_each(last.unexplained);
            total = total - explained;
            last.unexplained = last.unexplained - explained;
        }
        self.total = total.into();
        self.report(model, self.unreported(), None)
    }

    /// `is_inherited` if the count carries on from another session's.
    pub(in crate::tracker) fn count_totals(
        &mut self,
        totals: &Totals,
        is_inherited: bool,
        now: Time,
    ) -> Vec<Increment> {
        let Totals { counted_since, ref models, includes_history } = *totals;
        let theirs = models.iter().fold(Counts::default(), |sum, model| sum + model.usage.into());
        let costs = models.iter().filter_map(|it| Some((it.model.clone(), it.cost_usd?)));
        let cost_by_model: BTreeMap<_, _> = costs.take(MAX_MODELS).collect();
        let counted = Counts::from(self.total);
        let last = self.last_totals.take();
        // What Echo has seen spent by now, and the costs that are not new to it.
        let (ours, earlier_costs) = match &last {
            Some(last) if last.counted_since == counted_since => {
                (last.ours + theirs - last.theirs, &last.cost_by_model)
            }
            Some(last) => (last.ours + theirs, &BTreeMap::new()),
            None if includes_history || is_inherited => (counted, &cost_by_model),
            None => (theirs, &BTreeMap::new()),
        };
        let missing = ours - counted;
        self.total = (counted + missing).into();
        let increments = self.share_out(models, |model| {
            let earlier = earlier_costs.get(model).unwrap_or(&0.0);
            Some(cost_by_model.get(model)? - earlier).filter(|&cost| cost > 0.0)
        });
        let unexplained = last.map(|last| last.unexplained).unwrap_or_default() + missing;
        self.last_totals = Some(LastTotals {
            counted_since,
            theirs,
            ours,
            unexplained,
            read_at: now,
            cost_by_model,
        });
        increments
    }

    /// Gives each model the unreported tokens by which its total exceeds its messages'. The smallest
    /// excess goes first: a total that includes history would take everything.
    fn share_out(
        &mut self,
        models: &[ModelTotal],
        new_cost: impl Fn(&str) -> Option<f64>,
    ) -> Vec<Increment> {
        let excess = |total: &ModelTotal| {
            let reported = self.reported_by_model.get(&total.model).copied().unwrap_or_default();
            Counts::from(total.usage) - reported
        };
        let mut shares: Vec<_> = models.iter().map(|it| (it.model.as_str(), excess(it))).collect();
        shares.truncate(MAX_MODELS);
        shares.sort_by_key(|(_, excess)| excess.sum());
        let mut increments = Vec::new();
        for (model, excess) in shares {
            let tokens = excess.min_each(self.unreported());
            increments.push(self.report(Some(model), tokens, new_cost(model)));
        }
        increments.push(self.report(None, self.unreported(), None));
        increments
    }

    fn unreported(&self) -> Counts {
        Counts::from(self.total) - self.reported
    }

    fn report(&mut self, model: Option<&str>, tokens: Counts, cost_usd: Option<f64>) -> Increment {
        self.reported = self.reported + tokens;
        let by_model = &mut self.reported_by_model;
        if let Some(model) = model
            && (by_model.len() < MAX_MODELS || by_model.contains_key(model))
        {
            let reported = by_model.entry(model.into()).or_default();
            *reported = *reported + tokens;
        }
        Increment { model: model.map(Into::into), tokens, cost_usd }
    }
}

/// Input, output, cache read and cache write. Its arithmetic saturates.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(in crate::tracker) struct Counts([u64; 4]);

impl Counts {
    pub(in crate::tracker) fn sum(self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }

    fn min_each(self, other: Self) -> Self {
        self.combine(other, u64::min)
    }

    fn combine(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|kind| combine(self.0[kind], other.0[kind])))
    }
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl Sub for Counts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}

impl From<Usage> for Counts {
    fn from(it: Usage) -> Self {
        Self([it.input_tokens, it.output_tokens, it.cache_read_tokens, it.cache_write_tokens])
    }
}

impl From<Counts> for Usage {
    fn from(Counts(counts): Counts) -> Self {
        let mut it = Self::default();
        [it.input_tokens, it.output_tokens, it.cache_read_tokens, it.cache_write_tokens] = counts;
        it
    }
}
