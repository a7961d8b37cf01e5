//! A file that an agent reads hooks from. Each change is atomic, backed up and recorded.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use echo_proto::Home;

use super::records::{InstallRecord, InstallRecords, Original};
use super::{HookLine, Options};
use crate::setup::agents::Agent;
use crate::setup::files::{self, Backups};
use crate::setup::paths::shown;

pub(crate) struct HooksFile<'a> {
    home: &'a Home,
    agent: &'static dyn Agent,
    path: PathBuf,
}

impl<'a> HooksFile<'a> {
    pub(crate) fn new(home: &'a Home, agent: &'static dyn Agent, path: PathBuf) -> Self {
        Self { home, agent, path }
    }

    /// The files in which Echo has installed hooks for `agent`.
    pub(crate) fn recorded(home: &'a Home, agent: &'static dyn Agent) -> Vec<Self> {
        let paths = InstallRecords::load(home).files_of(agent.name());
        paths.into_iter().map(|path| Self::new(home, agent, path)).collect()
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Its text, if it held nothing but Echo's hooks.
    pub(super) fn render(&self, options: &Options) -> anyhow::Result<String> {
        self.agent.render(&HookLine::new(self.home, self.agent.name())?, options)
    }

    pub(crate) fn has_hooks(&self) -> bool {
        let Ok(Some(text)) = files::read(&self.path) else { return false };
        let original = InstallRecords::load(self.home).get(&self.path).original;
        self.agent.remove(self, &text, &original).is_ok_and(|rest| rest != Some(text))
    }

    /// A file of the same agent that Echo has installed hooks in, and that still has them.
    pub(crate) fn any_with_hooks(&self) -> Option<Self> {
        Self::recorded(self.home, self.agent).into_iter().find(Self::has_hooks)
    }

    /// Returns whether the file changed.
    ///
    /// `add` takes the text, if there is a file, and what was recorded of its original. It returns
    /// both anew, and runs again if another program writes the file meanwhile.
    pub(crate) fn install(
        &self,
        mut add: impl FnMut(Option<&str>, &Original) -> anyhow::Result<(String, Original)>,
    ) -> anyhow::Result<bool> {
        let mut records = InstallRecords::load(self.home);
        let earlier = records.get(&self.path);
        let made_folder =
            earlier.made_folder || self.path.parent().is_some_and(|folder| !folder.exists());
        files::update(&self.path, &Backups::of(self.home), |text| {
            let (text, original) = add(text, &earlier.original)?;
            let agent = self.agent.name().to_owned();
            records.set(&self.path, Some(InstallRecord { original, made_folder, agent }))?;
            Ok(Some(text))
        })
    }

    /// Returns whether the file held any hooks.
    pub(crate) fn uninstall(&self) -> anyhow::Result<bool> {
        let mut records = InstallRecords::load(self.home);
        let record = records.get(&self.path);
        let changed = files::update(&self.path, &Backups::of(self.home), |text| match text {
            Some(text) => {
                self.agent.remove(self, text, &record.original).map_err(invalid(&self.path))
            }
            None => Ok(None),
        })?;
        if let Some(folder) = self.path.parent().filter(|_| record.made_folder) {
            // Fails, as it should, if the folder holds anything else by now.
            let _ = fs::remove_dir(folder);
        }
        records.set(&self.path, None)?;
        Ok(changed)
    }
}

/// Words the error for a file that cannot be parsed.
pub(crate) fn invalid(path: &Path) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |cause| {
        anyhow!("{} is invalid: {cause}; Echo left it alone, so fix it and try again", shown(path))
    }
}
