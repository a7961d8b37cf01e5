//! What callers bring to the engine.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Weak};

use echo_common::Time;
use echo_proto::wire::MAX_INPUT_BYTES;
use serde_json::Value;

use super::Handoff;
use crate::intake::{self, Redactor};
use crate::journal::Position;
use crate::model::limits::MAX_STRING_BYTES;
use crate::model::request::{Binding, Digest, Identity, Request};
use crate::model::{Call, Observation, Target};

/// It is not in the journal, and lasts as long as any hook can.
static DIGEST_KEY: LazyLock<String> = LazyLock::new(echo_platform::boot_uuid);

/// Inputs, and the record of having read them, to be committed as one.
#[derive(Debug, Clone, Default)]
pub(crate) struct Batch {
    pub(crate) inputs: Vec<Input>,
    pub(crate) positions: Vec<(u64, Option<Position>)>,
    pub(crate) notes: Vec<(&'static str, Value)>,
}

/// One hook payload, transcript line, status file or protocol message.
#[derive(Debug, Clone)]
pub(crate) struct Input {
    pub(crate) content: Content,
    /// An input with the key of an earlier one is dropped.
    pub(crate) once: Option<Vec<u8>>,
    /// Set if it asks for permission.
    pub(crate) request: Option<WholeRequest>,
}

/// The part of a request for permission that is never stored.
#[derive(Debug, Clone)]
pub(crate) struct WholeRequest {
    pub(crate) binding: Binding,
    /// `None` if it is too large to keep.
    pub(crate) whole: Option<Arc<Request>>,
    /// Its size on the wire.
    pub(super) bytes: usize,
    /// Takes the decision on its block.
    pub(crate) requester: Option<Requester>,
}

impl WholeRequest {
    /// Binds `call` to its sender, and to the `whole` request that an adapter read from `raw`.
    pub(crate) fn bind(
        whole: Option<(Request, Identity)>,
        raw: &[u8],
        call: &mut Call,
        requester: String,
        waits: bool,
        redactor: &Redactor,
    ) -> Self {
        let (request, identity) = whole.unzip();
        let identity = identity.map(|Identity(parts)| parts.to_string());
        let digest = Digest::of(identity.as_ref().map_or(raw, String::as_bytes), &DIGEST_KEY);
        let binding = Binding { digest, requester, waits };
        call.binding = Some(binding.clone());
        if let Some(request) = &request {
            restore_end_of_command(call, request, redactor);
        }
        Self { binding, whole: request.map(Arc::new), bytes: raw.len(), requester: None }
    }
}

/// Intake keeps the start of a long string, but the end of a command matters as much.
fn restore_end_of_command(call: &mut Call, whole: &Request, redactor: &Redactor) {
    let is_command = whole.dialog.target == Some(Target::Command);
    let Some(command) = whole.dialog.detail.as_ref().filter(|_| is_command && call.marks.truncated)
    else {
        return;
    };
    let (kept, marks) = redactor.scrub_ends(command, MAX_STRING_BYTES);
    call.dialog.detail = Some(kept);
    call.dialog.risks.clone_from(&whole.dialog.risks);
    call.marks = call.marks | marks;
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Observed(Box<Observation>),
    /// It made no sense, for this reason. Counted and logged.
    Rejected(String),
    /// The same, of a reply from the phone.
    RejectedReply(String),
    /// It may well have made sense, but this kept us from reading it. Also a `gap`.
    Skipped(String),
    /// A `gap` for something that never reached us.
    Lost {
        message: String,
        count: Option<u64>,
    },
    /// A test of the way in, to be shown in the status and never stored.
    Probe(String),
}

/// A connection that can pass a decision on to an agent. Dropped when the block ends.
#[derive(Clone)]
pub(crate) struct Requester {
    pub(super) answer: Arc<dyn Fn(Handoff) + Send + Sync>,
    connection: Weak<()>,
}

impl Requester {
    /// It counts as listening for as long as `connection` lives.
    pub(crate) fn new(
        connection: &Arc<()>,
        answer: impl Fn(Handoff) + Send + Sync + 'static,
    ) -> Self {
        Self { answer: Arc::new(answer), connection: Arc::downgrade(connection) }
    }

    pub(super) fn is_listening(&self) -> bool {
        self.connection.strong_count() > 0
    }
}

impl fmt::Debug for Requester {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Requester")
    }
}

impl From<Content> for Input {
    fn from(content: Content) -> Self {
        Self { content, once: None, request: None }
    }
}

impl From<Observation> for Input {
    fn from(mut observation: Observation) -> Self {
        intake::remove_email_addresses(&mut observation);
        // A session is stored as JSON, which has no place for other paths.
        observation.origin.transcript.take_if(|path| path.to_str().is_none());
        Content::Observed(Box::new(observation)).into()
    }
}

impl From<Input> for Batch {
    fn from(input: Input) -> Self {
        Self { inputs: vec![input], ..Self::default() }
    }
}

/// For a connection, or for a delivery that has no id.
pub(crate) fn unique_id() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("{}-{}", Time::now().unix(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// How a `gap` names an input that is over the limit.
pub(crate) fn oversized(what: &str) -> String {
    format!("{what} of more than {} MiB", MAX_INPUT_BYTES >> 20)
}
