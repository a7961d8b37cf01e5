//! A decision, as the output of a `PermissionRequest` hook.

use echo_proto::Decision;
use serde_json::{Map, Value, json};

use super::tools::{self, PLAN_TOOL, QUESTION_TOOL};
use crate::adapters::{Choice, Ruling};
use crate::intake;

/// What an answer needs from the request that it answers.
#[derive(Debug)]
pub(crate) struct Request {
    /// For tools that take a bare "allow" as no answer. Never redacted or cut: the client goes on
    /// with what we hand back.
    input: Option<Value>,
}

impl Request {
    pub(crate) fn read(payload: &[u8], tool_name: &str) -> Option<Self> {
        let input = match tool_name {
            QUESTION_TOOL | PLAN_TOOL => Some(intake::parse_verbatim(payload)?.take("tool_input")?),
            _ => None,
        };
        Some(Self { input })
    }

    pub(crate) fn output(self, ruling: &Ruling) -> Value {
        let decision = match (ruling.decision, self.input) {
            (Decision::Approve, None) => json!({"behavior": "allow"}),
            (Decision::Approve, Some(input)) => json!({"behavior": "allow", "updatedInput": input}),
            (Decision::Answer, Some(Value::Object(input))) => {
                json!({"behavior": "allow", "updatedInput": with_answers(input, &ruling.choices)})
            }
            _ => {
                let message = ruling.message.as_deref().unwrap_or("The user denied this request.");
                json!({"behavior": "deny", "message": message})
            }
        };
        json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})
    }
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
