//! The lock that a command holds while it changes the installation, so that two can run at once.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Context;
use echo_proto::Home;

use super::paths::shown;

pub(super) fn path(home: &Home) -> PathBuf {
    home.dir().join("setup.lock")
}

/// Waits for the lock, which is held until the file is closed. Creates Echo's folder if need be.
pub(super) fn acquire(home: &Home) -> anyhow::Result<File> {
    let lock = || {
        echo_platform::private_dir(home.dir())?;
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(path(home))?;
        file.lock().map(|()| file)
    };
    lock().with_context(|| {
        format!("cannot use {}; fix that folder, or name another in ECHO_HOME", shown(home.dir()))
    })
}
