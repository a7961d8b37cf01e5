//! The client's permission updates, which it suggests with a request and takes back with a decision.
//!
//! A suggestion is rebuilt from the parts that we can put in words. Any other kind is left out.

use echo_proto::wire::Scope;
use serde_json::{Value, json};

use crate::model::request::{Grant, Mode};

/// Not `bypassPermissions`: unless the client was started with the flag that allows it, it ignores that one.
pub(super) const PLAN_MODES: &[Mode] = &[
    Mode { name: "default", alias: Some("manual") },
    Mode { name: "acceptEdits", alias: None },
    Mode { name: "auto", alias: None },
    Mode { name: "dontAsk", alias: None },
];

/// Each suggestion, once for each scope.
pub(super) fn grants(suggestions: &Value) -> Vec<Grant> {
    let suggestions = || suggestions.as_array().into_iter().flatten();
    let in_scope = |scope| suggestions().filter_map(move |suggestion| grant(suggestion, scope));
    [Scope::Session, Scope::Project].into_iter().flat_map(in_scope).collect()
}

pub(super) fn set_mode(mode: &str) -> Value {
    json!({"type": "setMode", "mode": mode, "destination": "session"})
}

fn grant(suggestion: &Value, scope: Scope) -> Option<Grant> {
    // As the client's own dialog does, keep to the file that is not checked in.
    let (destination, reach) = match scope {
        Scope::Project => ("localSettings", "in this project (.claude/settings.local.json)"),
        _ => ("session", "for this session"),
    };
    let items = |key: &str| suggestion[key].as_array().filter(|items| !items.is_empty());
    let (description, payload) = match suggestion["type"].as_str()? {
        "addRules" if suggestion["behavior"] == "allow" => {
            let (words, rules): (Vec<_>, Vec<_>) =
                items("rules")?.iter().map(rule).collect::<Option<_>>()?;
            let update = json!({"type": "addRules", "rules": rules, "behavior": "allow", "destination": destination});
            (format!("Allow {} {reach}", words.join(", ")), update)
        }
        "addDirectories" => {
            let folders: Vec<_> =
                items("directories")?.iter().map(Value::as_str).collect::<Option<_>>()?;
            let update = json!({"type": "addDirectories", "directories": folders, "destination": destination});
            (format!("Allow access to everything in {} {reach}", folders.join(", ")), update)
        }
        // Stored for the project, it would be the mode that every later session starts in.
        "setMode" => {
            let mode = suggestion["mode"].as_str()?;
            let meaning = match mode {
                "acceptEdits" => ": it will change files without asking",
                "bypassPermissions" => ": it will do anything without asking",
                _ => "",
            };
            (format!("Switch this session to {mode} mode{meaning}"), set_mode(mode))
        }
        _ => return None,
    };
    let contents =
        items("rules").into_iter().flatten().filter_map(|rule| rule["ruleContent"].as_str());
    Some(Grant { scope, description, quotes: contents.map(Into::into).collect(), payload })
}

/// A rule in words, and as the client reads it.
fn rule(rule: &Value) -> Option<(String, Value)> {
    let tool = rule["toolName"].as_str()?;
    Some(match &rule["ruleContent"] {
        Value::String(content) if !content.is_empty() => {
            (format!("{tool}({content})"), json!({"toolName": tool, "ruleContent": content}))
        }
        Value::String(_) | Value::Null => {
            (format!("every use of {tool}"), json!({"toolName": tool}))
        }
        _ => return None,
    })
}
