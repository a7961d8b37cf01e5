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
    let repository = Repository::around(&path);
    // A worktree on a local disk can belong to a repository that is not.
    let is_local = is_local(&path) && repository.is_none_or(|it| is_local(&it.git_dir));
    let lifetime = if is_local { LOCAL_LIFETIME } else { REMOTE_LIFETIME };
    let checkout = find(&path);
    Lookup { local_path: is_local.then_some(path), checkout, expires_at: Instant::now() + lifetime }
}

/// Whether no folder on the way to it is on a mount that may hang.
fn is_local(path: &Path) -> bool {
    let real = path.canonicalize().unwrap_or_default();
    let mut folders = path.ancestors().chain(real.ancestors());
    folders.all(|folder| echo_platform::is_on_local_disk(folder).unwrap_or(true))
}

fn find(folder: &Path) -> Option<Checkout> {
    match Repository::around(folder) {
        Some(repository) => repository.checkout(),
        None => folder.is_dir().then(Checkout::default),
    }
}

struct Repository<'a> {
    /// The top folder of this checkout.
    root: &'a Path,
    git_dir: PathBuf,
    /// `.git` is a file that names `git_dir`, as in a worktree or a submodule.
    is_linked: bool,
}

impl<'a> Repository<'a> {
    /// Like git, it does not look beyond the folder's own file system.
    fn around(folder: &'a Path) -> Option<Self> {
        let device = |dir: &Path| fs::metadata(dir).ok().map(|found| found.dev());
        let own_device = device(folder)?;
        let mut folders =
            folder.ancestors().take_while(|dir| *dir == folder || device(dir) == Some(own_device));
        folders.find_map(Self::at)
    }

    fn at(root: &'a Path) -> Option<Self> {
        let mut git_dir = root.join(".git");
        let is_linked = fs::metadata(&git_dir).ok()?.is_file();
        if is_linked {
            git_dir = root.join(first_line(&git_dir)?.0.strip_prefix("gitdir:")?.trim());
        }
        git_dir.join("HEAD").exists().then_some(Self { root, git_dir, is_linked })
    }

    fn checkout(&self) -> Option<Checkout> {
        let (head, since) = first_line(&self.git_dir.join("HEAD"))?;
        let branch = head.strip_prefix("ref:").and_then(|it| it.trim().strip_prefix("refs/heads/"));
        // A repository in the reftable format keeps this placeholder there.
        let is_readable = branch != Some(".invalid");
        let head = is_readable.then(|| Head { branch: branch.map(Into::into), since });
        Some(Checkout { repo: Some(self.name()?), head })
    }

    /// That of the main checkout's folder, or of a bare repository's.
    fn name(&self) -> Option<String> {
        let name_of = |path: &Path| Some(path.file_name()?.to_string_lossy().into_owned());
        let common_dir = self.is_linked.then(|| first_line(&self.git_dir.join("commondir")));
        let Some((common_dir, _)) = common_dir.flatten() else { return name_of(self.root) };
        let common_dir = self.git_dir.join(common_dir).canonicalize().ok()?;
        match name_of(&common_dir)?.as_str() {
            ".git" | ".bare" => name_of(common_dir.parent()?),
            bare => Some(bare.strip_suffix(".git").unwrap_or(bare).into()),
        }
    }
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

#[cfg(feature = "fuzzing")]
pub(crate) fn fuzz(folder: &Path) {
    find(folder);
}
