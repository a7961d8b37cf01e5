//! Putting Echo's hooks into agents' files, and taking them out again.
//!
//! An agent reads them either from an [`own_file`], or [`nested`] in the user's settings.

mod each_agent;
mod file;
mod line;
pub(super) mod nested;
mod options;
pub(super) mod own_file;
mod records;

use anyhow::Context;
use echo_proto::Home;

pub(super) use self::each_agent::{install, print};
pub(super) use self::file::{HooksFile, invalid};
pub(super) use self::line::{HookLine, is_ours as is_hook_line};
pub(super) use self::options::{Options, Scope, find_version};
pub(super) use self::records::{InstallRecords, Original};
use super::paths::{self, shown};

/// Brings the copy that the hook line runs up to date.
pub(super) fn refresh_copy(home: &Home) -> anyhow::Result<()> {
    let original = paths::echo_program("echo-hook")?;
    echo_common::hook_copy::refresh(home, &original)
        .with_context(|| format!("cannot copy {} to {}", shown(&original), shown(&home.hook())))
}
