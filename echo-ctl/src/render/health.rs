//! The daemon's health.

use echo_proto::DaemonStatus;

use super::Line;
use super::style::{BAD, CAUTION, FAINT};
use super::units::counted;

const REJECTED: &str = "rejected. The daemon's log gives each cause.";

pub(crate) fn version_line(daemon: &DaemonStatus) -> Line {
    let version = daemon.version.as_deref().unwrap_or_default();
    let pid = daemon.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
    Line::new(FAINT, format_args!("echod {version} is running{pid}"))
}

/// One line for each thing that is or went wrong, the most pressing first.
pub(crate) fn problems(daemon: &DaemonStatus) -> Vec<Line> {
    let warn = |warning| Line::new(BAD, format_args!("Warning: {warning}"));
    let latest = daemon.last_gap.as_ref().map(|gap| format!(" The latest: {gap}"));
    let counters = [
        (daemon.gaps, "gap", format!("in the events.{}", latest.unwrap_or_default())),
        (daemon.rejected.saturating_sub(daemon.rejected_replies), "input", REJECTED.to_owned()),
        (daemon.rejected_replies, "answer", format!("from the phone {REJECTED}")),
        (daemon.spooled, "hook", "spooled, waiting to be stored.".to_owned()),
    ];
    let counters =
        counters.into_iter().filter(|(count, ..)| *count > 0).map(|(count, noun, rest)| {
            Line::new(CAUTION, format_args!("{} {rest}", counted(count, noun)))
        });
    daemon.warnings.iter().map(warn).chain(counters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::examples::{from_json, text};

    #[test]
    fn every_problem_has_a_line_and_health_has_none() {
        assert_eq!(problems(&DaemonStatus::default()), []);
        let daemon = from_json(serde_json::json!({
            "running": true, "spooled": 3, "rejected": 3, "rejected_replies": 2, "gaps": 2,
            "last_gap": "A payload was too large", "warnings": ["the disk is full"],
        }));
        insta::assert_snapshot!(text(problems(&daemon)), @r"
        Warning: the disk is full
        2 gaps in the events. The latest: A payload was too large
        1 input rejected. The daemon's log gives each cause.
        2 answers from the phone rejected. The daemon's log gives each cause.
        3 hooks spooled, waiting to be stored.
        ");
    }
}
