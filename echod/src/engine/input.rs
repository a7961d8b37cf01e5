//! What callers bring to the engine.

use std::fmt;
use std::sync::{Arc, Weak};

use serde_json::Value;

use crate::adapters::Ruling;
use crate::journal::Position;
use crate::observation::Observation;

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
    /// Takes the decision on the block that this input opens.
    pub(crate) asker: Option<Asker>,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Observed(Box<Observation>),
    /// It made no sense, for this reason. Counted and logged.
    Rejected(String),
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
pub(crate) struct Asker {
    pub(super) answer: Arc<dyn Fn(Ruling) + Send + Sync>,
    connection: Weak<()>,
}

impl Asker {
    /// It counts as listening for as long as `connection` lives.
    pub(crate) fn new(
        connection: &Arc<()>,
        answer: impl Fn(Ruling) + Send + Sync + 'static,
    ) -> Self {
        Self { answer: Arc::new(answer), connection: Arc::downgrade(connection) }
    }

    pub(super) fn is_listening(&self) -> bool {
        self.connection.strong_count() > 0
    }
}

impl fmt::Debug for Asker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Asker")
    }
}

impl From<Content> for Input {
    fn from(content: Content) -> Self {
        Self { content, once: None, asker: None }
    }
}

impl From<Observation> for Input {
    fn from(observation: Observation) -> Self {
        Content::Observed(Box::new(observation)).into()
    }
}

impl From<Input> for Batch {
    fn from(input: Input) -> Self {
        Self { inputs: vec![input], ..Self::default() }
    }
}
