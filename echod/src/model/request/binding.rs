//! What ties a block to one request, and to whoever made it.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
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

/// A digest is stored, and a bare one would let a copy of the journal confirm a guess at a redacted
/// password. This key is not in the journal, and lasts as long as any hook can.
static KEY: LazyLock<String> = LazyLock::new(echo_platform::boot_uuid);

impl Digest {
    pub(crate) fn of(request: impl AsRef<[u8]>) -> Self {
        Self(Sha256::new().chain_update(&*KEY).chain_update(request).finalize().into())
    }
}
