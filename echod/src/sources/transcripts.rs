//! Which transcripts have news, and the line between their news and their history.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::outbox::Outbox;
use super::roots::Roots;
use super::tail::{self, Tail};
use super::transcript_lines::{self, EXACT, Reading, SLICE_BYTES};
use super::unread::Unread;
use crate::adapters::claude_code::layout;
use crate::engine::{Engine, Whereabouts};
use crate::is_out_of_descriptors;
use crate::journal::Position;
use crate::model::{Origin, digest};

/// In a file that was being written as Echo first ran, news can only be in this much of its end.
const OVERLAP_BYTES: u64 = 1 << 20;
/// A file's time can lag the clock by a tick.
const MTIME_SLACK: f64 = 0.05;
/// Ends a search that links have led in a circle.
const MAX_FOLDER_DEPTH: usize = 8;

pub(super) struct Transcripts {
    engine: Arc<Engine>,
    usual_root: Option<PathBuf>,
    started_at: f64,
    roots: Roots,
    positions: HashMap<u64, Position>,
    unread: Unread,
}

impl Transcripts {
    pub(super) fn new(engine: &Arc<Engine>, usual_root: Option<PathBuf>) -> Self {
        Self {
            engine: Arc::clone(engine),
            usual_root,
            started_at: echo_platform::now(),
            roots: Roots::default(),
            positions: HashMap::new(),
            unread: Unread::default(),
        }
    }

    /// Takes up the positions that the journal holds.
    pub(super) fn load(&mut self) -> Result<()> {
        self.roots = Roots::load(self.engine.feed(), self.usual_root.as_deref(), self.started_at)?;
        (self.positions, self.unread) = (self.engine.feed().positions()?, Unread::default());
        Ok(())
    }

    pub(super) fn root_dirs(&self) -> Vec<PathBuf> {
        self.roots.dirs()
    }

    pub(super) fn has_work(&self) -> bool {
        !self.unread.is_empty()
    }

    pub(super) fn note(&mut self, path: PathBuf) {
        if layout::is_transcript(&path) {
            self.unread.add_fresh(path);
        }
    }

    pub(super) fn note_session(&mut self, session: &Whereabouts) {
        for path in self.files_of(session, echo_platform::now()) {
            self.unread.add_fresh(path);
        }
    }

    pub(super) fn has_unread(&mut self, session: &Whereabouts) -> bool {
        let files = self.files_of(session, echo_platform::now());
        files.iter().any(|path| self.unread.within(path).next().is_some())
    }

    /// Call before each round of reading.
    pub(super) fn begin_round(&mut self) {
        self.roots.follow_clock();
        self.unread.begin_round();
    }

    /// The session's own transcript, then those of its subagents that may have news. There can be
    /// hundreds that have finished.
    fn files_of(&mut self, session: &Whereabouts, at: f64) -> Vec<PathBuf> {
        let Some(own) = session.transcript.as_ref().and_then(|path| self.locate(path, at)) else {
            return Vec::new();
        };
        if !self.roots.covers(&own) {
            return self.all_files_of(&own, at);
        }
        let running =
            session.subagents.iter().filter_map(|id| layout::subagent_transcript(&own, id));
        let mut subagents = BTreeSet::from_iter(running);
        subagents.extend(self.unread.within(&layout::subagents_dir(&own)).cloned());
        [own].into_iter().chain(subagents).collect()
    }

    fn all_files_of(&mut self, transcript: &Path, at: f64) -> Vec<PathBuf> {
        let Some(own) = self.locate(transcript, at) else { return Vec::new() };
        let (subagents, mut files) = (layout::subagents_dir(&own), vec![own]);
        let _ = walk(&subagents, 0, &mut |path, _| files.push(path));
        files
    }

    fn locate(&mut self, transcript: &Path, at: f64) -> Option<PathBuf> {
        (transcript.is_absolute() && layout::is_transcript(transcript))
            .then(|| self.roots.locate(transcript, at))
    }

    /// Looks through every root, and forgets the files that are gone.
    pub(super) fn scan_everything(&mut self, out: &mut Outbox) -> Result<()> {
        let mut gone: HashSet<_> = self.positions.keys().copied().collect();
        for root in self.roots.dirs() {
            self.scan_noting(&layout::transcripts_dir(&root), out, |key| _ = gone.remove(&key))?;
        }
        for key in gone {
            self.set_position(key, None, out);
            out.commit_if_full()?;
        }
        Ok(())
    }

    pub(super) fn scan(&mut self, folder: &Path, out: &mut Outbox) -> Result<()> {
        self.scan_noting(folder, out, |_| {})
    }

    fn scan_noting(
        &mut self,
        folder: &Path,
        out: &mut Outbox,
        mut found: impl FnMut(u64),
    ) -> Result<()> {
        let (mut changed, mut result) = (Vec::new(), Ok(()));
        self.roots.save(out);
        walk(folder, 0, &mut |path, metadata| {
            found(key(&path));
            if self.position_if_changed(&path, &metadata, out).is_some() {
                changed.push((metadata.created().or(metadata.modified()).ok(), path));
            }
            if result.is_ok() {
                result = out.commit_if_full();
            }
        })?;
        changed.sort();
        changed.into_iter().for_each(|(_, path)| self.unread.add_to_backlog(path));
        result
    }

    /// Reads a little of everything that just changed, and a little of the backlog, but nothing of
    /// a session that `must_wait`.
    pub(super) fn read_some(
        &mut self,
        must_wait: impl Fn(&str) -> bool,
        out: &mut Outbox,
    ) -> Result<()> {
        self.roots.save(out);
        let may_read = |path: &Path| !layout::session_of(path).is_some_and(|id| must_wait(&id));
        for path in self.unread.next_files(may_read) {
            self.read(&path, None, out)?;
        }
        Ok(())
    }

    /// Reads on in a session's files, but not past `until`. Returns whether that was all.
    pub(super) fn catch_up(
        &mut self,
        session: &Whereabouts,
        until: Option<f64>,
        out: &mut Outbox,
    ) -> Result<bool> {
        let mut is_done = true;
        for path in self.files_of(session, until.unwrap_or_else(echo_platform::now)) {
            is_done &= self.read(&path, until, out)?;
        }
        Ok(is_done)
    }

    /// For a session that is found running: tells what its history shows to be under way.
    pub(super) fn recall(
        &mut self,
        transcript: &Path,
        since: f64,
        origin: &Origin,
        out: &mut Outbox,
    ) {
        for (index, path) in self.all_files_of(transcript, origin.at).iter().enumerate() {
            let is_current =
                index == 0 || fs::metadata(path).is_ok_and(|found| modified_at(&found) >= since);
            if let Some(&position) = self.positions.get(&key(path)).filter(|_| is_current)
                && let Ok(position) = Tail::open(path, position)
                    .and_then(|tail| transcript_lines::recall(tail, path, since, origin, out))
            {
                self.set_position(key(path), Some(position), out);
            }
        }
    }

    /// The transcript of a session that only its status file has named.
    pub(super) fn find(root: &Path, origin: &Origin) -> Option<PathBuf> {
        let (projects, name) =
            (layout::transcripts_dir(root), layout::transcript_name(&origin.session_id)?);
        let usual = origin.cwd.as_deref().map(|cwd| projects.join(layout::project_folder(cwd)));
        let others =
            fs::read_dir(&projects).into_iter().flatten().flatten().map(|entry| entry.path());
        usual
            .into_iter()
            .chain(others)
            .map(|folder| folder.join(&name))
            .find(|path| path.is_file() && path.to_str().is_some())
    }

    /// Reads one slice, if it is this file's turn. Returns whether there is no more to read for now.
    fn read(&mut self, path: &Path, until: Option<f64>, out: &mut Outbox) -> Result<bool> {
        let (is_done, is_at_end) = match self.read_slice(path, until, out) {
            Ok(outcome) => outcome,
            Err(error) if is_out_of_descriptors(&error) => return Err(error.into()),
            Err(error) => {
                tracing::debug!("cannot read {path:?}: {error}");
                if error.kind() == io::ErrorKind::NotFound {
                    self.set_position(key(path), None, out);
                }
                (true, true)
            }
        };
        if is_at_end {
            self.unread.remove(path);
        } else {
            self.unread.add_to_backlog(path.into());
        }
        out.commit_if_full().map(|()| is_done)
    }

    /// Returns whether it has read all that it may, and whether that is all there is.
    fn read_slice(
        &mut self,
        path: &Path,
        until: Option<f64>,
        out: &mut Outbox,
    ) -> io::Result<(bool, bool)> {
        let metadata = fs::metadata(path)?;
        let Some(position) = self.position_if_changed(path, &metadata, out) else {
            return Ok((true, true));
        };
        let left = metadata.len().checked_sub(position.offset).unwrap_or(metadata.len());
        if left > SLICE_BYTES && !self.unread.is_turn_of(path, left) {
            return Ok((false, false));
        }
        let tail = Tail::open(path, position)?;
        // Pruning forgets ids, but that is no reason to pass over lines that were never read.
        let horizon = match tail.position.horizon {
            // The clock has been set back, so no stamp tells history from news any more.
            Some(horizon) if horizon > echo_platform::now() => 0.0,
            Some(horizon) => horizon,
            None if tail.position.offset > 0 => self.roots.horizon(path),
            None => self.roots.horizon_of_new(path),
        };
        let (position, is_done) = Reading { path, horizon, until }.slice(tail, out)?;
        self.set_position(key(path), Some(position), out);
        Ok((is_done, is_done && position.stamp != 0))
    }

    /// A file that is new to us is placed first: after its history, without opening it.
    fn position_if_changed(
        &mut self,
        path: &Path,
        metadata: &Metadata,
        out: &mut Outbox,
    ) -> Option<Position> {
        let position = self.positions.get(&key(path)).copied().unwrap_or_else(|| {
            let horizon = self.roots.horizon_of_new(path);
            let born_at = metadata
                .created()
                .ok()
                .and_then(|at| at.duration_since(std::time::UNIX_EPOCH).ok());
            let position = if modified_at(metadata) < horizon - MTIME_SLACK {
                let skipped = tail::skip_to(metadata.len(), metadata);
                Position { flags: skipped.flags | EXACT, ..skipped }
            } else if born_at.map_or(horizon >= self.started_at, |at| at.as_secs_f64() < horizon)
                && modified_at(metadata) < horizon + 60.0
            {
                tail::skip_to(metadata.len().saturating_sub(OVERLAP_BYTES), metadata)
            } else {
                Position::default()
            };
            let position = Position { horizon: Some(horizon), ..position };
            self.set_position(key(path), Some(position), out);
            position
        });
        (position.stamp != tail::stamp(metadata)).then_some(position)
    }

    fn set_position(&mut self, key: u64, position: Option<Position>, out: &mut Outbox) {
        let before = match position {
            Some(position) => self.positions.insert(key, position),
            None => self.positions.remove(&key),
        };
        if before != position {
            out.batch.positions.push((key, position));
        }
    }
}

fn key(path: &Path) -> u64 {
    digest::of([path.as_os_str().as_encoded_bytes()])
}

pub(super) fn modified_at(metadata: &Metadata) -> f64 {
    metadata.mtime() as f64 + metadata.mtime_nsec() as f64 / 1e9
}

/// Shows `visit` each transcript under `folder`. Fails only if trying again could help.
fn walk(folder: &Path, depth: usize, visit: &mut impl FnMut(PathBuf, Metadata)) -> io::Result<()> {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) => return if is_out_of_descriptors(&error) { Err(error) } else { Ok(()) },
    };
    for path in entries.flatten().map(|entry| entry.path()) {
        match fs::metadata(&path) {
            Ok(found) if found.is_dir() && depth < MAX_FOLDER_DEPTH => {
                walk(&path, depth + 1, visit)?
            }
            Ok(found) if found.is_file() && layout::is_transcript(&path) => visit(path, found),
            _ => {}
        }
    }
    Ok(())
}
