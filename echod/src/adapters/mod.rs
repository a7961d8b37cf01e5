//! Each agent's own formats, turned into observations. This is the one table of agents.
//!
//! Adapters do no I/O and are handed the clock. No other module names an agent or its fields.

mod adapter;
mod claude_code;
mod codex;
mod copilot;
mod files;
mod gemini;
pub(crate) mod live_protocol;
mod opencode;
mod patch;
mod socket;
#[cfg(test)]
mod tests;
mod tool;

pub(crate) use adapter::{
    Adapter, AllowRule, Answers, ChildProcess, Environment, request_in_event,
};
pub(crate) use files::{LineId, StatusFiles, StatusReport, TranscriptLine, Transcripts};
pub(crate) use socket::{Answering, Conversation, Followed, Framing, Progress, Socket};

use crate::model::Quirks;

/// The field in which a plugin names a payload, which it may send both by itself and through `echo-hook`.
pub(crate) const PAYLOAD_ID: &str = "echo_id";

pub(crate) const ADAPTERS: &[&dyn Adapter] = &[
    &claude_code::ClaudeCode,
    &codex::Codex,
    &copilot::Copilot,
    &gemini::Gemini,
    &opencode::OpenCode,
];

pub(crate) fn named(agent: &str) -> Option<&'static dyn Adapter> {
    ADAPTERS.iter().copied().find(|adapter| adapter.name().eq_ignore_ascii_case(agent))
}

/// An agent that speaks the Live Tool Protocol has no adapter, and no quirks.
pub(crate) fn quirks_of(agent: &str) -> &'static Quirks {
    named(agent).map_or(&Quirks::DEFAULT, |adapter| adapter.quirks())
}
