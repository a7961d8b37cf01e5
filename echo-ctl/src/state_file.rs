//! What a reader of the journal keeps between its runs: JSON, in a file that one at a time may use.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

pub(crate) struct StateFile {
    path: PathBuf,
    _lock: File,
}

impl StateFile {
    /// `None` if another process has it.
    pub(crate) fn lock(folder: &Path, name: &str) -> Result<Option<Self>> {
        let path = folder.join(name).with_extension("json");
        let lock = || {
            echo_platform::private_dir(folder)?;
            let file = OpenOptions::new()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(path.with_extension("lock"))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => Ok(None),
                locked => locked.map(|()| Some(file)).map_err(io::Error::from),
            }
        };
        let lock = lock().with_context(|| cannot("use", folder))?;
        Ok(lock.map(|lock| Self { path, _lock: lock }))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn read(&self) -> Result<Option<Vec<u8>>> {
        match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).with_context(|| cannot("read", &self.path)),
        }
    }

    /// It survives a crash of ours, and does not wait for the disk.
    pub(crate) fn save(&self, state: &impl Serialize) -> Result<()> {
        self.replace(state, |_| Ok(()))
    }

    /// It survives a power cut too.
    pub(crate) fn save_and_sync(&self, state: &impl Serialize) -> Result<()> {
        self.replace(state, File::sync_data)
    }

    fn replace(&self, state: &impl Serialize, finish: fn(&File) -> io::Result<()>) -> Result<()> {
        echo_common::replace_file(&self.path, &serde_json::to_vec(state)?, finish)
            .with_context(|| cannot("write", &self.path))
    }
}

fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}; check its permissions, and that the disk has room", path.display())
}
