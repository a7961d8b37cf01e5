//! The entry for `permissions.allow` that allows one call and no other kind.
//!
//! The client's own suggestions are no use here: `make test` brings `make test *`.

use serde_json::Value;

use super::tools;
use crate::adapters::AllowRule;

const GOES_IN: &str = "permissions.allow, in the project's .claude/settings.local.json";

/// In a command: wildcards, and all that makes it more than one command or its meaning vary.
const NOT_LITERAL_IN_A_COMMAND: &str = "*?[]{}()\\$`;&|<>!#";
/// In a path, which a rule reads as a line of a `.gitignore`.
const NOT_LITERAL_IN_A_PATH: &str = "*?[]{}()\\!#";

/// A rule for a URL or an MCP tool would cover the whole site or every argument, so there is none.
pub(super) fn allow_rule(tool: &str, input: &Value) -> Option<AllowRule> {
    if !tools::risks(tool, input).is_empty() {
        return None;
    }
    let text = match tool {
        "Bash" => format!("Bash({})", literal(&input["command"], NOT_LITERAL_IN_A_COMMAND)?),
        "Read" => format!("Read(/{})", file(input)?),
        "Edit" | "MultiEdit" | "Write" => format!("Edit(/{})", file(input)?),
        _ => return None,
    };
    Some(AllowRule { text, goes_in: GOES_IN })
}

/// The rule puts a second slash before it: with one, a path counts from the settings' folder.
fn file(input: &Value) -> Option<&str> {
    let path = literal(&input["file_path"], NOT_LITERAL_IN_A_PATH)?;
    let mut names = path.strip_prefix('/')?.split('/');
    names.all(|name| !matches!(name, "" | "." | "..")).then_some(path)
}

fn literal<'a>(value: &'a Value, special: &str) -> Option<&'a str> {
    let is_plain =
        |c: char| !special.contains(c) && (c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric());
    value
        .as_str()
        .filter(|text| !text.is_empty() && text.trim() == *text && text.chars().all(is_plain))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rule(tool: &str, input: Value) -> Option<String> {
        allow_rule(tool, &input).map(|rule| rule.text)
    }

    #[test]
    fn a_rule_names_the_very_command_or_file() {
        assert_eq!(rule("Bash", json!({"command": "make test"})).unwrap(), "Bash(make test)");
        assert_eq!(rule("Write", json!({"file_path": "/a/é b.md"})).unwrap(), "Edit(//a/é b.md)");
        assert_eq!(rule("Read", json!({"file_path": "/etc/hosts"})).unwrap(), "Read(//etc/hosts)");
    }

    #[test]
    fn what_a_rule_would_read_more_widely_gets_none() {
        let commands = [
            "rm *.o",
            "npm run:*",
            "a && b",
            "a; b",
            "a\nb",
            "rm $X",
            "a)",
            "a > b",
            "",
            "a\u{200b}",
        ];
        for command in commands {
            assert_eq!(rule("Bash", json!({"command": command})), None, "{command}");
        }
        for path in ["a.md", "/", "/a/", "/a/../b", "/a/*.md", "/a/[id].ts"] {
            assert_eq!(rule("Edit", json!({"file_path": path})), None, "{path}");
        }
        assert_eq!(rule("Bash", json!({"command": "make", tools::NO_SANDBOX: true})), None);
        assert_eq!(rule("WebFetch", json!({"url": "https://example.com/a"})), None);
        assert_eq!(rule("mcp__db__query", json!({"sql": "select 1"})), None);
    }
}
