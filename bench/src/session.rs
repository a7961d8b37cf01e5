//! A Claude Code session, as a hook sees it: a live process, a transcript and tool calls.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::payload;
use crate::process::{self, Finished, Process};
use crate::sandbox::Sandbox;

/// Its process exits when it is dropped, which ends it.
pub(crate) struct Session<'a> {
    pub(crate) id: String,
    /// How many it has reported.
    pub(crate) calls: usize,
    sandbox: &'a Sandbox,
    transcript: PathBuf,
    client: Process,
}

impl<'a> Session<'a> {
    pub(crate) fn new(sandbox: &'a Sandbox) -> Result<Self> {
        let id = payload::uuid();
        let transcript = sandbox.transcripts().join(format!("{id}.jsonl"));
        File::create(&transcript)?;
        let client = Process::spawn(sandbox.command("/bin/cat").stdin(Stdio::piped()))?;
        Ok(Self { id, calls: 0, sandbox, transcript, client })
    }

    /// Times `hook` on a new tool call of about `bytes`.
    pub(crate) fn report(&mut self, hook: &Path, bytes: usize) -> Result<Duration> {
        self.report_with(self.sandbox.command(hook), bytes)
    }

    /// The same, for a hook that takes arguments or variables.
    pub(crate) fn report_with(&mut self, hook: Command, bytes: usize) -> Result<Duration> {
        let time = self.run(hook, &self.payload(bytes))?;
        self.calls += 1;
        Ok(time)
    }

    /// The result of a new tool call.
    pub(crate) fn payload(&self, bytes: usize) -> String {
        payload::hook(&self.id, &self.transcript, &self.sandbox.project(), bytes)
    }

    /// Any other hook event, which is not timed or counted.
    pub(crate) fn send(&self, hook: &Path, event: &str, fields: Value) -> Result<()> {
        self.time(hook, event, fields).map(drop)
    }

    /// The same, timed.
    pub(crate) fn time(&self, hook: &Path, event: &str, fields: Value) -> Result<Duration> {
        self.run(self.sandbox.command(hook), &self.event(event, fields))
    }

    /// Waits for a decision on this call, and returns what the hook printed.
    pub(crate) fn ask(&self, hook: &Path, call: Value) -> Result<String> {
        let mut hook = self.sandbox.command(hook);
        hook.arg("--answers");
        Ok(self.finish(hook, &self.event("PermissionRequest", call))?.output)
    }

    fn event(&self, event: &str, mut fields: Value) -> String {
        fields["hook_event_name"] = event.into();
        fields["session_id"] = self.id.as_str().into();
        fields["cwd"] = json!(self.sandbox.project());
        fields["transcript_path"] = json!(self.transcript);
        fields.to_string()
    }

    pub(crate) fn append(&self, line: &str) -> Result<()> {
        Ok(File::options().append(true).open(&self.transcript)?.write_all(line.as_bytes())?)
    }

    fn run(&self, hook: Command, payload: &str) -> Result<Duration> {
        let finished = self.finish(hook, payload)?;
        ensure!(finished.output.is_empty(), "a hook printed: {}", finished.output);
        Ok(finished.time)
    }

    fn finish(&self, mut hook: Command, payload: &str) -> Result<Finished> {
        hook.env("CLAUDE_PID", self.client.pid().to_string())
            .env("CLAUDE_PROJECT_DIR", self.sandbox.project())
            .env("CLAUDE_CODE_SESSION_ID", &self.id)
            .env("CLAUDE_CODE_SESSION_ATTENDED", "1");
        process::run(hook, payload.as_bytes())
    }
}
