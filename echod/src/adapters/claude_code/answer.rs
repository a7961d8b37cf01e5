//! A decision, as the output of a `PermissionRequest` hook.

use echo_proto::{BlockReason, Decision, Event};
use serde_json::{Map, Value, json};

use super::{ClaudeCode, permissions};
use crate::adapters::{Answers, tool};
use crate::model::{Choice, Origin, UserDecision};

impl Answers for ClaudeCode {
    /// A subagent's dialog is hidden, and a headless run stands still, until its hooks have exited.
    fn may_wait(&self, origin: &Origin) -> bool {
        origin.agent_id.is_none() && origin.attended != Some(false)
    }

    fn output(&self, decision: &UserDecision) -> Value {
        let decision = behavior(decision);
        json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})
    }

    fn why_unanswerable(&self, block: &Event) -> Option<&'static str> {
        let is_a_tools_question =
            block.block_reason == Some(BlockReason::Question) && block.options.is_empty();
        if block.agent_id.is_some() {
            Some("it is a subagent's, whose dialog a waiting hook would hide")
        } else if block.tool_name.is_none() || is_a_tools_question {
            Some("this kind of dialog takes no answer from a hook")
        } else {
            None
        }
    }
}

/// Only a denial can do without the whole request: the client goes on with what we hand back.
fn behavior(decision: &UserDecision) -> Value {
    let request = decision.request.as_deref();
    let input = request.and_then(|request| request.input.as_ref());
    match (decision.decision, input) {
        (Decision::Approve, _) => {
            let mut allow = json!({"behavior": "allow"});
            // A plan takes a bare "allow" as no answer.
            let is_plan = request.is_some_and(|it| it.dialog.reason == BlockReason::PlanApproval);
            if is_plan {
                allow["updatedInput"] = input.cloned().unwrap_or_else(|| json!({}));
            }
            let grants = decision.grants.iter().map(|grant| grant.payload.clone());
            let updates: Vec<_> = grants.chain(decision.mode.map(permissions::set_mode)).collect();
            if !updates.is_empty() {
                allow["updatedPermissions"] = updates.into();
            }
            allow
        }
        (Decision::Answer, Some(Value::Object(input))) => {
            json!({"behavior": "allow", "updatedInput": with_answers(input.clone(), &decision.choices)})
        }
        _ => {
            let message = decision.message.as_deref().unwrap_or("The user denied this request.");
            json!({"behavior": "deny", "message": message})
        }
    }
}

fn with_answers(input: Map<String, Value>, choices: &[Vec<Choice>]) -> Value {
    let mut input = Value::Object(input);
    let answers = tool::questions(&input).into_iter().zip(choices).map(|(question, chosen)| {
        let words = chosen.iter().map(|choice| choice.words(&question.options));
        let answer = words.collect::<Vec<_>>().join(", ");
        (question.text, answer)
    });
    input["answers"] = answers.collect();
    input
}
