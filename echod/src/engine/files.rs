//! Looks at the disk for the tracker and for reviews.

use std::cell::RefCell;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use nix::fcntl::OFlag;

use super::checkouts::Checkouts;
use crate::intake::{self, Redactor};
use crate::locked;
use crate::model::limits::MAX_WHOLE_BYTES;
use crate::model::{Checkout, FileFacts, Files};

/// A path can lie on a mount that never answers, and the engine is locked meanwhile.
pub(super) const DISK_TIMEOUT: Duration = Duration::from_millis(250);

/// The disk, for the length of one transaction or one review.
pub(super) struct Disk<'a> {
    redactor: &'a Redactor,
    checkouts: &'a Mutex<Checkouts>,
    /// The lines of one batch mostly share a folder.
    last_checkout: RefCell<Option<(String, Option<Checkout>)>>,
}

impl<'a> Disk<'a> {
    pub(super) fn new(redactor: &'a Redactor, checkouts: &'a Mutex<Checkouts>) -> Self {
        Self { redactor, checkouts, last_checkout: RefCell::default() }
    }
}

impl Files for Disk<'_> {
    fn inspect(&self, path: &Path, project: Option<&Path>) -> FileFacts {
        let path = path.to_owned();
        let project = project.map(Path::to_owned);
        let (sender, facts) = mpsc::channel();
        let look = move || sender.send(inspect(&path, project.as_deref()));
        let _ = thread::Builder::new().name("stat".into()).spawn(look);
        let mut facts = facts.recv_timeout(DISK_TIMEOUT).unwrap_or_default();
        facts.linked_to = facts.linked_to.map(|real| self.redactor.scrub(&real, 0..real.len()).0);
        facts
    }

    fn checkout(&self, folder: &str) -> Option<Checkout> {
        let mut last = self.last_checkout.borrow_mut();
        last.take_if(|(last_folder, _)| last_folder != folder);
        let read = || {
            let mut checkout = locked(self.checkouts).of(folder)?;
            let branch = checkout.head.as_mut().and_then(|head| head.branch.as_mut());
            for name in branch.into_iter().chain(&mut checkout.repo) {
                *name = intake::label(name, self.redactor);
            }
            Some(checkout)
        };
        last.get_or_insert_with(|| (folder.into(), read())).1.clone()
    }
}

fn inspect(path: &Path, project: Option<&Path>) -> FileFacts {
    let project = project.filter(|project| path.starts_with(project));
    let real_project = project.and_then(|project| project.canonicalize().ok());
    let has_link = || {
        let mut within = path.ancestors().take_while(|ancestor| Some(*ancestor) != project);
        within.any(Path::is_symlink)
    };
    let real = real_project
        .filter(|_| has_link())
        .and_then(|project| real_path(path).filter(|real| !real.starts_with(project)));
    FileFacts { exists: path.exists(), linked_to: real.map(|real| real.display().to_string()) }
}

/// Follows links as far as the path exists, and one link beyond: writing makes a link's target.
fn real_path(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let dangling = || Some(existing.parent()?.join(fs::read_link(existing).ok()?));
    let real = existing.canonicalize().ok().or_else(|| {
        let target = dangling()?;
        let folder = target.parent().and_then(|folder| folder.canonicalize().ok());
        Some(
            folder
                .zip(target.file_name())
                .map_or(target.clone(), |(folder, name)| folder.join(name)),
        )
    })?;
    Some(real.components().chain(path.strip_prefix(existing).ok()?.components()).collect())
}

/// A file's text. The error says, for a person, why there is none.
pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let refuse = |why: &str| io::Error::new(ErrorKind::InvalidData, why);
    // Opening a device or a pipe can block, or have effects.
    if !fs::metadata(path)?.is_file() {
        return Err(refuse("it is not a plain file"));
    }
    let file = OpenOptions::new().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)?;
    let mut bytes = Vec::new();
    if file.take(MAX_WHOLE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_WHOLE_BYTES {
        return Err(refuse(&format!("it is larger than {} MiB", MAX_WHOLE_BYTES >> 20)));
    }
    let binary = format!("it is {} bytes of something other than UTF-8 text", bytes.len());
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| refuse(&binary))
}
