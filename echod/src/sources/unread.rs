//! The transcripts that may have lines to read, and which of them to read next.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::transcript_file::TranscriptFile;

/// Of the backlog. Those with much to read take turns, so this is mostly small ones.
const FILES_PER_ROUND: usize = 8;

#[derive(Default)]
pub(super) struct Unread {
    /// All of them, each with its place in the backlog if it has one.
    files: BTreeMap<PathBuf, (TranscriptFile, Option<u64>)>,
    /// Those that just changed, and go first.
    fresh: HashSet<PathBuf>,
    /// The rest, in order, so that an original precedes its fork.
    backlog: BTreeMap<u64, PathBuf>,
    places: u64,
    /// The one file with much to read that is read in this round.
    large: Option<PathBuf>,
    /// Of those that asked in this round, the one with least left.
    next_large: Option<(u64, PathBuf)>,
}

impl Unread {
    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub(super) fn add_fresh(&mut self, file: TranscriptFile) {
        self.fresh.insert(file.path.clone());
        self.files.entry(file.path.clone()).or_insert((file, None));
    }

    /// A file that is there already keeps its place.
    pub(super) fn add_to_backlog(&mut self, file: TranscriptFile) {
        let (file, place) = self.files.entry(file.path.clone()).or_insert((file, None));
        place.get_or_insert_with(|| {
            self.places += 1;
            self.backlog.insert(self.places, file.path.clone());
            self.places
        });
    }

    pub(super) fn remove(&mut self, path: &Path) {
        self.fresh.remove(path);
        if let Some((_, Some(place))) = self.files.remove(path) {
            self.backlog.remove(&place);
        }
    }

    pub(super) fn within<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let onwards = self.files.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
        onwards.map(|(path, _)| path).take_while(move |path| path.starts_with(folder))
    }

    /// Each must then be removed, or added to the backlog.
    pub(super) fn next_files(
        &mut self,
        may_read: impl Fn(&TranscriptFile) -> bool,
    ) -> Vec<TranscriptFile> {
        let file = |path: &PathBuf| self.files.get(path).map(|(file, _)| file);
        let may_read = |path: &PathBuf| file(path).is_some_and(&may_read);
        let mut next: Vec<_> = self.fresh.extract_if(may_read).collect();
        let backlog = self.backlog.values().filter(|path| may_read(path));
        next.extend(backlog.take(FILES_PER_ROUND).cloned());
        next.extend(self.large.clone().filter(|path| !next.contains(path) && may_read(path)));
        next.iter().filter_map(file).cloned().collect()
    }

    pub(super) fn begin_round(&mut self) {
        self.large = self.next_large.take().map(|(_, path)| path);
    }

    /// Whether to read on in a file that has this much left. One at a time keeps a round short,
    /// and the shortest first lets no session wait for another's backlog.
    pub(super) fn may_read_large(&mut self, path: &Path, left: u64) -> bool {
        if self.next_large.as_ref().is_none_or(|(least, _)| left < *least) {
            self.next_large = Some((left, path.into()));
        }
        self.large.get_or_insert_with(|| path.into()) == path
    }
}
