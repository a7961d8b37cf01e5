//! Detaching, in a way that lets the command report how the start went.

use std::cell::Cell;
use std::io::{self, PipeWriter, Read, Write};

use anyhow::{Context, Result, bail};
use daemonize::{Daemonize, Outcome};

const READY: &str = "ready";

/// The process that ran `echod --daemon`, and is waiting to hear.
pub(super) struct Parent(Cell<Option<PipeWriter>>);

/// In the daemon, returns its parent. In the parent, returns `None` once the daemon serves.
pub(super) fn fork() -> Result<Option<Parent>> {
    let (mut reader, writer) = io::pipe()?;
    match Daemonize::new().umask(0o077).execute() {
        Outcome::Child(detached) => {
            detached.context("cannot detach")?;
            Ok(Some(Parent(Cell::new(Some(writer)))))
        }
        Outcome::Parent(forked) => {
            forked.context("cannot detach")?;
            drop(writer);
            let mut report = String::new();
            reader.read_to_string(&mut report)?;
            match report.as_str() {
                READY => Ok(None),
                "" => bail!("it exited while starting; run `echod` in the foreground to see why"),
                failure => bail!("{failure}"),
            }
        }
    }
}

impl Parent {
    pub(super) fn release(&self) {
        self.report(READY);
    }

    pub(super) fn fail(&self, error: &anyhow::Error) {
        self.report(&format!("{error:#}"));
    }

    fn report(&self, report: &str) {
        self.0.take().map(|mut pipe| pipe.write_all(report.as_bytes()));
    }
}
