//! Tracing, to stderr or to a log of bounded size.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use tracing::Level;
use tracing_subscriber::fmt::MakeWriter;

/// The log is moved to `echod.log.1` at this size, over the one before.
const MAX_LOG_BYTES: u64 = 1 << 20;

pub(super) fn to_stderr() {
    install(io::stderr);
}

pub(super) fn to_file(path: PathBuf) {
    install(Mutex::new(BoundedLog { path }));
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

fn install(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let level =
        std::env::var("ECHO_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(Level::INFO);
    let format = tracing_subscriber::fmt().with_max_level(level).with_target(false);
    format.with_writer(writer).log_internal_errors(false).init();
}

/// Opened for each line: lines are rare, and the file may have been deleted since the last.
struct BoundedLog {
    path: PathBuf,
}

impl Write for BoundedLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if fs::metadata(&self.path).is_ok_and(|log| log.len() >= MAX_LOG_BYTES) {
            fs::rename(&self.path, self.path.with_added_extension("1"))?;
        }
        OpenOptions::new().append(true).create(true).open(&self.path)?.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
