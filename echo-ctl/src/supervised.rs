//! Running as a child of the daemon: the other end of `echo_common::supervised`.

use std::{io, process};

use anyhow::{Context, Result, anyhow};
use echo_common::supervised::Report;
use serde::de::DeserializeOwned;

use crate::render::{note, say};

/// Says when the work runs into trouble and when that is over, each once.
pub(crate) struct Health {
    /// Otherwise a person reads it.
    is_supervised: bool,
    last: Option<Report>,
}

impl Health {
    pub(crate) fn new(is_supervised: bool) -> Self {
        Self { is_supervised, last: None }
    }

    pub(crate) fn trouble(&mut self, sentence: &str) {
        self.change_to(Report::Trouble(Vec::from_iter(sentence.split_whitespace()).join(" ")));
    }

    pub(crate) fn well(&mut self) {
        self.change_to(Report::Well);
    }

    fn change_to(&mut self, new: Report) {
        match (&self.last, &new) {
            (Some(last), _) if *last == new => {}
            _ if self.is_supervised => report(&new),
            (_, Report::Trouble(sentence)) => note(sentence),
            (Some(_), _) => note("the back end accepts spans again"),
            (None, _) => {}
        }
        self.last = Some(new);
    }
}

pub(crate) fn report(report: &Report) {
    serde_json::to_string(report).into_iter().for_each(say);
}

pub(crate) fn settings<T: DeserializeOwned>() -> Result<T> {
    let mut line = String::new();
    io::stdin().read_line(&mut line).context("cannot read the settings from stdin")?;
    // Serde's own message could quote a secret.
    serde_json::from_str(&line).map_err(|_| {
        anyhow!("stdin does not begin with the settings as JSON; run `echo-ctl restart` after an upgrade")
    })
}

/// No moment is a bad one: the next run goes on from what was saved.
pub(crate) fn exit_when_stdin_closes() {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    process::exit(0);
}
