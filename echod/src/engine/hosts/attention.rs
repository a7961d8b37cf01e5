//! Seeing and muting another machine's sessions.

use anyhow::Result;
use echo_common::Time;
use echo_proto::{Event, EventType, Source};

use crate::engine::Engine;
use crate::engine::transaction::Transaction;
use crate::model::{FarAttention, FarSession, wording};

impl Engine {
    /// The user has read it as it was at the event `through`. Returns whether that covers the end
    /// of a turn that was unseen.
    pub(crate) fn mark_far_seen(&self, key: &str, through: u64) -> Result<bool> {
        self.transact(|transaction| {
            let found = transaction.hosts.find(transaction.commit.sessions(), key)?;
            let Some(mut session) = found else { return Ok(false) };
            let is_news = session.is_unseen() && through >= session.attention.turn_ended;
            session.attention.is_seen |= is_news;
            session.status.seen_at = Some(transaction.now.unix());
            transaction.save_far(session)?;
            Ok(is_news)
        })
    }

    /// Stores the `session_seen` that a host did not.
    pub(crate) fn report_far_seen(&self, FarSession { status, .. }: FarSession) -> Result<()> {
        let mut event = Event::default();
        event.host = status.host;
        event.kind = EventType::SessionSeen;
        event.timestamp = Time::now().unix();
        event.session_id = Some(status.session_id);
        event.agent = status.agent;
        event.source = Source::Daemon;
        event.summary = wording::SEEN.into();
        event.cwd = status.cwd;
        event.project = status.project;
        event.session_name = status.session_name;
        event.repo = status.repo;
        event.branch = status.branch;
        self.transact(|transaction| transaction.append_far(event, "").map(drop))
    }
}

impl Transaction<'_> {
    /// Does nothing unless `key` is that of another machine's session.
    pub(in crate::engine) fn change_attention(
        &mut self,
        key: &str,
        change: impl FnOnce(&mut FarAttention),
    ) -> Result<()> {
        let Some(mut session) = self.hosts.find(self.commit.sessions(), key)? else {
            return Ok(());
        };
        change(&mut session.attention);
        self.save_far(session)
    }

    pub(in crate::engine) fn muted_far_keys(&self) -> Vec<String> {
        let sessions = self.hosts.live.values().flatten();
        let muted = sessions.filter(|(_, session)| session.attention.muted_until.is_some());
        muted.map(|(key, _)| key.clone()).collect()
    }
}
