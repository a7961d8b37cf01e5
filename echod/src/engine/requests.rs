//! What is kept in memory of open requests: the whole of each, and who waits for a decision on it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use echo_proto::Event;

use super::{Requester, WholeRequest};
use crate::adapters;
use crate::model::limits::MAX_STRING_BYTES;
use crate::model::request::{Digest, Request};
use crate::tracker::Session;

/// Past this much, a request is kept whole only if it is no larger than its stored form may be.
const MAX_KEPT_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct OpenRequests {
    /// By session. Not by block: a subagent's request comes before its block does.
    whole: HashMap<String, HashMap<Digest, (Arc<Request>, usize)>>,
    kept_bytes: usize,
    /// By block.
    waiting: HashMap<String, Waiting>,
    /// By session: the agent's own server, where that takes decisions.
    servers: HashMap<String, Requester>,
}

#[derive(Clone)]
pub(super) struct Waiting {
    pub(super) requester: Requester,
    /// The block's `agent_unblocked`, once it has one.
    pub(super) ending: Arc<OnceLock<Event>>,
}

impl OpenRequests {
    /// `block_id` is the block that the request opened or was found to have.
    pub(super) fn add(
        &mut self,
        session_id: String,
        block_id: Option<String>,
        request: WholeRequest,
    ) {
        let WholeRequest { binding, whole, bytes, requester } = request;
        let fits = bytes <= MAX_STRING_BYTES || self.kept_bytes + bytes <= MAX_KEPT_BYTES;
        if let Some(request) = whole.filter(|_| fits) {
            self.whole.entry(session_id).or_default().entry(binding.digest).or_insert_with(|| {
                self.kept_bytes += bytes;
                (request, bytes)
            });
        }
        if let Some((block_id, requester)) = block_id.zip(requester) {
            self.waiting.insert(block_id, Waiting { requester, ending: Arc::default() });
        }
    }

    pub(super) fn set_server(&mut self, session_id: &str, server: Requester) {
        self.servers.insert(session_id.into(), server);
    }

    /// Has a session's server wait on each block that it can answer. Returns whether any is new to it.
    pub(super) fn offer_to_server(&mut self, session: &Session) -> bool {
        let server = self.servers.get(session.id()).filter(|server| server.is_listening());
        let Some(server) = server.filter(|_| session.has_status()).cloned() else { return false };
        let socket = adapters::named(session.agent()).and_then(|adapter| adapter.socket());
        let takes = |block: &&Event| socket.is_some_and(|it| it.why_unanswerable(block).is_none());
        let mut is_any_new = false;
        for id in session.open_blocks().filter(takes).filter_map(|it| it.block_id.as_deref()) {
            if self.waiting_on(id).is_none() && !session.is_guess(id) {
                let waiting = Waiting { requester: server.clone(), ending: Arc::default() };
                self.waiting.insert(id.into(), waiting);
                is_any_new = true;
            }
        }
        is_any_new
    }

    /// Lets go of a block's requester, which shows it that there will be no decision.
    pub(super) fn end(&mut self, unblocked: Event) {
        if let Some(waiting) = unblocked.block_id.as_ref().and_then(|id| self.waiting.remove(id)) {
            let _ = waiting.ending.set(unblocked);
        }
    }

    /// Forgets the requests that a session no longer makes. `None` if it has ended.
    pub(super) fn forget_ended(&mut self, session_id: &str, session: Option<&Session>) {
        if session.is_none() {
            self.servers.remove(session_id);
        }
        let Some(kept) = self.whole.get_mut(session_id) else { return };
        let ended = kept.extract_if(|&digest, _| !session.is_some_and(|it| it.is_asking(digest)));
        self.kept_bytes -= ended.map(|(_, (_, bytes))| bytes).sum::<usize>();
        if kept.is_empty() {
            self.whole.remove(session_id);
        }
    }

    pub(super) fn forget_departed(&mut self) {
        self.waiting.retain(|_, waiting| waiting.requester.is_listening());
    }

    pub(super) fn whole(&self, session: &Session, block_id: &str) -> Option<&Arc<Request>> {
        let digest = session.binding_of(block_id)?.digest;
        Some(&self.whole.get(session.id())?.get(&digest)?.0)
    }

    pub(super) fn waiting_on(&self, block_id: &str) -> Option<&Waiting> {
        self.waiting.get(block_id).filter(|waiting| waiting.requester.is_listening())
    }
}
