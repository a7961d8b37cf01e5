//! What each event that the plugin passes on means.

use echo_proto::Outcome;

use super::{request, tools};
use crate::model::cost::Tokens;
use crate::model::{CallResult, Fact, Failure, Fields, Origin, Start, TurnEnd};

/// How a title begins until a model has written one.
const UNTITLED: &str = "New session - ";
const ABORTED: &str = "MessageAbortedError";

pub(super) fn read(mut payload: Fields, origin: &mut Origin) -> Result<Vec<Fact>, String> {
    let name = payload.label("type").ok_or("it has no type")?;
    let is_subagent = origin.agent_id.is_some();
    let agent_type = origin.agent_type.clone();
    let properties = |payload: &mut Fields| payload.take_fields("properties");
    let fact = match name.as_str() {
        "session.created" | "session.updated" if is_subagent => None,
        "session.created" => {
            note_title(&mut payload, true, origin);
            Some(Fact::SessionStarted(Start::because("startup")))
        }
        "session.updated" => note_title(&mut payload, false, origin),
        "session.deleted" | "dispose" if is_subagent => Some(Fact::SubagentStopped { agent_type }),
        "session.deleted" => Some(Fact::SessionEnded { reason: "deleted".into() }),
        "dispose" => {
            let present = (origin.attended == Some(true)).then_some(Fact::UserPresent);
            return Ok([Fact::SessionEnded { reason: "exit".into() }]
                .into_iter()
                .chain(present)
                .collect());
        }
        "session.status" => match properties(&mut payload).take_fields("status") {
            status if status.str("type") == Some("retry") => Some(Fact::Failure(Failure {
                message: status
                    .label("message")
                    .unwrap_or_else(|| "The request is being retried".into()),
                severity: Some("warning".into()),
                retriable: Some(true),
                code: None,
            })),
            _ if is_subagent => Some(Fact::SubagentStarted { agent_type }),
            // A command such as `/review` begins a turn with no prompt, perhaps in a session that was left.
            _ => return Ok(vec![Fact::PromptComing, Fact::Working]),
        },
        "session.error" => {
            failure(properties(&mut payload).take_fields("error")).map(Fact::Failure)
        }
        "session.idle" if is_subagent => Some(Fact::SubagentStopped { agent_type }),
        "session.idle" => Some(Fact::TurnEnded(turn_end(properties(&mut payload)))),
        "session.compacted" => Some(Fact::Compacted { reason: None, reporter: "event" }),
        "message.part.updated" => {
            let by_user = payload.flag("by_user") == Some(true);
            return Ok(part(properties(&mut payload).take_fields("part"), by_user, origin)
                .unwrap_or_default());
        }
        "permission.asked" | "question.asked" => {
            Some(Fact::PermissionAsked(request::call(&mut payload, origin.marks)))
        }
        "permission.replied" | "question.replied" | "question.rejected" => {
            let properties = properties(&mut payload);
            let is_refused =
                name == "question.rejected" || properties.str("reply") == Some("reject");
            Some(match payload.label("call_id") {
                Some(id) if is_refused => Fact::CallRefused(id),
                Some(id) => Fact::CallProceeded(id),
                // It was about no call, and stood in for one.
                None => {
                    let outcome = Some(if is_refused { Outcome::Denied } else { Outcome::Ok });
                    let result = CallResult {
                        id: properties.label("requestID"),
                        outcome,
                        ..CallResult::default()
                    };
                    Fact::OpenCallFinished { tool: None, result }
                }
            })
        }
        _ => Some(Fact::Unrecognized { name, payload: payload.into_value() }),
    };
    Ok(Vec::from_iter(fact))
}

/// A model writes the first title. Any other is the user's.
fn note_title(payload: &mut Fields, is_new: bool, origin: &mut Origin) -> Option<Fact> {
    let title = payload.take_fields("properties").take_fields("info").label("title");
    let title = title.filter(|title| !title.starts_with(UNTITLED))?;
    let was_titled =
        payload.str("title_before").is_some_and(|before| !before.starts_with(UNTITLED));
    // A fork takes its parent's.
    if was_titled || is_new && !title.contains(" (fork #") {
        origin.session_name = Some(title.clone());
    }
    Some(Fact::Title(title))
}

fn part(mut part: Fields, by_user: bool, origin: &Origin) -> Option<Vec<Fact>> {
    let id = part.label("id");
    Some(vec![match part.label("type")?.as_str() {
        "text" if by_user && origin.agent_id.is_some() => {
            Fact::SubagentStarted { agent_type: origin.agent_type.clone() }
        }
        "text" if by_user => {
            return Some(vec![Fact::PromptComing, Fact::Prompt(part.take_text("text"))]);
        }
        "text" => Fact::Message { id, text: part.take_text("text")? },
        "step-finish" => {
            let mut tokens = part.take_fields("tokens");
            let cache = tokens.take_fields("cache");
            let count = |fields: &Fields, key| fields.count(key).unwrap_or(0);
            let output = count(&tokens, "output").saturating_add(count(&tokens, "reasoning"));
            let counts =
                [count(&tokens, "input"), output, count(&cache, "read"), count(&cache, "write")];
            // It gives 0 where it knows no price.
            let cost_usd = part.number("cost").filter(|&cost| cost > 0.0);
            Fact::Usage { message_id: id?, tokens: Tokens::from_net(counts), cost_usd }
        }
        "tool" => {
            let mut state = part.take_fields("state");
            let id = part.label("callID");
            let call =
                tools::call(id.clone(), part.label("tool")?, state.take("input"), origin.marks);
            match state.str("status")? {
                "running" => Fact::CallStarted(call),
                _ => {
                    Fact::CallFinished(CallResult { id, call: Some(call), ..tools::result(state) })
                }
            }
        }
        _ => return None,
    }])
}

/// The plugin adds the turn's `error`, and whether it ended on a request that was `rejected`.
fn turn_end(mut properties: Fields) -> TurnEnd {
    let has_error = properties.get("error").is_some();
    match failure(properties.take_fields("error")) {
        // The error has had its own event.
        Some(failure) => TurnEnd { failure: None, ..TurnEnd::failed(failure) },
        None if has_error || properties.flag("rejected") == Some(true) => TurnEnd::interrupted(),
        None => TurnEnd::finished(None),
    }
}

/// `None` for an interruption.
fn failure(mut error: Fields) -> Option<Failure> {
    let name = error.label("name").filter(|name| name != ABORTED)?;
    let data = error.take_fields("data");
    let failure = Failure::of_api(data.count("statusCode"), data.str("message").unwrap_or(&name));
    Some(Failure {
        retriable: data.flag("isRetryable"),
        code: failure.code.or(Some(name)),
        ..failure
    })
}
