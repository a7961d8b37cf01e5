//! The latest compaction of the agent's context, which several signals report.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct Compaction {
    reason: Option<String>,
    /// Who has reported it. When one of them reports again, it is a new one.
    #[serde(rename = "witnesses")]
    reporters: Vec<String>,
}

impl Compaction {
    pub(in crate::tracker) fn begin(reason: Option<String>) -> Self {
        Self { reason, reporters: Vec::new() }
    }

    /// Returns whether this is the first report of a compaction.
    pub(in crate::tracker) fn note_report(&mut self, reporter: &str) -> bool {
        if self.reporters.iter().any(|known| known == reporter) {
            self.reporters.clear();
        }
        self.reporters.push(reporter.into());
        self.reporters.len() == 1
    }

    pub(in crate::tracker) fn take_reason(&mut self) -> Option<String> {
        self.reason.take()
    }
}
