//! What ties a block to one request, and to whoever made it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub(crate) digest: Digest,
    /// The id of a hook's delivery, or of a connection.
    #[serde(rename = "asker")]
    pub(crate) requester: String,
    /// Whether the requester waits for a decision.
    pub(crate) waits: bool,
}

/// Stands for a whole request, the parts that are cut or redacted included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digest([u8; 32]);

impl Digest {
    /// A digest is stored, and one without a `key` would let a copy of the journal confirm a guess
    /// at a redacted password.
    pub(crate) fn of(request: &[u8], key: &str) -> Self {
        Self(Sha256::new().chain_update(key).chain_update(request).finalize().into())
    }
}

/// The parts of a payload that make it one request. If any of them differs, it is another.
pub(crate) struct Identity(pub(crate) Value);
