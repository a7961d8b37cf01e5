//! A decision, as the output of a `PermissionRequest` hook.

use echo_proto::{BlockReason, Decision};
use serde_json::{Map, Value, json};

use super::{permissions, tools};
use crate::adapters::{Choice, Ruling};

/// Only a denial can do without the whole request: the client goes on with what we hand back.
pub(crate) fn output(ruling: &Ruling) -> Value {
    let request = ruling.request.as_deref();
    let input = request.and_then(|request| request.input.as_ref());
    let decision = match (ruling.decision, input) {
        (Decision::Approve, _) => {
            let mut allow = json!({"behavior": "allow"});
            // A plan takes a bare "allow" as no answer.
            let is_plan = request.is_some_and(|it| it.dialog.reason == BlockReason::PlanApproval);
            if is_plan {
                allow["updatedInput"] = input.cloned().unwrap_or_else(|| json!({}));
            }
            let grants = ruling.grants.iter().map(|grant| grant.spelling.clone());
            let updates: Vec<_> = grants.chain(ruling.mode.map(permissions::set_mode)).collect();
            if !updates.is_empty() {
                allow["updatedPermissions"] = updates.into();
            }
            allow
        }
        (Decision::Answer, Some(Value::Object(input))) => {
            json!({"behavior": "allow", "updatedInput": with_answers(input.clone(), &ruling.choices)})
        }
        _ => {
            let message = ruling.message.as_deref().unwrap_or("The user denied this request.");
            json!({"behavior": "deny", "message": message})
        }
    };
    json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})
}

fn with_answers(input: Map<String, Value>, choices: &[Vec<Choice>]) -> Value {
    let mut input = Value::Object(input);
    let answers = tools::questions(&input).into_iter().zip(choices).map(|(question, chosen)| {
        let words = chosen.iter().map(|choice| choice.words(&question.options));
        let answer = words.collect::<Vec<_>>().join(", ");
        (question.text, answer)
    });
    input["answers"] = answers.collect();
    input
}
