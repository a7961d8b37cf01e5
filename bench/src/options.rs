//! The command line.

use std::io;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::rows::Row;

/// Measures Echo beside its references and prints a Markdown table.
///
/// Exits 1 if a row could not be measured. A missed target shows in the table alone.
#[derive(Parser)]
#[command(name = "bench/run", bin_name = "bench/run")]
pub(crate) struct Options {
    /// What to measure [default: everything]
    #[arg(value_name = "ROW")]
    rows: Vec<Row>,
    /// A folder with echod, echo-ctl and echo-hook [default: a plain release build]
    #[arg(long, value_name = "DIR", value_parser = absolute)]
    bin: Option<PathBuf>,
    /// The packaged hook [default: the one that packaging/release builds]
    #[arg(long, value_name = "PATH", value_parser = absolute)]
    pub(crate) static_hook: Option<PathBuf>,
    /// A Python with FastAPI and uvicorn [default: a venv under target/]
    #[arg(long, value_name = "PATH", value_parser = absolute)]
    python: Option<PathBuf>,
    /// A folder with Piper and a voice [default: the one that tests/install/piper makes]
    #[arg(long, value_name = "DIR", value_parser = absolute)]
    pub(crate) piper: Option<PathBuf>,
    /// workmux, to compare its hook
    #[arg(long, value_name = "PATH", value_parser = absolute)]
    pub(crate) workmux: Option<PathBuf>,
    /// A client that tests/rig/install-client prints, for the `client` and `narration` rows; repeatable
    #[arg(long = "client", alias = "claude", value_name = "PATH", value_parser = absolute)]
    clients: Vec<PathBuf>,
    /// The ntfy server that tests/rig pins, for the `phone` row
    #[arg(long, value_name = "PATH", value_parser = absolute)]
    pub(crate) ntfy: Option<PathBuf>,
    /// Multiplies every count
    #[arg(long, default_value_t = 1.0, value_name = "FACTOR")]
    scale: f64,
    /// Builds without optimization, to try the harness
    #[arg(long)]
    debug: bool,
    /// Prints what `bench/run` has to supply, and measures nothing
    #[arg(long, hide = true)]
    pub(crate) needs: bool,
}

impl Options {
    pub(crate) fn rows(&self) -> &[Row] {
        if self.rows.is_empty() { Row::value_variants() } else { &self.rows }
    }

    pub(crate) fn missing(&self) -> Vec<&'static str> {
        let packages = self.rows().contains(&Row::Static) && !self.debug;
        let uses_python = self.rows().iter().any(Row::uses_python);
        [
            ("static-hook", packages && self.static_hook.is_none()),
            ("bin", self.bin.is_none()),
            ("python", uses_python && self.python.is_none()),
            ("piper", self.rows().contains(&Row::Narration) && self.piper.is_none()),
        ]
        .into_iter()
        .filter_map(|(option, is_missing)| is_missing.then_some(option))
        .collect()
    }

    pub(crate) fn program(&self, name: &str) -> Result<PathBuf> {
        Ok(self.bin.as_ref().context("--bin is missing")?.join(name))
    }

    pub(crate) fn client(&self, program: &str) -> Option<&Path> {
        self.clients.iter().map(PathBuf::as_path).find(|path| path.ends_with(program))
    }

    pub(crate) fn python(&self) -> Result<&Path> {
        self.python.as_deref().context("--python is missing")
    }

    pub(crate) fn scaled(&self, count: usize) -> usize {
        ((count as f64 * self.scale) as usize).max(1)
    }

    pub(crate) fn is_trial(&self) -> bool {
        self.scale < 1.0 || self.debug
    }
}

/// A file of this repository.
pub(crate) fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// Programs run in a scratch folder, where a relative path would mean nothing.
fn absolute(path: &str) -> io::Result<PathBuf> {
    path::absolute(path)
}
