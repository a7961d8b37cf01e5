//! What the user decided, at the command line or in `top`.

use echo_proto::wire::Verdict;
use echo_proto::{Decision, Via};

/// A decision that is not yet bound to a block.
#[derive(Debug)]
pub(crate) enum UserDecision {
    Approve,
    Deny(Option<String>),
    Answer(Vec<String>),
}

impl UserDecision {
    pub(crate) fn on(self, block_id: &str, via: Via) -> Verdict {
        let mut verdict = Verdict::default();
        verdict.block_id = block_id.to_owned();
        verdict.via = Some(via);
        match self {
            Self::Approve => verdict.decision = Decision::Approve,
            Self::Deny(message) => {
                verdict.decision = Decision::Deny;
                verdict.message = message;
            }
            Self::Answer(choices) => {
                verdict.decision = Decision::Answer;
                verdict.choices = choices;
            }
        }
        verdict
    }
}
