//! What alerts carry from one daemon to the next, and the file that holds it.
//!
//! The first release kept the same in two of the journal's notes. Those are read if the file is of
//! no use, and erased once it has been written, so that they can never bring an old alert back.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use echo_proto::Home;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::channels::Shown;
use super::planner::{BlockAlert, OneShots};
use super::unsent::Unsent;
use super::{Daemon, parse_json};
use crate::journal::{self, Feed};
use crate::model::digest;

const FILE: &str = "alerts.json";
const NEW_FILE: &str = "alerts.json.new";

/// The notes that held `raised` and `desktop`.
const LEGACY_NOTES: [&str; 2] = ["alerts", "alerts.desktop"];

/// It is stored as JSON: add fields, and keep the stored names.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    /// The id of the journal whose `seq` numbers these are.
    pub(super) journal: String,
    pub(super) raised: Vec<BlockAlert>,
    pub(super) progress: Progress,
    pub(super) desktop: Shown,
    /// The sockets of the tmux servers whose windows may have marks.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) marked: BTreeSet<String>,
    /// The hosts whose present outage has had its alert.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) lost_hosts: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    /// The events after this one have had no effect on the rest of the state.
    pub(super) cursor: Option<u64>,
    #[serde(rename = "news")]
    pub(super) one_shots: OneShots,
    pub(super) unsent: Vec<Unsent>,
}

impl State {
    /// What the last daemon left, whichever journal it had: its alerts are the ones on the screen.
    pub(super) fn left_in(home: &Home) -> Self {
        Self::from_file(&home.dir().join(FILE)).unwrap_or_else(|| {
            Self::from_notes(LEGACY_NOTES.map(|name| journal::stored_note(home, name)))
        })
    }

    /// The first release stored the marked panes with each alert instead.
    pub(super) fn marked_servers(&self) -> BTreeSet<String> {
        let panes = self.raised.iter().flat_map(BlockAlert::legacy_panes);
        panes.map(|pane| &pane.socket).chain(&self.marked).cloned().collect()
    }

    /// A file that cannot be read counts as absent: a repeated alert is better than none.
    fn from_file(path: &Path) -> Option<Self> {
        let state = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return None,
            read => read.and_then(|json| Ok(parse_json(&json)?)),
        };
        state.inspect_err(|error| tracing::warn!("cannot read {path:?}: {error}")).ok()
    }

    fn from_notes([raised, desktop]: [Option<Value>; 2]) -> Self {
        fn parse<T: DeserializeOwned + Default>(note: Option<Value>) -> T {
            note.and_then(|note| T::deserialize(note).ok()).unwrap_or_default()
        }
        Self { raised: parse(raised), desktop: parse(desktop), ..Self::default() }
    }
}

pub(super) struct StateFile {
    path: PathBuf,
    /// A digest of what was last written, leaving out the cursor.
    written: Option<u64>,
    /// Keeps a full disk from filling the log as well.
    is_failing: bool,
    has_legacy_notes: bool,
}

impl StateFile {
    /// Also returns the stored state of the journal that `feed` reads.
    pub(super) fn open(home: &Home, feed: &Feed) -> (Self, State) {
        let path = home.dir().join(FILE);
        let notes = LEGACY_NOTES.map(|name| feed.note::<Value>(name).ok().flatten());
        let has_legacy_notes = notes.iter().flatten().any(|note| !note.is_null());
        let state = match State::from_file(&path) {
            Some(state) if state.journal == feed.id() => state,
            // Another journal's marks are on the windows all the same.
            Some(other) => State { marked: other.marked_servers(), ..State::from_notes(notes) },
            None => State::from_notes(notes),
        };
        (Self { path, written: None, is_failing: false, has_legacy_notes }, state)
    }

    /// Whether `path` is one that saving writes to.
    pub(super) fn owns(path: &Path) -> bool {
        path.ends_with(FILE) || path.ends_with(NEW_FILE)
    }

    /// A full disk stops no alert: a failure is logged, and the next call tries again.
    pub(super) fn save(&mut self, state: State, daemon: &dyn Daemon) {
        if let Err(error) = self.write_if_changed(state) {
            if !self.is_failing {
                tracing::warn!("cannot write {:?}: {error:#}", self.path);
            }
            self.is_failing = true;
            return;
        }
        self.is_failing = false;
        if self.has_legacy_notes {
            self.has_legacy_notes = daemon.erase_notes(&LEGACY_NOTES).is_err();
        }
    }

    fn write_if_changed(&mut self, mut state: State) -> Result<()> {
        // A new cursor alone is no change: events that had no effect may as well be read again.
        let cursor = state.progress.cursor.take();
        let digest = Some(digest::of([serde_json::to_vec(&state)?]));
        if digest != self.written {
            state.progress.cursor = cursor;
            // Not synced, as commits are not: waiting for the disk would hold up every reader.
            echo_common::replace_file(&self.path, &serde_json::to_vec(&state)?, |_| Ok(()))?;
            self.written = digest;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_file_is_written_only_when_more_than_the_cursor_changes() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join(FILE);
        let mut file = StateFile {
            path: path.clone(),
            written: None,
            is_failing: false,
            has_legacy_notes: false,
        };
        let mut stored_cursor_after = |journal: &str, cursor| {
            let progress = Progress { cursor: Some(cursor), ..Progress::default() };
            let state = State { journal: journal.into(), progress, ..State::default() };
            file.write_if_changed(state).unwrap();
            State::from_file(&path).unwrap().progress.cursor
        };
        assert_eq!(stored_cursor_after("a", 1), Some(1));
        assert_eq!(stored_cursor_after("a", 2), Some(1));
        assert_eq!(stored_cursor_after("b", 3), Some(3));
    }

    #[test]
    fn what_the_first_release_stored_keeps_its_names_and_shapes() {
        let event = json!({
            "seq": 7, "type": "agent_stopped", "timestamp": 1.5, "agent": "test", "source": "hook",
            "summary": "Finished",
        });
        let event = json!(serde_json::from_value::<echo_proto::Event>(event).unwrap());
        let pane = json!({"socket": "/tmp/tmux", "pane": "%1"});
        let raised =
            json!([{"id": 3, "blocks": [3], "panes": [pane], "told_at": 2.5, "ending": event}]);
        let desktop = if cfg!(target_os = "linux") {
            json!({"server": "s", "address": {"socket": "/bus"}, "ids": {"3": 12}, "cleared": [4]})
        } else {
            json!({})
        };

        let state = State::from_notes([&raised, &desktop].map(|it| Some(it.clone())));
        let reread: State = parse_json(&serde_json::to_vec(&state).unwrap()).unwrap();
        assert_eq!((json!(reread.raised), json!(reread.desktop)), (raised, desktop));
    }
}
