//! Everything that must be fetched rather than received: the spool, transcripts, status files and
//! process exits.
//!
//! One thread does it all, in an order that keeps cause before effect: spooled hooks, merged by
//! time with their transcripts; then a session's transcript before its status file or its exit.
//! Notifications only say where to look. What was found is decided by looking.

mod exits;
mod inbox;
mod news;
mod outbox;
mod roots;
mod spool;
mod status_files;
mod tail;
mod transcripts;
mod watches;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use echo_hook::spool::Spool;
use echo_proto::wire::AgentProcess;
use tokio::runtime::Handle;
use tokio::sync::watch;

pub(crate) use inbox::Inbox;

use self::inbox::Mail;
use self::outbox::Outbox;
use self::status_files::StatusFiles;
use self::transcripts::Transcripts;
use self::watches::Watches;
use crate::adapters::claude_code::layout;
use crate::engine::Engine;

/// How often live sessions' files are looked at, where watches do not work and where they do.
const QUICK_POLL: Duration = Duration::from_millis(100);
const SAFETY_POLL: Duration = Duration::from_secs(2);
/// How often all folders are searched, and watches tried again, while they fail.
const RESCAN: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(1);
/// A new folder is searched again after this long, by when it is surely watched.
const SECOND_LOOK: Duration = Duration::from_millis(100);

/// The collector's thread. It stops when dropped.
pub(crate) struct Collecting {
    inbox: Arc<Inbox>,
    thread: Option<JoinHandle<()>>,
    /// True once everything from before this start has been committed.
    pub(crate) caught_up: watch::Receiver<bool>,
}

impl Collecting {
    pub(crate) fn start(
        engine: &Arc<Engine>,
        inbox: &Arc<Inbox>,
        spool: Spool,
        client_dir: Option<PathBuf>,
        runtime: Handle,
    ) -> Result<Self> {
        let (announce, caught_up) = watch::channel(false);
        let mut collector = Collector {
            transcripts: Transcripts::new(engine, client_dir),
            out: Outbox::new(engine),
            watches: Watches::new(inbox),
            engine: Arc::clone(engine),
            inbox: Arc::clone(inbox),
            spool,
            runtime,
            status_files: StatusFiles::default(),
            watched: HashSet::new(),
            exited: Vec::new(),
            new_folders: Vec::new(),
            is_loaded: false,
            has_checked_levels: false,
            next_poll: None,
            next_rescan: None,
        };
        let thread = thread::Builder::new()
            .name("collect".into())
            .spawn(move || collector.run(&announce))?;
        Ok(Self { inbox: Arc::clone(inbox), thread: Some(thread), caught_up })
    }
}

impl Drop for Collecting {
    fn drop(&mut self) {
        self.inbox.post(|mail| mail.stop = true);
        self.thread.take().map(JoinHandle::join);
    }
}

struct Collector {
    engine: Arc<Engine>,
    inbox: Arc<Inbox>,
    spool: Spool,
    runtime: Handle,
    out: Outbox,
    watches: Watches,
    transcripts: Transcripts,
    status_files: StatusFiles,
    watched: HashSet<AgentProcess>,
    exited: Vec<AgentProcess>,
    new_folders: Vec<(Instant, PathBuf)>,
    /// Whether what we hold in memory agrees with the journal.
    is_loaded: bool,
    has_checked_levels: bool,
    next_poll: Option<Instant>,
    next_rescan: Option<Instant>,
}

impl Collector {
    fn run(&mut self, caught_up: &watch::Sender<bool>) {
        let mut wake_at = Some(Instant::now());
        while let Some(mail) = self.inbox.collect(wake_at) {
            wake_at = match self.round(mail) {
                Ok(()) if self.has_work() => Some(Instant::now()),
                Ok(()) => {
                    caught_up.send_if_modified(|caught_up| !std::mem::replace(caught_up, true));
                    let second_look = self.new_folders.first().map(|(at, _)| *at);
                    [self.next_poll, self.next_rescan, second_look].into_iter().flatten().min()
                }
                Err(error) => {
                    tracing::debug!("collecting failed: {:#}", self.engine.vet(error));
                    (self.is_loaded, self.out) = (false, Outbox::new(&self.engine));
                    self.inbox.pause(RETRY);
                    Some(Instant::now())
                }
            };
        }
    }

    fn has_work(&self) -> bool {
        self.transcripts.has_work() || self.status_files.has_work() || !self.exited.is_empty()
    }

    fn round(&mut self, mut mail: Mail) -> Result<()> {
        self.exited.append(&mut mail.exited);
        for process in mail.follow.iter().filter_map(|whereabouts| whereabouts.process) {
            if self.watched.insert(process) {
                self.runtime.spawn(exits::report(process, Arc::clone(&self.inbox)));
            }
        }
        if !self.is_loaded {
            self.transcripts.load()?;
            self.status_files.forget_contents();
            (self.is_loaded, mail.rescan) = (true, true);
        }
        self.find_changes(&mut mail)?;

        spool::drain(&self.spool, &mut self.transcripts, &mut self.out, &self.inbox)?;
        for (transcript, done) in mail.waiting {
            if let Some(transcript) = transcript {
                self.transcripts.catch_up(&transcript, None, &mut self.out)?;
                self.out.commit()?;
            }
            let _ = done.send(());
        }
        self.transcripts.read_some(&mut self.out)?;
        self.status_files.read(&mut self.transcripts, &mut self.out)?;
        self.out.commit()?;
        if !self.has_checked_levels && !self.status_files.has_work() {
            self.status_files.withdraw_vanished(&mut self.out);
            self.out.commit()?;
            self.has_checked_levels = true;
        }
        self.bury_exited()
    }

    /// Turns notifications and timers into lists of files to read.
    fn find_changes(&mut self, mail: &mut Mail) -> Result<()> {
        let now = Instant::now();
        let is_due = |timer: Option<Instant>| timer.is_some_and(|at| at <= now);
        self.watches.note(mail);
        let mut followed: Vec<_> =
            mail.follow.drain(..).filter_map(|whereabouts| whereabouts.transcript).collect();
        let is_polling = is_due(self.next_poll)
            || self.next_poll.is_none() && (!followed.is_empty() || self.status_files.any_in_use());
        if is_polling {
            let live = self.engine.whereabouts(|session| session.transcript().is_some());
            followed.extend(live.into_iter().filter_map(|whereabouts| whereabouts.transcript));
            let pause = if self.watches.are_prompt() { SAFETY_POLL } else { QUICK_POLL };
            self.next_poll =
                (!followed.is_empty() || self.status_files.any_in_use()).then(|| now + pause);
        }
        followed.iter().for_each(|transcript| self.transcripts.note_session(transcript));

        let rescan = mail.rescan || is_due(self.next_rescan);
        let roots = self.transcripts.root_dirs();
        let mut folders = self.watches.cover(&roots, rescan);
        folders.extend(
            self.new_folders.extract_if(.., |(at, _)| *at <= now).map(|(_, folder)| folder),
        );
        for path in mail.changed.drain() {
            if roots.iter().any(|root| path.parent() == Some(&layout::status_dir(root))) {
                self.status_files.note(path);
            } else if roots.iter().any(|root| path.starts_with(layout::transcripts_dir(root))) {
                if path.is_dir() {
                    self.new_folders.push((now + SECOND_LOOK, path.clone()));
                    folders.push(path);
                } else {
                    self.transcripts.note(path);
                }
            }
        }
        for root in &roots {
            let status_dir = layout::status_dir(root);
            if rescan || is_polling || folders.contains(&status_dir) {
                self.status_files.note_folder(&status_dir);
            }
            folders.retain(|folder| *folder != status_dir);
        }
        if rescan {
            self.transcripts.scan_everything(&mut self.out)?;
        } else {
            folders.iter().try_for_each(|folder| self.transcripts.scan(folder, &mut self.out))?;
        }

        self.engine.set_warning("file watches", self.watches.trouble());
        let pending = self.next_rescan.filter(|_| !rescan);
        self.next_rescan =
            self.watches.trouble().map(|_| pending.unwrap_or_else(|| Instant::now() + RESCAN));
        Ok(())
    }

    fn bury_exited(&mut self) -> Result<()> {
        while let Some(&process) = self.exited.last() {
            // Its last hooks may have been spooled since this round began.
            spool::drain(&self.spool, &mut self.transcripts, &mut self.out, &self.inbox)?;
            let sessions =
                self.engine.whereabouts(|session| session.watchable_process() == Some(process));
            for transcript in
                sessions.iter().filter_map(|whereabouts| whereabouts.transcript.as_ref())
            {
                if !self.transcripts.catch_up(transcript, None, &mut self.out)? {
                    return self.out.commit();
                }
            }
            self.out.commit()?;
            if !sessions.is_empty() {
                self.engine.bury(process)?;
            }
            self.watched.remove(&process);
            self.exited.pop();
        }
        Ok(())
    }
}
