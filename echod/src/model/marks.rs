//! Whether an input was cut or redacted.

use std::ops::BitOr;

use serde::{Deserialize, Serialize};

/// What was done to an input on its way in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Marks {
    pub(crate) truncated: bool,
    pub(crate) redacted: bool,
    /// What was redacted from a command could mean something to a shell.
    #[serde(default)]
    pub(crate) hides_code: bool,
}

impl BitOr for Marks {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            truncated: self.truncated || other.truncated,
            redacted: self.redacted || other.redacted,
            hides_code: self.hides_code || other.hides_code,
        }
    }
}
