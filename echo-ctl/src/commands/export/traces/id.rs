//! Ids that derive from the events, and so are the same on a resend.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A digest of the parts that name something.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Id(u128);

impl Id {
    /// The id of what `part` names within this.
    pub(crate) fn with(self, part: impl AsRef<[u8]>) -> Self {
        let digest = Sha256::new().chain_update(self.0.to_be_bytes()).chain_update(part).finalize();
        Self(u128::from_be_bytes(std::array::from_fn(|index| digest[index])))
    }

    pub(crate) fn as_trace_id(self) -> Vec<u8> {
        self.0.to_be_bytes().into()
    }

    pub(crate) fn as_span_id(self) -> Vec<u8> {
        self.0.to_be_bytes()[..8].into()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}
