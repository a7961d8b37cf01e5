//! What the user does to a session, other than decide: see it, mute it, and reply to it.

use anyhow::Result;
use echo_common::Time;
use echo_proto::wire::Refusal;

use super::{Engine, guard, stored_sessions};
use crate::locked;
use crate::tracker::Session;

/// The note of when the mute of all sessions ends.
pub(super) const MUTED_NOTE: &str = "muted_until";

impl Engine {
    /// What an agent reads, its user has not seen. `caller` is the pid that asks.
    pub(crate) fn mark_seen(&self, id: &str, through: u64, caller: Option<u32>) -> Result<()> {
        let lineage = guard::lineage(caller);
        if guard::enclosing_agent(&locked(&self.state), &lineage).is_some() {
            return Ok(());
        }
        self.transact(|transaction| {
            transaction.load_stored(id)?;
            transaction.step(id, |session, cx| session.mark_seen(through, cx)).map(drop)
        })
    }

    /// Mutes one session or all, until a time. With no time it unmutes the one, or each and all.
    pub(crate) fn mute(&self, id: Option<&str>, until: Option<Time>) -> Result<()> {
        self.transact(|transaction| {
            let ids = match id {
                Some(id) => vec![id.to_owned()],
                None if until.is_some() => Vec::new(),
                None => [
                    transaction.ids_of(|session| session.muted_until().is_some()),
                    transaction.muted_far_keys(),
                ]
                .concat(),
            };
            for id in &ids {
                transaction.load_stored(id)?;
                transaction.step(id, |session, _| session.mute(until))?;
                transaction.change_attention(id, |attention| attention.muted_until = until)?;
            }
            if id.is_none() { transaction.mute_all(until) } else { Ok(()) }
        })?;
        self.alerts_outdated.notify_one();
        Ok(())
    }

    /// Whether the session is muted now, also if it has ended. One that cannot be read is not.
    pub(crate) fn is_muted(&self, id: &str) -> bool {
        let state = locked(&self.state);
        let table = state.journal.sessions();
        let stored = || match stored_sessions::load(table, id).ok()? {
            Some(session) => session.muted_until(),
            None => state.hosts.find(table, id).ok()??.attention.muted_until,
        };
        let own = state.live.get(id).map_or_else(stored, Session::muted_until);
        own.max(state.muted_until) > Some(Time::now())
    }

    /// Whether `caller` may type a prompt into the session now. It is guarded as decisions are.
    pub(crate) fn check_send(&self, id: &str, caller: Option<u32>) -> Result<(), Refusal> {
        let lineage = guard::lineage(caller);
        let state = locked(&self.state);
        guard::check(&state, &lineage, "prompt")?;
        let ended = Some("it has ended; `echo-ctl status` lists the live sessions");
        let obstacle = state.live.get(id).map_or(ended, |session| {
            let is_one_of_several = session.quirks().leaves_sessions_open
                && state.live.values().any(|other| session.shares_process_with(other));
            session.obstacle_to_a_prompt().or(is_one_of_several.then_some(
                "its terminal has several sessions, and may be showing another; `echo-ctl jump` to it",
            ))
        });
        obstacle.map_or(Ok(()), |why| Err(Refusal::new("not_idle", why)))
    }
}
