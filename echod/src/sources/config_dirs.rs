//! The agents' config folders: the usual one of each, and any other that a hook has named.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::Result;
use echo_common::Time;
use echo_common::hook_line::DEFAULT_AGENT;
use echo_platform::FileId;
use serde::{Deserialize, Serialize};

use super::outbox::Outbox;
use crate::adapters::{self, ADAPTERS, Adapter, Environment, Transcripts};
use crate::journal::Feed;

const NOTE: &str = "roots";

/// Beyond this many that hooks have named, the one that was named first is dropped.
const MAX_NAMED_DIRS: usize = 15;

/// A folder's history ends this long before we hear of it, to take in the turn that named it.
const LEAD: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub(crate) struct ConfigDir {
    pub(super) adapter: &'static dyn Adapter,
    pub(super) path: PathBuf,
}

impl PartialEq for ConfigDir {
    fn eq(&self, other: &Self) -> bool {
        self.adapter.name() == other.adapter.name() && self.path == other.path
    }
}

impl ConfigDir {
    /// Each agent's, as the daemon's environment has it.
    pub(crate) fn usual() -> Vec<Self> {
        let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
        let environment = Environment { home: env::home_dir(), variable };
        let of = |&adapter: &&'static dyn Adapter| {
            Some(Self {
                adapter,
                path: std::path::absolute(adapter.config_dir(&environment)?).ok()?,
            })
        };
        ADAPTERS.iter().filter_map(of).collect()
    }

    pub(super) fn transcripts_dir(&self) -> Option<PathBuf> {
        Some(self.adapter.transcripts()?.dir(&self.path))
    }

    pub(super) fn status_dir(&self) -> Option<PathBuf> {
        Some(self.adapter.status_files()?.dir(&self.path))
    }
}

/// It is stored as JSON: add fields, never rename.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct ConfigDirs {
    /// When this journal was begun. Everything older is history.
    first_run: Time,
    /// The usual ones come first.
    #[serde(rename = "roots")]
    dirs: Vec<KnownDir>,
    #[serde(skip)]
    usual_count: usize,
    /// Ids from before this time are forgotten, so lines that old could be reported twice.
    #[serde(skip)]
    forgotten_at: Time,
    #[serde(skip)]
    is_unsaved: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct KnownDir {
    #[serde(default = "default_agent")]
    agent: String,
    #[serde(rename = "dir")]
    path: PathBuf,
    #[serde(rename = "horizon")]
    history_end: Time,
}

/// The first release knew no other.
fn default_agent() -> String {
    DEFAULT_AGENT.into()
}

impl ConfigDirs {
    pub(super) fn load(feed: &Feed, usual: &[ConfigDir], started_at: Time) -> Result<Self> {
        let fresh = Self { first_run: started_at, is_unsaved: true, ..Self::default() };
        let mut loaded = feed.note(NOTE)?.unwrap_or(fresh);
        let mut stored = std::mem::take(&mut loaded.dirs);
        for ConfigDir { adapter, path } in usual {
            let agent = adapter.name().to_owned();
            let known = stored.extract_if(.., |it| it.agent == agent && it.path == *path).next();
            loaded.is_unsaved |= known.is_none();
            let new = KnownDir { agent, path: path.clone(), history_end: started_at };
            loaded.dirs.push(known.unwrap_or(new));
        }
        loaded.dirs.extend(stored.into_iter().filter(|known| {
            let format = adapters::named(&known.agent).and_then(|adapter| adapter.transcripts());
            format.is_some_and(|format| is_config_dir(format, &known.path))
        }));
        Ok(Self { usual_count: usual.len(), forgotten_at: feed.pruned_at()?, ..loaded })
    }

    pub(super) fn save(&mut self, out: &mut Outbox) {
        if std::mem::take(&mut self.is_unsaved)
            && let Ok(dirs) = serde_json::to_value(&*self)
        {
            out.batch.notes.push((NOTE, dirs));
        }
    }

    pub(super) fn all(&self) -> Vec<ConfigDir> {
        let dir = |known: &KnownDir| {
            Some(ConfigDir { adapter: adapters::named(&known.agent)?, path: known.path.clone() })
        };
        self.dirs.iter().filter_map(dir).collect()
    }

    /// What a file that is new to us said before the returned time is history.
    pub(super) fn history_end_of_new(&self, file: &Path) -> Time {
        self.history_end(file).max(self.forgotten_at)
    }

    pub(super) fn history_end(&self, file: &Path) -> Time {
        let dir = self.dirs.iter().find(|dir| file.starts_with(&dir.path));
        dir.map_or(self.first_run, |dir| dir.history_end)
    }

    /// Whether the transcript lies where we watch for changes.
    pub(super) fn covers(&self, transcript: &Path) -> bool {
        self.all()
            .iter()
            .filter_map(ConfigDir::transcripts_dir)
            .any(|it| transcript.starts_with(it))
    }

    /// If the clock has been set back, what is written from now on must still not be history.
    pub(super) fn follow_clock(&mut self) {
        let now = Time::now();
        let ends = self.dirs.iter_mut().map(|dir| &mut dir.history_end);
        for end in ends.chain([&mut self.first_run, &mut self.forgotten_at]) {
            if *end > now {
                *end = now - LEAD;
                self.is_unsaved = true;
            }
        }
    }

    /// What was stamped at `time` has yet to be read. If its id seems forgotten, the clock was behind.
    pub(super) fn note_unread(&mut self, time: Time) {
        if time < self.forgotten_at {
            self.forgotten_at = time - LEAD;
        }
    }

    /// The transcript's path as we spell it. Its config folder is adopted, as of `at`, if it is new.
    pub(super) fn locate(&mut self, adapter: &dyn Adapter, transcript: &Path, at: Time) -> PathBuf {
        let Some(format) = adapter.transcripts() else { return transcript.to_owned() };
        let named = format.config_dir_of(transcript);
        let named = named.filter(|dir| self.dirs.iter().all(|known| known.path != *dir));
        let Some((dir, id)) = named.and_then(|dir| Some((dir, FileId::of(dir).ok()?))) else {
            return transcript.to_owned();
        };
        if let Some(same) = self.dirs.iter().find(|known| id.is_at(&known.path)) {
            return same.path.join(transcript.strip_prefix(dir).unwrap_or(transcript));
        }
        if is_config_dir(format, dir) {
            if self.dirs.len() >= self.usual_count + MAX_NAMED_DIRS {
                self.dirs.remove(self.usual_count);
            }
            let history_end = self.first_run.max(at - LEAD);
            self.dirs.push(KnownDir {
                agent: adapter.name().into(),
                path: dir.into(),
                history_end,
            });
            self.is_unsaved = true;
        }
        transcript.to_owned()
    }
}

/// A folder of the user's own can have the name that an agent gives its folder of transcripts. That
/// is never read, by any path.
fn is_config_dir(format: &dyn Transcripts, dir: &Path) -> bool {
    let transcripts = format.dir(dir);
    let is_same = |a: &Path, b: &Path| FileId::of(a).is_ok_and(|id| id.is_at(b));
    let is_users_own = env::home_dir()
        .is_some_and(|home| is_same(dir, &home) || is_same(&transcripts, &format.dir(&home)));
    let mut folders = fs::read_dir(&transcripts).into_iter().flatten().flatten().peekable();
    let is_empty = folders.peek().is_none();
    let is_the_agents =
        |folder: fs::DirEntry| format.config_dir_of(&folder.path().join("x")).is_some();
    dir.is_dir() && !is_users_own && (is_empty || folders.any(is_the_agents))
}
