//! The arguments of `echo-hook`, as the installer writes them and the hook reads them.

use std::time::Duration;

/// Is followed by the name of the agent whose payload it is.
pub const AGENT_FLAG: &str = "--agent";

/// Is followed by the name of the event, for an agent whose payloads do not say.
pub const EVENT_FLAG: &str = "--event";

/// The agent of a line that names none, as the first release installed it.
pub const DEFAULT_AGENT: &str = "claude-code";

/// The argument that lets the hook wait for a decision.
pub const ANSWERS_FLAG: &str = "--answers";

/// How long the hook waits for a decision. The agent's own time-out should be a little longer.
pub const ANSWER_WAIT: Duration = Duration::from_secs(12 * 60 * 60);
