//! What `permission.asked` and `question.asked` ask for, and how the plugin is to reply.

use echo_proto::wire::Scope;
use echo_proto::{Decision, DetailKind};
use serde_json::{Value, json};

use super::{OpenCode, tools};
use crate::adapters::Answers;
use crate::adapters::tool::items;
use crate::model::request::{Grant, Identity, Request, Risk};
use crate::model::{Call, Fields, Marks, Origin, UserDecision};

/// A request, with the call that it is for.
struct Asked {
    /// The call's id, or the request's own if it is about no call.
    id: Option<String>,
    tool: String,
    input: Option<Value>,
    properties: Fields,
}

impl Asked {
    fn new(payload: &mut Fields) -> Self {
        let mut properties = payload.take_fields("properties");
        let mut part = payload.take_fields("call");
        let id = properties.take_fields("tool").label("callID").or(properties.label("id"));
        let (tool, input) = match (properties.get("questions"), part.label("tool")) {
            // Other tools ask questions too, such as whether to leave plan mode.
            (Some(questions), _) => (tools::QUESTION.into(), Some(json!({"questions": questions}))),
            (None, Some(tool)) => (tool, part.take_fields("state").take("input")),
            (None, None) => {
                let mut details =
                    Fields::from(properties.get("metadata").cloned().unwrap_or_default());
                if let Some(path) = details.take("filepath") {
                    details.fill_from(json!({"filePath": path}).into());
                }
                (
                    properties.label("permission").unwrap_or_else(|| "a tool".into()),
                    Some(details.into_value()),
                )
            }
        };
        Self { id, tool, input, properties }
    }

    fn risk(&self) -> Option<Risk> {
        (self.properties.str("permission") == Some("external_directory"))
            .then_some(Risk::OutsideProject)
    }

    /// What "Allow always" would allow.
    fn grant(&self) -> Option<Grant> {
        let quotes: Vec<String> = items(self.properties.get("always")?)
            .map(|it| it.as_str().map(Into::into))
            .collect::<Option<_>>()?;
        let permission = self.properties.str("permission").filter(|_| !quotes.is_empty())?;
        let rules = Vec::from_iter(quotes.iter().map(|pattern| format!("{permission}({pattern})")))
            .join(", ");
        let description =
            format!("Allow {rules} until OpenCode exits, also where that is being asked now");
        Some(Grant { scope: Scope::Session, description, quotes, payload: Value::Null })
    }
}

pub(super) fn call(payload: &mut Fields, marks: Marks) -> Call {
    let asked = Asked::new(payload);
    let risk = asked.risk();
    let kind = tools::kind(&asked.tool);
    let mut call = kind.asked_about(kind.call(asked.id, asked.tool, asked.input, marks));
    // A path is checked anyway.
    call.dialog.risks.extend(risk.filter(|_| call.dialog.is_command()));
    call
}

pub(super) fn whole(mut payload: Fields) -> (Request, Identity) {
    let asked = Asked::new(&mut payload);
    let mut request = tools::kind(&asked.tool).request(asked.input.clone());
    request.dialog.risks.extend(asked.risk().filter(|_| request.dialog.is_command()));
    request.grants.extend(asked.grant());
    // The client matches an edit's old text loosely, so only its own diff says what will change.
    let diff = asked.properties.get("metadata").and_then(|details| details["diff"].as_str());
    if let Some(diff) = diff.filter(|_| asked.tool != "write") {
        (request.change, request.detail_kind) = (None, DetailKind::Diff);
        request.dialog.detail = Some(diff.into());
    }
    (request, Identity(json!([asked.tool, asked.input, asked.properties.into_value()])))
}

impl Answers for OpenCode {
    /// A script's run rejects each request by itself.
    fn may_wait(&self, origin: &Origin) -> bool {
        origin.attended != Some(false)
    }

    /// The body of the reply that the plugin posts.
    fn output(&self, decision: &UserDecision) -> Value {
        match decision.decision {
            Decision::Approve if decision.grants.is_empty() => json!({"reply": "once"}),
            Decision::Approve => json!({"reply": "always"}),
            Decision::Answer => {
                let questions =
                    decision.request.iter().flat_map(|request| &request.dialog.questions);
                let answers = questions.zip(&decision.choices).map(|(question, chosen)| {
                    Vec::from_iter(chosen.iter().map(|choice| choice.words(&question.options)))
                });
                json!({"answers": Vec::from_iter(answers)})
            }
            // Without a reason the turn would end.
            _ => {
                json!({"reply": "reject", "message": decision.message.as_deref().unwrap_or("The user denied this request.")})
            }
        }
    }
}
