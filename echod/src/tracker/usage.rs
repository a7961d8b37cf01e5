//! Token counts: each message's once, and whatever else the agent's own totals show.

use echo_proto::Usage;
use serde::{Deserialize, Serialize};

use super::Step;
use crate::model::Totals;

/// Input, output, cache read and cache write.
type Counts = [u64; 4];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Spending {
    pub(super) total: Usage,
    last_totals: Option<LastTotals>,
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
    read_at: f64,
}

impl Step<'_, '_> {
    pub(super) fn count_usage(&mut self, message_id: &str, usage: Usage) {
        let (key, latest) = (self.key("usage", message_id), counts(usage));
        let counted = match self.cx.memory.replace(&key, &serde_json::json!(latest).to_string()) {
            None => Counts::default(),
            // The first release kept no figure with the id.
            Some(earlier) => serde_json::from_str(&earlier).unwrap_or(latest),
        };
        let Spending { total, last_totals } = &mut self.session.spending;
        let mut sum = minus(plus(counts(*total), latest), counted);
        // A subagent has a file of its own, which may be read after totals that include it.
        if let Some(last) = last_totals
            && self.origin.agent_id.is_some()
            && self.origin.at < last.read_at
        {
            let explained = each(minus(latest, counted), last.unexplained, u64::min);
            (sum, last.unexplained) = (minus(sum, explained), minus(last.unexplained, explained));
        }
        *total = usage_of(sum);
    }

    pub(super) fn take_totals(&mut self, totals: Totals) {
        let Totals { counted_since, usage, includes_history } = totals;
        // A fork carries on the count of the session that it came from.
        let is_inherited = self.session.is_fork()
            || counted_since.is_some_and(|at| !self.cx.memory.remember(&at.to_be_bytes()));
        let Spending { total, last_totals } = &mut self.session.spending;
        let (theirs, counted) = (counts(usage), counts(*total));
        let ours = match &last_totals {
            Some(last) if last.counted_since == counted_since => {
                minus(plus(last.ours, theirs), last.theirs)
            }
            Some(last) => plus(last.ours, theirs),
            None if includes_history || is_inherited => counted,
            None => theirs,
        };
        let missing = minus(ours, counted);
        let unexplained = last_totals.as_ref().map_or(missing, |it| plus(it.unexplained, missing));
        *total = usage_of(plus(counted, missing));
        *last_totals =
            Some(LastTotals { counted_since, theirs, ours, unexplained, read_at: self.cx.now });
    }
}

fn plus(a: Counts, b: Counts) -> Counts {
    each(a, b, u64::saturating_add)
}

fn minus(a: Counts, b: Counts) -> Counts {
    each(a, b, u64::saturating_sub)
}

fn each(a: Counts, b: Counts, combine: fn(u64, u64) -> u64) -> Counts {
    std::array::from_fn(|kind| combine(a[kind], b[kind]))
}

fn counts(usage: Usage) -> Counts {
    [usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens]
}

fn usage_of(counts: Counts) -> Usage {
    let mut usage = Usage::default();
    [usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens] =
        counts;
    usage
}
