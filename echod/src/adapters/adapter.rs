//! What the daemon needs to know of an agent. Only its name and its hooks are required.

use std::ffi::OsString;
use std::path::PathBuf;

use echo_common::Time;
use echo_proto::wire::Delivery;
use echo_proto::{Event, Source};
use serde_json::Value;

use super::{Socket, StatusFiles, Transcripts};
use crate::model::request::{Identity, Request, arguments_except};
use crate::model::{
    AwaitedCommand, Dialog, Fact, FieldNames, Fields, Marks, Observation, Origin, Quirks,
    UserDecision,
};

pub(crate) trait Adapter: Sync {
    /// As in `echo-hook --agent`, and in the `agent` of events.
    fn name(&self) -> &'static str;

    /// The session that a hook's payload belongs to.
    fn session_id(&self, payload: &Fields) -> Option<String>;

    /// What a hook's payload reports. `origin` has the session and what the hook knew: add what the
    /// payload mentions in passing. The error says why this is no payload of this agent's.
    fn read_hook(
        &self,
        payload: Fields,
        delivery: &Delivery,
        origin: &mut Origin,
    ) -> Result<Vec<Fact>, String>;

    /// The session id from a payload's first bytes, which spares a large spool a parse of each.
    fn peek_session_id(&self, _start: &[u8]) -> Option<String> {
        None
    }

    /// The environment variables that the hook should forward, in the delivery's `variables`. Name
    /// none that can hold a secret.
    fn variables(&self) -> &'static [&'static str] {
        &[]
    }

    fn field_names(&self) -> FieldNames {
        FieldNames::NONE
    }

    fn quirks(&self) -> &'static Quirks {
        &Quirks::DEFAULT
    }

    /// The whole of a request for permission, from a payload with nothing cut or redacted, and its
    /// identity. Without it a request can be shown only as it is stored, and cannot be approved.
    fn read_request(&self, _payload: Fields) -> Option<(Request, Identity)> {
        None
    }

    /// What a block's event still says of its request.
    fn stored_request(&self, block: &Event) -> Request {
        request_in_event(block)
    }

    /// The rule that would allow this call without a dialog. `None` if any would allow more.
    fn allow_rule(&self, _tool: &str, _input: &Value) -> Option<AllowRule> {
        None
    }

    /// Whether a new child of the agent's runs this command. [`Quirks::command_start`] says when to ask.
    fn runs_command(&self, _child: &ChildProcess, _command: &AwaitedCommand) -> bool {
        false
    }

    fn answers(&self) -> Option<&'static dyn Answers> {
        None
    }

    /// The agent's own folder. The paths of the sources below start from it.
    fn config_dir(&self, _environment: &Environment) -> Option<PathBuf> {
        None
    }

    fn transcripts(&self) -> Option<&'static dyn Transcripts> {
        None
    }

    fn status_files(&self) -> Option<&'static dyn StatusFiles> {
        None
    }

    fn socket(&self) -> Option<&'static dyn Socket> {
        None
    }
}

/// How an agent takes a decision from a hook that waits for one.
pub(crate) trait Answers: Sync {
    /// Whether this request's hook may wait. It must leave the agent's own dialog usable.
    fn may_wait(&self, origin: &Origin) -> bool;

    /// What the hook is to print.
    fn output(&self, decision: &UserDecision) -> Value;

    /// For a person, if no hook can ever wait on a block like this.
    fn why_unanswerable(&self, _block: &Event) -> Option<&'static str> {
        None
    }
}

pub(crate) struct AllowRule {
    /// In the agent's own syntax.
    pub(crate) text: String,
    /// For a person: which setting, in which file.
    pub(crate) goes_in: &'static str,
}

pub(crate) struct ChildProcess<'a> {
    pub(crate) arguments: &'a [String],
    pub(crate) variable: &'a dyn Fn(&str) -> Option<&'a str>,
}

/// The daemon's.
pub(crate) struct Environment {
    pub(crate) home: Option<PathBuf>,
    /// An empty variable counts as unset.
    pub(crate) variable: fn(&str) -> Option<OsString>,
}

impl Environment {
    /// The folder that `variable` names, or else `usual` in the home folder.
    pub(super) fn folder(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        let named = (self.variable)(variable).map(PathBuf::from);
        named.or_else(|| Some(self.home.as_ref()?.join(usual)))
    }
}

/// Whether the hook's caller is this program. A payload that is piped in by hand has no agent, and
/// taking `xargs` or tmux for one would end its session at once, or have the guard refuse everybody.
pub(super) fn is_called_by(program: &str, delivery: &Delivery) -> bool {
    is_program(program, &delivery.arguments)
}

pub(super) fn is_program(program: &str, arguments: &[String]) -> bool {
    // An interpreter and its options may come first.
    let mut words = arguments.iter().filter(|word| !word.starts_with('-')).take(2);
    words.any(|word| word.rsplit('/').next().is_some_and(|name| name.contains(program)))
}

pub(super) fn has_argument(any_of: &[&str], delivery: &Delivery) -> bool {
    delivery.arguments.iter().skip(1).any(|word| any_of.contains(&word.as_str()))
}

impl dyn Adapter {
    /// The origin of anything that this agent reports, still without its session.
    pub(crate) fn origin(&self, source: Source, at: Time, marks: Marks) -> Origin {
        Origin { agent: self.name().into(), marks, ..Origin::new(source, at) }
    }

    pub(crate) fn observe_hook(
        &self,
        payload: Fields,
        marks: Marks,
        delivery: &Delivery,
        at: Time,
    ) -> Result<Observation, String> {
        let mut origin = Origin {
            session_id: self.session_id(&payload).unwrap_or_default(),
            process: delivery.process,
            attended: delivery.attended,
            tmux: delivery.tmux.clone(),
            terminal: delivery.terminal.clone(),
            ..self.origin(Source::Hook, at, marks)
        };
        let facts = self.read_hook(payload, delivery, &mut origin)?;
        if origin.session_id.is_empty() {
            return Err(format!("it names no session as {} does", self.name()));
        }
        Ok(Observation { origin, facts })
    }
}

/// What a block's event says of its request, without knowing the tool.
pub(crate) fn request_in_event(block: &Event) -> Request {
    let shown: &[&str] = if block.questions.is_empty() { &[] } else { &["questions"] };
    Request {
        input: block.tool_input.clone(),
        other_arguments: arguments_except(block.tool_input.as_ref(), shown),
        dialog: Dialog {
            questions: block.questions.clone(),
            detail: block.detail.clone(),
            ..Dialog::default()
        },
        ..Request::default()
    }
}
