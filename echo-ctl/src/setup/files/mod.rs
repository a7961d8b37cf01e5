//! Reading and replacing a settings file, wherever its links lead.

mod backups;
mod temporary;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use nix::unistd::{AccessFlags, access};

pub(super) use self::backups::Backups;
pub(super) use self::temporary::TemporaryFile;
use super::json::position_after;
use super::paths::shown;

/// How often an edit starts again because another program wrote the file meanwhile.
const ATTEMPTS: usize = 5;
const MAX_LINKS: usize = 40;

const BY_HAND: &str = "make the change where the file comes from: \
                       `echo-ctl install-hooks --print` shows Echo's entries";

/// The file's text, or `None` if there is no file.
pub(crate) fn read(path: &Path) -> anyhow::Result<Option<String>> {
    let cannot_read = || format!("cannot read {}", shown(path));
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found.with_context(cannot_read)?,
    };
    ensure!(metadata.is_file(), "{} is not a regular file; move it out of the way", shown(path));
    let bytes = fs::read(path).with_context(cannot_read)?;
    String::from_utf8(bytes).map(Some).or_else(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let (line, column) = position_after(&String::from_utf8_lossy(valid));
        bail!("{} is not UTF-8 at line {line} column {column}; save it as UTF-8", shown(path))
    })
}

/// Gives the file the text that `edit` returns, where `None` stands for no file.
///
/// Returns whether that changed it. `edit` runs again if the file changes under it.
pub(crate) fn update(
    path: &Path,
    backups: &Backups,
    mut edit: impl FnMut(Option<&str>) -> anyhow::Result<Option<String>>,
) -> anyhow::Result<bool> {
    for _ in 0..ATTEMPTS {
        let old = read(path)?;
        let new = edit(old.as_deref())?;
        if new == old {
            return Ok(false);
        }
        let target = follow_links(path);
        if let Some(old) = &old {
            ensure!(is_writable(&target), "{} is read-only; {BY_HAND}", shown(path));
            backups.save(old)?;
        }
        let cannot_write =
            |error| anyhow::anyhow!("cannot write {}: {error}; {BY_HAND}", shown(path));
        let temporary =
            new.map(|new| TemporaryFile::beside(&target, new)).transpose().map_err(cannot_write)?;
        // An agent takes no lock, so look again after all the slow steps.
        if read(path)? == old {
            temporary
                .map_or_else(|| fs::remove_file(&target), TemporaryFile::commit)
                .map_err(cannot_write)?;
            return Ok(true);
        }
    }
    bail!("another program keeps changing {}; try again once it has finished", shown(path))
}

/// Root may write anything, but a file without write bits is not meant to be written.
pub(super) fn is_writable(path: &Path) -> bool {
    let meant_to_be = |path| io::Result::Ok(!fs::metadata(path)?.permissions().readonly());
    access(path, AccessFlags::W_OK).is_ok() && meant_to_be(path).unwrap_or(false)
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
pub(super) fn follow_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), next);
    chain.take(MAX_LINKS).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use echo_proto::Home;

    use super::*;

    /// Appends `!` to a file that another program appends `+` to in the first `other_writes` edits.
    fn race(mut other_writes: usize) -> (anyhow::Result<bool>, String) {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file.json");
        fs::write(&path, "text").unwrap();
        let outcome = update(&path, &Backups::of(&Home::at(dir.path())), |old| {
            if other_writes > 0 {
                other_writes -= 1;
                fs::write(&path, format!("{}+", old.unwrap()))?;
            }
            Ok(Some(format!("{}!", old.unwrap())))
        });
        (outcome, fs::read_to_string(path).unwrap())
    }

    #[test]
    fn a_change_made_meanwhile_is_kept() {
        let (outcome, text) = race(2);
        assert_eq!((outcome.unwrap(), text.as_str()), (true, "text++!"));
    }

    #[test]
    fn a_file_that_never_settles_is_left_to_its_writer() {
        let (outcome, text) = race(usize::MAX);
        assert!(outcome.unwrap_err().to_string().contains("keeps changing"));
        assert_eq!(text, "text+++++");
    }
}
