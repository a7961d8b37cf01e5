//! The arguments of `echo-hook`, as the installer writes them and the hook reads them.

use std::time::Duration;

/// The argument that lets the hook wait for a decision.
pub const ANSWERS_FLAG: &str = "--answers";

/// How long the hook waits for a decision. The agent's own time-out should be a little longer.
pub const ANSWER_WAIT: Duration = Duration::from_secs(12 * 60 * 60);
