//! The timings that the real client was measured to need.

use std::time::Duration;

use crate::model::{HiddenRequests, Quirks};

pub(super) const QUIRKS: Quirks = Quirks {
    // The status file can appear just before the hook that says why the session started.
    wait_for_start: Duration::from_millis(500),
    wait_for_turn_end: Duration::from_millis(400),
    wait_for_result: Duration::from_secs(3),
    wait_for_request: Duration::from_millis(200),
    wait_for_call: Duration::from_millis(500),
    wait_for_question: Duration::from_millis(500),
    wait_for_decision: Duration::from_secs(3),
    status_lag: Duration::from_secs(1),
    // Between two turns the status says idle for some 30 ms.
    idle_delay_with_status: Duration::from_millis(300),
    idle_delay_with_hooks: Duration::from_secs(1),
    late_signals: Duration::from_secs(2),
    reminder_delay: Duration::from_millis(5500)..Duration::from_secs(15),
    scheduled_prompt_chars: 200,
    prompt_tags: &["<pasted_content", "</pasted_content"],
    // The user's own hooks may answer a subagent before any dialog, and leave no sign.
    hidden_requests: HiddenRequests::OfSubagents,
    one_session_per_process: true,
    ..Quirks::DEFAULT
};
