//! The copy of `echo-hook` in Echo's folder, which outlives upgrades and moved binaries.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, process};

use echo_proto::Home;

/// The `echo-hook` that was installed along with the running program.
pub fn original() -> io::Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name("echo-hook"))
}

/// Whether the copy can be run and is the same as `original`.
pub fn is_current(home: &Home, original: &Path) -> io::Result<bool> {
    let copy = home.hook();
    let wanted = fs::read(original)?;
    let runnable = fs::metadata(&copy).is_ok_and(|found| found.permissions().mode() & 0o100 != 0);
    Ok(runnable && fs::read(&copy).is_ok_and(|bytes| bytes == wanted))
}

/// Brings the copy up to date. A hook that starts meanwhile runs the old one or the new one.
pub fn refresh(home: &Home, original: &Path) -> io::Result<()> {
    if is_current(home, original)? {
        return Ok(());
    }
    let copy = home.hook();
    let temporary = copy.with_extension(process::id().to_string());
    echo_platform::private_dir(home.dir())?;
    echo_platform::private_dir(copy.parent().unwrap_or(home.dir()))?;
    let replaced =
        write_program(&temporary, &fs::read(original)?).and_then(|()| fs::rename(&temporary, copy));
    replaced.inspect_err(|_| drop(fs::remove_file(&temporary)))
}

fn write_program(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = fs::File::create(path)?;
    file.write_all(bytes)?;
    file.set_permissions(Permissions::from_mode(0o700))?;
    file.sync_all()
}
