//! The hooks that a file should hold, and how its entries differ from them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Entry;

/// The hook that each event should have.
pub(crate) type Plan = Vec<(String, Hook)>;

/// One hook, as the settings spell it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hook {
    r#type: String,
    pub(crate) command: String,
    /// In seconds, as the file has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout: Option<u64>,
}

impl Hook {
    pub(crate) fn new(command: String) -> Self {
        Self { r#type: "command".to_owned(), command, timeout: None }
    }

    pub(crate) fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout.as_secs()), ..self }
    }
}

/// The planned hooks that no entry provides.
pub(crate) fn missing<'a>(entries: &[Entry], plan: &'a Plan) -> Vec<&'a (String, Hook)> {
    plan.iter().filter(|wanted| !entries.iter().any(|entry| entry.fulfils(wanted))).collect()
}

/// The entries that the plan has no use for: repeated, outdated, altered or for another release.
pub(crate) fn surplus<'a>(entries: &'a [Entry], plan: &Plan) -> Vec<&'a Entry> {
    let provider = |wanted| entries.iter().position(|entry| entry.fulfils(wanted));
    let kept: Vec<_> = plan.iter().filter_map(provider).collect();
    let rest = entries.iter().enumerate().filter(|(index, _)| !kept.contains(index));
    rest.map(|(_, entry)| entry).collect()
}
