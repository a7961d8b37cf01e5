//! Stand-ins for the five clients. Each reports as the real one does in `tests/fixtures/recordings`.

mod claude_code;
mod codex;
mod copilot;
mod gemini;
mod opencode;
mod process;

use echo_proto::Decision;

use super::ledger::{Mark, Output};
use super::machine::Machine;
use crate::support::Sandbox;

pub(super) const KINDS: [&Kind; 5] =
    [&claude_code::KIND, &codex::KIND, &copilot::KIND, &gemini::KIND, &opencode::KIND];

pub(super) struct Kind {
    pub(super) name: &'static str,
    pub(super) launch: fn(&Machine, Mark) -> Box<dyn Agent + '_>,
    pub(super) takes_answers: bool,
    /// What must arrive even if every hook is lost.
    pub(super) in_transcript: &'static [Output],
    /// Then a dialog that comes and goes while Echo is away leaves no trace. And no hook waits that
    /// could send a request again, so after a restart the phone can only deny it.
    pub(super) asks_through_server: bool,
}

/// One session. Each method returns once its hooks have run, and dropping it is a `kill -9`.
pub(super) trait Agent {
    fn start(&mut self);
    fn prompt(&mut self, mark: Mark);
    /// A message with its usage, and a call.
    fn start_call(&mut self, mark: Mark);
    /// `may_wait` says whether an answer through Echo is worth waiting for.
    fn ask(&mut self, mark: Mark, may_wait: bool);
    /// Those that have come through Echo, each with the request that it came for.
    fn take_decisions(&mut self) -> Vec<(Mark, Decision)> {
        Vec::new()
    }
    fn close_dialog(&mut self, mark: Mark, is_approved: bool);
    fn end_call(&mut self, mark: Mark, is_approved: bool);
    /// A message with its usage, and the end of the turn.
    fn reply(&mut self, mark: Mark);
    fn exit(&mut self);
}

pub(super) fn install(sandbox: &Sandbox) {
    sandbox.link("node");
    let agents = ["copilot", "gemini", "opencode"];
    agents.iter().for_each(|name| drop(sandbox.script(name, "")));
    sandbox.ctl(&["install-hooks", "--agent", &agents.join(","), "--answers"]).succeeded();
    for kind in KINDS {
        sandbox.script(kind.name, &process::script(kind.name));
    }
    sandbox.write(opencode::WORKER, include_str!("opencode.mjs"));
    for folder in ["shop", ".claude/sessions", ".claude/projects", ".codex/sessions"] {
        std::fs::create_dir_all(sandbox.path(folder)).unwrap();
    }
}

fn command(mark: Mark) -> String {
    format!("make {mark}")
}

/// Of the length that Codex's have.
fn session_id(mark: Mark) -> String {
    format!("{mark}-0000-0000-0000-00000000")
}
