//! What one check found. A failure cannot be made without its fix.

use std::fmt::Display;

use serde::Serialize;

use crate::render::{Line, style};

const STATUS_WIDTH: usize = 6;
const NAME_WIDTH: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Ok,
    /// Worth knowing, or not checked because an earlier check failed.
    Info,
    Fail,
}

#[derive(Debug, Serialize)]
pub(super) struct Finding {
    name: &'static str,
    pub(super) status: Status,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) fix: Option<String>,
}

/// A check, by the name that `--json` gives it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Check(pub(super) &'static str);

impl Check {
    pub(super) fn ok(self, message: impl Display) -> Finding {
        Finding { name: self.0, status: Status::Ok, message: format!("{message:#}"), fix: None }
    }

    pub(super) fn info(self, message: impl Display) -> Finding {
        Finding { status: Status::Info, ..self.ok(message) }
    }

    pub(super) fn fail(self, message: impl Display, fix: impl Display) -> Finding {
        Finding { status: Status::Fail, ..self.ok(message) }.with_fix(fix)
    }
}

impl Finding {
    pub(super) fn with_fix(self, fix: impl Display) -> Self {
        Self { fix: Some(fix.to_string()), ..self }
    }

    pub(super) fn lines(&self) -> Vec<Line> {
        let status = match self.status {
            Status::Ok => Line::new(style::GOOD, "ok"),
            Status::Info => Line::new(style::FAINT, "info"),
            Status::Fail => Line::new(style::BAD, "FAIL"),
        };
        let name = Line::plain(self.name.replace('_', " ")).pad(NAME_WIDTH);
        let mut margin = Some(status.pad(STATUS_WIDTH).append(name));
        let fix = self.fix.iter().map(|fix| Line::new(style::STRONG, format_args!("Fix: {fix}")));
        let blank = || Line::plain("").pad(STATUS_WIDTH + NAME_WIDTH);
        let texts = self.message.lines().map(Line::plain).chain(fix);
        texts.map(|text| margin.take().unwrap_or_else(blank).append(text)).collect()
    }
}
