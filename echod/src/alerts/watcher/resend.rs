//! What the previous daemon raised, but did not get to deliver.

use anyhow::Result;
use echo_common::Time;
use echo_proto::{Event, EventType, SessionStatus, Source};

use super::{Watcher, events};
use crate::alerts::channels::Queues;
use crate::alerts::notification::{Action, Notification};
use crate::alerts::planner::{self, MAX_AGE_AFTER_RESTART};
use crate::alerts::subject::LiveSessions;
use crate::alerts::unsent::Unsent;
use crate::journal::Selection;

impl Watcher {
    /// Sends what the previous daemon raised but did not deliver, unless it is out of date. An alert
    /// for muted blocks is left until one of them is no longer muted.
    pub(super) async fn send_again(
        &mut self,
        sessions: &[SessionStatus],
        queues: &Queues,
    ) -> Result<()> {
        if self.left_unsent.is_empty() {
            return Ok(());
        }
        let live = LiveSessions::new(sessions);
        let channels = queues.channels();
        for unsent in self.left_unsent.clone() {
            let subjects = unsent.subjects(&self.current_events(&unsent, sessions).await?, &live);
            let (muted, heard): (Vec<_>, Vec<_>) = subjects.into_iter().partition(|it| it.is_muted);
            if heard.is_empty() && !muted.is_empty() {
                continue;
            }
            self.left_unsent.retain(|left| left.id != unsent.id);
            let (wanted, dropped): (Vec<_>, Vec<_>) =
                unsent.channels.iter().partition(|it| !heard.is_empty() && channels.contains(it));
            dropped.into_iter().for_each(|channel| self.note_delivered(unsent.id, channel));
            if !wanted.is_empty() {
                let left_out = Vec::from_iter(muted.iter().map(|block| block.event.seq));
                self.planner.note_left_out(unsent.id, &left_out);
                queues.send(vec![Notification::about(Action::Raise, unsent.id, heard)], &wanted);
            }
        }
        Ok(())
    }

    /// Its blocks that are still open, and its errors and finished turns that are still wanted.
    async fn current_events(
        &self,
        unsent: &Unsent,
        sessions: &[SessionStatus],
    ) -> Result<Vec<Event>> {
        let blocks = sessions.iter().flat_map(|session| &session.blocks);
        let blocks = blocks.filter(|block| self.planner.alert_for(block.seq) == Some(unsent.id));
        let mut current: Vec<_> = blocks.cloned().collect();
        let is_muted =
            |it: &Event| it.session_key().is_some_and(|key| self.setup.daemon.is_muted(&key));
        for seq in unsent.seqs() {
            let page = self.feed.page(seq.saturating_sub(1), seq, &Selection::default()).await?;
            current.extend(events(&page).filter(|it| is_recent_one_shot(it) && !is_muted(it)));
        }
        Ok(current)
    }
}

fn is_recent_one_shot(event: &Event) -> bool {
    // A protocol agent's clock may be wrong.
    let is_recent = event.source == Source::Protocol
        || planner::time_of(event) >= Time::now() - MAX_AGE_AFTER_RESTART;
    is_recent && event.kind != EventType::AgentBlocked
}
