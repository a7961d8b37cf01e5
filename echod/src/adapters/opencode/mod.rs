//! OpenCode. It has no transcript, so Echo's plugin is the only source.
//!
//! A payload is one of the client's events, `{type, properties}`, with what the plugin knows beside it:
//!
//! | Field | Holds |
//! |---|---|
//! | `session`, `subagent`, `subagent_type` | The session at the top, and the child session that speaks |
//! | `at`, `directory`, `model`, `context_window` | As their names say. `at` is in milliseconds |
//! | `mode` | `terminal`, `run` or `server` |
//! | `by_user` | Whether a part is the user's |
//! | `call`, `call_id` | The tool part that a request is for; its id, with the reply |
//! | `title_before` | With a session's new title |

mod events;
mod request;
mod tools;

use echo_common::panes;
use echo_proto::Event;
use echo_proto::wire::Delivery;

use super::{Adapter, Answers, PAYLOAD_ID, tool};
use crate::model::request::{Identity, Request};
use crate::model::{Fact, FieldNames, Fields, Origin, Quirks};

pub(super) struct OpenCode;

const QUIRKS: Quirks = Quirks {
    reports_every_subagent: true,
    reuses_call_ids: true,
    leaves_sessions_open: true,
    ..Quirks::DEFAULT
};

impl Adapter for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn session_id(&self, payload: &Fields) -> Option<String> {
        payload.label("session")
    }

    fn read_hook(
        &self,
        payload: Fields,
        delivery: &Delivery,
        origin: &mut Origin,
    ) -> Result<Vec<Fact>, String> {
        // The plugin may have had to wait its turn.
        origin.at = payload.time_in_millis("at").map_or(origin.at, |at| at.min(origin.at));
        origin.cwd = payload.label("directory");
        origin.agent_id = payload.label("subagent");
        origin.agent_type = payload.label("subagent_type");
        origin.model = payload.label("model");
        origin.context_window = payload.count("context_window");
        let variable = |name: &str| delivery.variables.get(name).cloned();
        match payload.str("mode") {
            // Its pane is not the one that shows the session.
            Some("server") => (origin.tmux, origin.terminal) = (None, None),
            Some(mode) => {
                origin.attended = Some(mode != "run");
                origin.tmux = origin.tmux.take().or_else(|| panes::tmux(variable));
                origin.terminal = origin.terminal.take().or_else(|| panes::terminal(variable));
            }
            None => origin.process = None,
        }
        events::read(payload, origin)
    }

    fn field_names(&self) -> FieldNames {
        FieldNames {
            ids: &[
                "callID",
                "call_id",
                PAYLOAD_ID,
                "id",
                "requestID",
                "session",
                "subagent",
                "type",
            ],
            content: &["input", "metadata"],
        }
    }

    fn quirks(&self) -> &'static Quirks {
        &QUIRKS
    }

    fn read_request(&self, payload: Fields) -> Option<(Request, Identity)> {
        Some(request::whole(payload))
    }

    fn stored_request(&self, block: &Event) -> Request {
        tool::stored_request(block, |name, input| tools::kind(name).request(input))
    }

    fn answers(&self) -> Option<&'static dyn Answers> {
        Some(&Self)
    }
}
