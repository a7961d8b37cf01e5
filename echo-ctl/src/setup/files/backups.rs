//! Copies of settings files as they were before each edit.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use echo_proto::Home;
use jiff::Timestamp;
use jiff::civil::DateTime;

use super::TemporaryFile;
use crate::setup::paths::{self, shown};

const KEPT: usize = 20;
const NAME_FORMAT: &str = "settings-%Y%m%dT%H%M%S.%6fZ.json";

pub(crate) struct Backups {
    dir: PathBuf,
}

impl Backups {
    pub(crate) fn of(home: &Home) -> Self {
        Self { dir: home.dir().join("backups") }
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) fn save(&self, text: &str) -> anyhow::Result<()> {
        let older = self.files();
        let path = self.dir.join(Timestamp::now().strftime(NAME_FORMAT).to_string());
        echo_platform::private_dir(&self.dir)
            .and_then(|()| TemporaryFile::beside(&path, text.to_owned())?.commit())
            .with_context(|| format!("cannot keep a backup in {}", shown(&self.dir)))?;
        for surplus in older.iter().rev().skip(KEPT - 1) {
            let _ = fs::remove_file(surplus);
        }
        Ok(())
    }

    /// Oldest first.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        paths::files_in(&self.dir, |name| DateTime::strptime(NAME_FORMAT, name).is_ok())
    }
}
