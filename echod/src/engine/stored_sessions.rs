//! Sessions as they are read back from the journal.

use std::collections::HashMap;

use anyhow::Result;
use echo_proto::SessionStatus;

use crate::adapters;
use crate::journal::{Feed, SessionTable};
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
    for id in table.ids(true)? {
        match load(table, &id)? {
            Some(session) => _ = sessions.insert(id, session),
            None => unreadable.push(id),
        }
    }
    Ok((sessions, unreadable))
}

/// This blocks: see [`Feed::off_thread`].
pub(crate) fn stored_session(feed: &Feed, id: &str) -> Result<Option<SessionStatus>> {
    Ok(feed.read_sessions(|table| load(table, id))?.map(|session| session.status()))
}

/// So does this.
pub(crate) fn ended_sessions(feed: &Feed) -> Result<Vec<SessionStatus>> {
    feed.read_sessions(|table| {
        let status = |id: String| Ok(load(table, &id)?.map(|session| session.status()));
        table.ids(false)?.into_iter().map(status).filter_map(Result::transpose).collect()
    })
}
