//! What the status says is waiting for the listener: open blocks, and hosts that are lost.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use echo_common::label::Labels;
use echo_proto::{BlockReason, Event, SessionState, SessionStatus, Status};

use super::queue::Item;
use crate::narration::{Report, words};

#[derive(Default)]
pub(super) struct Blocks {
    /// By id, those that are open and have been queued.
    open: HashMap<String, Queued>,
    lost_hosts: HashSet<String>,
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

        let is_at_work = |host: &str| {
            let mut theirs = sessions.iter().filter(|it| it.host.as_deref() == Some(host));
            theirs.any(|session| session.stale && session.state != SessionState::Idle)
        };
        let lost =
            status.hosts.iter().filter(|host| host.error.is_some() && is_at_work(&host.name));
        let lost = HashSet::from_iter(lost.map(|host| host.name.clone()));
        news.extend(lost.difference(&self.lost_hosts).map(|host| Item {
            session: host.clone(),
            name: words::name(host, None),
            report: Report::lost_host(),
            at: Some(now),
            block_id: None,
        }));
        self.lost_hosts = lost;
        news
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
