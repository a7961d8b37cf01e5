//! Changing Echo's own `config.toml`.

use anyhow::{Context, Result, anyhow};
use echo_common::config::Config;
use echo_proto::Home;

use super::files::{self, TemporaryFile};
use super::lock;
use super::paths::shown;

/// Gives the file the text that `edit` returns, if that has no mistake. Returns whether it changed.
///
/// It is saved either way, which has the daemon try its failed links again.
pub(crate) fn edit_config(home: &Home, edit: impl FnOnce(&str) -> Result<String>) -> Result<bool> {
    let _lock = lock::acquire(home)?;
    let path = home.config();
    Config::load(&path)?;
    let old = files::read(&path)?.unwrap_or_default();
    let new = edit(&old)?;
    let has_changed = new != old;
    Config::parse(&new)
        .map_err(|mistake| anyhow!("{} would be wrong at line {mistake}", shown(&path)))?;
    let target = files::follow_links(&path);
    let cannot_write =
        || format!("cannot write {}; make the change where it comes from", shown(&path));
    anyhow::ensure!(!target.exists() || files::is_writable(&target), cannot_write());
    TemporaryFile::beside(&target, new)
        .and_then(TemporaryFile::commit)
        .with_context(cannot_write)?;
    Ok(has_changed)
}
