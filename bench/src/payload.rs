//! What agents send, each as one line in the shape that the real ones use.

use std::iter;
use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) const KB: usize = 1 << 10;
pub(crate) const MB: usize = 1 << 20;

pub(crate) const OUTPUT_TOKENS: usize = 42;

const MODEL: &str = "claude-opus-5-6";

/// Ids are random, as real ones are: ascending ones would flatter every index.
pub(crate) fn uuid() -> String {
    [8, 4, 4, 4, 12].map(hex).join("-")
}

pub(crate) fn call_id() -> String {
    format!("toolu_{}", hex(24))
}

fn hex(digits: usize) -> String {
    iter::repeat_with(|| fastrand::digit(16)).take(digits).collect()
}

/// A `PostToolUse` payload of about `bytes`.
pub(crate) fn hook(session: &str, transcript: &Path, cwd: &Path, bytes: usize) -> String {
    let payload = json!({
        "session_id": session,
        "transcript_path": transcript,
        "cwd": cwd,
        "prompt_id": session,
        "permission_mode": "default",
        "effort": {"level": "medium"},
        "model": MODEL,
        "context_window": {"context_window_size": 1_000_000},
        "hook_event_name": "PostToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": "cargo test --workspace", "description": "Run the tests"},
        "tool_response": {"stdout": "", "stderr": "", "interrupted": false, "isImage": false},
        "tool_use_id": call_id(),
        "duration_ms": 29,
    });
    padded(payload, "/tool_response/stdout", bytes)
}

/// A Live Tool Protocol message of about `bytes`, which becomes one `tool_executed`.
pub(crate) fn finished_call(session: &str, call_id: &str, bytes: usize) -> String {
    let data = json!({
        "call_id": call_id,
        "name": "run_shell_command",
        "args": {"command": "cargo test --workspace"},
        "result": "",
        "execution_time_ms": 29,
    });
    padded(message("tool_call_response", session, data), "/data/result", bytes)
}

pub(crate) fn session_start(session: &str) -> String {
    let data = json!({"agent": "bench", "cwd": "/home/dev/project", "model": MODEL});
    format!("{}\n", message("session_start", session, data))
}

pub(crate) fn session_end(session: &str) -> String {
    format!("{}\n", message("session_end", session, json!({"reason": "completed"})))
}

fn message(kind: &str, session: &str, data: Value) -> Value {
    let timestamp = Timestamp::now().to_string();
    json!({"type": kind, "session_id": session, "timestamp": timestamp, "data": data})
}

/// A transcript line of about 1 KB, which becomes one `agent_message`.
pub(crate) fn transcript_line(session: &str, at: Timestamp) -> String {
    let line = json!({
        "type": "assistant",
        "uuid": uuid(),
        "parentUuid": uuid(),
        "sessionId": session,
        "timestamp": at.to_string(),
        "cwd": "/home/dev/project",
        "entrypoint": "cli",
        "isSidechain": false,
        "message": {
            "id": format!("msg_{}", hex(24)),
            "role": "assistant",
            "model": MODEL,
            "content": [{"type": "text", "text": ""}],
            "stop_reason": "tool_use",
            "usage": {"input_tokens": 100, "cache_read_input_tokens": 30, "output_tokens": OUTPUT_TOKENS},
        },
    });
    padded(line, "/message/content/0/text", KB)
}

/// Fills the string at `pointer` with a test log, which has words to scan and newlines to escape.
fn padded(mut value: Value, pointer: &str, bytes: usize) -> String {
    let room = bytes.saturating_sub(value.to_string().len() + 1);
    *value.pointer_mut(pointer).expect("the field is in the value") = log(room).into();
    format!("{value}\n")
}

/// A test log that takes about `bytes` as a JSON string.
pub(crate) fn log(bytes: usize) -> String {
    let mut log = String::new();
    let mut escapes = 0;
    while log.len() + escapes < bytes {
        log += &format!("test parser::reads_case_{} ... ok\n", fastrand::u16(..));
        escapes += 1;
    }
    log.truncate(bytes.saturating_sub(escapes));
    log
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn payloads_are_as_large_as_the_table_says() {
        for bytes in [KB, MB] {
            let path = Path::new("/home/dev/project");
            assert!(hook(&uuid(), path, path, bytes).len().abs_diff(bytes) <= 2);
            assert!(finished_call(&uuid(), &call_id(), bytes).len().abs_diff(bytes) <= 2);
        }
    }
}
