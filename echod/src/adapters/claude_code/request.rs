//! What a `PermissionRequest` asks for, in full.

use echo_proto::BlockReason;
use serde_json::{Value, json};

use super::{permissions, tools};
use crate::model::Fields;
use crate::model::request::{Identity, Request};

/// The request in a payload from which nothing was cut or redacted, and its identity.
pub(super) fn read(mut payload: Fields) -> (Request, Identity) {
    let name = payload.label("tool_name").unwrap_or_default();
    let input = payload.take("tool_input");
    let suggestions = payload.take("permission_suggestions").unwrap_or_default();
    let identity = Identity(json!([name, input, suggestions, payload.get("cwd")]));
    (Request { grants: permissions::grants(&suggestions), ..describe(&name, input) }, identity)
}

pub(super) fn describe(tool: &str, input: Option<Value>) -> Request {
    let mut request = tools::kind(tool, input.as_ref()).request(input);
    let Request { dialog, input, other_arguments, modes, .. } = &mut request;
    let arguments = input.as_ref().unwrap_or(&Value::Null);
    dialog.risks = tools::risks(tool, arguments);
    if dialog.is_command() && arguments[tools::NO_SANDBOX].is_boolean() {
        other_arguments.retain(|name, _| name != tools::NO_SANDBOX);
    } else if dialog.reason == BlockReason::PlanApproval {
        *modes = permissions::PLAN_MODES;
        other_arguments.retain(|name, _| name != "planFilePath" || dialog.detail.is_none());
    }
    request
}
