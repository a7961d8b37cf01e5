//! Codex: its hooks, its transcripts, and the background server that its terminals share.
//!
//! Hooks say what a request is for. Only the server says whether it has a dialog, when that closes,
//! and which terminal a session is in.

mod answer;
mod hook;
mod rpc;
mod server;
mod tools;
mod transcript;

use std::path::PathBuf;
use std::time::Duration;

use echo_proto::Event;
use echo_proto::wire::Delivery;
use serde_json::json;

use super::{Adapter, ChildProcess, Environment, Socket, Transcripts, tool};
use crate::model::request::{Identity, Request};
use crate::model::{
    AwaitedCommand, CommandStart, Fact, FieldNames, Fields, HiddenRequests, Origin, Quirks,
};

pub(super) struct Codex;

const SERVER_COMMAND: &str = "app-server";

const QUIRKS: Quirks = Quirks {
    // A request's hook has run before the server says that it waits.
    wait_for_request: Duration::from_millis(200),
    wait_for_call: Duration::from_millis(200),
    // Another of the user's hooks may send it back to work.
    idle_delay_with_hooks: Duration::from_millis(300),
    // The dialog is withheld until the user's own hooks, and any reviewer, have had their say.
    hidden_requests: HiddenRequests::All,
    command_start: CommandStart::EndsItsBlock,
    reports_every_subagent: true,
    leaves_sessions_open: true,
    ..Quirks::DEFAULT
};

impl Adapter for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn session_id(&self, payload: &Fields) -> Option<String> {
        payload.label("session_id")
    }

    fn read_hook(
        &self,
        payload: Fields,
        delivery: &Delivery,
        origin: &mut Origin,
    ) -> Result<Vec<Fact>, String> {
        hook::read(payload, delivery, origin)
    }

    fn field_names(&self) -> FieldNames {
        FieldNames {
            ids: &[
                "agent_id",
                "call_id",
                "hook_event_name",
                "httpOrigin",
                "id",
                "method",
                "response_id",
                "session_id",
                "threadId",
                "thread_id",
                "timestamp",
                "tool_use_id",
                "transcript_path",
                "turn_id",
            ],
            content: &["arguments", "changes", "output", "tool_input", "tool_response"],
        }
    }

    fn quirks(&self) -> &'static Quirks {
        &QUIRKS
    }

    fn read_request(&self, mut payload: Fields) -> Option<(Request, Identity)> {
        let name = payload.label("tool_name")?;
        let input = payload.take("tool_input");
        let identity = Identity(json!([name, input, payload.get("cwd")]));
        Some((tools::request(&name, input), identity))
    }

    fn stored_request(&self, block: &Event) -> Request {
        tool::stored_request(block, tools::request)
    }

    /// Its arguments are no guide: a shell gives way to its last command.
    fn runs_command(&self, child: &ChildProcess, command: &AwaitedCommand) -> bool {
        (child.variable)("CODEX_TOOL_CALL_ID")
            .is_some_and(|id| Some(id) == command.call_id.as_deref())
    }

    fn config_dir(&self, environment: &Environment) -> Option<PathBuf> {
        environment.folder("CODEX_HOME", ".codex")
    }

    fn transcripts(&self) -> Option<&'static dyn Transcripts> {
        Some(&Self)
    }

    fn socket(&self) -> Option<&'static dyn Socket> {
        Some(&Self)
    }
}
