//! The ways in which `tail` can print an event.

use std::str::FromStr;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::export::Export;
use super::template::Template;
use crate::render::Line;
use crate::render::events::Log;
use crate::render::units::Clock;

/// Turns one event after another into any number of lines.
pub(super) trait Format {
    /// `json` is the event as the journal holds it, and `width` the terminal's, if there is one.
    fn lines(&mut self, json: &str, width: Option<usize>) -> Result<Vec<Line>>;
}

/// The value of `--format`.
#[derive(Debug, Clone)]
pub(super) enum Choice {
    LiveProtocol,
    Template(Template),
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "live-protocol" => Ok(Self::LiveProtocol),
            _ => text.parse().map(Self::Template),
        }
    }
}

impl Choice {
    pub(super) fn into_format(self) -> Box<dyn Format> {
        match self {
            Self::LiveProtocol => Box::new(Export::default()),
            Self::Template(template) => Box::new(template),
        }
    }
}

/// The journal's own line, so that the fields of a later daemon pass through.
pub(super) struct Json;

impl Format for Json {
    fn lines(&mut self, json: &str, _: Option<usize>) -> Result<Vec<Line>> {
        Ok(vec![Line::plain(json)])
    }
}

impl Format for Log {
    fn lines(&mut self, json: &str, width: Option<usize>) -> Result<Vec<Line>> {
        Ok(self.entry(&parse(json)?, &Clock::system(), width))
    }
}

impl Format for Export {
    fn lines(&mut self, json: &str, _: Option<usize>) -> Result<Vec<Line>> {
        let messages = self.messages(&parse(json)?);
        Ok(messages.iter().map(|message| Line::plain(message.to_string())).collect())
    }
}

impl Format for Template {
    fn lines(&mut self, json: &str, _: Option<usize>) -> Result<Vec<Line>> {
        Ok(vec![self.fill(&parse(json)?, &Clock::system())])
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).context("cannot read an event; `echo-ctl tail --json` shows it raw")
}
