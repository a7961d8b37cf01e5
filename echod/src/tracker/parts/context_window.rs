//! How full the main agent's context is.

use echo_proto::Usage;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct ContextWindow {
    size: Option<u64>,
    /// What the latest request sent.
    tokens: Option<u64>,
}

impl ContextWindow {
    /// From 0 to 1. A size is never guessed from a model's name.
    pub(in crate::tracker) fn used(self) -> Option<f64> {
        Some((self.tokens? as f64 / self.size? as f64).min(1.0))
    }

    pub(in crate::tracker) fn note_size(&mut self, size: Option<u64>) {
        self.size = size.filter(|&size| size > 0).or(self.size);
    }

    pub(in crate::tracker) fn note_request(&mut self, usage: Usage) {
        let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        self.tokens = Some(usage.input_tokens.saturating_add(cached)).filter(|&tokens| tokens > 0);
    }

    pub(in crate::tracker) fn note_compaction(&mut self) {
        self.tokens = None;
    }
}
