//! Sessions as they are read back from the journal.

use std::collections::HashMap;

use anyhow::Result;
use echo_proto::SessionStatus;

use super::{Engine, hosts};
use crate::adapters;
use crate::journal::SessionTable;
use crate::tracker::Session;

/// `None` if it has no row, or one that cannot be read.
pub(super) fn load(table: SessionTable, id: &str) -> Result<Option<Session>> {
    let Some(row) = table.row(id)? else { return Ok(None) };
    let session = Session::from_rows(&row, |part| table.part(part), adapters::quirks_of)?;
    Ok(session.filter(|session| session.id() == id))
}

/// The live sessions by id, and the ids of those whose rows cannot be read.
pub(super) fn load_live(table: SessionTable) -> Result<(HashMap<String, Session>, Vec<String>)> {
    let mut sessions = HashMap::new();
    let mut unreadable = Vec::new();
    for id in table.live_ids(true)? {
        match load(table, &id)? {
            Some(session) => _ = sessions.insert(id, session),
            None => unreadable.push(id),
        }
    }
    Ok((sessions, unreadable))
}

/// These block: see [`Engine::off_thread`].
impl Engine {
    /// Those that can be read, in the order given.
    pub(crate) fn stored_sessions(&self, ids: &[String]) -> Result<Vec<SessionStatus>> {
        let prices = self.prices();
        self.feed.read_sessions(|table| {
            let status = |id: &String| match load(table, id)? {
                Some(session) => Ok(Some(session.status(&prices))),
                None => Ok(hosts::load(table, id)?.map(|far| far.to_status())),
            };
            ids.iter().map(status).filter_map(Result::transpose).collect()
        })
    }

    pub(crate) fn ended_sessions(&self) -> Result<Vec<SessionStatus>> {
        self.stored_sessions(&self.feed.read_sessions(|table| table.ended_ids())?)
    }

    /// The `seq` from which a session's events are what the user has not been there for.
    pub(crate) fn work_began(&self, id: &str) -> Result<u64> {
        Ok(self.feed.read_sessions(|table| load(table, id))?.map_or(0, |it| it.work_began()))
    }
}
