//! One daemon for each folder. The kernel holds the lock for as long as the process lives, so a
//! killed daemon leaves nothing to clean up. The file is never deleted.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use echo_platform::FileId;
use echo_proto::Home;

/// Long enough for a daemon that was just killed to be gone, or for a probe to let go.
const TIMEOUT: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_millis(10);

pub(crate) struct Lock {
    _held: File,
    path: PathBuf,
    file: FileId,
}

impl Lock {
    pub(crate) fn take(home: &Home) -> Result<Self> {
        let dir = home.dir();
        let path = home.lock();
        let began = Instant::now();
        echo_platform::private_dir(dir).with_context(|| {
            format!("cannot use {}; point ECHO_HOME at a folder of your own", dir.display())
        })?;
        let failed = || format!("cannot lock {}", path.display());
        let file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)
            .with_context(failed)?;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if began.elapsed() < TIMEOUT => thread::sleep(RETRY),
                Err(TryLockError::WouldBlock) => {
                    let pid = fs::read_to_string(&path).unwrap_or_default();
                    bail!("already running (pid {}); `echo-ctl restart` replaces it", pid.trim());
                }
                Err(TryLockError::Error(error)) => return Err(error).with_context(failed),
            }
        }
        // Over the old pid, so that this works on a full disk.
        let pid = format!("{}\n", std::process::id());
        file.write_all_at(pid.as_bytes(), 0)
            .and_then(|()| file.set_len(pid.len() as u64))
            .with_context(failed)?;
        Ok(Self { _held: file, file: FileId::of(&path)?, path })
    }

    /// False once the file has been deleted, when another daemon could start.
    pub(crate) fn holds(&self) -> bool {
        self.file.is_at(&self.path)
    }
}
