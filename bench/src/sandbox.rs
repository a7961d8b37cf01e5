//! A scratch home, so that nothing measured can see or touch the real one.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use echo_proto::Home;
use tempfile::TempDir;

pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Result<Self> {
        let sandbox = Self(TempDir::new()?);
        fs::create_dir_all(sandbox.transcripts())?;
        fs::create_dir(sandbox.project())?;
        Ok(sandbox)
    }

    pub(crate) fn dir(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn echo(&self) -> Home {
        Home::at(self.dir().join(".echo-copilot"))
    }

    pub(crate) fn project(&self) -> PathBuf {
        self.dir().join("project")
    }

    /// The client's folder for the transcripts of [`Self::project`].
    pub(crate) fn transcripts(&self) -> PathBuf {
        self.dir().join(".claude/projects/project")
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.project());
        command.env("HOME", self.dir()).env("PATH", "/usr/bin:/bin").env("LANG", "C.UTF-8");
        command
    }
}
