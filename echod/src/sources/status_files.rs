//! Follows every agent's status files. One that is missing, half-written or strange is passed over.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use echo_common::Time;
use echo_platform::Process;
use echo_proto::Source;
use echo_proto::wire::AgentProcess;
use nix::fcntl::OFlag;

use super::config_dirs::ConfigDir;
use super::outbox::Outbox;
use super::positions::modified_at;
use super::spool::Backlog;
use super::transcripts::{self, TranscriptReader};
use crate::engine::processes::{is_in_our_namespace, our_namespace};
use crate::engine::{Input, SessionSources};
use crate::model::{AgentStatus, Fact, Observation, Origin, digest};
use crate::{adapters, intake, is_out_of_descriptors};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// A file whose process cannot be checked is believed for this long after it was written.
const UNVERIFIED_LIFETIME: Duration = Duration::from_hours(1);

/// A file that is still half-written after this long is going to stay so.
const WRITE_TIME: Duration = Duration::from_secs(1);

/// A start time that is given as a date is cut to whole seconds.
const START_SLACK: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct StatusReader {
    changed: HashMap<PathBuf, ConfigDir>,
    in_use: HashMap<PathBuf, LastReport>,
}

/// What a file last reported to the tracker.
struct LastReport {
    dir: ConfigDir,
    digest: u64,
    origin: Origin,
}

struct StatusFile {
    dir: ConfigDir,
    path: PathBuf,
    bytes: Vec<u8>,
    modified_at: Time,
}

impl StatusReader {
    pub(super) fn has_work(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(super) fn any_in_use(&self) -> bool {
        !self.in_use.is_empty()
    }

    /// Has every file reported again, for when a commit failed.
    pub(super) fn forget_contents(&mut self) {
        self.in_use.values_mut().for_each(|last| last.digest = 0);
    }

    pub(super) fn note(&mut self, dir: &ConfigDir, path: PathBuf) {
        if dir.adapter.status_files().is_some_and(|format| format.is_status_file(&path)) {
            self.changed.insert(path, dir.clone());
        }
    }

    pub(super) fn note_those_in_use(&mut self) {
        self.changed
            .extend(self.in_use.iter().map(|(path, last)| (path.clone(), last.dir.clone())));
    }

    pub(super) fn note_all_in(&mut self, dir: &ConfigDir) {
        self.note_those_in_use();
        let entries = dir.status_dir().and_then(|folder| fs::read_dir(folder).ok());
        entries.into_iter().flatten().flatten().for_each(|entry| self.note(dir, entry.path()));
    }

    pub(super) fn read(
        &mut self,
        spool: &Backlog,
        transcripts: &mut TranscriptReader,
        out: &mut Outbox,
    ) -> Result<()> {
        for (path, dir) in std::mem::take(&mut self.changed) {
            match read_file(&path) {
                Ok((bytes, modified_at)) => {
                    self.take(
                        StatusFile { dir, path, bytes, modified_at },
                        spool,
                        transcripts,
                        out,
                    )?;
                }
                Err(error) if is_out_of_descriptors(&error) => return Err(error.into()),
                Err(_) => self.withdraw(&path, out),
            }
        }
        Ok(())
    }

    fn take(
        &mut self,
        file: StatusFile,
        spool: &Backlog,
        transcripts: &mut TranscriptReader,
        out: &mut Outbox,
    ) -> Result<()> {
        let StatusFile { dir, path, bytes, modified_at } = file;
        let now = Time::now();
        let digest = digest::of([&bytes]);
        let last = self.in_use.get(&path);
        if let Some(last) = last.filter(|last| last.digest == digest) {
            if !is_believable(last.origin.process, modified_at, now) {
                self.in_use.remove(&path);
            }
            return Ok(());
        }
        let parsed = intake::parse(&bytes, &out.engine.redactor(), dir.adapter.field_names());
        let Ok((fields, marks)) = parsed else {
            if now.since(modified_at) > WRITE_TIME {
                self.withdraw(&path, out);
            }
            return Ok(());
        };
        let mut origin = dir.adapter.origin(Source::Status, now, marks);
        let Some(report) = dir.adapter.status_files().and_then(|it| it.read(&fields, &mut origin))
        else {
            self.withdraw(&path, out);
            return Ok(());
        };
        origin.process = origin.process.map(|it| identify(it, report.process_began_at));
        if !is_believable(origin.process, modified_at, now) {
            self.in_use.remove(&path);
            return Ok(());
        }

        let is_new = last.is_none_or(|last| last.origin.session_id != origin.session_id);
        let known = out.engine.sources_of(&origin.session_id);
        let mut session = known.unwrap_or_else(|| SessionSources::in_origin(&origin));
        if is_new && session.transcript.is_none() {
            session.transcript = transcripts::find(&dir, &origin);
        }
        if spool.has_hooks_of(&origin.session_id) || !transcripts.catch_up(&session, None, out)? {
            self.changed.insert(path, dir);
            return Ok(());
        }
        origin.transcript = session.transcript;
        let observation = report.observation(origin, modified_at, now);
        if is_new {
            // Calls that an idle agent, or an earlier process, left open are not under way.
            let is_idle = matches!(report.status, AgentStatus::Idle | AgentStatus::Shell);
            let since = if is_idle { now } else { report.started_at.unwrap_or_default() };
            transcripts.report_underway(&observation.origin, since, out);
        }
        self.in_use.insert(path, LastReport { dir, digest, origin: observation.origin.clone() });
        out.batch.inputs.push(observation.into());
        Ok(())
    }

    /// Has the tracker forget the statuses of files that went while the daemon was away.
    pub(super) fn withdraw_vanished(&self, chosen: impl Fn(&str) -> bool, out: &mut Outbox) {
        let has_file = |id: &str| self.in_use.values().any(|last| last.origin.session_id == id);
        let vanished = out.engine.sources(|session| {
            session.has_status()
                && chosen(session.id())
                && !has_file(session.id())
                && adapters::named(session.agent()).is_none_or(|it| it.status_files().is_some())
        });
        out.batch.inputs.extend(vanished.into_iter().map(unknown_status));
    }

    /// The file no longer says anything, so what it last said must not be relied on.
    fn withdraw(&mut self, path: &Path, out: &mut Outbox) {
        if let Some(LastReport { origin, .. }) = self.in_use.remove(path) {
            let origin = Origin {
                at: Time::now(),
                claimed_at: None,
                process: None,
                session_name: None,
                ..origin
            };
            let status = if path.exists() { AgentStatus::Unknown } else { AgentStatus::Removed };
            out.batch.inputs.push(Observation { origin, facts: vec![Fact::Status(status)] }.into());
        }
    }
}

/// What the session's status last said is no longer to be relied on.
pub(super) fn unknown_status(session: SessionSources) -> Input {
    let origin =
        Origin { session_id: session.session_id, ..Origin::new(Source::Status, Time::now()) };
    Observation { origin, facts: vec![Fact::Status(AgentStatus::Unknown)] }.into()
}

pub(super) fn read_file(path: &Path) -> io::Result<(Vec<u8>, Time)> {
    let file = OpenOptions::new().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)?;
    let mut bytes = Vec::new();
    (&file).take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok((bytes, modified_at(&file.metadata()?)))
}

/// Gives a process that is ours to see a start time, and takes it from one that is not.
/// If its pid now belongs to a later process, the start time is one that no process has.
fn identify(mut process: AgentProcess, began_at: Option<Time>) -> AgentProcess {
    let is_the_same = |found: &Process| {
        let found_at = || Time::from(echo_platform::start_time(found));
        began_at.is_none_or(|at| (at - START_SLACK..at + START_SLACK).contains(&found_at()))
    };
    process.namespace = process.namespace.or(our_namespace());
    process.started = if is_in_our_namespace(&process) {
        let found = || echo_platform::process(process.pid).filter(is_the_same);
        process.started.or_else(|| Some(found().map_or(0, |found| found.started)))
    } else {
        None
    };
    process
}

/// An agent that is killed leaves its file behind.
fn is_believable(process: Option<AgentProcess>, modified_at: Time, now: Time) -> bool {
    match process.and_then(|process| Some((process.pid, process.started?))) {
        Some((pid, started)) => {
            echo_platform::process(pid).is_some_and(|found| found.started == started)
        }
        None => now.since(modified_at) < UNVERIFIED_LIFETIME,
    }
}
