//! Follows every agent's transcripts: which of them have changed, and reading on in those.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use echo_common::Time;

use super::config_dirs::{ConfigDir, ConfigDirs};
use super::outbox::Outbox;
use super::positions::{self, Positions, modified_at};
use super::tail::{self, Tail};
use super::transcript_file::TranscriptFile;
use super::transcript_lines::{LineReader, SLICE_BYTES};
use super::unread::Unread;
use crate::adapters::{self, Adapter};
use crate::engine::{Engine, SessionSources};
use crate::is_out_of_descriptors;
use crate::journal::Position;
use crate::model::Origin;

pub(super) struct TranscriptReader {
    engine: Arc<Engine>,
    usual_dirs: Vec<ConfigDir>,
    started_at: Time,
    /// A later line may follow a hook that was spooled since, so it waits for the next round.
    round_began_at: Time,
    dirs: ConfigDirs,
    positions: Positions,
    unread: Unread,
}

/// Where reading a file has stopped.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    AtEnd,
    /// At the first line that is later than was asked for.
    AtLimit,
    Unfinished,
}

impl TranscriptReader {
    pub(super) fn new(engine: &Arc<Engine>, usual_dirs: Vec<ConfigDir>) -> Self {
        Self {
            engine: Arc::clone(engine),
            usual_dirs,
            started_at: Time::now(),
            round_began_at: Time::now(),
            dirs: ConfigDirs::default(),
            positions: Positions::default(),
            unread: Unread::default(),
        }
    }

    /// Takes up the positions that the journal holds.
    pub(super) fn load(&mut self, oldest_spooled: Option<Time>) -> Result<()> {
        self.dirs = ConfigDirs::load(self.engine.feed(), &self.usual_dirs, self.started_at)?;
        // On a full disk, nothing is spooled of what has happened since the last event.
        for time in [oldest_spooled, self.engine.feed().last_stored_at()].into_iter().flatten() {
            self.dirs.note_unread(time);
        }
        self.positions = Positions(self.engine.feed().positions()?);
        self.unread = Unread::default();
        Ok(())
    }

    pub(super) fn config_dirs(&self) -> Vec<ConfigDir> {
        self.dirs.all()
    }

    pub(super) fn has_work(&self) -> bool {
        !self.unread.is_empty()
    }

    pub(super) fn note(&mut self, adapter: &'static dyn Adapter, path: PathBuf) {
        if let Some(file) = TranscriptFile::new(adapter, path) {
            self.unread.add_fresh(file);
        }
    }

    pub(super) fn note_session(&mut self, session: &SessionSources) {
        for file in self.files_of(session, Time::now()) {
            self.unread.add_fresh(file);
        }
    }

    pub(super) fn has_unread(&mut self, session: &SessionSources) -> bool {
        let files = self.files_of(session, Time::now());
        files.iter().any(|file| self.unread.within(&file.path).next().is_some())
    }

    /// Call before each round of reading, and before that round's look at the spool.
    pub(super) fn begin_round(&mut self) {
        self.round_began_at = Time::now();
        self.dirs.follow_clock();
        self.unread.begin_round();
    }

    /// Looks through every config folder, and forgets the files that are gone.
    pub(super) fn scan_everything(&mut self, out: &mut Outbox) -> Result<()> {
        let mut gone: HashSet<_> = self.positions.0.keys().copied().collect();
        for dir in self.dirs.all() {
            if let Some(folder) = dir.transcripts_dir() {
                self.scan(dir.adapter, &folder, out, |key| _ = gone.remove(&key))?;
            }
        }
        for key in gone {
            self.positions.set(key, None, out);
            out.commit_if_full()?;
        }
        Ok(())
    }

    /// Shows `found` the key of each transcript under `folder`.
    pub(super) fn scan(
        &mut self,
        adapter: &'static dyn Adapter,
        folder: &Path,
        out: &mut Outbox,
        mut found: impl FnMut(u64),
    ) -> Result<()> {
        let mut changed = Vec::new();
        let mut result = Ok(());
        self.dirs.save(out);
        TranscriptFile::find_all(adapter, folder, |file, metadata| {
            found(file.key());
            if self.position_if_changed(&file, &metadata, out).is_some() {
                changed.push((metadata.created().or(metadata.modified()).ok(), file));
            }
            if result.is_ok() {
                result = out.commit_if_full();
            }
        })?;
        changed.sort_by(|(a_time, a), (b_time, b)| (a_time, &a.path).cmp(&(b_time, &b.path)));
        changed.into_iter().for_each(|(_, file)| self.unread.add_to_backlog(file));
        result
    }

    /// Reads a little of everything that just changed, and a little of the backlog, but no file that
    /// `must_wait`.
    pub(super) fn read_some(
        &mut self,
        must_wait: impl Fn(&TranscriptFile) -> bool,
        out: &mut Outbox,
    ) -> Result<()> {
        self.dirs.save(out);
        for file in self.unread.next_files(|file| !must_wait(file)) {
            self.read(file, None, out)?;
        }
        Ok(())
    }

    /// Reads on in a session's files, but not past `until`. Returns whether that was all.
    pub(super) fn catch_up(
        &mut self,
        session: &SessionSources,
        until: Option<Time>,
        out: &mut Outbox,
    ) -> Result<bool> {
        let mut is_done = true;
        for file in self.files_of(session, until.unwrap_or_else(Time::now)) {
            is_done &= self.read(file, until, out)? != Progress::Unfinished;
        }
        Ok(is_done)
    }

    /// For a session that is found running: reports the calls that its history shows to be under way.
    pub(super) fn report_underway(&mut self, origin: &Origin, since: Time, out: &mut Outbox) {
        let Some(own) = self.own_file(&SessionSources::in_origin(origin), origin.at) else {
            return;
        };
        for (index, file) in with_all_subagents(own).iter().enumerate() {
            let is_current = index == 0
                || fs::metadata(&file.path).is_ok_and(|found| modified_at(&found) >= since);
            if let Some(position) = self.positions.get(file.key()).filter(|_| is_current)
                && let Ok(tail) = Tail::open(&file.path, position)
                && let Ok(position) =
                    LineReader::new(file, out).report_underway(tail, since, origin)
            {
                self.positions.set(file.key(), Some(position), out);
            }
        }
    }

    /// The session's own transcript, then those of its subagents that may have new lines. There can
    /// be hundreds that have finished.
    fn files_of(&mut self, session: &SessionSources, at: Time) -> Vec<TranscriptFile> {
        let Some(own) = self.own_file(session, at) else { return Vec::new() };
        if !self.dirs.covers(&own.path) {
            return with_all_subagents(own);
        }
        let TranscriptFile { adapter, format, ref path } = own;
        let running =
            session.subagents.iter().filter_map(|id| format.subagent_transcript(path, id));
        let mut subagents = BTreeSet::from_iter(running);
        if let Some(folder) = format.subagents_dir(path) {
            subagents.extend(self.unread.within(&folder).cloned());
        }
        let subagents = subagents.into_iter().filter_map(|path| TranscriptFile::new(adapter, path));
        [own].into_iter().chain(subagents).collect()
    }

    fn own_file(&mut self, session: &SessionSources, at: Time) -> Option<TranscriptFile> {
        let adapter = adapters::named(&session.agent)?;
        let named = TranscriptFile::new(adapter, session.transcript.clone()?)?;
        Some(TranscriptFile { path: self.dirs.locate(adapter, &named.path, at), ..named })
    }

    /// Reads one slice, unless a shorter backlog goes first.
    fn read(
        &mut self,
        file: TranscriptFile,
        until: Option<Time>,
        out: &mut Outbox,
    ) -> Result<Progress> {
        let progress = match self.read_slice(&file, until, out) {
            Ok(progress) => progress,
            Err(error) if is_out_of_descriptors(&error) => return Err(error.into()),
            Err(error) => {
                tracing::debug!("cannot read {:?}: {error}", file.path);
                if error.kind() == io::ErrorKind::NotFound {
                    self.positions.set(file.key(), None, out);
                }
                Progress::AtEnd
            }
        };
        if progress == Progress::AtEnd {
            self.unread.remove(&file.path);
        } else {
            self.unread.add_to_backlog(file);
        }
        out.commit_if_full().map(|()| progress)
    }

    fn read_slice(
        &mut self,
        file: &TranscriptFile,
        until: Option<Time>,
        out: &mut Outbox,
    ) -> io::Result<Progress> {
        let path = &file.path;
        let metadata = fs::metadata(path)?;
        let Some(position) = self.position_if_changed(file, &metadata, out) else {
            return Ok(Progress::AtEnd);
        };
        let left = metadata.len().checked_sub(position.offset).unwrap_or(metadata.len());
        if left > SLICE_BYTES && !self.unread.may_read_large(path, left) {
            return Ok(Progress::Unfinished);
        }
        let tail = Tail::open(path, position)?;
        // Pruning forgets ids, but that is no reason to pass over lines that were never read.
        let history_end = match tail.position.history_end {
            // The clock has been set back, so no line's stamp can show it to be history.
            Some(end) if end > Time::now() => Time::EPOCH,
            Some(end) => end,
            None if tail.position.offset > 0 => self.dirs.history_end(path),
            None => self.dirs.history_end_of_new(path),
        };
        let until = until.unwrap_or(self.round_began_at);
        let (position, is_done) =
            LineReader::new(file, out).read_slice(tail, history_end, until)?;
        self.positions.set(file.key(), Some(position), out);
        Ok(match (is_done, position.stamp) {
            (false, _) => Progress::Unfinished,
            (true, 0) => Progress::AtLimit,
            (true, _) => Progress::AtEnd,
        })
    }

    /// A file that is new to us gets its position first.
    fn position_if_changed(
        &mut self,
        file: &TranscriptFile,
        metadata: &Metadata,
        out: &mut Outbox,
    ) -> Option<Position> {
        let position = self.positions.get(file.key()).unwrap_or_else(|| {
            let history_end = self.dirs.history_end_of_new(&file.path);
            let position = positions::first_position(metadata, history_end, self.started_at);
            self.positions.set(file.key(), Some(position), out);
            position
        });
        (position.stamp != tail::stamp(metadata)).then_some(position)
    }
}

fn with_all_subagents(own: TranscriptFile) -> Vec<TranscriptFile> {
    let mut files = vec![own.clone()];
    if let Some(folder) = own.format.subagents_dir(&own.path) {
        let _ = TranscriptFile::find_all(own.adapter, &folder, |file, _| files.push(file));
    }
    files
}

/// The transcript of a session that only its status file has named.
pub(super) fn find(dir: &ConfigDir, origin: &Origin) -> Option<PathBuf> {
    let folder = dir.transcripts_dir()?;
    let usual = folder.join(dir.adapter.transcripts()?.usual_path(origin)?);
    let name = usual.file_name()?.to_owned();
    let others = fs::read_dir(&folder).into_iter().flatten().flatten();
    let mut candidates = [usual].into_iter().chain(others.map(|entry| entry.path().join(&name)));
    candidates.find(|path| path.is_file() && path.to_str().is_some())
}
