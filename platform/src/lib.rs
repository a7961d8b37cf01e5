//! The few system facilities that Echo needs beyond `std`, the same on Linux and macOS.
//!
//! This crate serves Echo's own binaries and promises nothing to others.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;

mod file_id;

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use nix::sys::socket::UnixAddr;
use nix::unistd::geteuid;

pub use file_id::FileId;
pub use os::{
    WATCH_ADVICE, WATCHES_ARE_PROMPT, arguments, boot_uuid, children, environment, exit_watch,
    folder_watch, is_on_local_disk, peer, pid_namespace, port_listener, process, reads_terminal,
    release_freed_memory, start_time,
};

/// The longest socket path that both systems take.
const MAX_SOCKET_PATH: usize = 103;

/// Ends a walk up the process tree that reused pids have turned into a loop.
const MAX_ANCESTORS: usize = 256;

/// A running process. `pid` and `started` together distinguish it from any later one.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    /// In the system's own unit: only good for comparing.
    pub started: u64,
    pub name: String,
    /// The device number of its controlling terminal.
    pub terminal: Option<u64>,
    /// Whether what is typed at that terminal reaches it: its group has the terminal, and it is not
    /// stopped.
    pub is_in_foreground: bool,
}

/// Who is at the other end of a socket.
#[derive(Debug, Clone, Copy)]
pub struct Peer {
    pub uid: u32,
    /// Unknown when the peer is outside our pid namespace.
    pub pid: Option<u32>,
}

impl Peer {
    pub fn is_our_user(&self) -> bool {
        self.uid == geteuid().as_raw()
    }
}

/// The process `pid`, then its parent, and so on.
pub fn lineage(pid: u32) -> impl Iterator<Item = Process> {
    let mut next = pid;
    std::iter::from_fn(move || process(next).inspect(|found| next = found.parent))
        .take(MAX_ANCESTORS)
}

/// The value of a variable in what [`environment`] returned.
pub fn variable_in<'a>(environment: &'a [String], name: &str) -> Option<&'a str> {
    environment.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
}

/// Strings that each end in a NUL.
fn strings(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).split_terminator('\0').map(Into::into).collect()
}

/// The start of [`boot_uuid`]: enough to distinguish one boot from another.
pub fn boot_id() -> String {
    boot_uuid().chars().take(8).collect()
}

/// Time since boot, sleep included. Unlike the wall clock it never jumps.
pub fn uptime() -> Duration {
    nix::time::clock_gettime(os::UPTIME_CLOCK).map_or(Duration::ZERO, Duration::from)
}

/// Whether showing `character` could move the cursor, break the line or reorder text.
pub fn acts_on_display(character: char) -> bool {
    let bidi = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    character.is_control() || bidi || matches!(character, '\u{2028}' | '\u{2029}')
}

/// Calls `use_path` with a name for `path` that fits a socket address, however deep it lies.
pub fn with_socket_path<T>(
    path: &Path,
    use_path: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(dir), Some(name)) if path.as_os_str().len() > MAX_SOCKET_PATH => {
            os::with_alias(dir, |alias| use_path(&alias.join(name)))
        }
        _ => use_path(path),
    }
}

/// Connects to a socket that our own user serves, and returns it in non-blocking mode.
///
/// A blocking connect would hang on a full backlog; this gives `WouldBlock` instead.
pub fn connect(path: &Path) -> io::Result<UnixStream> {
    let stream = os::nonblocking_socket()?;
    with_socket_path(path, |path| {
        Ok(nix::sys::socket::connect(stream.as_raw_fd(), &UnixAddr::new(path)?)?)
    })?;
    if !peer(&stream)?.is_our_user() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "another user serves this socket"));
    }
    Ok(stream)
}

/// Like [`connect`], for a server that holds `lock` for as long as it runs.
///
/// macOS refuses a connection when the backlog is full, just as when nobody listens. The lock shows
/// which it is, so that a full backlog gives `WouldBlock` there too.
pub fn connect_to_lock_holder(socket: &Path, lock: &Path) -> io::Result<UnixStream> {
    connect(socket).map_err(|error| match error.kind() {
        ErrorKind::ConnectionRefused if is_locked(lock).unwrap_or(false) => {
            ErrorKind::WouldBlock.into()
        }
        _ => error,
    })
}

/// Whether some process holds an exclusive lock on the file at `path`.
pub fn is_locked(path: &Path) -> io::Result<bool> {
    match File::open(path).map_err(TryLockError::Error).and_then(|file| file.try_lock_shared()) {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Makes `dir` a folder that only we can enter, creating or tightening it as needed.
pub fn private_dir(dir: &Path) -> io::Result<()> {
    let metadata = match fs::metadata(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return DirBuilder::new().recursive(true).mode(0o700).create(dir);
        }
        found => found?,
    };
    let us = geteuid().as_raw();
    if !metadata.is_dir() {
        return Err(io::Error::new(ErrorKind::NotADirectory, "it is not a folder"));
    }
    // Whoever owns a link decides where it leads, so that must be us as well.
    if metadata.uid() != us || fs::symlink_metadata(dir)?.uid() != us {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it belongs to another user"));
    }
    // Closing a folder such as /tmp would lock everybody else out of it.
    if metadata.mode() & 0o1000 != 0 {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is a shared folder"));
    }
    if metadata.mode() & 0o777 != 0o700 {
        fs::set_permissions(dir, Permissions::from_mode(0o700))?;
    }
    Ok(())
}
