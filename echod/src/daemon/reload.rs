//! Reads `config.toml` again when it has changed, and hands it to the parts that use it.
//!
//! A save can be caught half way: the file is then missing, empty or cut short, and may still
//! parse. So nothing is applied until the file has stayed as it is for a while.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use echo_common::config::{self, Config};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use crate::engine::Engine;
use crate::intake::Redactor;
use crate::locked;

const SETTLE: Duration = Duration::from_millis(100);
/// The further wait for a change that could lose events, store a secret, or reset every key.
const SETTLE_IF_DRASTIC: Duration = Duration::from_millis(1500);

/// It outlasts a fresh start of the daemon's parts.
pub(super) struct ConfigFile {
    path: PathBuf,
    loaded: Mutex<Loaded>,
    may_have_changed: Notify,
}

#[derive(Clone)]
struct Loaded {
    /// The last one that had no mistake.
    config: Arc<Config>,
    /// Of the file as it was last read, mistake or not.
    version: Option<Version>,
    warning: Option<String>,
}

/// Differs after any write, replacement or change of permissions.
#[derive(Clone, Copy, PartialEq)]
struct Version {
    device: u64,
    inode: u64,
    bytes: u64,
    changed_at: (i64, i64),
}

impl Version {
    /// `None` if there is no file.
    fn of(path: &Path) -> Option<Self> {
        // A link that leads in a circle is a mistake, where one that leads nowhere is no file.
        let file = fs::metadata(path).or_else(|error| match error.kind() {
            std::io::ErrorKind::NotFound => Err(error),
            _ => fs::symlink_metadata(path),
        });
        file.ok().map(|file| Self {
            device: file.dev(),
            inode: file.ino(),
            bytes: file.len(),
            changed_at: (file.ctime(), file.ctime_nsec()),
        })
    }
}

impl ConfigFile {
    /// At the start, a mistake is an error.
    pub(super) fn load(path: PathBuf) -> Result<Self> {
        let version = Version::of(&path);
        let loaded = Loaded { config: Config::load(&path)?.into(), version, warning: None };
        Ok(Self { path, loaded: loaded.into(), may_have_changed: Notify::new() })
    }

    pub(super) fn current(&self) -> Arc<Config> {
        Arc::clone(&locked(&self.loaded).config)
    }

    pub(super) fn check_soon(&self) {
        self.may_have_changed.notify_one();
    }

    /// Applies every change, beginning with any since it was loaded. Never returns.
    pub(super) async fn follow(
        self: Arc<Self>,
        engine: Arc<Engine>,
        alerts: watch::Sender<config::Alerts>,
        whole: watch::Sender<Arc<Config>>,
    ) {
        loop {
            let Loaded { version, warning, .. } = locked(&self.loaded).clone();
            engine.set_warning("configuration", warning);
            let present = Version::of(&self.path);
            if present == version {
                self.may_have_changed.notified().await;
            } else if let Some(outcome) = self.read_settled(present).await {
                let outcome = outcome.inspect(|config| apply(config, &engine, &alerts));
                self.record(present, outcome);
                whole.send_replace(self.current());
                echo_platform::release_freed_memory();
            }
        }
    }

    /// `None` if the file did not stay at this version.
    async fn read_settled(&self, version: Option<Version>) -> Option<Result<Config>> {
        sleep(SETTLE).await;
        let path = self.path.clone();
        // Compiling the patterns would hold up the hooks on this thread.
        let read = tokio::task::spawn_blocking(move || read(&path)).await;
        let outcome = read.unwrap_or_else(|panic| Err(panic.into()));
        let is_blank = version.is_none_or(|file| file.bytes == 0);
        if outcome.as_ref().is_ok_and(|new| is_blank || protects_less(new, &self.current())) {
            sleep(SETTLE_IF_DRASTIC).await;
        }
        (Version::of(&self.path) == version).then_some(outcome)
    }

    fn record(&self, version: Option<Version>, outcome: Result<Config>) {
        let mut loaded = locked(&self.loaded);
        loaded.version = version;
        loaded.warning = outcome
            .map(|config| loaded.config = config.into())
            .err()
            .map(|mistake| format!("{mistake:#}. The last good configuration stays in use"));
    }
}

fn read(path: &Path) -> Result<Config> {
    // Reading one would wait for a writer, for ever.
    let is_pipe = fs::metadata(path).is_ok_and(|file| file.file_type().is_fifo());
    ensure!(!is_pipe, "{} is a pipe; replace it with a file", path.display());
    Config::load(path)
}

fn apply(config: &Config, engine: &Engine, alerts: &watch::Sender<config::Alerts>) {
    engine.set_redactor(Redactor::from(&config.redaction));
    engine.set_prices(config.prices.clone());
    if let Err(error) = engine.set_retention(config.retention) {
        tracing::warn!("cannot fit the journal's log to the new limit: {error:#}");
    }
    alerts.send_replace(config.alerts.clone());
    tracing::info!("reloaded the configuration");
}

/// Whether going from `old` to `new` prunes more or redacts less. Neither can be undone.
fn protects_less(new: &Config, old: &Config) -> bool {
    let is_kept = |pattern: &config::Pattern| {
        new.redaction.patterns.iter().any(|it| it.0.as_str() == pattern.0.as_str())
    };
    let redacts_all = new.redaction.enabled && old.redaction.patterns.iter().all(is_kept);
    new.retention.max_age < old.retention.max_age
        || new.retention.max_size < old.retention.max_size
        || old.redaction.enabled && !redacts_all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_cut_short_is_known_to_protect_less() {
        let whole = "[retention]\nmax_age = '1y'\nmax_size = '9GB'\n[redaction]\npatterns = ['a']";
        let old = Config::parse(whole).unwrap();
        let is_less = |text: &str| protects_less(&Config::parse(text).unwrap(), &old);
        for (line_end, _) in whole.match_indices('\n') {
            assert!(is_less(&whole[..line_end]), "{line_end}");
        }
        for (from, to) in [("1y", "1d"), ("9GB", "8GB"), ("['a']", "['a']\nenabled = false")] {
            assert!(is_less(&whole.replace(from, to)), "{to}");
        }
        for (from, to) in [("1y", "1y"), ("1y", "2y"), ("['a']", "['b', 'a']")] {
            assert!(!is_less(&whole.replace(from, to)), "{to}");
        }
    }
}
