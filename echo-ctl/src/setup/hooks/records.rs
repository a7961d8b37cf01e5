//! Which settings files Echo has edited, and what it needs to give each back as it was.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use echo_proto::Home;
use serde::{Deserialize, Serialize};

use super::entries::{self, EmptyContainers, Plan};
use crate::setup::files::TemporaryFile;
use crate::setup::json::Document;
use crate::setup::paths::{self, shown};

/// What a file's text cannot tell once Echo's entries are in it. Without a record, removing
/// them still works, and takes any container that they leave empty.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct InstallRecord {
    before: Before,
    empties: EmptyContainers,
    pub(super) made_folder: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Before {
    NoFile,
    Blank(String),
    #[default]
    Json,
}

impl InstallRecord {
    /// `text` with the planned entries, and the record that undoes this.
    pub(super) fn add(&self, text: Option<&str>, plan: &Plan) -> anyhow::Result<(String, Self)> {
        let bare = self.remove(text)?;
        let empties = EmptyContainers::of(&Document::parse(bare.as_deref().unwrap_or_default())?);
        let mut document = entries::check_shape(Document::parse(text.unwrap_or_default())?)?;
        entries::apply(&mut document, plan, &empties)?;
        let before = match bare {
            None => Before::NoFile,
            Some(bare) if Document::is_blank(&bare) => Before::Blank(bare),
            Some(_) => Before::Json,
        };
        Ok((document.text().to_owned(), Self { before, empties, ..*self }))
    }

    /// `text` without Echo's entries. `None` stands for no file.
    pub(super) fn remove(&self, text: Option<&str>) -> anyhow::Result<Option<String>> {
        let mut document = Document::parse(text.unwrap_or_default())?;
        if entries::find(&document).is_empty() {
            return Ok(text.map(str::to_owned));
        }
        entries::apply(&mut document, &Plan::new(), &self.empties)?;
        let nothing_left = document.members(&document.root()).is_empty();
        Ok(match &self.before {
            Before::NoFile if nothing_left => None,
            Before::Blank(blank) if nothing_left => Some(blank.clone()),
            _ => Some(document.text().to_owned()),
        })
    }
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

    pub(crate) fn files(&self) -> Vec<PathBuf> {
        self.by_file.keys().map(PathBuf::from).collect()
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
