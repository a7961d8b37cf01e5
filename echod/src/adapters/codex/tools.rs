//! What each of the client's tools does, under the names that its hooks give them.

use serde_json::Value;

use crate::adapters::tool::Tool;
use crate::model::request::{Request, Risk};
use crate::model::{Call, Marks, Phrase, Verb, wording};

pub(super) const SHELL: &str = "Bash";
pub(super) const PATCH: &str = "apply_patch";
pub(super) const QUESTION: &str = "request_user_input";

fn kind(name: &str, input: Option<&Value>) -> Tool {
    // A tool's namespace is put in front of its name, with nothing between them.
    match name.strip_prefix("collaboration").unwrap_or(name) {
        SHELL => Tool::shell(),
        PATCH => Tool::Patch { text: "command" },
        QUESTION => Tool::questions(),
        // It does not wait for the answer.
        "request_user_input_async" => {
            let title = input.and_then(|input| input["questions"][0]["title"].as_str());
            Tool::Other(Phrase::new(
                Verb::Ask,
                &wording::introduce("a question", title.unwrap_or_default()),
            ))
        }
        "view_image" => Tool::File { verb: Verb::Read, path: "path" },
        "web_search" => Tool::Search { lead: "the web for", query: "query", place: None },
        "spawn_agent" => Tool::Delegate { task: "task_name" },
        "update_plan" => Tool::to_do_list(),
        own => Tool::of_server(own, "mcp__", "__"),
    }
}

pub(super) fn call(id: Option<String>, name: String, input: Option<Value>, marks: Marks) -> Call {
    let risk = risk(&name, input.as_ref());
    let mut call = kind(&name, input.as_ref()).call(id, name, input, marks);
    call.dialog.risks.extend(risk);
    // A request adds its reason to the input.
    match call.dialog.detail.clone() {
        Some(text) => call.identified_by(&text),
        None => call,
    }
}

pub(super) fn request(name: &str, input: Option<Value>) -> Request {
    let risk = risk(name, input.as_ref());
    let mut request = kind(name, input.as_ref()).request(input);
    request.dialog.risks.extend(risk);
    request
}

/// A command comes with a reason only if it wants more than the sandbox allows.
fn risk(name: &str, input: Option<&Value>) -> Option<Risk> {
    let reason = input.filter(|_| name == SHELL)?["description"].as_str()?;
    Some(if reason.starts_with("network-access") {
        Risk::OpensNetwork
    } else {
        Risk::LeavesSandbox
    })
}
