//! The transcripts that may have lines to read, and whose turn it is.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

/// Of the backlog. Those with much to read take turns, so this is mostly small ones.
const FILES_PER_ROUND: usize = 8;

#[derive(Default)]
pub(super) struct Unread {
    /// Files that just changed, and go first.
    fresh: HashSet<PathBuf>,
    /// The rest, in order, so that an original precedes its fork.
    backlog: BTreeMap<u64, PathBuf>,
    /// All of them, each with its place in the backlog if it has one.
    files: BTreeMap<PathBuf, Option<u64>>,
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

    pub(super) fn add_fresh(&mut self, path: PathBuf) {
        self.files.entry(path.clone()).or_default();
        self.fresh.insert(path);
    }

    /// A file that is there already keeps its place.
    pub(super) fn add_to_backlog(&mut self, path: PathBuf) {
        self.files.entry(path.clone()).or_default().get_or_insert_with(|| {
            self.places += 1;
            self.backlog.insert(self.places, path);
            self.places
        });
    }

    pub(super) fn remove(&mut self, path: &Path) {
        self.fresh.remove(path);
        self.files.remove(path).flatten().map(|place| self.backlog.remove(&place));
    }

    pub(super) fn within<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let onwards = self.files.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
        onwards.map(|(path, _)| path).take_while(move |path| path.starts_with(folder))
    }

    /// Each must then be removed, or added to the backlog.
    pub(super) fn next_files(&mut self, may_read: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let mut next: Vec<_> = self.fresh.extract_if(|path| may_read(path)).collect();
        next.extend(
            self.backlog.values().filter(|path| may_read(path)).take(FILES_PER_ROUND).cloned(),
        );
        next.extend(self.large.clone().filter(|path| !next.contains(path) && may_read(path)));
        next
    }

    pub(super) fn begin_round(&mut self) {
        self.large = self.next_large.take().map(|(_, path)| path);
    }

    /// Whether to read on in a file that has this much left. One at a time keeps a round short,
    /// and the shortest first lets no session wait for another's backlog.
    pub(super) fn is_turn_of(&mut self, path: &Path, left: u64) -> bool {
        if self.next_large.as_ref().is_none_or(|(least, _)| left < *least) {
            self.next_large = Some((left, path.into()));
        }
        self.large.get_or_insert_with(|| path.into()) == path
    }
}
