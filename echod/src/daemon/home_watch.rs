//! Watches Echo's own folder: for entries in the spool, and for files that have been deleted.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use echo_common::spool::Spool;
use echo_proto::Home;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::alerts;
use crate::engine::Engine;
use crate::sources::Inbox;

/// Lets an `rm -r` finish before we rebuild what it is deleting.
const SETTLE: Duration = Duration::from_millis(200);
/// Where the folder cannot be watched.
const POLL: Duration = Duration::from_secs(1);

pub(crate) struct HomeWatch {
    dir: PathBuf,
    spool: Spool,
    collector: Arc<Inbox>,
    changed: Arc<Notify>,
    watcher: Option<RecommendedWatcher>,
}

impl HomeWatch {
    pub(crate) fn new(home: &Home, collector: &Arc<Inbox>) -> Self {
        let dir = home.dir().to_owned();
        let spool = Spool::of(home);
        Self {
            dir,
            spool,
            collector: Arc::clone(collector),
            changed: Arc::default(),
            watcher: None,
        }
    }

    /// Restores the spool's folder and the watches. Call it at first, and after each change.
    pub(crate) fn restore(&mut self, engine: &Engine) {
        let trouble = self.spool.prepare().err();
        let warning =
            |error| format!("Cannot use {}: {error}. Move it away", self.spool.dir().display());
        engine.set_warning("spool", trouble.map(warning));
        self.watcher = self
            .watch()
            .inspect_err(|error| tracing::debug!("cannot watch {:?}: {error}", self.dir))
            .ok();
        self.collector.check_spool();
    }

    /// Returns when something may have been deleted.
    pub(crate) async fn changed(&self, engine: &Engine) {
        tokio::select! {
            () = self.changed.notified() => {}
            () = tokio::time::sleep(POLL), if self.watcher.is_none() => {}
            // No watch reports a folder further up that was moved.
            () = engine.missed_its_journal() => {}
        }
        tokio::time::sleep(SETTLE).await;
    }

    fn watch(&mut self) -> notify::Result<RecommendedWatcher> {
        let mut watcher = match self.watcher.take() {
            Some(watcher) => watcher,
            None => {
                let spool = self.spool.dir().to_owned();
                let collector = Arc::clone(&self.collector);
                let changed = Arc::clone(&self.changed);
                let on_event = move |event: notify::Result<notify::Event>| match event {
                    Ok(event) if event.paths.iter().any(|path| path.parent() == Some(&spool)) => {
                        if !event.kind.is_remove() {
                            collector.check_spool();
                        }
                    }
                    Ok(event)
                        if event.paths.first().is_some_and(|it| alerts::is_state_file(it)) => {}
                    _ => changed.notify_one(),
                };
                // Not writes: every commit is one.
                let kinds =
                    EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_NAME;
                RecommendedWatcher::new(on_event, Config::default().with_event_kinds(kinds))?
            }
        };
        for folder in [&self.dir, self.spool.dir()] {
            // A folder that was replaced needs a new watch.
            let _ = watcher.unwatch(folder);
            watcher.watch(folder, RecursiveMode::NonRecursive)?;
        }
        Ok(watcher)
    }
}
