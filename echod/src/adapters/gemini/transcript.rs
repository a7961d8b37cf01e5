//! `tmp/PROJECT/chats/session-*.jsonl`, and `chats/SESSION/AGENT.jsonl` for each subagent.
//!
//! A message is written again whenever it changes, under its first time.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Gemini, tools, typed_part, with_no_subagent_left};
use crate::adapters::tool::items;
use crate::adapters::{LineId, TranscriptLine, Transcripts};
use crate::model::cost::Tokens;
use crate::model::{CallResult, Fact, Failure, Fields, Origin, TurnEnd};

pub(super) const CONFIG_DIR: &str = ".gemini";
const DIR: &str = "tmp";
const CHATS: &str = "chats";

/// The client's own words in the user's voice.
const NOT_PROMPTS: [&str; 6] = [
    "<session_context>",
    "<state_snapshot>",
    "<hook_context>",
    "System: ",
    "Please continue.",
    "I ran the following shell command:",
];

impl Transcripts for Gemini {
    fn dir(&self, config_dir: &Path) -> PathBuf {
        config_dir.join(DIR)
    }

    fn is_transcript(&self, path: &Path) -> bool {
        path.extension().is_some_and(|it| it == "jsonl")
            && path.ancestors().take(3).any(|dir| dir.ends_with(CHATS))
    }

    fn session_in_path(&self, transcript: &Path) -> Option<String> {
        subagent_of(transcript)?;
        Some(transcript.parent()?.file_name()?.to_str()?.into())
    }

    fn session_in_header(&self, first_line: &Fields) -> Option<String> {
        first_line.label("sessionId")
    }

    /// Edits to the history can be as long as it is, and say nothing new.
    fn may_matter(&self, line: &[u8]) -> bool {
        !line.starts_with(br#"{"$"#) || line.starts_with(br#"{"$set":{"summary""#)
    }

    fn config_dir_of<'a>(&self, transcript: &'a Path) -> Option<&'a Path> {
        let dir =
            transcript.ancestors().find(|dir| dir.ends_with(Path::new(CONFIG_DIR).join(DIR)))?;
        dir.parent()
    }

    fn read_line(
        &self,
        mut line: Fields,
        path: &Path,
        origin: &mut Origin,
    ) -> Option<TranscriptLine> {
        origin.agent_id = subagent_of(path).map(Into::into);
        let is_main = origin.agent_id.is_none();
        let calls = Vec::from_iter(line.take_each("toolCalls"));
        let written_at = calls.iter().chain([&line]).filter_map(|it| it.time("timestamp")).max();
        let text = line.get("content").and_then(first_text).unwrap_or_default();
        let facts = match line.str("type") {
            Some("gemini") => reply(&mut line, calls, origin),
            Some("user")
                if text.is_empty() || NOT_PROMPTS.iter().any(|it| text.starts_with(it)) =>
            {
                return None;
            }
            Some("user") if is_main => vec![Fact::Prompt(Some(typed_part(text)))],
            Some("info") if text == "Request cancelled." => {
                vec![Fact::TurnEnded(with_no_subagent_left(TurnEnd::interrupted()))]
            }
            Some("error") if let Some(error) = text.strip_prefix("[API Error: ") => {
                let failure = Failure::of_api(None, error.strip_suffix(']').unwrap_or(error));
                vec![Fact::TurnEnded(with_no_subagent_left(TurnEnd::failed(failure)))]
            }
            None if !is_main && line.get("sessionId").is_some() => {
                let facts = vec![Fact::SubagentStarted { agent_type: None }];
                return Some(TranscriptLine {
                    facts,
                    written_at: line.time("startTime"),
                    id: LineId::Text,
                });
            }
            None if is_main => vec![Fact::Title(line.take_fields("$set").label("summary")?)],
            _ => return None,
        };
        Some(TranscriptLine { facts, written_at, id: LineId::Text })
    }
}

fn subagent_of(transcript: &Path) -> Option<&str> {
    transcript.ancestors().nth(2).filter(|dir| dir.ends_with(CHATS))?;
    transcript.file_stem()?.to_str()
}

fn reply(line: &mut Fields, calls: Vec<Fields>, origin: &mut Origin) -> Vec<Fact> {
    // One whose content is a list was made up by the client, to mend the history.
    let Some((id, text)) = line.label("id").zip(line.take_text("content")) else {
        return Vec::new();
    };
    origin.model = line.label("model");
    let is_last = calls.is_empty() && origin.agent_id.is_none() && !text.trim().is_empty();
    let end = is_last.then(|| Fact::TurnSeemsOver(TurnEnd::finished(Some(text.clone()))));
    let mut facts = Vec::from_iter(line.take("tokens").map(|tokens| usage(&id, &tokens.into())));
    facts.push(Fact::Message { id: Some(id), text });
    facts.extend(calls.into_iter().flat_map(|call| call_facts(call, origin)).chain(end));
    facts
}

fn usage(message_id: &str, tokens: &Fields) -> Fact {
    let sum = |keys: &[&str]| {
        keys.iter().filter_map(|key| tokens.count(key)).fold(0, u64::saturating_add)
    };
    let counts = [sum(&["input", "tool"]), sum(&["output", "thoughts"]), sum(&["cached"]), 0];
    Fact::Usage {
        message_id: message_id.into(),
        tokens: Tokens::from_gross(counts),
        cost_usd: None,
    }
}

fn call_facts(mut call: Fields, origin: &Origin) -> Vec<Fact> {
    let Some((id, name)) = call.label("id").zip(call.label("name")) else { return Vec::new() };
    let status = call.label("status").unwrap_or_default();
    let is_subagents_end = name == tools::FINISH && status == "success";
    let started = tools::call(Some(id.clone()), name, call.take("args"), origin.marks);
    if !["success", "error", "cancelled"].contains(&status.as_str()) {
        return vec![Fact::CallStarted(started)];
    }
    let mut response = call
        .take_each("result")
        .next()
        .unwrap_or_default()
        .take_fields("functionResponse")
        .take_fields("response");
    let error = response.take("error").or((status != "success").then(|| status.into()));
    let result = CallResult {
        id: Some(id),
        call: Some(started),
        ..tools::result(response.take("output"), error)
    };
    let stop = is_subagents_end.then_some(Fact::SubagentStopped { agent_type: None });
    [Fact::CallFinished(result)].into_iter().chain(stop).collect()
}

fn first_text(content: &Value) -> Option<&str> {
    content.as_str().or_else(|| items(content).next()?["text"].as_str())
}
