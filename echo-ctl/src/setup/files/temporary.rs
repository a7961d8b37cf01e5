//! Writing a file so that a reader, or a crash, sees all of the old text or all of the new.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// New text, on disk beside the file that it will replace. Dropping it leaves no trace.
pub(crate) struct TemporaryFile {
    file: NamedTempFile,
    target: PathBuf,
    text: String,
}

impl TemporaryFile {
    /// Takes the target's mode and owner. A new file is private.
    pub(crate) fn beside(target: &Path, text: String) -> io::Result<Self> {
        let dir = target.parent().ok_or(ErrorKind::IsADirectory)?;
        fs::create_dir_all(dir)?;
        let mut file = tempfile::Builder::new().prefix(".echo-tmp").tempfile_in(dir)?;
        file.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(target) {
            // Only root may give a file away, and for anyone else it is theirs already.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        Ok(Self { file, target: target.to_owned(), text })
    }

    /// A rename would cut a hard link, and cannot replace a file that is mounted into a
    /// container. Those two are overwritten in place.
    pub(crate) fn commit(self) -> io::Result<()> {
        if fs::metadata(&self.target).is_ok_and(|old| old.nlink() > 1) {
            drop(self.file);
            return overwrite(&self.target, &self.text);
        }
        match self.file.persist(&self.target).map_err(io::Error::from) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy => {
                overwrite(&self.target, &self.text)
            }
            Err(error) => Err(error),
            Ok(_) => {
                // Not every file system can sync a folder, and the rename has happened.
                let _ = File::open(self.target.with_file_name("")).and_then(|dir| dir.sync_all());
                Ok(())
            }
        }
    }
}

fn overwrite(path: &Path, text: &str) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).open(path)?;
    file.write_all(text.as_bytes())?;
    file.set_len(text.len() as u64)?;
    file.sync_all()
}
