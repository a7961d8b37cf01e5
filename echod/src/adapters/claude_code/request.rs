//! What a `PermissionRequest` asks for, in full.

use echo_proto::{BlockReason, DetailKind};
use serde_json::{Value, json};

use super::{permissions, tools};
use crate::model::request::{Change, Identity, Request, arguments_except};
use crate::model::{Fields, Target};

/// The request in a payload from which nothing was cut or redacted, and its identity.
pub(super) fn read(mut payload: Fields) -> (Request, Identity) {
    let name = payload.label("tool_name").unwrap_or_default();
    let input = payload.take("tool_input");
    let suggestions = payload.take("permission_suggestions").unwrap_or_default();
    let identity = Identity(json!([name, input, suggestions, payload.get("cwd")]));
    (Request { grants: permissions::grants(&suggestions), ..describe(&name, input) }, identity)
}

pub(super) fn describe(tool: &str, input: Option<Value>) -> Request {
    let arguments = input.as_ref().unwrap_or(&Value::Null);
    let mut request = Request { dialog: tools::dialog(tool, arguments), ..Request::default() };
    // An argument is left out of the rest only where it has been shown some other way.
    let mut shown = Vec::new();
    match request.dialog.target {
        Some(Target::Command) => {
            request.detail_kind = DetailKind::Command;
            request.stated_reason = arguments["description"].as_str().map(Into::into);
            shown.push("command");
            shown.extend(request.stated_reason.is_some().then_some("description"));
            let is_flag = arguments[tools::NO_SANDBOX].is_boolean();
            shown.extend(is_flag.then_some(tools::NO_SANDBOX));
        }
        Some(Target::Path(_)) => shown.extend(tools::path_argument(tool)),
        _ => {}
    }
    if let Some(replacements) = tools::replacements(tool, arguments) {
        request.change = Some(Change::Edit(replacements));
        shown.extend(if tool == "Edit" {
            &["old_string", "new_string", "replace_all"][..]
        } else {
            &["edits"]
        });
    } else if let Some(content) = tools::written(tool, arguments) {
        request.change = Some(Change::Write(content.into()));
        shown.push("content");
    } else if request.dialog.reason == BlockReason::PlanApproval {
        request.modes = permissions::PLAN_MODES;
        shown.extend(request.dialog.detail.iter().flat_map(|_| ["plan", "planFilePath"]));
    } else if !request.dialog.questions.is_empty() {
        let descriptions = tools::option_descriptions(arguments);
        for (question, descriptions) in request.dialog.questions.iter_mut().zip(descriptions) {
            question.descriptions = descriptions;
        }
        shown.push("questions");
    }
    Request { other_arguments: arguments_except(input.as_ref(), &shown), input, ..request }
}
