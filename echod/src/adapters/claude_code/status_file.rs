//! `sessions/<pid>.json`. It is undocumented, so whatever we do not recognize means nothing.

use std::path::{Path, PathBuf};

use echo_common::Time;
use echo_proto::BlockReason;
use echo_proto::wire::AgentProcess;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{ClaudeCode, attended, layout};
use crate::adapters::{StatusFiles, StatusReport};
use crate::model::{AgentStatus, DialogHint, Fields, Origin};

impl StatusFiles for ClaudeCode {
    fn dir(&self, config_dir: &Path) -> PathBuf {
        config_dir.join(layout::STATUS_DIR)
    }

    /// Key files lie beside these, and are none of our business.
    fn is_status_file(&self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == "json")
    }

    fn read(&self, file: &Fields, origin: &mut Origin) -> Option<StatusReport> {
        // Until it has a status, the file may name a session that will never exist.
        let status = match file.str("status")? {
            "idle" => AgentStatus::Idle,
            "shell" => AgentStatus::Shell,
            "busy" => AgentStatus::Busy,
            "waiting" => waiting_for(file.label("waitingFor")),
            _ => return None,
        };
        origin.session_id = file.label("sessionId")?;
        origin.session_name = file.label("name").filter(|_| file.str("nameSource") == Some("user"));
        origin.cwd = file.label("cwd");
        origin.process = process(file);
        origin.attended = match file.str("kind") {
            // `claude --bg` has no terminal until its user attaches one.
            Some("bg") => Some(true),
            _ => attended(file.str("entrypoint")),
        };
        Some(StatusReport {
            status,
            changed_at: file.time_in_millis("statusUpdatedAt"),
            started_at: file.time_in_millis("startedAt"),
            process_began_at: process_began_at(file),
        })
    }
}

/// On macOS it is given as a date.
fn process_began_at(file: &Fields) -> Option<Time> {
    // Days are padded with a space.
    let date = Vec::from_iter(file.str("procStart")?.split_whitespace()).join(" ");
    let date = DateTime::strptime("%a %b %d %H:%M:%S %Y", date).ok()?;
    Some(TimeZone::UTC.to_timestamp(date).ok()?.into())
}

fn waiting_for(what: Option<String>) -> AgentStatus {
    let (reason, about_call) = match what.as_deref() {
        Some("dialog open") => return AgentStatus::Menu,
        Some("input needed") => (BlockReason::Question, true),
        Some("permission prompt") | None => (BlockReason::PermissionPrompt, true),
        Some(_) => (BlockReason::PermissionPrompt, false),
    };
    AgentStatus::Waiting(DialogHint { reason, message: what, about_call })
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
