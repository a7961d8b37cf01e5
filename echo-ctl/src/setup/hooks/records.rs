//! Which files Echo has installed hooks in, and what it needs to restore each.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use echo_common::hook_line::DEFAULT_AGENT;
use echo_proto::Home;
use serde::{Deserialize, Serialize};

use super::nested::EmptyContainers;
use crate::setup::files::TemporaryFile;
use crate::setup::paths::{self, shown};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct InstallRecord {
    #[serde(flatten)]
    pub(super) original: Original,
    pub(super) made_folder: bool,
    /// How many folders above that one Echo made too.
    #[serde(skip_serializing_if = "is_zero")]
    pub(super) made_above: usize,
    /// The first release knew one agent, and did not name it.
    #[serde(skip_serializing_if = "is_default_agent")]
    pub(super) agent: String,
}

impl Default for InstallRecord {
    fn default() -> Self {
        Self {
            original: Original::default(),
            made_folder: false,
            made_above: 0,
            agent: DEFAULT_AGENT.to_owned(),
        }
    }
}

impl InstallRecord {
    pub(super) fn folders_made(&self) -> usize {
        self.made_above.saturating_add(self.made_folder.into())
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

fn is_default_agent(agent: &str) -> bool {
    agent == DEFAULT_AGENT
}

/// What a file was like before, which its text no longer shows once Echo's hooks are in it.
///
/// If this is lost, removing the hooks still works, and takes any container that they leave empty.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Original {
    #[serde(rename = "before")]
    pub(super) content: Content,
    #[serde(rename = "empties")]
    pub(super) empty_containers: EmptyContainers,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Content {
    NoFile,
    /// Nothing but this white space.
    Blank(String),
    #[default]
    Json,
}

pub(crate) struct InstallRecords {
    path: PathBuf,
    by_file: BTreeMap<String, InstallRecord>,
}

impl InstallRecords {
    /// Damaged records count as none: they must never stand in the way of uninstalling.
    pub(crate) fn load(home: &Home) -> Self {
        let path = home.dir().join("installed-hooks.json");
        let by_file = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { path, by_file: by_file.unwrap_or_default() }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn files_of(&self, agent: &str) -> Vec<PathBuf> {
        let records = self.by_file.iter().filter(|(_, record)| record.agent == agent);
        records.map(|(file, _)| file.into()).collect()
    }

    pub(super) fn get(&self, file: &Path) -> InstallRecord {
        self.by_file.get(&self.key(file)).cloned().unwrap_or_default()
    }

    pub(super) fn set(&mut self, file: &Path, record: Option<InstallRecord>) -> anyhow::Result<()> {
        let key = self.key(file);
        if self.by_file.get(&key) == record.as_ref() {
            return Ok(());
        }
        self.by_file.remove(&key);
        self.by_file.extend(record.map(|record| (key, record)));
        if self.by_file.is_empty() {
            return paths::remove_if_present(&self.path);
        }
        TemporaryFile::beside(&self.path, serde_json::to_string_pretty(&self.by_file)?)
            .and_then(TemporaryFile::commit)
            .with_context(|| format!("cannot write {}", shown(&self.path)))
    }

    /// One file has one record, by whichever links it is reached.
    fn key(&self, file: &Path) -> String {
        let real = fs::canonicalize(file).ok();
        let same = |known: &&String| real.is_some() && fs::canonicalize(known).ok() == real;
        self.by_file.keys().find(same).cloned().unwrap_or_else(|| file.to_string_lossy().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_stored_as_the_first_release_stored_it() {
        for stored in [
            r#"{"before":"no_file","empties":[["root",""]],"made_folder":true}"#,
            r#"{"before":{"blank":" "},"empties":[],"made_folder":false}"#,
            r#"{"before":"json","empties":[[{"event":"E"}," "],["hooks",""]],"made_folder":false}"#,
        ] {
            let record: InstallRecord = serde_json::from_str(stored).unwrap();
            assert_eq!(record.agent, DEFAULT_AGENT);
            assert_eq!(serde_json::to_string(&record).unwrap(), stored);
        }
    }
}
