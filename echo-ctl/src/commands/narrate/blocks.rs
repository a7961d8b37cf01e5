//! What the status says is waiting for the listener: open blocks, and hosts that are lost.

use std::collections::HashMap;
use std::time::Instant;

use echo_common::label::Labels;
use echo_common::state::{SHORTEST_OUTAGE, is_cut_off};
use echo_proto::{BlockReason, Event, SessionStatus, Status};

use super::queue::Item;
use crate::narration::{Report, words};

#[derive(Default)]
pub(super) struct Blocks {
    /// By id, those that are open and have been queued.
    open: HashMap<String, Queued>,
    /// Each with when to say so, until that is done.
    lost_hosts: HashMap<String, Option<Instant>>,
}

struct Queued {
    summary: String,
    report: Report,
}

impl Blocks {
    /// Returns what is new. A block that was only guessed at is new again once it is known.
    pub(super) fn update(
        &mut self,
        status: &Status,
        sessions: &[&SessionStatus],
        labels: &Labels,
        now: Instant,
    ) -> Vec<Item> {
        let mut news = Vec::new();
        let mut before = std::mem::take(&mut self.open);
        for &session in sessions {
            for block in session.blocks.iter().filter(|block| waits(block)) {
                let id = block.block_id.clone().unwrap_or_default();
                if let Some(known) = before.remove(&id).filter(|it| it.summary == block.summary) {
                    self.open.insert(id, known);
                // A stale block may have ended, so it waits until its host is back.
                } else if let Some(report) = Report::of(block).filter(|_| !session.stale) {
                    let queued = Queued { summary: block.summary.clone(), report: report.clone() };
                    self.open.insert(id.clone(), queued);
                    let name =
                        words::name(&labels.of(session).to_string(), session.host.as_deref());
                    let session = session.key().into_owned();
                    news.push(Item { session, name, report, at: Some(now), block_id: Some(id) });
                }
            }
        }

        let mut before = std::mem::take(&mut self.lost_hosts);
        for host in status.hosts.iter().filter(|host| host.error.is_some()) {
            if sessions.iter().any(|session| is_cut_off(session, host)) {
                let due = before.remove(&host.name).unwrap_or(Some(now + SHORTEST_OUTAGE));
                self.lost_hosts.insert(host.name.clone(), due);
            }
        }
        news
    }

    pub(super) fn next_due(&self) -> Option<Instant> {
        self.lost_hosts.values().flatten().min().copied()
    }

    /// The hosts that have now been out of reach for long enough.
    pub(super) fn take_due(&mut self, now: Instant) -> impl Iterator<Item = Item> {
        self.lost_hosts.iter_mut().filter_map(move |(host, due)| {
            due.take_if(|due| *due <= now)?;
            Some(Item {
                session: host.clone(),
                name: words::name(host, None),
                report: Report::lost_host(),
                at: Some(now),
                block_id: None,
            })
        })
    }

    /// Whether the item still says what its block asks.
    pub(super) fn is_open(&self, item: &Item) -> bool {
        let queued = item.block_id.as_ref().and_then(|id| self.open.get(id));
        queued.is_some_and(|queued| queued.report == item.report)
    }
}

/// An idle agent's end of turn has been told already.
fn waits(block: &Event) -> bool {
    block.block_reason != Some(BlockReason::IdlePrompt)
}
