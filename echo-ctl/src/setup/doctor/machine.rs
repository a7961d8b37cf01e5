//! Checks on what the daemon needs from the machine.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use echo_common::config::Config;
use echo_common::spool::{MAX_SPOOL_BYTES, Spool};
use echo_proto::Home;
use nix::sys::statvfs::statvfs;
use nix::unistd::geteuid;
use notify::{RecursiveMode, Watcher};

use super::finding::{Check, Finding};
use crate::setup::paths::{self, shown};
use crate::setup::purge::is_daemon_file;

pub(super) fn check(home: &Home) -> [Finding; 4] {
    // Before the first start, what counts is the place where the folder will be.
    let nearest = home.dir().ancestors().find(|dir| dir.is_dir()).unwrap_or(home.dir());
    [config(home), permissions(home), disk(nearest), watches(nearest)]
}

fn config(home: &Home) -> Finding {
    let check = Check("config");
    let file = shown(&home.config());
    match Config::load(&home.config()) {
        Ok(_) if home.config().exists() => check.ok(format_args!("{file} is valid")),
        Ok(_) => check.ok(format_args!("no {file}, so the defaults apply")),
        Err(error) => check.fail(
            error,
            format_args!(
                "correct {file}; a running daemon picks it up, and `echo-ctl start` starts one"
            ),
        ),
    }
}

fn permissions(home: &Home) -> Finding {
    let check = Check("permissions");
    let folders = [home.dir(), Spool::of(home).dir()].map(|dir| (dir.to_owned(), 0o700));
    let files = paths::files_in(home.dir(), is_daemon_file).into_iter().map(|file| (file, 0o600));
    let fault = |(path, wanted): (PathBuf, u32)| {
        let found = fs::metadata(&path).ok().filter(|_| path != home.socket())?;
        let name = shown(&path);
        let mode = found.mode() & 0o777;
        let word = paths::shell_word(&path).unwrap_or_else(|_| name.clone());
        if found.uid() != geteuid().as_raw() {
            let fix = format!("run `sudo chown {} {word}`", geteuid());
            Some(check.fail(format_args!("{name} belongs to another user"), fix))
        } else {
            let fix = format!("run `chmod {wanted:o} {word}`");
            (mode != wanted).then(|| check.fail(format_args!("{name} has mode {mode:o}"), fix))
        }
    };
    let private = || check.ok(format_args!("only you can read {}", shown(home.dir())));
    folders.into_iter().chain(files).find_map(fault).unwrap_or_else(private)
}

/// There should be room for a full spool, or an outage of the daemon would lose events.
fn disk(dir: &Path) -> Finding {
    let check = Check("disk");
    let fix = "free some space there, or set ECHO_HOME to a folder on another disk";
    let disk = match statvfs(dir) {
        Ok(disk) => disk,
        Err(error) => {
            return check.fail(format_args!("cannot measure {}: {error}", shown(dir)), fix);
        }
    };
    let free = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
    let message = format!("{} MiB free for {}", free >> 20, shown(dir));
    if free < MAX_SPOOL_BYTES.into() {
        check.fail(format_args!("only {message}"), fix)
    } else if disk.files() > 0 && disk.files_available() == 0 {
        check.fail(format_args!("{message}, but no inodes"), fix)
    } else {
        check.ok(message)
    }
}

/// The limits are shared by all of a user's programs, so only trying shows whether any is left.
fn watches(dir: &Path) -> Finding {
    let watcher = notify::recommended_watcher(|_| {});
    judge_watch(watcher.and_then(|mut watcher| watcher.watch(dir, RecursiveMode::NonRecursive)))
}

fn judge_watch(outcome: notify::Result<()>) -> Finding {
    let check = Check("watches");
    let Err(error) = outcome else { return check.ok("files can be watched") };
    let setting = match &error.kind {
        notify::ErrorKind::MaxFilesWatch => "max_user_watches=524288",
        notify::ErrorKind::Io(cause) if cause.raw_os_error() == Some(nix::libc::EMFILE) => {
            "max_user_instances=1024"
        }
        _ => return check.info(format_args!("could not try a watch: {error}")),
    };
    check.fail(
        "the limit on file watches is reached, so Echo sees changes late",
        format_args!("raise it, as with `sudo sysctl fs.inotify.{setting}`"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_watch_limit_has_its_own_advice() {
        let advice = |error| judge_watch(Err(error)).fix.unwrap();
        let no_watch = notify::Error::new(notify::ErrorKind::MaxFilesWatch);
        assert!(advice(no_watch).contains("max_user_watches"));
        assert!(
            advice(notify::Error::io(nix::Error::EMFILE.into())).contains("max_user_instances")
        );
    }
}
