//! The client's config folders: the usual one, and any other that a hook has named.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::outbox::Outbox;
use crate::adapters::claude_code::layout;
use crate::journal::Feed;

const NOTE: &str = "roots";

/// Beyond this, the one that was named first is dropped.
const MAX_ROOTS: usize = 16;

/// A folder's news begins this long before we hear of it, in seconds, to take in the turn that
/// named it.
const LEAD: f64 = 60.0;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Roots {
    /// When this journal was begun. Everything older is history.
    first_run: f64,
    roots: Vec<Root>,
    /// Ids from before this time are forgotten, so lines that old could be told twice.
    #[serde(skip)]
    forgotten_at: f64,
    #[serde(skip)]
    is_unsaved: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Root {
    dir: PathBuf,
    horizon: f64,
}

impl Roots {
    pub(super) fn load(feed: &Feed, usual: Option<&Path>, started_at: f64) -> Result<Self> {
        let fresh = Self { first_run: started_at, is_unsaved: true, ..Self::default() };
        let mut roots = feed.note(NOTE)?.unwrap_or(fresh);
        roots.forgotten_at = feed.pruned_at()?;
        roots.roots.retain(|root| is_the_clients(&root.dir) || Some(root.dir.as_path()) == usual);
        if let Some(usual) = usual {
            let known = roots.roots.iter().position(|root| root.dir == usual);
            roots.is_unsaved |= known.is_none();
            let root = known.map_or_else(
                || Root { dir: usual.into(), horizon: started_at },
                |at| roots.roots.remove(at),
            );
            roots.roots.insert(0, root);
        }
        Ok(roots)
    }

    pub(super) fn save(&mut self, out: &mut Outbox) {
        if std::mem::take(&mut self.is_unsaved)
            && let Ok(roots) = serde_json::to_value(&*self)
        {
            out.batch.notes.push((NOTE, roots));
        }
    }

    pub(super) fn dirs(&self) -> Vec<PathBuf> {
        self.roots.iter().map(|root| root.dir.clone()).collect()
    }

    /// What a file that is new to us said before the returned time is history.
    pub(super) fn horizon_of_new(&self, file: &Path) -> f64 {
        self.horizon(file).max(self.forgotten_at)
    }

    pub(super) fn horizon(&self, file: &Path) -> f64 {
        let root = self.roots.iter().find(|root| file.starts_with(&root.dir));
        root.map_or(self.first_run, |root| root.horizon)
    }

    /// Whether the file lies where we watch for changes.
    pub(super) fn covers(&self, file: &Path) -> bool {
        self.roots.iter().any(|root| file.starts_with(layout::transcripts_dir(&root.dir)))
    }

    /// If the clock has been set back past a horizon, what is written from now on is still news.
    pub(super) fn follow_clock(&mut self) {
        let horizons = self.roots.iter_mut().map(|root| &mut root.horizon);
        let now = echo_platform::now();
        let all = horizons.chain([&mut self.first_run, &mut self.forgotten_at]);
        for horizon in all.filter(|horizon| **horizon > now) {
            (*horizon, self.is_unsaved) = (now - LEAD, true);
        }
    }

    /// The transcript's path as we spell it. Its config folder is adopted, as of `at`, if it is new.
    pub(super) fn locate(&mut self, transcript: &Path, at: f64) -> PathBuf {
        let named = layout::config_dir_of(transcript)
            .filter(|dir| self.roots.iter().all(|root| root.dir != *dir));
        let Some((dir, found)) = named.and_then(|dir| Some((dir, identity(dir)?))) else {
            return transcript.to_owned();
        };
        if let Some(same) = self.roots.iter().find(|root| identity(&root.dir) == Some(found)) {
            return same.dir.join(transcript.strip_prefix(dir).unwrap_or(transcript));
        }
        if !is_the_clients(dir) {
            return transcript.to_owned();
        }
        if self.roots.len() == MAX_ROOTS {
            self.roots.remove(1);
        }
        self.roots.push(Root { dir: dir.into(), horizon: self.first_run.max(at - LEAD) });
        self.is_unsaved = true;
        transcript.to_owned()
    }
}

/// Whether a folder can be a config folder. The user's own `~/projects` is never read, by any path.
fn is_the_clients(dir: &Path) -> bool {
    let transcripts = layout::transcripts_dir(dir);
    let is_same = |a: &Path, b: &Path| identity(a).is_some_and(|it| identity(b) == Some(it));
    let is_users_own = env::home_dir().is_some_and(|home| {
        is_same(dir, &home) || is_same(&transcripts, &layout::transcripts_dir(&home))
    });
    let mut folders = fs::read_dir(&transcripts).into_iter().flatten().flatten().peekable();
    let is_empty = folders.peek().is_none();
    let is_named_so =
        |folder: fs::DirEntry| layout::config_dir_of(&folder.path().join("x")).is_some();
    dir.is_dir() && !is_users_own && (is_empty || folders.any(is_named_so))
}

fn identity(dir: &Path) -> Option<(u64, u64)> {
    fs::metadata(dir).ok().filter(|_| dir.is_absolute()).map(|found| (found.dev(), found.ino()))
}
