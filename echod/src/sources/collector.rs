//! The thread that reads files, in short rounds.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use echo_common::Time;
use echo_common::spool::Spool;
use echo_proto::Home;
use echo_proto::wire::AgentProcess;
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};

use super::commands::CommandWatches;
use super::config_dirs::ConfigDir;
use super::inbox::{Inbox, Jobs};
use super::outbox::Outbox;
use super::sockets::Sockets;
use super::spool::Backlog;
use super::status_files::StatusReader;
use super::transcript_file::TranscriptFile;
use super::transcripts::TranscriptReader;
use super::watches::Watches;
use super::{details, exits};
use crate::adapters::{self, Adapter};
use crate::engine::{Engine, SessionSources};
use crate::model::CatchUp;
use crate::{FAULT, unless_it_panics};

/// How often live sessions' files are looked at, where watches do not work and where they do.
const QUICK_POLL: Duration = Duration::from_millis(100);
const SAFETY_POLL: Duration = Duration::from_secs(2);
/// How often all folders are searched, and watches tried again, while they fail.
const RESCAN: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(1);
/// A new folder is searched again after this long, by when it is surely watched.
const SECOND_LOOK: Duration = Duration::from_millis(100);

/// The collector's thread. It stops when dropped.
pub(crate) struct CollectorThread {
    inbox: Arc<Inbox>,
    thread: Option<JoinHandle<()>>,
}

impl CollectorThread {
    pub(crate) fn start(
        engine: &Arc<Engine>,
        inbox: &Arc<Inbox>,
        home: &Home,
        config_dirs: Vec<ConfigDir>,
        runtime: Handle,
        caught_up: watch::Sender<CatchUp>,
    ) -> Result<Self> {
        let mut collector = Collector {
            sockets: Sockets::new(engine, inbox, home),
            commands: CommandWatches::default(),
            transcripts: TranscriptReader::new(engine, config_dirs),
            out: Outbox::new(engine),
            watches: Watches::new(inbox),
            engine: Arc::clone(engine),
            inbox: Arc::clone(inbox),
            spool: Backlog::new(Spool::of(home)),
            runtime,
            status_files: StatusReader::default(),
            watched: HashSet::new(),
            exited: Vec::new(),
            waiting: Vec::new(),
            new_folders: Vec::new(),
            is_loaded: false,
            has_checked_statuses: false,
            next_poll: None,
            next_rescan: None,
        };
        let thread = thread::Builder::new()
            .name("collect".into())
            .spawn(move || collector.run(&caught_up))?;
        Ok(Self { inbox: Arc::clone(inbox), thread: Some(thread) })
    }
}

impl Drop for CollectorThread {
    fn drop(&mut self) {
        self.inbox.post(|jobs| jobs.stop = true);
        self.thread.take().map(JoinHandle::join);
    }
}

struct Collector {
    engine: Arc<Engine>,
    inbox: Arc<Inbox>,
    spool: Backlog,
    runtime: Handle,
    out: Outbox,
    watches: Watches,
    transcripts: TranscriptReader,
    status_files: StatusReader,
    sockets: Sockets,
    commands: CommandWatches,
    watched: HashSet<AgentProcess>,
    exited: Vec<AgentProcess>,
    waiting: Vec<(SessionSources, oneshot::Sender<()>)>,
    new_folders: Vec<NewFolder>,
    /// Whether what we hold in memory agrees with the journal.
    is_loaded: bool,
    has_checked_statuses: bool,
    next_poll: Option<Instant>,
    next_rescan: Option<Instant>,
}

struct NewFolder {
    adapter: &'static dyn Adapter,
    path: PathBuf,
    look_again_at: Instant,
}

impl Collector {
    fn run(&mut self, caught_up: &watch::Sender<CatchUp>) {
        let announce = |progress: CatchUp| {
            caught_up.send_if_modified(|known| std::mem::replace(known, progress) != *known);
        };
        let mut wake_at = Some(Instant::now());
        while let Some(jobs) = self.inbox.collect(wake_at) {
            let outcome = unless_it_panics(|| self.round(jobs));
            let fault = || format!("Transcripts and the spool are not being read, {FAULT}");
            self.engine.set_warning("collector", outcome.is_none().then(fault));
            wake_at = match outcome {
                Some(Ok(())) if self.has_work() => {
                    if !caught_up.borrow().is_done {
                        announce(CatchUp { is_done: false, sessions: self.urgent_and_read() });
                    }
                    self.engine.yield_to_hooks();
                    Some(Instant::now())
                }
                Some(Ok(())) => {
                    announce(CatchUp { is_done: true, ..CatchUp::default() });
                    let second_look = self.new_folders.first().map(|folder| folder.look_again_at);
                    [self.next_poll, self.next_rescan, second_look].into_iter().flatten().min()
                }
                failed => {
                    if let Some(Err(error)) = failed {
                        tracing::debug!(
                            "collecting failed: {:#}",
                            self.engine.check_for_corruption(error)
                        );
                    }
                    self.is_loaded = false;
                    self.waiting.clear();
                    self.inbox.pause(RETRY);
                    Some(Instant::now())
                }
            };
        }
    }

    /// Looking at every session in every round would slow the backlog down.
    fn urgent_and_read(&mut self) -> BTreeSet<String> {
        let now = Time::now();
        let mut urgent =
            self.engine.sources(|it| it.open_blocks().next().is_some() || it.is_due(now));
        urgent.retain(|it| {
            !self.spool.has_hooks_of(&it.session_id) && !self.transcripts.has_unread(it)
        });
        urgent.into_iter().map(|session| session.session_id).collect()
    }

    fn has_work(&self) -> bool {
        self.spool.has_work()
            || self.transcripts.has_work()
            || self.status_files.has_work()
            || !self.exited.is_empty()
            || !self.waiting.is_empty()
    }

    /// Does a little of everything, so that the next job is never kept waiting.
    fn round(&mut self, mut jobs: Jobs) -> Result<()> {
        // An agent's last hooks are spooled, and its status file removed, before it exits.
        let has_exits = !jobs.exited.is_empty();
        self.exited.append(&mut jobs.exited);
        self.waiting.append(&mut jobs.waiting);
        if !std::mem::replace(&mut self.is_loaded, true) {
            self.load(&mut jobs)?;
        }
        for &process in jobs.follow.iter().flat_map(|session| &session.processes) {
            if self.watched.insert(process) {
                self.runtime.spawn(exits::report(process, Arc::clone(&self.inbox)));
            }
        }
        let followed = jobs.follow.clone();
        if has_exits {
            self.status_files.note_those_in_use();
        }
        self.transcripts.begin_round();
        self.find_changes(&mut jobs)?;
        followed.iter().for_each(|session| self.follow(session));
        // A large spool takes long to list, so it is listed again only if it has grown.
        if !self.spool.has_work() || jobs.spool_changed || self.spool.has_new_entries() {
            self.spool.survey(&mut self.out)?;
        }

        self.serve_waiting()?;
        let Self { engine, spool, transcripts, status_files, out, .. } = self;
        spool.drain_some(transcripts, out)?;
        let has_spooled_hooks = |file: &TranscriptFile| {
            spool.has_work()
                && file.session_id(&engine.redactor()).is_some_and(|id| spool.has_hooks_of(&id))
        };
        transcripts.read_some(has_spooled_hooks, out)?;
        status_files.read(spool, transcripts, out)?;
        out.commit()?;
        if !self.has_checked_statuses && !status_files.has_work() && !spool.has_work() {
            status_files.withdraw_vanished(|_| true, out);
            out.commit()?;
            self.has_checked_statuses = true;
        }
        self.end_exited()
    }

    /// Call once the session's config folder is known.
    fn follow(&mut self, session: &SessionSources) {
        let Some(adapter) = adapters::named(&session.agent) else { return };
        self.commands.follow(session, &self.engine, &self.runtime);
        if adapter.socket().is_some() {
            self.sockets.follow(adapter, self.transcripts.config_dirs(), &self.runtime);
        }
        if let Some(transcript) = &session.transcript {
            details::read_beside(transcript, adapter, &mut self.out);
        }
    }

    /// Starts over from what the journal holds.
    fn load(&mut self, jobs: &mut Jobs) -> Result<()> {
        self.out = Outbox::new(&self.engine);
        self.spool.reset();
        self.status_files.forget_contents();
        jobs.follow = self.engine.sources(|_| true);
        jobs.rescan = true;
        self.transcripts.load(self.spool.earliest_stamp())
    }

    fn serve_waiting(&mut self) -> Result<()> {
        for (session, done) in std::mem::take(&mut self.waiting) {
            let is_in = self.catch_up(&session)?;
            self.out.commit()?;
            if is_in {
                let _ = done.send(());
            } else if !done.is_closed() {
                self.waiting.push((session, done));
            }
        }
        Ok(())
    }

    /// Reads on in a session's spooled hooks, and then its transcript. Returns whether that was all.
    fn catch_up(&mut self, session: &SessionSources) -> Result<bool> {
        let Self { spool, transcripts, out, .. } = self;
        Ok(spool.drain_session(&session.session_id, transcripts, out)?
            && transcripts.catch_up(session, None, out)?)
    }

    /// Turns notifications and timers into lists of files to read.
    fn find_changes(&mut self, jobs: &mut Jobs) -> Result<()> {
        let now = Instant::now();
        let is_due = |timer: Option<Instant>| timer.is_some_and(|at| at <= now);
        self.watches.note(jobs);
        let mut followed: Vec<_> =
            jobs.follow.drain(..).filter(|session| session.transcript.is_some()).collect();
        let is_polling = is_due(self.next_poll)
            || self.next_poll.is_none() && (!followed.is_empty() || self.status_files.any_in_use());
        if is_polling {
            followed.extend(self.engine.sources(|session| session.transcript().is_some()));
            let pause = if self.watches.are_prompt() { SAFETY_POLL } else { QUICK_POLL };
            self.next_poll =
                (!followed.is_empty() || self.status_files.any_in_use()).then(|| now + pause);
        }
        followed.iter().for_each(|session| self.transcripts.note_session(session));

        let rescan = jobs.rescan || is_due(self.next_rescan);
        let config_dirs = self.transcripts.config_dirs();
        let newly_watched = self.watches.cover(&config_dirs, rescan);
        let second_looks = self.new_folders.extract_if(.., |folder| folder.look_again_at <= now);
        let mut to_scan: Vec<_> =
            second_looks.map(|folder| (folder.adapter, folder.path)).collect();
        for dir in &config_dirs {
            let is_new = |folder: &PathBuf| newly_watched.contains(folder);
            if dir.status_dir().is_some_and(|folder| rescan || is_polling || is_new(&folder)) {
                self.status_files.note_all_in(dir);
            }
            to_scan
                .extend(dir.transcripts_dir().filter(is_new).map(|folder| (dir.adapter, folder)));
        }
        for path in jobs.changed.drain() {
            to_scan.extend(self.note_change(&config_dirs, path));
        }
        if rescan {
            self.transcripts.scan_everything(&mut self.out)?;
        } else {
            for (adapter, folder) in to_scan {
                self.transcripts.scan(adapter, &folder, &mut self.out, drop)?;
            }
        }

        self.engine.set_warning("file watches", self.watches.trouble());
        let pending = self.next_rescan.filter(|_| !rescan);
        self.next_rescan =
            self.watches.trouble().map(|_| pending.unwrap_or_else(|| Instant::now() + RESCAN));
        Ok(())
    }

    /// Returns the path, with its adapter, if it is a folder of transcripts to search.
    fn note_change(
        &mut self,
        config_dirs: &[ConfigDir],
        path: PathBuf,
    ) -> Option<(&'static dyn Adapter, PathBuf)> {
        let holds_status =
            |dir: &&ConfigDir| dir.status_dir().is_some_and(|it| path.parent() == Some(&it));
        if let Some(dir) = config_dirs.iter().find(holds_status) {
            self.status_files.note(dir, path.clone());
        }
        let holds_it =
            |dir: &&ConfigDir| dir.transcripts_dir().is_some_and(|it| path.starts_with(it));
        let adapter = config_dirs.iter().find(holds_it)?.adapter;
        let details_file = adapter.transcripts().and_then(|format| format.details_file());
        if details_file.is_some_and(|name| path.ends_with(name)) {
            details::read_beside(&path, adapter, &mut self.out);
        }
        if !path.is_dir() {
            self.transcripts.note(adapter, path);
            return None;
        }
        let look_again_at = Instant::now() + SECOND_LOOK;
        self.new_folders.push(NewFolder { adapter, path: path.clone(), look_again_at });
        Some((adapter, path))
    }

    /// Ends the sessions of each exited process, once all that they said is in.
    fn end_exited(&mut self) -> Result<()> {
        for process in self.exited.clone() {
            let sessions = self
                .engine
                .sources(|session| session.watchable_processes().any(|it| it == process));
            let mut is_all_in = true;
            for session in &sessions {
                is_all_in &= !self.spool.has_hooks_of(&session.session_id)
                    && self.transcripts.catch_up(session, None, &mut self.out)?;
            }
            if is_all_in && !self.has_checked_statuses {
                // What it last said may be long out of date, and must not pass for a crash.
                let is_its = |id: &str| sessions.iter().any(|session| session.session_id == id);
                self.status_files.withdraw_vanished(is_its, &mut self.out);
            }
            self.out.commit()?;
            if is_all_in {
                if !sessions.is_empty() {
                    self.engine.process_exited(process)?;
                }
                self.watched.remove(&process);
                self.exited.retain(|exited| *exited != process);
            }
        }
        Ok(())
    }
}
