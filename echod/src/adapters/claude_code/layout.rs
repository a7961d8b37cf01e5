//! Where the client keeps its files. Only paths are worked out here; nothing is opened.

use std::path::{Path, PathBuf};

pub(super) const TRANSCRIPTS_DIR: &str = "projects";
pub(super) const STATUS_DIR: &str = "sessions";

/// Many people have a `projects` folder of their own, but they name nothing in it as the client does.
pub(super) fn config_dir_of(transcript: &Path) -> Option<&Path> {
    let is_named = |dir: &Path, start: &str| {
        dir.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    transcript.ancestors().skip(1).find_map(|project| {
        let dir = project.parent().filter(|dir| dir.ends_with(TRANSCRIPTS_DIR))?.parent()?;
        (is_named(project, "-") || is_named(dir, ".claude")).then_some(dir)
    })
}

pub(super) fn transcript_name(session_id: &str) -> Option<String> {
    (!session_id.contains('/')).then(|| format!("{session_id}.jsonl"))
}

/// The usual name of the folder that holds the transcripts of sessions begun in `cwd`.
pub(super) fn project_folder(cwd: &str) -> String {
    cwd.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

pub(super) fn subagents_dir(transcript: &Path) -> PathBuf {
    transcript.with_extension("").join("subagents")
}

pub(super) fn subagent_transcript(transcript: &Path, agent_id: &str) -> Option<PathBuf> {
    Some(subagents_dir(transcript).join(transcript_name(&format!("agent-{agent_id}"))?))
}

/// The id of the session that a transcript, or a subagent's, is named for.
pub(super) fn session_of(transcript: &Path) -> Option<String> {
    Some(main_transcript(transcript).file_stem()?.to_str()?.into())
}

/// The session's own transcript, given that or one of its subagents'.
pub(super) fn main_transcript(transcript: &Path) -> PathBuf {
    let subagents = transcript.ancestors().find(|dir| dir.ends_with("subagents"));
    match subagents.and_then(Path::parent) {
        Some(session) => session.with_added_extension("jsonl"),
        None => transcript.to_owned(),
    }
}
