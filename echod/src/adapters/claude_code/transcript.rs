//! Transcript lines: the messages, the token counts, and the calls that no hook reports.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use echo_proto::{Outcome, StopReason, Usage};
use regex::bytes::Regex;
use serde_json::Value;

use super::{ClaudeCode, api_failure, attended, is_synthetic_prompt, layout, tools};
use crate::adapters::{LineId, TranscriptLine, Transcripts};
use crate::model::cost::Tokens;
use crate::model::limits::{self, MAX_LABEL_BYTES};
use crate::model::{CallResult, Fact, Fields, ModelTotal, Origin, Totals, TurnEnd};

/// The client's own notes in the user's voice: slash commands, `!` commands and their output.
const NOT_PROMPTS: [&str; 4] = ["<command-", "<local-command-", "<bash-", "<user-memory-input>"];

impl Transcripts for ClaudeCode {
    fn dir(&self, config_dir: &Path) -> PathBuf {
        config_dir.join(layout::TRANSCRIPTS_DIR)
    }

    fn read_line(&self, line: Fields, path: &Path, origin: &mut Origin) -> Option<TranscriptLine> {
        read(line, path, origin)
    }

    fn session_in_path(&self, transcript: &Path) -> Option<String> {
        layout::session_of(transcript)
    }

    fn may_matter(&self, line: &[u8]) -> bool {
        may_matter(line)
    }

    /// A line is stamped when its message begins.
    fn stamp_lead(&self) -> Duration {
        Duration::from_mins(1)
    }

    fn config_dir_of<'a>(&self, transcript: &'a Path) -> Option<&'a Path> {
        layout::config_dir_of(transcript)
    }

    fn usual_path(&self, origin: &Origin) -> Option<PathBuf> {
        let folder = layout::project_folder(origin.cwd.as_deref().unwrap_or_default());
        Some(Path::new(&folder).join(layout::transcript_name(&origin.session_id)?))
    }

    fn subagents_dir(&self, transcript: &Path) -> Option<PathBuf> {
        Some(layout::subagents_dir(transcript))
    }

    fn subagent_transcript(&self, transcript: &Path, agent_id: &str) -> Option<PathBuf> {
        layout::subagent_transcript(transcript, agent_id)
    }
}

/// A quick look that spares most lines a parse: they record requests and attachments.
fn may_matter(line: &[u8]) -> bool {
    static KINDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?-u)"type"\s*:\s*"(user|assistant|system|call-started|declined-call|cost-state|ai-title)""#,
        )
        .expect("the pattern is valid")
    });
    // A line that is not even an object is parsed too, so that it is counted as damaged.
    !matches!(line.trim_ascii(), [] | [b'{', .., b'}']) || KINDS.is_match(line)
}

fn read(mut line: Fields, path: &Path, origin: &mut Origin) -> Option<TranscriptLine> {
    let mut message = line.take_fields("message");
    let mut declined = line.take_fields("call");
    let written_at = line.time("timestamp").or_else(|| declined.time("at"));
    if let Some(id) = line.label("sessionId") {
        origin.session_id = id;
    }
    origin.cwd = line.label("cwd");
    if line.flag("isSidechain") == Some(true) {
        // The oldest clients write subagents into the main file, with no id.
        origin.agent_id = Some(line.label("agentId").unwrap_or_else(|| "sidechain".into()));
    }
    origin.model = message.label("model").filter(|model| model != "<synthetic>");
    origin.turn_id = line.label("promptId");
    // It says `HEAD` where there is no branch.
    origin.branch = line.label("gitBranch").filter(|branch| branch != "HEAD");
    origin.attended = attended(line.str("entrypoint"));
    origin.transcript = Some(layout::main_transcript(path));
    let facts = match line.label("type")?.as_str() {
        "assistant" => assistant(&line, &mut message, origin),
        "user" => user(&mut line, &mut message, origin),
        "system" => system(&mut line).into_iter().collect(),
        "cost-state" => vec![totals(&mut line)?],
        "ai-title" => {
            let facts = vec![Fact::Title(line.label("aiTitle")?)];
            // The same line is written again and again, and the first may precede the session.
            return Some(TranscriptLine { facts, written_at, id: LineId::Place });
        }
        "call-started" => vec![Fact::CallProceeded(line.label("toolUseId")?)],
        "declined-call" => {
            let id = declined.label("id");
            let call = declined
                .label("name")
                .map(|name| tools::call(id.clone(), name, declined.take("input"), origin.marks));
            vec![Fact::CallFinished(CallResult {
                id: Some(id?),
                call,
                outcome: Some(Outcome::Denied),
                output: declined.take("message"),
                ..CallResult::default()
            })]
        }
        _ => return None,
    };
    // A fork's copy of a line has the same id and time.
    let id = line.label("uuid").map_or(LineId::Text, LineId::Own);
    Some(TranscriptLine { facts, written_at, id })
}

fn assistant(line: &Fields, message: &mut Fields, origin: &Origin) -> Vec<Fact> {
    let mut blocks = content(message);
    if line.flag("isApiErrorMessage") == Some(true) {
        let text = blocks.iter_mut().find_map(|block| block.take_text("text"));
        let failure = api_failure(line.label("error"), text);
        return vec![match origin.agent_id {
            Some(_) => Fact::SubagentFailed(failure),
            None => Fact::TurnSeemsOver(TurnEnd::failed(failure)),
        }];
    }
    if message.str("model") == Some("<synthetic>") {
        return Vec::new();
    }

    let mut facts = Vec::from_iter(usage(message));
    let mut last_words = None;
    for (index, mut block) in blocks.into_iter().enumerate() {
        match (block.label("type").as_deref(), block.label("name")) {
            (Some("text"), _) => {
                let text = block.take_text("text").unwrap_or_default();
                last_words = Some(text.clone());
                facts.push(Fact::Message {
                    id: line.label("uuid").map(|id| format!("{id} {index}")),
                    text,
                });
            }
            (Some("tool_use"), Some(name)) => {
                let call = tools::call(block.label("id"), name, block.take("input"), origin.marks);
                facts.push(Fact::CallStarted(call));
            }
            _ => {}
        }
    }
    if message.str("stop_reason") == Some("end_turn") && last_words.is_some() {
        facts.push(match origin.agent_id {
            Some(_) => Fact::SubagentStopped { agent_type: None },
            None => Fact::TurnSeemsOver(TurnEnd::finished(last_words)),
        });
    }
    facts
}

fn usage(message: &mut Fields) -> Option<Fact> {
    let mut counts = Fields::from(message.take("usage")?);
    // The message's own counts leave these out.
    let is_extra = |it: &Fields| matches!(it.str("type"), Some("advisor_message" | "compaction"));
    let mut parts: Vec<_> = counts.take_each("iterations").filter(is_extra).collect();
    parts.push(counts);
    let keys =
        ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    let long = |it: &Fields| it.get("cache_creation")?["ephemeral_1h_input_tokens"].as_u64();
    let long_writes = parts.iter().filter_map(long).fold(0, u64::saturating_add);
    let tokens = Tokens { usage: sum(&parts, keys), long_writes };
    Some(Fact::Usage { message_id: message.label("id")?, tokens, cost_usd: None })
}

fn totals(line: &mut Fields) -> Option<Fact> {
    let Value::Object(models) = line.take("modelUsage")? else { return None };
    let keys = ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
    let knows_prices = line.flag("hasUnknownModelCost") != Some(true);
    let total = |(mut model, counts): (String, Value)| {
        let counts = Fields::from(counts);
        let cost_usd = counts.number("costUSD").filter(|_| knows_prices);
        limits::cut(&mut model, MAX_LABEL_BYTES);
        ModelTotal { model, usage: sum(&[counts], keys), cost_usd }
    };
    Some(Fact::Totals(Totals {
        counted_since: line.count("startTime"),
        models: models.into_iter().map(total).collect(),
        includes_history: false,
    }))
}

fn sum(parts: &[Fields], keys: [&str; 4]) -> Usage {
    let mut usage = Usage::default();
    [usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens] =
        keys.map(|key| parts.iter().filter_map(|it| it.count(key)).fold(0, u64::saturating_add));
    usage
}

fn user(line: &mut Fields, message: &mut Fields, origin: &Origin) -> Vec<Fact> {
    let mut facts = Vec::new();
    let mut texts = Vec::new();
    for mut block in content(message) {
        match block.str("type") {
            Some("tool_result") => facts.extend(tool_result(line, block).map(Fact::CallFinished)),
            Some("text") => texts.extend(block.take_text("text")),
            _ => {}
        }
    }
    let is_note = ["isMeta", "isCompactSummary"].iter().any(|key| line.flag(key) == Some(true));
    let text = texts.join("\n");
    if texts.iter().any(|text| tools::is_interruption_marker(text)) {
        let end = TurnEnd::interrupted();
        facts.extend(origin.agent_id.is_none().then_some(Fact::TurnEnded(end)));
    } else if is_note && text.starts_with("Stop hook feedback:") {
        facts.push(Fact::Working);
    } else if facts.is_empty() && !texts.is_empty() && !is_note {
        facts.extend(match origin.agent_id {
            // Some clients warm their cache with subagents that never work.
            Some(_) if text == "Warmup" || line.get("parentUuid").is_some() => None,
            Some(_) => Some(Fact::SubagentStarted { agent_type: None }),
            None if NOT_PROMPTS.iter().any(|tag| text.starts_with(tag)) => None,
            None => Some(Fact::Prompt(Some(text).filter(|text| !is_synthetic_prompt(text)))),
        });
    }
    facts
}

fn tool_result(line: &mut Fields, mut block: Fields) -> Option<CallResult> {
    let is_error = block.flag("is_error") == Some(true);
    let text = if is_error { tools::result_text(block.get("content")) } else { "" };
    let outcome = if line.str("toolCallEnded") == Some("stopped_during_run") {
        Outcome::Interrupted
    } else if line.get("toolDenialKind").is_some() {
        Outcome::Denied
    } else if is_error {
        tools::outcome_in_text(text).unwrap_or(Outcome::Failed)
    } else {
        Outcome::Ok
    };
    let exit_code = tools::exit_code_in_text(text);
    // Hooks give the structured result on success and the text on failure, and so do we.
    let output = line.take("toolUseResult").filter(|_| !is_error).or_else(|| block.take("content"));
    let id = Some(block.label("tool_use_id")?);
    Some(CallResult { id, outcome: Some(outcome), output, exit_code, ..CallResult::default() })
}

fn system(line: &mut Fields) -> Option<Fact> {
    match line.label("subtype")?.as_str() {
        "turn_duration" => Some(Fact::TurnSeemsOver(TurnEnd {
            reason: Some(StopReason::EndTurn),
            background_tasks: line.count("pendingBackgroundAgentCount"),
            ..TurnEnd::default()
        })),
        "scheduled_task_fire" => {
            Some(Fact::ScheduledPrompt(line.take_text("prompt").unwrap_or_default()))
        }
        "compact_boundary" => {
            let reason = line.take_fields("compactMetadata").label("trigger");
            Some(Fact::Compacted { reason, reporter: "transcript" })
        }
        _ => None,
    }
}

/// A message's content blocks. A bare string is one text block.
fn content(message: &mut Fields) -> Vec<Fields> {
    match message.take("content") {
        Some(Value::Array(blocks)) => blocks.into_iter().map(Fields::from).collect(),
        Some(text @ Value::String(_)) => {
            vec![serde_json::json!({"type": "text", "text": text}).into()]
        }
        _ => Vec::new(),
    }
}
