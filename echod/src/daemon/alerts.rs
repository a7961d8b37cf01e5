//! Connects the alerts to the engine, and runs the two jobs of theirs that need no daemon.

use std::io::{self, Write};
use std::pin::Pin;

use anyhow::Result;
use echo_proto::Home;
use serde_json::Value;

use super::runtimes::new_runtime;
use crate::alerts::{self, Snapshot};
use crate::engine::{Batch, Engine};

impl alerts::Daemon for Engine {
    fn snapshot(&self) -> Snapshot {
        let (daemon, sessions) = self.status(None);
        Snapshot { head: daemon.head.unwrap_or_default(), sessions }
    }

    fn sessions_changed(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(self.alerts_outdated())
    }

    fn set_warning(&self, topic: &'static str, warning: Option<String>) {
        Engine::set_warning(self, topic, warning);
    }

    fn report_journal_error(&self, error: anyhow::Error) {
        let error = self.check_for_corruption(error);
        tracing::warn!("alerts cannot read the journal: {error:#}");
    }

    fn erase_notes(&self, names: &[&'static str]) -> Result<()> {
        let notes = names.iter().map(|&name| (name, Value::Null)).collect();
        self.commit(Batch { notes, ..Batch::default() })
    }
}

/// `echod --test-tmux`. It reads no configuration and takes no lock.
pub(super) fn print_tmux_test(socket: &str) -> Result<()> {
    let channel = new_runtime()?.block_on(alerts::test_tmux(socket));
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&channel)?)?)
}

/// `echod --withdraw-alerts`. It reads no configuration and takes no lock.
pub(super) fn withdraw() -> Result<()> {
    new_runtime()?.block_on(alerts::withdraw(&Home::from_env()?))
}
