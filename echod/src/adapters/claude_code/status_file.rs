//! `sessions/<pid>.json`. It is undocumented, so whatever we do not recognize means nothing.

use echo_proto::wire::AgentProcess;
use echo_proto::{BlockReason, Source};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{AGENT, attended};
use crate::model::{Fact, Fields, Hint, Level, Marks, Observation, Origin};

/// A status that is dated further ahead is from before the clock was set back. In seconds.
const CLOCK_SLACK: f64 = 1.0;

/// `modified_at` stands in if the file does not say when its status changed.
pub(crate) fn observe(
    file: &Fields,
    marks: Marks,
    modified_at: f64,
    now: f64,
) -> Option<Observation> {
    // Until it has a status, the file may name a session that will never exist.
    let level = match file.str("status")? {
        "idle" => Level::Idle,
        "shell" => Level::Shell,
        "busy" => Level::Busy,
        "waiting" => waiting_for(file.label("waitingFor")),
        _ => return None,
    };
    let changed_at = file.number("statusUpdatedAt").map_or(modified_at, |ms| ms / 1000.0);
    let origin = Origin {
        session_id: file.label("sessionId")?,
        agent: AGENT.into(),
        source: Source::Status,
        at: changed_at.min(now),
        claimed_at: (changed_at > now + CLOCK_SLACK).then_some(changed_at),
        cwd: file.label("cwd"),
        process: process(file),
        attended: match file.str("kind") {
            // `claude --bg` has no terminal until its user attaches one.
            Some("bg") => Some(true),
            _ => attended(file.str("entrypoint")),
        },
        marks,
        ..Origin::default()
    };
    Some(Observation { origin, facts: vec![Fact::Level(level)] })
}

/// When the client's process began, in Unix seconds.
pub(crate) fn started_at(file: &Fields) -> Option<f64> {
    Some(file.number("startedAt")? / 1000.0)
}

/// When the system says that it did, where it gives that as a date, as macOS does.
pub(crate) fn process_began_at(file: &Fields) -> Option<f64> {
    // Days are padded with a space.
    let date = Vec::from_iter(file.str("procStart")?.split_whitespace()).join(" ");
    let date = DateTime::strptime("%a %b %d %H:%M:%S %Y", date).ok()?;
    Some(TimeZone::UTC.to_timestamp(date).ok()?.as_second() as f64)
}

fn waiting_for(what: Option<String>) -> Level {
    let (reason, about_call) = match what.as_deref() {
        Some("dialog open") => return Level::Menu,
        Some("input needed") => (BlockReason::Question, true),
        Some("permission prompt") | None => (BlockReason::PermissionPrompt, true),
        Some(_) => (BlockReason::PermissionPrompt, false),
    };
    Level::Waiting(Hint { reason, message: what, about_call })
}

fn process(file: &Fields) -> Option<AgentProcess> {
    let mut process = AgentProcess::default();
    process.pid = file.count("pid")?.try_into().ok()?;
    process.started = file.label("procStart").and_then(|ticks| ticks.parse().ok());
    // As in `linux:<machine>:pid:[4026531836]`.
    let namespace = file.str("pidDomain").and_then(|domain| domain.rsplit_once("pid:["));
    process.namespace = namespace.and_then(|(_, inode)| inode.strip_suffix(']')?.parse().ok());
    Some(process)
}
