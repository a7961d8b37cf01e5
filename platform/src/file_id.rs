//! Distinguishes a file from another that has taken its name.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileId(u64, u64);

impl FileId {
    pub fn of(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(Self::from)
    }

    pub fn of_stderr() -> io::Result<Self> {
        File::from(io::stderr().as_fd().try_clone_to_owned()?).metadata().map(Self::from)
    }

    pub fn is_at(self, path: &Path) -> bool {
        Self::of(path).is_ok_and(|found| found == self)
    }
}

impl From<Metadata> for FileId {
    fn from(found: Metadata) -> Self {
        Self(found.dev(), found.ino())
    }
}
