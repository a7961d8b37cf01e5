//! The daemon's progress through what happened while it was away.

use std::collections::BTreeSet;

/// How much of what happened before this start has been committed.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct CatchUp {
    pub(crate) is_done: bool,
    /// Until then, the sessions for which it is, of those that have an open block or are due a tick.
    pub(crate) sessions: BTreeSet<String>,
}
