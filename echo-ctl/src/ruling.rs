//! What the user decided, at the command line or in `top`.

use echo_proto::wire::Verdict;
use echo_proto::{Decision, Via};

/// A decision that is not yet bound to a block.
#[derive(Debug)]
pub(crate) enum Ruling {
    Approve,
    Deny(Option<String>),
    Answer(Vec<String>),
}

impl Ruling {
    pub(crate) fn on(self, block_id: &str, via: Via) -> Verdict {
        let mut verdict = Verdict::default();
        verdict.block_id = block_id.to_owned();
        verdict.via = Some(via);
        (verdict.decision, verdict.message, verdict.choices) = match self {
            Self::Approve => (Decision::Approve, None, Vec::new()),
            Self::Deny(message) => (Decision::Deny, message, Vec::new()),
            Self::Answer(choices) => (Decision::Answer, None, choices),
        };
        verdict
    }
}
