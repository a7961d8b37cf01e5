use echo_proto::Outcome;
use serde_json::json;

use super::tools;
use crate::model::request::{Workspace, summary};
use crate::model::{Marks, NoFiles};

#[test]
fn every_kind_of_tool_reads_as_a_short_plain_sentence() {
    let long = format!("cat <<EOF\n{}\nEOF", "word ".repeat(100));
    let calls = [
        ("Bash", json!({"command": "npm test"})),
        ("Bash", json!({"command": long})),
        ("Bash", json!({"command": 5})),
        ("Read", json!({"file_path": "/src/app/auth.ts"})),
        ("Edit", json!({"file_path": "/src/app/auth.ts"})),
        ("Write", json!(null)),
        ("Glob", json!({"pattern": "**/*.rs"})),
        ("Grep", json!({"pattern": "fn main"})),
        ("WebFetch", json!({"url": "https://me:pw@example.com/docs/?q=1"})),
        ("WebSearch", json!({"query": "rust flock"})),
        ("Agent", json!({"description": "Find the bug"})),
        ("TodoWrite", json!({"todos": []})),
        ("mcp__github__create_issue", json!({})),
        ("Teleport", json!([1])),
    ];
    let sentences = calls.map(|(name, input)| {
        let call = tools::call(None, name.into(), Some(input), Marks::default());
        let phrase = &call.phrase;
        let workspace = Workspace { project: Some("/src"), cwd: None, files: &NoFiles };
        let [done, failed] =
            [Outcome::Ok, Outcome::Failed].map(|outcome| phrase.finished(outcome, None));
        [summary(&call, workspace), phrase.started(), done, failed].join("\n")
    });
    insta::assert_snapshot!(sentences.join("\n\n"));
}
