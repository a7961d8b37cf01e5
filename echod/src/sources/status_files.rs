//! Reads the client's status files. One that is missing, half-written or strange is passed over.

use std::collections::{HashMap, HashSet};
use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use echo_platform::Process;
use echo_proto::Source;
use echo_proto::wire::AgentProcess;
use nix::fcntl::OFlag;

use super::outbox::Outbox;
use super::spool::Backlog;
use super::transcripts::{Transcripts, modified_at};
use crate::adapters::claude_code::{layout, status_file};
use crate::engine::{Whereabouts, delivery};
use crate::model::{Fact, Level, Observation, Origin, digest};
use crate::{intake, is_out_of_descriptors};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// A file whose process cannot be checked is believed for this long after it was written.
const UNVERIFIED_LIFETIME: f64 = 60.0 * 60.0;

/// A file that is still half-written after this long is going to stay so.
const WRITE_TIME: f64 = 1.0;

/// A start time that is given as a date is cut to whole seconds.
const START_SLACK: f64 = 2.0;

#[derive(Default)]
pub(super) struct StatusFiles {
    changed: HashSet<PathBuf>,
    in_use: HashMap<PathBuf, Told>,
}

/// What a file last told the tracker.
struct Told {
    content: u64,
    origin: Origin,
}

impl StatusFiles {
    pub(super) fn has_work(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(super) fn any_in_use(&self) -> bool {
        !self.in_use.is_empty()
    }

    /// Has every file told again, for when a commit failed.
    pub(super) fn forget_contents(&mut self) {
        self.in_use.values_mut().for_each(|told| told.content = 0);
    }

    pub(super) fn note(&mut self, path: PathBuf) {
        if layout::is_status_file(&path) {
            self.changed.insert(path);
        }
    }

    pub(super) fn note_those_in_use(&mut self) {
        self.changed.extend(self.in_use.keys().cloned());
    }

    pub(super) fn note_folder(&mut self, folder: &Path) {
        self.note_those_in_use();
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|entry| self.note(entry.path()));
    }

    pub(super) fn read(
        &mut self,
        spool: &Backlog,
        transcripts: &mut Transcripts,
        out: &mut Outbox,
    ) -> Result<()> {
        for path in std::mem::take(&mut self.changed) {
            match read_file(&path) {
                Ok((bytes, modified_at)) => {
                    self.take(path, &bytes, modified_at, spool, transcripts, out)?
                }
                Err(error) if is_out_of_descriptors(&error) => return Err(error.into()),
                Err(_) => self.withdraw(&path, out),
            }
        }
        Ok(())
    }

    fn take(
        &mut self,
        path: PathBuf,
        bytes: &[u8],
        modified_at: f64,
        spool: &Backlog,
        transcripts: &mut Transcripts,
        out: &mut Outbox,
    ) -> Result<()> {
        let (content, now, told) =
            (digest::of([bytes]), echo_platform::now(), self.in_use.get(&path));
        if let Some(told) = told.filter(|told| told.content == content) {
            if !is_believable(told.origin.process, modified_at, now) {
                self.in_use.remove(&path);
            }
            return Ok(());
        }
        let Ok((file, marks)) = intake::parse(bytes, out.engine.redactor()) else {
            if now - modified_at > WRITE_TIME {
                self.withdraw(&path, out);
            }
            return Ok(());
        };
        let Some(mut observation) = status_file::observe(&file, marks, modified_at, now) else {
            self.withdraw(&path, out);
            return Ok(());
        };
        let origin = &mut observation.origin;
        origin.process =
            origin.process.map(|it| identify(it, status_file::process_began_at(&file)));
        if !is_believable(origin.process, modified_at, now) {
            self.in_use.remove(&path);
            return Ok(());
        }

        let is_new = told.is_none_or(|told| told.origin.session_id != origin.session_id);
        let root = path.ancestors().nth(2).filter(|_| is_new);
        let mut session = out
            .engine
            .whereabouts_of(&origin.session_id)
            .unwrap_or_else(|| Whereabouts::told_by(origin));
        session.transcript = session.transcript.or_else(|| Transcripts::find(root?, origin));
        if spool.has_hooks_of(&origin.session_id) || !transcripts.catch_up(&session, None, out)? {
            self.changed.insert(path);
            return Ok(());
        }
        origin.transcript = session.transcript;
        if let Some(transcript) = origin.transcript.as_ref().filter(|_| is_new) {
            // Calls that an idle agent, or an earlier process, left open are not under way.
            let is_idle =
                matches!(observation.facts[..], [Fact::Level(Level::Idle | Level::Shell)]);
            let since =
                if is_idle { now } else { status_file::started_at(&file).unwrap_or_default() };
            transcripts.recall(transcript, since, origin, out);
        }
        self.in_use.insert(path, Told { content, origin: origin.clone() });
        out.batch.inputs.push(observation.into());
        Ok(())
    }

    /// Has the tracker forget the levels of files that went while the daemon was away.
    pub(super) fn withdraw_vanished(&self, chosen: impl Fn(&str) -> bool, out: &mut Outbox) {
        let is_told = |id: &str| self.in_use.values().any(|told| told.origin.session_id == id);
        for Whereabouts { session_id, .. } in out.engine.whereabouts(|session| {
            session.has_level() && chosen(session.id()) && !is_told(session.id())
        }) {
            let origin = Origin {
                session_id,
                source: Source::Status,
                at: echo_platform::now(),
                ..Origin::default()
            };
            out.batch
                .inputs
                .push(Observation { origin, facts: vec![Fact::Level(Level::Unknown)] }.into());
        }
    }

    /// The file no longer says anything, so what it last said must not be relied on.
    fn withdraw(&mut self, path: &Path, out: &mut Outbox) {
        if let Some(Told { origin, .. }) = self.in_use.remove(path) {
            let origin =
                Origin { at: echo_platform::now(), claimed_at: None, process: None, ..origin };
            let is_gone = !path.exists();
            let facts = vec![Fact::Level(if is_gone { Level::Withdrawn } else { Level::Unknown })];
            out.batch.inputs.push(Observation { origin, facts }.into());
        }
    }
}

fn read_file(path: &Path) -> io::Result<(Vec<u8>, f64)> {
    let file = OpenOptions::new().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)?;
    let mut bytes = Vec::new();
    (&file).take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok((bytes, modified_at(&file.metadata()?)))
}

/// Gives a process that is ours to see a start time, and takes it from one that is not.
/// If its pid now belongs to a later process, the start time is one that no process has.
fn identify(mut process: AgentProcess, began_at: Option<f64>) -> AgentProcess {
    let is_the_same = |found: &Process| {
        began_at
            .is_none_or(|at| (echo_platform::unix_time_of(found.started) - at).abs() < START_SLACK)
    };
    process.namespace = process.namespace.or(delivery::our_namespace());
    process.started = if delivery::is_in_our_namespace(&process) {
        let found = || echo_platform::process(process.pid).filter(is_the_same);
        process.started.or_else(|| Some(found().map_or(0, |found| found.started)))
    } else {
        None
    };
    process
}

/// A client that is killed leaves its file behind.
fn is_believable(process: Option<AgentProcess>, modified_at: f64, now: f64) -> bool {
    match process.and_then(|process| Some((process.pid, process.started?))) {
        Some((pid, started)) => {
            echo_platform::process(pid).is_some_and(|found| found.started == started)
        }
        None => now - modified_at < UNVERIFIED_LIFETIME,
    }
}
