//! How one agent's signals lag and mislead. The tracker's rules are the same for every agent, and
//! these numbers are all that it knows of any.

use std::ops::Range;
use std::time::Duration;

/// No wait in [`Quirks`] may be longer, so a deadline further off means that the clock went back.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) struct Quirks {
    /// How long a session that was found running waits for a report of why it started.
    pub(crate) wait_for_start: Duration,
    /// How long a turn that seems over waits for a source that knows why.
    pub(crate) wait_for_turn_end: Duration,
    /// How long a call that outlived its turn waits for its result.
    pub(crate) wait_for_result: Duration,
    /// How long a status of waiting waits for the request that explains it.
    pub(crate) wait_for_request: Duration,
    /// The same, while no open call is known that it could be about.
    pub(crate) wait_for_call: Duration,
    /// How long a question in the transcript waits for its request or its answer.
    pub(crate) wait_for_question: Duration,
    /// If the status says waiting for this long after a decision, the agent did not take it.
    pub(crate) wait_for_decision: Duration,
    /// The status follows the opening or closing of a dialog within this long.
    pub(crate) status_lag: Duration,
    /// How long the agent must have been idle to be shown so, where it has a status.
    pub(crate) idle_delay_with_status: Duration,
    /// The same where it has only hooks.
    pub(crate) idle_delay_with_hooks: Duration,
    /// A prompt or a status this soon after the session's end does not resume it.
    pub(crate) late_signals: Duration,
    /// How long after a dialog opens its reminder can come.
    pub(crate) reminder_delay: Range<Duration>,
    /// A schedule lists only this many characters of each prompt.
    pub(crate) scheduled_prompt_chars: usize,
    /// The agent adds lines that begin so to a prompt. They are no part of the user's task.
    pub(crate) prompt_tags: &'static [&'static str],
    pub(crate) hidden_requests: HiddenRequests,
    /// Its hooks announce every dialog, so a question in the transcript is none until they do.
    pub(crate) announces_dialogs: bool,
    pub(crate) command_start: CommandStart,
    /// Every subagent's end is reported, by whichever source, so one that has none is running.
    pub(crate) reports_every_subagent: bool,
    /// Its call ids are those of any provider, and some count from zero in each reply. It reports each
    /// start once and before the rest, so a start is always a new call.
    pub(crate) reuses_call_ids: bool,
    /// When a terminal takes up a session, the user has left the idle ones that it had.
    pub(crate) leaves_sessions_open: bool,
    /// A process has one status, so if that names a new session, the old one is over.
    pub(crate) one_session_per_process: bool,
}

/// Which requests may never show a dialog, and so are blocks only once a status says so.
#[derive(Debug, PartialEq)]
pub(crate) enum HiddenRequests {
    None,
    OfSubagents,
    /// And the dialog can come any time later.
    All,
}

/// What the start of a command's process shows, where nothing else tells of an approval.
#[derive(Debug, PartialEq)]
pub(crate) enum CommandStart {
    NotWatched,
    EndsItsBlock,
    /// An agent runs nothing until all of its dialogs are answered.
    EndsAllBlocks,
}

impl Quirks {
    /// For an agent that has not been measured.
    pub(crate) const DEFAULT: Self = Self {
        wait_for_start: Duration::from_millis(500),
        wait_for_turn_end: Duration::from_millis(500),
        wait_for_result: Duration::from_secs(3),
        wait_for_request: Duration::from_millis(500),
        wait_for_call: Duration::from_millis(500),
        wait_for_question: Duration::from_millis(500),
        wait_for_decision: Duration::from_secs(3),
        status_lag: Duration::from_secs(1),
        idle_delay_with_status: Duration::ZERO,
        idle_delay_with_hooks: Duration::ZERO,
        late_signals: Duration::from_secs(2),
        reminder_delay: Duration::ZERO..Duration::ZERO,
        scheduled_prompt_chars: usize::MAX,
        prompt_tags: &[],
        hidden_requests: HiddenRequests::None,
        announces_dialogs: false,
        command_start: CommandStart::NotWatched,
        reports_every_subagent: false,
        reuses_call_ids: false,
        leaves_sessions_open: false,
        one_session_per_process: false,
    };
}

impl Default for &'static Quirks {
    fn default() -> Self {
        &Quirks::DEFAULT
    }
}
