//! Gemini CLI. Its transcript has the calls, with their ids, and hooks have the dialogs. Nothing
//! tells of an approval but the command's process. It takes no answer from another program.

mod hook;
mod tools;
mod transcript;

use std::path::PathBuf;
use std::time::Duration;

use echo_proto::Event;
use echo_proto::wire::Delivery;

use super::{Adapter, ChildProcess, Environment, Transcripts, tool};
use crate::model::limits::ELLIPSIS;
use crate::model::request::{Identity, Request};
use crate::model::{
    AwaitedCommand, CommandStart, Fact, FieldNames, Fields, Origin, Quirks, TurnEnd,
};

pub(super) struct Gemini;

/// The client gives it to its hooks, under whatever name it was started.
const SESSION_VARIABLE: &str = "GEMINI_SESSION_ID";

const QUIRKS: Quirks = Quirks {
    // A message is written once without its calls, and on a busy machine they follow this late.
    wait_for_turn_end: Duration::from_secs(2),
    idle_delay_with_hooks: Duration::from_millis(300),
    announces_dialogs: true,
    command_start: CommandStart::EndsAllBlocks,
    reports_every_subagent: true,
    ..Quirks::DEFAULT
};

impl Adapter for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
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

    fn variables(&self) -> &'static [&'static str] {
        &[SESSION_VARIABLE]
    }

    fn field_names(&self) -> FieldNames {
        FieldNames {
            ids: &[
                "hook_event_name",
                "id",
                "sessionId",
                "session_id",
                "timestamp",
                "transcript_path",
            ],
            content: &["args", "result", "resultDisplay", "tool_input", "tool_response"],
        }
    }

    fn quirks(&self) -> &'static Quirks {
        &QUIRKS
    }

    fn read_request(&self, mut payload: Fields) -> Option<(Request, Identity)> {
        let details = payload.take_fields("details");
        Some((tools::request(&details)?, Identity(details.into_value())))
    }

    fn stored_request(&self, block: &Event) -> Request {
        tool::stored_request(block, |name, input| tools::kind(name).request(input))
    }

    /// It runs each in a script, which has the command on lines of its own.
    fn runs_command(&self, child: &ChildProcess, command: &AwaitedCommand) -> bool {
        let known = command.text.split("[REDACTED").next().unwrap_or_default();
        let known = known.split(ELLIPSIS).next().unwrap_or_default().trim();
        child
            .arguments
            .iter()
            .any(|script| script.contains("gemini-shell-") && script.contains(known))
    }

    fn config_dir(&self, environment: &Environment) -> Option<PathBuf> {
        Some(environment.folder("GEMINI_CLI_HOME", "")?.join(transcript::CONFIG_DIR))
    }

    fn transcripts(&self) -> Option<&'static dyn Transcripts> {
        Some(&Self)
    }
}

/// The client adds the files that a prompt mentions to it.
fn typed_part(prompt: &str) -> String {
    prompt.split("\n--- Content from referenced files ---").next().unwrap_or(prompt).into()
}

/// A subagent runs within a call, so none outlasts its turn.
fn with_no_subagent_left(end: TurnEnd) -> TurnEnd {
    TurnEnd { background_tasks: Some(0), ..end }
}
