//! `hooks.json` as Codex reads it. One mistake, and it runs no hook from the file.

use std::fmt;

use anyhow::{anyhow, ensure};
use serde::Deserialize;

use crate::setup::json::{self, Document};

/// The events that Echo wants, each with its name in `config.toml` and its default time-out in
/// seconds. An approval covers that too.
pub(super) const EVENTS: [(&str, &str, u64); 10] = [
    ("SessionStart", "session_start", 600),
    ("UserPromptSubmit", "user_prompt_submit", 600),
    ("PreToolUse", "pre_tool_use", 600),
    ("PermissionRequest", "permission_request", 600),
    ("PostToolUse", "post_tool_use", 600),
    ("Stop", "stop", 600),
    ("Interrupt", "interrupt", 1),
    ("SubagentStart", "subagent_start", 600),
    ("SubagentStop", "subagent_stop", 600),
    ("SessionEnd", "session_end", 1),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(default)]
    hooks: Events,
}

/// Codex ignores any other key here, whatever it holds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Events {
    session_start: Vec<Group>,
    user_prompt_submit: Vec<Group>,
    pre_tool_use: Vec<Group>,
    permission_request: Vec<Group>,
    post_tool_use: Vec<Group>,
    stop: Vec<Group>,
    interrupt: Vec<Group>,
    subagent_start: Vec<Group>,
    subagent_stop: Vec<Group>,
    session_end: Vec<Group>,
    #[serde(rename = "PreCompact")]
    _pre_compact: Vec<Group>,
    #[serde(rename = "PostCompact")]
    _post_compact: Vec<Group>,
}

impl Events {
    /// In the order of [`EVENTS`]. Echo never touches the rest.
    fn wanted(self) -> [Vec<Group>; EVENTS.len()] {
        [
            self.session_start,
            self.user_prompt_submit,
            self.pre_tool_use,
            self.permission_request,
            self.post_tool_use,
            self.stop,
            self.interrupt,
            self.subagent_start,
            self.subagent_stop,
            self.session_end,
        ]
    }
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    #[serde(default)]
    hooks: Vec<Handler>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Handler {
    Command {
        command: String,
        #[serde(rename = "timeout")]
        _timeout: Option<u64>,
    },
    #[serde(rename = "mcp_tool")]
    McpTool {},
    Prompt {},
    Agent {},
}

/// A hook, and the place under which its approval is filed.
#[derive(PartialEq)]
pub(super) struct Placed {
    pub(super) event: &'static str,
    pub(super) group: usize,
    pub(super) index: usize,
    pub(super) matcher: Option<String>,
    pub(super) command: Option<String>,
}

/// The hooks that `text` has for [`EVENTS`]. Fails if Codex would not load it, unless it is merely blank.
pub(super) fn parse(text: &str) -> anyhow::Result<Vec<Placed>> {
    ensure!(json::without_bom(text) == text, refused("it begins with a byte order mark"));
    if Document::is_blank(text) {
        return Ok(Vec::new());
    }
    let document = Document::parse(text)?;
    let file: File = serde_json::from_str(text).map_err(|error| {
        let hint = if document.has_comments() { ", and it has comments" } else { "" };
        anyhow!(refused(format_args!("{error}{hint}")))
    })?;
    let mut placed = Vec::new();
    for ((event, ..), groups) in EVENTS.into_iter().zip(file.hooks.wanted()) {
        for (group, Group { matcher, hooks }) in groups.into_iter().enumerate() {
            placed.extend(hooks.into_iter().enumerate().map(|(index, handler)| {
                let command = match handler {
                    Handler::Command { command, .. } => Some(command),
                    _ => None,
                };
                Placed { event, group, index, matcher: matcher.clone(), command }
            }));
        }
    }
    Ok(placed)
}

fn refused(cause: impl fmt::Display) -> String {
    format!("{cause}, so Codex would not load it")
}
