//! The check for settings that switch off an agent's hooks.

use std::fmt::Display;
use std::path::Path;

use serde_json::Value;

use super::finding::{Check, Finding};
use crate::setup::files;
use crate::setup::json::Document;
use crate::setup::paths::shown;

pub(crate) const HOOKS_ENABLED: Check = Check("hooks_enabled");

/// What has been found so far.
#[derive(Default)]
pub(crate) struct Switches(Vec<Finding>);

impl Switches {
    /// A JSON file that may have comments. It is null if it is absent, or, with a finding, unreadable.
    pub(crate) fn read(&mut self, path: &Path) -> Value {
        let document =
            files::read(path).and_then(|text| Document::parse(&text.unwrap_or_default()));
        match document {
            Ok(document) => document.value(&document.root()).unwrap_or_default(),
            Err(error) => {
                self.doubt(format_args!(
                    "cannot tell if {} switches them off: {error:#}",
                    shown(path)
                ));
                Value::Null
            }
        }
    }

    pub(crate) fn off(&mut self, message: impl Display, fix: impl Display) {
        self.0.push(HOOKS_ENABLED.fail(message, fix));
    }

    pub(crate) fn doubt(&mut self, message: impl Display) {
        self.0.push(HOOKS_ENABLED.info(message));
    }

    pub(crate) fn findings(self) -> Vec<Finding> {
        if self.0.is_empty() {
            vec![HOOKS_ENABLED.ok("no setting switches them off")]
        } else {
            self.0
        }
    }
}
