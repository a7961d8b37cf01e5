//! When to try again after a failure, and when to try something plainer.

use std::time::{Duration, Instant};

use super::failure::FailureKind;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Such a try costs the server nothing.
const LONGEST_PAUSE_IF_UNREACHABLE: Duration = Duration::from_secs(5);
/// After so many failures in a row, the fault may lie with the message and not with the server.
const PERSISTENT_FAILURES: u32 = 5;

/// The failures since the last success.
#[derive(Debug, Default)]
pub(super) struct Retry {
    failures: u32,
    last_kind: Option<FailureKind>,
    pause: Duration,
    not_before: Option<Instant>,
    /// The sequence whose next try is its fallback.
    fallback: Option<String>,
}

impl Retry {
    /// `sequence_id` is that of the step that failed, if it was one.
    ///
    /// A message that the server or a proxy never takes must not hold up the others. So it is followed
    /// at once by a fallback with nothing to object to. If that fails too, the message was not at fault.
    pub(super) fn failed(&mut self, kind: FailureKind, sequence_id: Option<String>) {
        self.failures = self.failures.saturating_add(1);
        self.last_kind = Some(kind);
        let is_suspect = match kind {
            FailureKind::Refused => true,
            FailureKind::Denied | FailureKind::NoAnswer => self.is_persistent(),
            FailureKind::Unreachable | FailureKind::Busy(_) => false,
        };
        self.fallback = sequence_id.filter(|_| is_suspect && self.fallback.is_none());
        if self.fallback.is_some() {
            return;
        }
        let (longest, asked) = match kind {
            FailureKind::Busy(asked) => (LONGEST_PAUSE, asked),
            FailureKind::Unreachable => (LONGEST_PAUSE_IF_UNREACHABLE, Duration::ZERO),
            _ => (LONGEST_PAUSE, Duration::ZERO),
        };
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, longest);
        self.not_before = Some(Instant::now() + self.pause.max(asked));
    }

    pub(super) fn time_left(&self) -> Option<Duration> {
        self.not_before?.checked_duration_since(Instant::now())
    }

    pub(super) fn last_kind(&self) -> Option<FailureKind> {
        self.last_kind
    }

    pub(super) fn is_persistent(&self) -> bool {
        self.failures >= PERSISTENT_FAILURES
    }

    pub(super) fn wants_fallback(&self, sequence_id: &str) -> bool {
        self.fallback.as_deref() == Some(sequence_id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fallback_never_follows_a_pause_so_an_outage_that_ends_costs_no_message_its_text() {
        let mut retry = Retry::default();
        let mut fail = |kind| {
            retry.not_before = None;
            retry.failed(kind, Some("s".into()));
            assert_eq!(retry.wants_fallback("s"), retry.not_before.is_none());
            retry.wants_fallback("s")
        };
        let fallbacks = [FailureKind::NoAnswer; 8].map(&mut fail);
        assert_eq!(fallbacks, [false, false, false, false, true, false, true, false]);
        assert!(!fail(FailureKind::Busy(Duration::ZERO)) && !fail(FailureKind::Unreachable));
    }
}
