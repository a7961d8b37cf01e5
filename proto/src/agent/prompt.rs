use std::time::Duration;

use crate::live_protocol::ConfirmationDetails;

/// What the user is shown by [`Emitter::confirm`](super::Emitter::confirm).
#[derive(Debug, Clone)]
pub struct Prompt {
    pub(super) details: ConfirmationDetails,
    pub(super) timeout: Option<Duration>,
}

impl Prompt {
    /// Asks permission to run a command.
    pub fn command(title: &str, command: &str) -> Self {
        Self::of(ConfirmationDetails::Exec { title: title.into(), command: command.into() })
    }

    /// Asks permission to change a file.
    pub fn edit(title: &str, path: &str, diff: &str) -> Self {
        Self::of(ConfirmationDetails::Edit {
            title: title.into(),
            file_path: path.into(),
            file_diff: diff.into(),
        })
    }

    /// Asks for a plan to be approved.
    pub fn plan(title: &str, plan: &str) -> Self {
        Self::of(ConfirmationDetails::Plan { title: title.into(), plan: Some(plan.into()) })
    }

    /// Asks permission for anything else.
    pub fn info(title: &str, text: &str) -> Self {
        Self::of(ConfirmationDetails::Info { title: title.into(), prompt: text.into() })
    }

    /// Withdraws the question after this long. Otherwise it stands until it is answered.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    fn of(details: ConfirmationDetails) -> Self {
        Self { details, timeout: None }
    }
}

/// How a confirmation ended. Only [`Approved`](Self::Approved) is permission to go ahead.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use = "a call that was not approved must not run"]
#[non_exhaustive]
pub enum Answer {
    /// The user approved.
    Approved,
    /// The user refused, with these words.
    Denied(String),
    /// Nobody decided: the time ran out, the block ended otherwise, or the daemon is absent, went
    /// away or stopped answering. Ask again, ask in your own terminal, or give up.
    Unanswered,
}
