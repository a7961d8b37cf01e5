//! `session-state/SESSION/events.jsonl`, which has the session's subagents too, and the
//! `workspace.yaml` beside it.

use std::path::{Path, PathBuf};

use echo_proto::Outcome;
use memchr::memmem;
use serde_json::Value;

use super::{Copilot, tools};
use crate::adapters::{LineId, TranscriptLine, Transcripts};
use crate::model::cost::Tokens;
use crate::model::{CallResult, Fact, Failure, Fields, Origin, TurnEnd, whole_number};

const DIR: &str = "session-state";
const NAME: &str = "events.jsonl";

pub(super) fn path_of(config_dir: &Path, session_id: &str) -> Option<PathBuf> {
    (!session_id.contains(['/', '.'])).then(|| config_dir.join(DIR).join(session_id).join(NAME))
}

impl Transcripts for Copilot {
    fn dir(&self, config_dir: &Path) -> PathBuf {
        config_dir.join(DIR)
    }

    fn is_transcript(&self, path: &Path) -> bool {
        path.ends_with(NAME) && self.config_dir_of(path).is_some()
    }

    fn session_in_path(&self, transcript: &Path) -> Option<String> {
        Some(transcript.parent()?.file_name()?.to_str()?.into())
    }

    fn config_dir_of<'a>(&self, transcript: &'a Path) -> Option<&'a Path> {
        transcript.ancestors().nth(2).filter(|dir| dir.ends_with(DIR))?.parent()
    }

    /// Most bytes are in lines that record hooks, and what was sent to the model.
    fn may_matter(&self, line: &[u8]) -> bool {
        let kind = line.strip_prefix(br#"{"type":""#).unwrap_or_default();
        !["hook.", "model.", "system."].iter().any(|start| kind.starts_with(start.as_bytes()))
            || kind.starts_with(b"hook.start") && memmem::find(kind, b"\"agentStop\"").is_some()
    }

    fn read_line(&self, mut line: Fields, _: &Path, origin: &mut Origin) -> Option<TranscriptLine> {
        origin.agent_id = line.label("agentId");
        let data = line.take_fields("data");
        let id = line.label("id");
        let facts = facts(line.str("type")?, data, id.as_deref(), origin)?;
        Some(TranscriptLine {
            facts,
            written_at: line.time("timestamp"),
            id: id.map_or(LineId::Text, LineId::Own),
        })
    }

    fn details_file(&self) -> Option<&'static str> {
        Some("workspace.yaml")
    }

    fn read_details(
        &self,
        text: &str,
        redact: &dyn Fn(&str) -> String,
        origin: &mut Origin,
    ) -> Vec<Fact> {
        let value = |key| scalar(text, key).map(|value| redact(&value));
        origin.cwd = value("cwd");
        match value("name") {
            name if scalar(text, "user_named").as_deref() == Some("true") => {
                origin.session_name = name
            }
            Some(title) => return vec![Fact::Alive, Fact::Title(title)],
            None => {}
        }
        vec![Fact::Alive]
    }
}

fn facts(
    kind: &str,
    mut data: Fields,
    line_id: Option<&str>,
    origin: &mut Origin,
) -> Option<Vec<Fact>> {
    let is_subagent = origin.agent_id.is_some();
    let call_id = data.label("toolCallId");
    let fact = match kind {
        // One with a source is the client's own, or another agent's.
        "user.message" => Fact::Prompt(
            data.take_text("content").filter(|_| data.str("source").is_none_or(|it| it == "user")),
        ),
        "assistant.message" => {
            origin.model = data.label("model");
            let text = data.take_text("content").unwrap_or_default();
            let is_last = !is_subagent && data.take_each("toolRequests").next().is_none();
            let end = is_last.then(|| Fact::TurnSeemsOver(TurnEnd::finished(Some(text.clone()))));
            return Some(
                [Fact::Message { id: data.label("messageId"), text }]
                    .into_iter()
                    .chain(end)
                    .collect(),
            );
        }
        "tool.execution_start" => Fact::CallStarted(tools::call(
            call_id,
            data.label("toolName")?,
            data.take("arguments"),
            origin.marks,
        )),
        "tool.execution_complete" => {
            Fact::CallFinished(CallResult { id: Some(call_id?), ..result(data) })
        }
        "permission.requested" if data.flag("resolvedByHook") != Some(true) => {
            Fact::PermissionAsked(tools::asked_call(
                &data.take_fields("permissionRequest"),
                origin.marks,
            ))
        }
        "permission.completed" => match data.take_fields("result").str("kind") {
            Some(kind) if kind.starts_with("approved") => Fact::CallProceeded(call_id?),
            _ => Fact::CallRefused(call_id?),
        },
        "human_response.recorded" => Fact::CallProceeded(call_id?),
        "session.usage_record" => usage(data.take_fields("usage"), line_id, origin)?,
        "session.compaction_complete" if data.flag("success") == Some(true) => {
            let usage = usage(data.take_fields("compactionTokensUsed"), line_id, origin);
            let compacted =
                Fact::Compacted { reason: data.label("trigger"), reporter: "transcript" };
            return Some(usage.into_iter().chain([compacted]).collect());
        }
        "subagent.started" => Fact::SubagentStarted { agent_type: data.label("agentName") },
        "subagent.completed" => Fact::SubagentStopped { agent_type: data.label("agentName") },
        "subagent.failed" => {
            Fact::SubagentFailed(Failure::of_api(None, data.str("error").unwrap_or("It failed")))
        }
        "session.error" => match Failure::of_api(data.count("statusCode"), data.str("message")?) {
            failure if is_subagent => Fact::Failure(failure),
            failure => {
                let end = TurnEnd { failure: None, ..TurnEnd::failed(failure.clone()) };
                return Some(vec![Fact::Failure(failure), Fact::TurnSeemsOver(end)]);
            }
        },
        "hook.start" if !is_subagent && data.str("hookType") == Some("agentStop") => {
            Fact::TurnEnded(TurnEnd::finished(None))
        }
        "abort" if is_subagent => Fact::SubagentStopped { agent_type: None },
        "abort" => Fact::TurnEnded(TurnEnd::interrupted()),
        "session.shutdown" if !is_subagent => Fact::SessionEnded { reason: "other".into() },
        _ => return None,
    };
    Some(vec![fact])
}

fn result(mut data: Fields) -> CallResult {
    let exit_code = data.get("shellExecution").and_then(|it| whole_number(&it["exitCode"]));
    let mut error = data.take_fields("error");
    let outcome = match (data.flag("success"), error.str("code")) {
        (Some(true), _) if exit_code.is_none_or(|code| code == 0) => Outcome::Ok,
        (_, Some("denied" | "rejected")) => Outcome::Denied,
        _ => Outcome::Failed,
    };
    let output = data.take_fields("result").take("content").or_else(|| error.take("message"));
    CallResult { outcome: Some(outcome), output, exit_code, ..CallResult::default() }
}

/// Its `cost` is in premium requests, which have no one price.
fn usage(usage: Fields, line_id: Option<&str>, origin: &mut Origin) -> Option<Fact> {
    origin.model = usage.label("model");
    origin.context_window = usage.count("maxPromptTokens");
    let keys = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];
    let tokens = Tokens::from_gross(keys.map(|key| usage.count(key).unwrap_or(0)));
    Some(Fact::Usage { message_id: line_id?.into(), tokens, cost_usd: None })
}

/// The value of `key: value`, if it is all on that line.
fn scalar(yaml: &str, key: &str) -> Option<String> {
    let mut lines = yaml.trim_start_matches('\u{feff}').lines();
    let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?.trim();
    match value.chars().next()? {
        '|' | '>' => None,
        '"' => serde_json::from_str::<Value>(value).ok()?.as_str().map(Into::into),
        '\'' => Some(value[1..].strip_suffix('\'')?.replace("''", "'")),
        _ => Some(value.into()),
    }
}
