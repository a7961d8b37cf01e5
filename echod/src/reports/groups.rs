//! The rows of the stats: which one an event or a stretch of time counts towards.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use compact_str::CompactString;
use echo_common::Time;
use echo_common::host::LOCAL;
use echo_common::reports::{Group, Totals};
use echo_proto::Usage;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::model::cost::{Cost, add_tokens, token_sum};

const UNKNOWN: &str = "unknown";
/// A longer wait is the work of a wrong clock, and would make a row of each of its days.
const LONGEST_STRETCH: Duration = Duration::from_hours(366 * 24);

#[derive(Debug, Clone, Copy, PartialEq, strum::EnumString, strum::Display, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Grouping {
    Day,
    Project,
    Agent,
    Model,
    Host,
}

/// Whose tokens or time something is.
#[derive(Debug, Default)]
pub(super) struct Owner {
    pub(super) host: Option<CompactString>,
    pub(super) project: Option<CompactString>,
    pub(super) agent: CompactString,
    pub(super) model: Option<CompactString>,
}

#[derive(Debug, Default)]
pub(super) struct Sums {
    pub(super) tokens: Usage,
    pub(super) cost: Cost,
    pub(super) blocks: u64,
    pub(super) blocked: Duration,
    pub(super) unseen: Duration,
}

pub(super) struct Groups {
    by: Grouping,
    zone: TimeZone,
    since: Option<Time>,
    rows: Vec<(String, Sums)>,
    by_name: HashMap<String, usize>,
    /// The day last asked for, since the next question is nearly always the same.
    day: (Range<Time>, usize),
}

impl Groups {
    pub(super) fn new(by: Grouping, zone: TimeZone, since: Option<Time>) -> Self {
        let day = (Time::EPOCH..Time::EPOCH, 0);
        Self { by, zone, since, rows: Vec::new(), by_name: HashMap::new(), day }
    }

    pub(super) fn covers(&self, time: Time) -> bool {
        self.since.is_none_or(|since| time >= since)
    }

    /// `None` for a time before the period.
    pub(super) fn row_of(&mut self, owner: &Owner, time: Time) -> Option<usize> {
        let name = match self.by {
            _ if !self.covers(time) => return None,
            Grouping::Day => return Some(self.day_of(time).1),
            Grouping::Project => owner.project.as_deref(),
            Grouping::Agent => Some(&*owner.agent),
            Grouping::Model => owner.model.as_deref(),
            Grouping::Host => Some(owner.host.as_deref().unwrap_or(LOCAL)),
        };
        Some(self.named(name.unwrap_or(UNKNOWN)))
    }

    pub(super) fn sums(&mut self, row: usize) -> &mut Sums {
        &mut self.rows[row].1
    }

    /// Adds the part of `stretch` that is in the period to a sum. One that passes midnight is split.
    pub(super) fn add_time(
        &mut self,
        owner: &Owner,
        stretch: Range<Time>,
        sum: fn(&mut Sums) -> &mut Duration,
    ) {
        let earliest = self.since.unwrap_or(Time::EPOCH).max(stretch.end - LONGEST_STRETCH);
        let mut from = stretch.start.max(earliest);
        while from < stretch.end {
            let midnight = (self.by == Grouping::Day).then(|| self.day_of(from).0.end);
            let to = midnight.filter(|&it| it > from).map_or(stretch.end, |it| it.min(stretch.end));
            if let Some(row) = self.row_of(owner, from) {
                let sum = sum(self.sums(row));
                *sum = sum.saturating_add(to.since(from));
            }
            from = to;
        }
    }

    /// The total, and the rows.
    pub(super) fn finish(mut self) -> (Totals, Vec<Group>) {
        self.rows.sort_by(|(a, _), (b, _)| a.cmp(b));
        if self.by != Grouping::Day {
            let size = |sums: &Sums| (sums.cost.known.unwrap_or(0.0), token_sum(sums.tokens));
            self.rows.sort_by(|(_, a), (_, b)| {
                size(b).0.total_cmp(&size(a).0).then(size(b).1.cmp(&size(a).1))
            });
        }
        let mut total = Sums::default();
        for (_, sums) in &self.rows {
            add_tokens(&mut total.tokens, sums.tokens);
            total.cost += sums.cost;
            total.blocks += sums.blocks;
            total.blocked = total.blocked.saturating_add(sums.blocked);
            total.unseen = total.unseen.saturating_add(sums.unseen);
        }
        let groups =
            self.rows.into_iter().map(|(name, sums)| Group { name, totals: sums.totals() });
        let is_empty = |it: &Totals| {
            it.tokens == Usage::default()
                && it.cost_usd == Some(0.0)
                && it.blocks + it.blocked_ms + it.unseen_ms == 0
        };
        (total.totals(), groups.filter(|group| !is_empty(&group.totals)).collect())
    }

    fn day_of(&mut self, time: Time) -> (Range<Time>, usize) {
        if !self.day.0.contains(&time) {
            let date = self.zone.to_datetime(Timestamp::from(time)).date();
            let start = |date: jiff::civil::Date| {
                self.zone.to_timestamp(date.into()).map_or(time, Time::from)
            };
            let span = start(date)..date.tomorrow().map_or(time, start);
            self.day = (span, self.named(&date.to_string()));
        }
        self.day.clone()
    }

    fn named(&mut self, name: &str) -> usize {
        if let Some(&row) = self.by_name.get(name) {
            return row;
        }
        self.by_name.insert(name.into(), self.rows.len());
        self.rows.push((name.into(), Sums::default()));
        self.rows.len() - 1
    }
}

impl Sums {
    fn totals(&self) -> Totals {
        let Cost { known, is_estimate, is_incomplete } = self.cost;
        Totals {
            tokens: self.tokens,
            cost_usd: (!is_incomplete).then_some(known.unwrap_or(0.0)),
            partial_cost_usd: known.filter(|_| is_incomplete),
            cost_estimated: is_estimate,
            blocks: self.blocks,
            blocked_ms: milliseconds(self.blocked),
            unseen_ms: milliseconds(self.unseen),
        }
    }
}

/// At most 2^53, so that any JSON reader takes it, and a few can be added.
pub(super) fn milliseconds(duration: Duration) -> u64 {
    ((duration.as_secs_f64() * 1000.0).round() as u64).min(1 << 53)
}
