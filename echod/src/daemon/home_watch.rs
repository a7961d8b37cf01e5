//! Watches Echo's own folder: for entries in the spool, for files that have been deleted, and for
//! changes to the configuration, wherever links lead from there.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use echo_common::spool::Spool;
use echo_proto::Home;
use notify::event::ModifyKind;
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use super::config_links::ConfigLinks;
use crate::engine::Engine;
use crate::sources::Inbox;
use crate::{alerts, locked};

/// Lets an `rm -r` finish before we rebuild what it is deleting.
const SETTLE: Duration = Duration::from_millis(200);
/// Where the folder cannot be watched.
const POLL: Duration = Duration::from_secs(1);

pub(crate) struct HomeWatch {
    filter: Arc<Filter>,
    watcher: Option<RecommendedWatcher>,
}

/// Sorts the notifications, on the watcher's own thread.
struct Filter {
    home: Home,
    spool: Spool,
    config_links: Mutex<ConfigLinks>,
    collector: Arc<Inbox>,
    changed: Notify,
}

impl HomeWatch {
    pub(crate) fn new(home: &Home, collector: &Arc<Inbox>) -> Self {
        let filter = Filter {
            home: home.clone(),
            spool: Spool::of(home),
            config_links: Mutex::default(),
            collector: Arc::clone(collector),
            changed: Notify::new(),
        };
        Self { filter: filter.into(), watcher: None }
    }

    /// Restores the spool's folder and the watches. Call it at first, and after each change.
    pub(crate) fn restore(&mut self, engine: &Engine) {
        let Filter { home, spool, collector, .. } = &*self.filter;
        let warning =
            |error| format!("Cannot use {}: {error}. Move it away", spool.dir().display());
        engine.set_warning("spool", spool.prepare().err().map(warning));
        self.watcher = watch(self.watcher.take(), &self.filter)
            .inspect_err(|error| tracing::debug!("cannot watch {:?}: {error}", home.dir()))
            .ok();
        collector.check_spool();
    }

    /// Returns when something may have been deleted, or the configuration may have changed.
    pub(crate) async fn changed(&self, engine: &Engine) {
        tokio::select! {
            () = self.filter.changed.notified() => {}
            () = tokio::time::sleep(POLL), if self.watcher.is_none() => {}
            // No watch reports a folder further up that was moved.
            () = engine.missed_its_journal() => {}
        }
        tokio::time::sleep(SETTLE).await;
    }
}

fn watch(
    watcher: Option<RecommendedWatcher>,
    filter: &Arc<Filter>,
) -> notify::Result<RecommendedWatcher> {
    let mut watcher = watcher.map_or_else(|| new_watcher(filter), Ok)?;
    let links = ConfigLinks::of(&filter.home);
    let old_links = std::mem::replace(&mut *locked(&filter.config_links), links.clone());
    for folder in old_links.other_folders() {
        let _ = watcher.unwatch(folder);
    }
    for folder in [filter.home.dir(), filter.spool.dir()].into_iter().chain(links.other_folders()) {
        // A folder that was replaced needs a new watch.
        let _ = watcher.unwatch(folder);
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
    }
    // A link may have changed before its folder was watched.
    if ConfigLinks::of(&filter.home) != links {
        filter.changed.notify_one();
    }
    Ok(watcher)
}

fn new_watcher(filter: &Arc<Filter>) -> notify::Result<RecommendedWatcher> {
    // Every commit is a write, but the journal is never closed. macOS reports no closing, and
    // hands us every write whatever we ask for.
    let saves = match cfg!(target_os = "linux") {
        true => EventKindMask::ACCESS_CLOSE,
        false => EventKindMask::MODIFY_DATA,
    };
    let names = EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_NAME;
    let config = Config::default().with_event_kinds(names | saves | EventKindMask::MODIFY_META);
    let filter = Arc::clone(filter);
    RecommendedWatcher::new(move |event| filter.take(event), config)
}

impl Filter {
    fn take(&self, event: notify::Result<Event>) {
        let Some(Event { kind, paths, .. }) = event.ok().filter(|it| !it.paths.is_empty()) else {
            // Notifications may have been lost.
            return self.changed.notify_one();
        };
        let is_about_content = match kind {
            EventKind::Modify(change) => !matches!(change, ModifyKind::Name(_)),
            other => other.is_access(),
        };
        let has_changed = if is_about_content {
            paths.iter().any(|path| locked(&self.config_links).contains(path))
        } else if paths.iter().any(|path| path.parent() == Some(self.spool.dir())) {
            if !kind.is_remove() {
                self.collector.check_spool();
            }
            false
        } else {
            paths.iter().any(|path| self.is_ours(path) && !alerts::is_state_file(path))
        };
        if has_changed {
            self.changed.notify_one();
        }
    }

    /// A folder that a link leads into may be full of other programs' files.
    fn is_ours(&self, path: &Path) -> bool {
        path.starts_with(self.home.dir()) || locked(&self.config_links).leads_through(path)
    }
}
