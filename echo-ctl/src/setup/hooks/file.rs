//! A file that an agent reads hooks from. Each change is atomic, backed up and recorded.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use echo_proto::Home;

use super::records::{InstallRecord, InstallRecords, Original};
use super::{HookLine, Options, Scope};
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

    /// Those, and the files of the user scope that mention the hook: the records may be lost.
    pub(crate) fn known(home: &'a Home, agent: &'static dyn Agent) -> Vec<Self> {
        let user = agent.hooks_path(Scope::User).ok().flatten();
        let user = user.into_iter().flat_map(|path| Self::new(home, agent, path).with_companions());
        let mentions_hook = |file: &Self| {
            files::read(&file.path).ok().flatten().is_some_and(|it| mentions_hook(&it))
        };
        user.filter(mentions_hook).chain(Self::recorded(home, agent)).collect()
    }

    /// The further files that the agent needs for this one, each with the text that it should have.
    pub(super) fn companions(&self) -> Vec<(Self, String)> {
        let companions = self.agent.companions(&self.path).into_iter();
        companions.map(|(path, text)| (Self::new(self.home, self.agent, path), text)).collect()
    }

    pub(crate) fn with_companions(self) -> Vec<Self> {
        self.companions().into_iter().map(|(file, _)| file).chain([self]).collect()
    }

    pub(crate) fn agent(&self) -> &'static dyn Agent {
        self.agent
    }

    pub(crate) fn home(&self) -> &Home {
        self.home
    }

    pub(super) fn original(&self) -> Original {
        InstallRecords::load(self.home).get(&self.path).original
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
        self.agent.remove(self, &text, &self.original()).is_ok_and(|rest| rest != Some(text))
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
        let absent = self.path.ancestors().skip(1).take_while(|folder| !folder.exists()).count();
        let made = earlier.folders_made().max(absent);
        let (made_folder, made_above) = (made > 0, made.saturating_sub(1));
        files::update(&self.path, &Backups::of(self.home), |text| {
            let (text, original) = add(text, &earlier.original)?;
            let agent = self.agent.name().to_owned();
            let record = InstallRecord { original, made_folder, made_above, agent };
            records.set(&self.path, Some(record))?;
            Ok(Some(text))
        })
    }

    /// Returns the text that the file had, if it held any hooks.
    pub(crate) fn uninstall(&self) -> anyhow::Result<Option<String>> {
        let mut records = InstallRecords::load(self.home);
        let record = records.get(&self.path);
        let mut before = None;
        let changed = files::update(&self.path, &Backups::of(self.home), |text| {
            before = text.map(str::to_owned);
            let Some(text) = text else { return Ok(None) };
            self.agent.remove(self, text, &record.original).map_err(invalid(&self.path))
        })?;
        for folder in self.path.ancestors().skip(1).take(record.folders_made()) {
            // Fails, as it should, if the folder holds anything else by now.
            let _ = fs::remove_dir(folder);
        }
        records.set(&self.path, None)?;
        Ok(before.filter(|_| changed))
    }
}

/// Each file that Echo writes does.
pub(super) fn mentions_hook(text: &str) -> bool {
    text.contains("echo-hook")
}

/// Words the error for a file that cannot be parsed.
pub(crate) fn invalid(path: &Path) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |cause| {
        anyhow!("{} is invalid: {cause}; Echo left it alone, so fix it and try again", shown(path))
    }
}
