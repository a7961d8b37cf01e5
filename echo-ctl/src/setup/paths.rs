//! Finding programs and folders, and naming them to a person.

use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::Context;
use echo_proto::Home;

pub(super) fn user_home() -> anyhow::Result<PathBuf> {
    env::home_dir().context("cannot find your home folder; set HOME")
}

/// The folder that an environment variable names, or else `default` in the user's home folder.
pub(super) fn folder_from(variable: &str, default: &str) -> anyhow::Result<PathBuf> {
    match env::var_os(variable).filter(|dir| !dir.is_empty()) {
        Some(dir) => path::absolute(dir).with_context(|| {
            format!("cannot find the folder that {variable} names; give its whole path")
        }),
        None => Ok(user_home()?.join(default)),
    }
}

/// Whether `home` is where Echo's folder is when `ECHO_HOME` is not set.
pub(super) fn is_default(home: &Home) -> bool {
    env::home_dir().is_some_and(|user| home.dir() == user.join(".echo-copilot"))
}

/// The rest of `path`, if it is in the user's home folder.
pub(super) fn under_user_home(path: &Path) -> Option<&Path> {
    path.strip_prefix(env::home_dir().filter(|home| home.parent().is_some())?).ok()
}

pub(crate) fn shown(path: &Path) -> String {
    match under_user_home(path) {
        Some(rest) => format!("~/{}", rest.display()),
        None => path.display().to_string(),
    }
}

/// One word that `sh` expands to `path`, with `~` for the home folder.
pub(super) fn shell_word(path: &Path) -> anyhow::Result<String> {
    let (prefix, rest) = under_user_home(path).map_or(("", path), |rest| ("~/", rest));
    match utf8(rest)? {
        "" => Ok(prefix.to_owned()),
        rest => Ok(format!("{prefix}{}", shlex::try_quote(rest)?)),
    }
}

pub(super) fn utf8(path: &Path) -> anyhow::Result<&str> {
    path.to_str().with_context(|| format!("the path {} is not UTF-8; rename it", shown(path)))
}

/// One of Echo's programs: the one installed with this `echo-ctl`, or else the `PATH`'s.
pub(super) fn echo_program(name: &str) -> anyhow::Result<PathBuf> {
    let beside = env::current_exe().ok().map(|this| this.with_file_name(name));
    beside.filter(|path| is_program(path)).or_else(|| on_path(name)).with_context(|| {
        format!("cannot find {name} beside echo-ctl or on the PATH; install Echo again")
    })
}

/// Relative folders in the `PATH` are skipped: they would run a program from some project.
pub(super) fn on_path(name: &str) -> Option<PathBuf> {
    which::which_all_global(name).ok()?.find(|path| path.is_absolute())
}

pub(super) fn is_program(path: &Path) -> bool {
    which::which(path).is_ok()
}

/// What `dir` holds under a name that `wanted` accepts, sorted.
pub(super) fn files_in(dir: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let chosen = entries.filter(|entry| wanted(&entry.file_name().to_string_lossy()));
    let mut paths: Vec<_> = chosen.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub(super) fn remove_if_present(path: &Path) -> anyhow::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", shown(path))),
    }
}
