//! Transcript lines, in `sessions/YEAR/MONTH/DAY/rollout-TIME-THREAD.jsonl`.
//!
//! A subagent is a thread with a file of its own, whose first line names the session.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use echo_proto::Outcome;
use regex::bytes::Regex;
use serde_json::{Value, json};

use super::{Codex, tools};
use crate::adapters::tool::items;
use crate::adapters::{LineId, TranscriptLine, Transcripts};
use crate::model::cost::Tokens;
use crate::model::{CallResult, Fact, Failure, Fields, Marks, Origin, TurnEnd, whole_number};

const DIR: &str = "sessions";
const ID_BYTES: usize = 36;

impl Transcripts for Codex {
    fn dir(&self, config_dir: &Path) -> PathBuf {
        config_dir.join(DIR)
    }

    fn session_in_header(&self, first_line: &Fields) -> Option<String> {
        let header = first_line.get("payload")?;
        header["session_id"].as_str().or(header["id"].as_str()).map(Into::into)
    }

    /// Most bytes are in lines that record what was sent to the model.
    fn may_matter(&self, line: &[u8]) -> bool {
        static SKIPPED: LazyLock<Regex> = LazyLock::new(|| {
            let kinds =
                "world_state|compacted|message|reasoning|token_count|thread_settings_applied";
            Regex::new(&format!(r#"(?-u)^\{{[^{{]*("payload":\{{)?"type":"({kinds})""#))
                .expect("the pattern is valid")
        });
        !SKIPPED.is_match(line)
    }

    fn config_dir_of<'a>(&self, transcript: &'a Path) -> Option<&'a Path> {
        let is_year = |name: &str| name.len() == 4 && name.bytes().all(|it| it.is_ascii_digit());
        transcript.ancestors().find_map(|year| {
            let sessions = year.parent().filter(|dir| dir.ends_with(DIR))?;
            sessions
                .parent()
                .filter(|_| year.file_name().and_then(|it| it.to_str()).is_some_and(is_year))
        })
    }

    fn read_line(
        &self,
        mut line: Fields,
        path: &Path,
        origin: &mut Origin,
    ) -> Option<TranscriptLine> {
        let mut payload = line.take_fields("payload");
        let thread = thread_of(path).unwrap_or(&origin.session_id).to_owned();
        // A fork may begin with a copy of its parent's lines.
        if payload.str("thread_id").is_some_and(|other| other != thread) {
            return None;
        }
        origin.agent_id = Some(thread).filter(|thread| *thread != origin.session_id);
        origin.turn_id = payload.label("turn_id").filter(|_| origin.agent_id.is_none());
        origin.model = payload.label("model");
        origin.cwd = payload.label("cwd");
        let fact = match line.str("type")? {
            "session_meta" => header(&payload, origin),
            "turn_context" if origin.agent_id.is_none() => {
                Fact::HasReviewer(payload.str("approvals_reviewer").is_some_and(|it| it != "user"))
            }
            "token_usage_record" => usage(&mut payload)?,
            "event_msg" => event(&mut payload, origin)?,
            "response_item" => tool_output(&mut payload)?,
            _ => return None,
        };
        Some(TranscriptLine {
            facts: vec![fact],
            written_at: line.time("timestamp"),
            id: LineId::Text,
        })
    }
}

fn thread_of(path: &Path) -> Option<&str> {
    let name = path.file_stem()?.to_str()?.strip_prefix("rollout-")?;
    // A thread that is rewound goes on in `THREAD_PART`.
    let name = name.split('_').next()?;
    name.get(name.len().checked_sub(ID_BYTES)?..)
}

fn header(header: &Fields, origin: &mut Origin) -> Fact {
    if origin.agent_id.is_some() {
        return Fact::SubagentStarted { agent_type: header.label("agent_role") };
    }
    // The client also has threads of its own, whose source is an object.
    let is_scripted = header.get("source").is_some_and(|it| it == "exec" || it.is_object());
    origin.attended = is_scripted.then_some(false);
    origin.branch = header.get("git").and_then(|git| git["branch"].as_str()).map(Into::into);
    Fact::Alive
}

fn usage(record: &mut Fields) -> Option<Fact> {
    let usage = record.take_fields("usage");
    let keys = ["input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"];
    let tokens = Tokens::from_gross(keys.map(|key| usage.count(key).unwrap_or(0)));
    Some(Fact::Usage { message_id: record.label("response_id")?, tokens, cost_usd: None })
}

fn event(event: &mut Fields, origin: &mut Origin) -> Option<Fact> {
    let error = event
        .get("error")
        .map(|it| Failure::of_api(None, it["message"].as_str().unwrap_or("It failed")));
    Some(match (event.str("type")?, origin.agent_id.is_some(), error) {
        ("task_started", true, _) => Fact::SubagentStarted { agent_type: None },
        ("task_started", ..) => {
            origin.context_window = event.count("model_context_window");
            Fact::Alive
        }
        ("task_complete", true, Some(error)) => Fact::SubagentFailed(error),
        ("task_complete" | "turn_aborted", true, _) => Fact::SubagentStopped { agent_type: None },
        ("task_complete", _, Some(error)) => Fact::TurnEnded(TurnEnd::failed(error)),
        ("task_complete", ..) => {
            Fact::TurnSeemsOver(TurnEnd::finished(event.take_text("last_agent_message")))
        }
        ("turn_aborted", ..) => Fact::TurnEnded(TurnEnd::interrupted()),
        ("item_completed", ..) => item(event.take_fields("item"), origin.marks)?,
        // A session that an earlier version began keeps these in place of items.
        ("user_message", ..) => Fact::Prompt(event.take_text("message")),
        ("agent_message", ..) => Fact::Message { id: None, text: event.take_text("message")? },
        _ => return None,
    })
}

fn item(mut item: Fields, marks: Marks) -> Option<Fact> {
    let id = item.label("id");
    let kind = item.label("type")?;
    let (name, input, output) = match kind.as_str() {
        "UserMessage" => return Some(Fact::Prompt(Some(text_of(item.get("content")?)))),
        "AgentMessage" => return Some(Fact::Message { id, text: text_of(item.get("content")?) }),
        "Plan" => return Some(Fact::Message { id, text: item.take_text("text")? }),
        "ContextCompaction" => {
            return Some(Fact::Compacted { reason: None, reporter: "transcript" });
        }
        "CommandExecution" => {
            let command = items(item.get("command")?).last().cloned();
            (tools::SHELL.into(), Some(json!({"command": command})), item.take("aggregated_output"))
        }
        "FileChange" => (tools::PATCH.into(), None, item.take("stdout")),
        "McpToolCall" => {
            let name = format!("mcp__{}__{}", item.label("server")?, item.label("tool")?);
            (name, item.take("arguments"), item.take("result").or_else(|| item.take("error")))
        }
        "WebSearch" => ("web_search".into(), Some(json!({"query": item.get("query")})), None),
        _ => return None,
    };
    let outcome = match item.str("status") {
        Some("declined") => Outcome::Denied,
        // A command that was never started, since nobody could be asked.
        Some("failed") if name == tools::SHELL && item.get("exit_code").is_none() => {
            Outcome::Denied
        }
        Some("failed") => Outcome::Failed,
        _ => Outcome::Ok,
    };
    Some(Fact::CallFinished(CallResult {
        call: Some(tools::call(id.clone(), name, input, marks)),
        id,
        outcome: Some(outcome),
        output,
        exit_code: item.get("exit_code").and_then(whole_number),
        ..CallResult::default()
    }))
}

/// A call that fails before it runs has no hook and no item, only what the model is told. If a
/// script made the call, that has the script's id.
fn tool_output(item: &mut Fields) -> Option<Fact> {
    let is_output = item.str("type")?.ends_with("_call_output");
    let text = text_of(item.get("output").filter(|_| is_output)?);
    let mut result = CallResult { outcome: Some(Outcome::Failed), ..CallResult::default() };
    let mut tool = None;
    if let Some((_, error)) =
        text.strip_prefix("Script failed").and_then(|it| it.split_once("Script error:\n"))
    {
        tool = Some(if error.starts_with("exec_command") { tools::SHELL } else { tools::PATCH });
        result.output = Some(error.into());
    } else if text.starts_with("Script ")
        || text.starts_with("aborted")
        || text.contains("Process running")
    {
        return None;
    } else {
        result.id = Some(item.label("call_id")?);
        let code =
            text.split_once("Process exited with code ").and_then(|(_, it)| it.lines().next());
        result.exit_code = code.and_then(|code| code.parse().ok());
        result.output = Some(text.as_str().into());
    }
    if result.exit_code == Some(0) {
        result.outcome = Some(Outcome::Ok);
    } else if result.exit_code.is_none()
        && (text.contains("Rejected(") || text.contains("rejected by"))
    {
        result.outcome = Some(Outcome::Denied);
    }
    Some(Fact::OpenCallFinished { tool, result })
}

/// A string, or a list of parts.
fn text_of(content: &Value) -> String {
    content
        .as_str()
        .into_iter()
        .chain(items(content).filter_map(|part| part["text"].as_str()))
        .collect()
}
