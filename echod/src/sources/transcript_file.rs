//! A transcript, with the adapter that knows what its lines mean.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::tail::Tail;
use crate::adapters::{Adapter, Transcripts};
use crate::intake::{self, Line, Redactor};
use crate::is_out_of_descriptors;
use crate::journal::Position;
use crate::model::digest;

/// Ends a search that links have led in a circle.
const MAX_FOLDER_DEPTH: usize = 8;

#[derive(Clone)]
pub(super) struct TranscriptFile {
    pub(super) adapter: &'static dyn Adapter,
    pub(super) format: &'static dyn Transcripts,
    pub(super) path: PathBuf,
}

impl TranscriptFile {
    /// `None` unless the adapter takes it for one of its transcripts.
    pub(super) fn new(adapter: &'static dyn Adapter, path: PathBuf) -> Option<Self> {
        let format = adapter.transcripts()?;
        (path.is_absolute() && format.is_transcript(&path)).then_some(Self {
            adapter,
            format,
            path,
        })
    }

    /// Under which its position is stored.
    pub(super) fn key(&self) -> u64 {
        digest::of([self.path.as_os_str().as_encoded_bytes()])
    }

    pub(super) fn session_id(&self, redactor: &Redactor) -> Option<String> {
        self.format.session_in_path(&self.path).or_else(|| {
            let first = Tail::open(&self.path, Position::default()).ok()?.next_line().ok()??;
            let Line::Whole(first) = first else { return None };
            let (header, _) = intake::parse(&first, redactor, self.adapter.field_names()).ok()?;
            self.format.session_in_header(&header)
        })
    }

    /// Shows `visit` each of the adapter's transcripts under `folder`. Fails only if trying again
    /// could help.
    pub(super) fn find_all(
        adapter: &'static dyn Adapter,
        folder: &Path,
        mut visit: impl FnMut(Self, fs::Metadata),
    ) -> io::Result<()> {
        walk(folder, 0, &mut |path, metadata| {
            if let Some(file) = Self::new(adapter, path) {
                visit(file, metadata);
            }
        })
    }
}

fn walk(
    folder: &Path,
    depth: usize,
    visit: &mut impl FnMut(PathBuf, fs::Metadata),
) -> io::Result<()> {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) => return if is_out_of_descriptors(&error) { Err(error) } else { Ok(()) },
    };
    for entry in entries.flatten() {
        let path = entry.path();
        // Asking the entry is quicker than resolving its whole path, but follows no link.
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        match if is_link { fs::metadata(&path) } else { entry.metadata() } {
            Ok(found) if found.is_dir() && depth < MAX_FOLDER_DEPTH => {
                walk(&path, depth + 1, visit)?;
            }
            Ok(found) if found.is_file() => visit(path, found),
            _ => {}
        }
    }
    Ok(())
}
