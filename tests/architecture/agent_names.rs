//! Outside its two folders and the two tables, nothing names an agent or its fields.

use std::collections::BTreeSet;

use crate::source::{SourceFile, product_files, read};

const AGENT_FOLDERS: [&str; 2] = ["echod/src/adapters/", "echo-ctl/src/setup/agents/"];

/// Any agent may speak this protocol, which has names of its own.
const PROTOCOL: &str = "live_protocol";

/// The hook's default: what it knows of that agent, and the name.
const DEFAULT_AGENT_FILE: &str = "echo-hook/src/default_agent.rs";
const DEFAULT_AGENT_LINE: &str = "pub const DEFAULT_AGENT";

/// The name of the agent's folder that a file is in.
fn agent_of(file: &SourceFile) -> Option<&str> {
    let within = AGENT_FOLDERS.iter().find_map(|folder| file.path.strip_prefix(folder))?;
    Some(within.split_once('/')?.0).filter(|name| *name != PROTOCOL)
}

/// The lines that name an agent where they should not. `claude_code` is named by "claude".
fn mentions(files: &[SourceFile]) -> Vec<String> {
    let mut found = Vec::new();
    for agent in BTreeSet::from_iter(files.iter().filter_map(agent_of)) {
        let word = agent.split('_').next().unwrap();
        for file in outsiders(files, agent) {
            let is_table = AGENT_FOLDERS.iter().any(|it| file.path == format!("{it}mod.rs"));
            let is_allowed = |line: &str| {
                let is_entry =
                    line == format!("mod {agent};") || line.contains(&format!("&{agent}::"));
                is_table && is_entry || line.starts_with(DEFAULT_AGENT_LINE)
            };
            // Echo's own folder and package are called echo-copilot.
            let names_it =
                |line: &str| line.to_lowercase().replace("echo-copilot", "").contains(word);
            let lines = file.text.lines().filter(|line| names_it(line) && !is_allowed(line));
            found.extend(lines.map(|line| format!("{}: {}", file.path, line.trim())));
        }
    }
    found
}

/// The strings of an agent's folders that are names in its formats, and that occur elsewhere.
fn borrowed_names(files: &[SourceFile]) -> Vec<String> {
    let own_schemas =
        read("docs/schema/event.schema.json") + &read("docs/schema/status.schema.json");
    let is_name = |text: &String| {
        text.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
            && text.contains(|c: char| c.is_ascii_lowercase())
            && text.contains(|c: char| c.is_ascii_uppercase() || c == '_')
            // OpenTelemetry's name for a turn.
            && text != "invoke_agent"
            && !own_schemas.contains(&format!("\"{text}\""))
    };
    let mut found = BTreeSet::new();
    for agent in BTreeSet::from_iter(files.iter().filter_map(agent_of)) {
        let own = files.iter().filter(|file| agent_of(file) == Some(agent));
        let names = BTreeSet::from_iter(own.flat_map(SourceFile::string_literals).filter(is_name));
        // Formats resemble each other.
        let is_format =
            |file: &&SourceFile| agent_of(file).is_some() || file.path.contains(PROTOCOL);
        for file in outsiders(files, agent).filter(|file| !is_format(file)) {
            let used = file.string_literals().into_iter().filter(|text| names.contains(text));
            found.extend(used.map(|name| format!("{}: {name}", file.path)));
        }
    }
    found.into_iter().collect()
}

fn outsiders<'a>(files: &'a [SourceFile], agent: &str) -> impl Iterator<Item = &'a SourceFile> {
    files
        .iter()
        .filter(move |file| agent_of(file) != Some(agent) && file.path != DEFAULT_AGENT_FILE)
}

#[test]
fn nothing_else_names_an_agent() {
    assert_eq!(mentions(&product_files()), [""; 0]);
}

#[test]
fn nothing_else_names_an_agents_fields_events_or_tools() {
    assert_eq!(borrowed_names(&product_files()), [""; 0]);
}

#[test]
fn a_name_in_the_wrong_place_is_found() {
    let text =
        "// As Claude does.\nconst A: [&str; 3] = [\"Bash\", \"PreToolUse\", \"tool_use_id\"];";
    let mut files = product_files();
    files.push(SourceFile::new("echod/src/alerts/new.rs", text));
    assert_eq!(mentions(&files), ["echod/src/alerts/new.rs: // As Claude does."]);
    let names = ["Bash", "PreToolUse", "tool_use_id"];
    assert_eq!(borrowed_names(&files), names.map(|it| format!("echod/src/alerts/new.rs: {it}")));
}
