//! File watches on the agents' folders, which may not exist yet and may be replaced.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::config_dirs::ConfigDir;
use super::inbox::{Inbox, Jobs};

pub(super) struct Watches {
    /// Those of transcripts and of status files.
    contents: Folders,
    /// Those that lead to them, as the home folder may. A write to a file there wakes nobody.
    ancestors: Folders,
    /// The config folders that the watches were last made to cover, unless one may since have changed.
    covered: Option<Vec<ConfigDir>>,
    failure: Option<String>,
}

/// Folders that are watched for the same kinds of change.
struct Folders {
    inbox: Arc<Inbox>,
    kinds: EventKindMask,
    watcher: Option<RecommendedWatcher>,
    watched: HashSet<PathBuf>,
}

impl Watches {
    pub(super) fn new(inbox: &Arc<Inbox>) -> Self {
        let names = EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_NAME;
        Self {
            contents: Folders::new(inbox, names | EventKindMask::MODIFY_DATA),
            ancestors: Folders::new(inbox, names),
            covered: None,
            failure: None,
        }
    }

    pub(super) fn are_prompt(&self) -> bool {
        echo_platform::WATCHES_ARE_PROMPT && self.failure.is_none()
    }

    pub(super) fn trouble(&self) -> Option<String> {
        let advice = echo_platform::WATCH_ADVICE;
        self.failure.as_ref().map(|why| {
            format!("Cannot watch the agents' files ({why}), so they are polled. {advice}")
        })
    }

    /// Takes in what the notifications say about the watches themselves.
    pub(super) fn note(&mut self, jobs: &mut Jobs) {
        self.failure = jobs.watch_error.take().or(self.failure.take());
        let folders: Vec<_> = self.covered.iter().flatten().flat_map(wanted).collect();
        for path in jobs
            .changed
            .iter()
            .filter(|path| folders.iter().any(|(folder, _)| folder.starts_with(path)))
        {
            self.covered = None;
            self.contents.unwatch(|watched| watched.starts_with(path));
            self.ancestors.unwatch(|watched| watched.starts_with(path));
        }
    }

    /// Watches what exists of each config folder. Returns the folders that were not watched until now.
    pub(super) fn cover(&mut self, config_dirs: &[ConfigDir], try_again: bool) -> Vec<PathBuf> {
        if try_again && self.failure.take().is_some() {
            *self = Self::new(&self.contents.inbox);
        }
        let mut fresh = Vec::new();
        if self.covered.as_deref() == Some(config_dirs) {
            return fresh;
        }
        let mut needed = HashSet::new();
        for config_dir in
            config_dirs.iter().filter(|config_dir| wanted(config_dir).next().is_some())
        {
            // Until it exists, its nearest ancestor shows when it does. It may appear as we go.
            let mut nearest = None;
            while let Some(found) = config_dir
                .path
                .ancestors()
                .find(|dir| dir.is_dir())
                .filter(|&found| nearest != Some(found))
            {
                self.ancestors.watch(found, RecursiveMode::NonRecursive, &mut self.failure);
                nearest = Some(found);
            }
            needed.extend(nearest.map(Path::to_owned));
            for (folder, mode) in wanted(config_dir).filter(|(folder, _)| folder.is_dir()) {
                let is_new = self.contents.watch(&folder, mode, &mut self.failure);
                fresh.extend(is_new.then(|| folder.clone()));
                needed.insert(folder);
            }
        }
        self.contents.unwatch(|watched| !needed.contains(watched));
        self.ancestors.unwatch(|watched| !needed.contains(watched));
        self.covered = Some(config_dirs.to_vec());
        fresh
    }
}

impl Folders {
    fn new(inbox: &Arc<Inbox>, kinds: EventKindMask) -> Self {
        Self { inbox: Arc::clone(inbox), kinds, watcher: None, watched: HashSet::new() }
    }

    /// Returns whether the folder is new to us. If it cannot be watched, `failure` says why.
    fn watch(&mut self, folder: &Path, mode: RecursiveMode, failure: &mut Option<String>) -> bool {
        let is_new = self.watched.insert(folder.to_owned());
        if is_new && let Err(error) = self.watcher().and_then(|watcher| watcher.watch(folder, mode))
        {
            *failure = Some(cause(error));
        }
        is_new
    }

    fn unwatch(&mut self, chosen: impl Fn(&PathBuf) -> bool) {
        for folder in self.watched.extract_if(chosen) {
            self.watcher.as_mut().map(|watcher| watcher.unwatch(&folder));
        }
    }

    fn watcher(&mut self) -> notify::Result<&mut RecommendedWatcher> {
        let watcher = match self.watcher.take() {
            Some(watcher) => watcher,
            None => {
                let inbox = Arc::clone(&self.inbox);
                RecommendedWatcher::new(
                    move |event| inbox.post(|jobs| note_event(event, jobs)),
                    Config::default().with_event_kinds(self.kinds),
                )?
            }
        };
        Ok(self.watcher.insert(watcher))
    }
}

fn wanted(dir: &ConfigDir) -> impl Iterator<Item = (PathBuf, RecursiveMode)> + use<> {
    let transcripts = dir.transcripts_dir().map(|folder| (folder, RecursiveMode::Recursive));
    let statuses = dir.status_dir().map(|folder| (folder, RecursiveMode::NonRecursive));
    transcripts.into_iter().chain(statuses)
}

fn note_event(event: notify::Result<notify::Event>, jobs: &mut Jobs) {
    match event {
        Ok(event) if event.need_rescan() => jobs.rescan = true,
        Ok(event) => event.paths.into_iter().for_each(|path| jobs.note_change(path)),
        Err(error) if matches!(error.kind, notify::ErrorKind::PathNotFound) => {}
        Err(error) => jobs.watch_error = Some(cause(error)),
    }
}

fn cause(error: notify::Error) -> String {
    error.set_paths(Vec::new()).to_string()
}
