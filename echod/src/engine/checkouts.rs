//! The repository and branch of a folder, read from Git's own files.
//!
//! This runs for every hook, so it must take microseconds: running git would take milliseconds, and
//! so would opening the repository with a Git library, which reads its whole configuration. On a
//! local disk it is done at once. A folder that is new to us or on a mount that may hang is read on
//! a thread of its own, and its last answer stands meanwhile.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use echo_common::Time;
use nix::fcntl::OFlag;

use super::files::DISK_TIMEOUT;
use crate::model::{Checkout, Head};

/// Past this, all are forgotten.
const MAX_FOLDERS: usize = 1024;
const MAX_FILE_BYTES: u64 = 4 << 10;

/// How long a folder is taken to stay on a local disk, and its links to stay as they are.
const LOCAL_LIFETIME: Duration = Duration::from_mins(1);
/// Any other is read no more often than this.
const REMOTE_LIFETIME: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Checkouts(HashMap<String, Folder>);

#[derive(Default)]
struct Folder {
    last: Option<Lookup>,
    /// One that has outlasted its time. No other is begun until it ends.
    running: Option<Receiver<Lookup>>,
}

struct Lookup {
    /// The folder without links, if it is on a local disk.
    local_path: Option<PathBuf>,
    checkout: Option<Checkout>,
    expires_at: Instant,
}

impl Checkouts {
    pub(super) fn of(&mut self, folder: &str) -> Option<Checkout> {
        if !Path::new(folder).is_absolute() {
            return None;
        }
        if self.0.len() >= MAX_FOLDERS {
            self.0.retain(|_, known| known.running.is_some());
        }
        let known = self.0.entry(folder.to_owned()).or_default();
        match known.last.as_ref().filter(|last| Instant::now() < last.expires_at) {
            Some(Lookup { local_path: Some(path), .. }) => return find(path),
            Some(_) => {}
            None => known.refresh(folder.into()),
        }
        known.last.as_ref()?.checkout.clone()
    }
}

impl Folder {
    fn refresh(&mut self, path: PathBuf) {
        let timeout = if self.running.is_some() { Duration::ZERO } else { DISK_TIMEOUT };
        let running = self.running.take().unwrap_or_else(|| {
            let (sender, receiver) = mpsc::channel();
            let _ =
                thread::Builder::new().name("git".into()).spawn(move || sender.send(look_up(path)));
            receiver
        });
        match running.recv_timeout(timeout) {
            Ok(lookup) => self.last = Some(lookup),
            Err(RecvTimeoutError::Timeout) => self.running = Some(running),
            Err(RecvTimeoutError::Disconnected) => {}
        }
    }
}

fn look_up(path: PathBuf) -> Lookup {
    let path = path.canonicalize().unwrap_or(path);
    let is_local = path.ancestors().find_map(|it| echo_platform::is_on_local_disk(it).ok());
    let checkout = find(&path);
    let local_path = (is_local == Some(true)).then_some(path);
    let lifetime = if local_path.is_some() { LOCAL_LIFETIME } else { REMOTE_LIFETIME };
    Lookup { local_path, checkout, expires_at: Instant::now() + lifetime }
}

/// Like git, it does not look beyond the folder's own file system.
fn find(folder: &Path) -> Option<Checkout> {
    let device = |dir: &Path| fs::metadata(dir).ok().map(|found| found.dev());
    let own_device = device(folder)?;
    let mut folders =
        folder.ancestors().take_while(|dir| *dir == folder || device(dir) == Some(own_device));
    folders.find_map(checkout_at)
}

fn checkout_at(root: &Path) -> Option<Checkout> {
    let mut git_dir = root.join(".git");
    let mut main_checkout = root.to_owned();
    // A worktree's and a submodule's is a file that names the real one.
    if fs::metadata(&git_dir).ok()?.is_file() {
        git_dir = root.join(first_line(&git_dir)?.0.strip_prefix("gitdir:")?.trim());
        if let Some((common_dir, _)) = first_line(&git_dir.join("commondir")) {
            main_checkout = git_dir.join(common_dir).canonicalize().ok()?;
            // Else it is a bare repository.
            if main_checkout.file_name()?.as_encoded_bytes().starts_with(b".") {
                main_checkout.pop();
            }
        }
    }
    let (head, since) = first_line(&git_dir.join("HEAD"))?;
    let name = main_checkout.file_name()?.to_string_lossy();
    let is_bare = main_checkout != root && !main_checkout.join(".git").exists();
    let repo = name.strip_suffix(".git").filter(|_| is_bare).unwrap_or(&name).to_owned();
    let branch = head.strip_prefix("ref:").and_then(|it| it.trim().strip_prefix("refs/heads/"));
    // A repository in the reftable format keeps this placeholder there.
    let head = (branch != Some(".invalid")).then(|| Head { branch: branch.map(Into::into), since });
    Some(Checkout { repo, head })
}

/// With the time at which the file was written.
fn first_line(path: &Path) -> Option<(String, Time)> {
    // Opening a pipe would block for good.
    let file =
        OpenOptions::new().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path).ok()?;
    let metadata = file.metadata().ok().filter(|found| found.is_file())?;
    let mut bytes = Vec::with_capacity(256);
    file.take(metadata.len().min(MAX_FILE_BYTES)).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let line = text.trim_start_matches('\u{feff}').lines().next()?.trim();
    Some((line.into(), metadata.modified().ok()?.into()))
}
