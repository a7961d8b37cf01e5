//! What one check found. A failure cannot be made without its fix.

use std::fmt::Display;

use serde::Serialize;

use crate::render::{Line, prose, style};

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
pub(crate) struct Finding {
    name: &'static str,
    pub(super) status: Status,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) fix: Option<String>,
}

/// A check, by the name that `--json` gives it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Check(pub(crate) &'static str);

impl Check {
    pub(crate) fn ok(self, message: impl Display) -> Finding {
        Finding { name: self.0, status: Status::Ok, message: format!("{message:#}"), fix: None }
    }

    pub(crate) fn info(self, message: impl Display) -> Finding {
        Finding { status: Status::Info, ..self.ok(message) }
    }

    pub(crate) fn fail(self, message: impl Display, fix: impl Display) -> Finding {
        Finding { status: Status::Fail, ..self.ok(message) }.with_fix(fix)
    }
}

impl Finding {
    pub(crate) fn with_fix(self, fix: impl Display) -> Self {
        Self { fix: Some(fix.to_string()), ..self }
    }

    /// Puts `label`, if any, in front of the message.
    pub(super) fn labelled(self, label: Option<&str>) -> Self {
        match label {
            Some(label) => Self { message: format!("{label}: {}", self.message), ..self },
            None => self,
        }
    }

    pub(super) fn lines(&self, width: Option<usize>) -> Vec<Line> {
        let status = match self.status {
            Status::Ok => Line::new(style::GOOD, "ok"),
            Status::Info => Line::new(style::FAINT, "info"),
            Status::Fail => Line::new(style::BAD, "FAIL"),
        };
        let name = Line::plain(self.name.replace('_', " ")).pad(NAME_WIDTH);
        let fix = self.fix.as_ref().map(|fix| format!("Fix: {fix}"));
        let mut paragraphs: Vec<_> =
            self.message.lines().map(|text| (style::PLAIN, text)).collect();
        paragraphs.extend(fix.as_deref().map(|fix| (style::STRONG, fix)));
        prose::labelled(status.pad(STATUS_WIDTH).append(name), &paragraphs, width)
    }
}
