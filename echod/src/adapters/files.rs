//! Where an agent's files are, and what they mean. Only paths are worked out here: `sources` opens them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use echo_common::Time;

use crate::model::{AgentStatus, Fact, Fields, Observation, Origin};

/// Files that grow by one JSON object on each line.
pub(crate) trait Transcripts: Sync {
    /// They lie anywhere below this folder.
    fn dir(&self, config_dir: &Path) -> PathBuf;

    /// `origin` has the session that the file belongs to, if that is known. `None` for a line that
    /// says nothing of use.
    fn read_line(&self, line: Fields, path: &Path, origin: &mut Origin) -> Option<TranscriptLine>;

    /// The session that a file is named for.
    fn session_in_path(&self, _transcript: &Path) -> Option<String> {
        None
    }

    /// Else, the one that its first line names.
    fn session_in_header(&self, _first_line: &Fields) -> Option<String> {
        None
    }

    fn is_transcript(&self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == "jsonl")
    }

    /// A quick look, which can spare a line its parse.
    fn may_matter(&self, _line: &[u8]) -> bool {
        true
    }

    /// How long before it is written a line may be stamped.
    fn stamp_lead(&self) -> Duration {
        Duration::ZERO
    }

    /// The config folder that a transcript lies in, so that a second one is followed too.
    fn config_dir_of<'a>(&self, _transcript: &'a Path) -> Option<&'a Path> {
        None
    }

    /// For a session that no hook has named a transcript of: its likeliest path within
    /// [`Self::dir`]. A file of that name is also looked for in the other folders there.
    fn usual_path(&self, _origin: &Origin) -> Option<PathBuf> {
        None
    }

    /// The name of a small text file beside each transcript, which says more of its session.
    fn details_file(&self) -> Option<&'static str> {
        None
    }

    /// What that file reports. Whatever is kept of it must first pass through `redact`.
    fn read_details(
        &self,
        _text: &str,
        _redact: &dyn Fn(&str) -> String,
        _origin: &mut Origin,
    ) -> Vec<Fact> {
        Vec::new()
    }

    /// The folder with the transcripts of a session's subagents.
    fn subagents_dir(&self, _transcript: &Path) -> Option<PathBuf> {
        None
    }

    fn subagent_transcript(&self, _transcript: &Path, _agent_id: &str) -> Option<PathBuf> {
        None
    }
}

#[derive(Debug, Default)]
pub(crate) struct TranscriptLine {
    pub(crate) facts: Vec<Fact>,
    pub(crate) written_at: Option<Time>,
    pub(crate) id: LineId,
}

/// What makes two lines the same, so that only the first is taken.
#[derive(Debug, Default)]
pub(crate) enum LineId {
    /// The same text at the same place in the same file.
    #[default]
    Place,
    /// The same text and time in any file, as where a fork copies its parent's lines.
    Text,
    /// This id and the same time in any file.
    Own(String),
}

/// Small JSON files, each rewritten whenever one session's status changes.
pub(crate) trait StatusFiles: Sync {
    /// They lie directly in this folder.
    fn dir(&self, config_dir: &Path) -> PathBuf;

    /// No other file in the folder is opened.
    fn is_status_file(&self, path: &Path) -> bool;

    /// Sets the session in `origin`. `None` for a file that is not understood.
    fn read(&self, file: &Fields, origin: &mut Origin) -> Option<StatusReport>;
}

#[derive(Debug)]
pub(crate) struct StatusReport {
    pub(crate) status: AgentStatus,
    /// If the file does not say, its own time stands in.
    pub(crate) changed_at: Option<Time>,
    /// When the agent began this run.
    pub(crate) started_at: Option<Time>,
    /// When the system says that its process began, to tell it from a later one with that pid.
    pub(crate) process_began_at: Option<Time>,
}

/// A status that is dated further ahead is from before the clock was set back.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

impl StatusReport {
    pub(crate) fn observation(&self, origin: Origin, modified_at: Time, now: Time) -> Observation {
        let changed_at = self.changed_at.unwrap_or(modified_at);
        let claimed_at = (changed_at > now + CLOCK_SLACK).then_some(changed_at);
        let origin = Origin { at: changed_at.min(now), claimed_at, ..origin };
        Observation { origin, facts: vec![Fact::Status(self.status.clone())] }
    }
}
