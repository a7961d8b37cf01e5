//! The listening socket. Only the holder of the lock may bind it, so a file in its way is stale.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use echo_platform::FileId;
use tokio::net::{UnixListener, UnixStream};

pub(crate) struct Listener {
    socket: UnixListener,
    path: PathBuf,
    file: FileId,
}

impl Listener {
    pub(crate) fn bind(path: &Path) -> Result<Self> {
        let _ = fs::remove_file(path);
        let bind = || -> io::Result<Self> {
            let socket = echo_platform::with_socket_path(path, |path| UnixListener::bind(path))?;
            fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
            Ok(Self { socket, path: path.into(), file: FileId::of(path)? })
        };
        bind().with_context(|| format!("cannot listen on {}", path.display()))
    }

    pub(super) async fn accept(&self) -> io::Result<UnixStream> {
        Ok(self.socket.accept().await?.0)
    }

    /// Whether the path still leads here.
    pub(crate) fn is_reachable(&self) -> bool {
        self.file.is_at(&self.path)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.is_reachable() {
            let _ = fs::remove_file(&self.path);
        }
    }
}
