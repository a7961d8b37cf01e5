//! The `*** Begin Patch` format, in which some models write their edits.

use crate::model::request::Risk;
use crate::model::{Dialog, Phrase, Target, Verb};

const HEADINGS: [(&str, Verb); 4] = [
    ("*** Add File: ", Verb::Write),
    ("*** Update File: ", Verb::Edit),
    ("*** Delete File: ", Verb::Delete),
    ("*** Move to: ", Verb::Write),
];

pub(super) struct Patch<'a> {
    text: Option<&'a str>,
    files: Vec<(Verb, &'a str)>,
}

impl<'a> Patch<'a> {
    pub(super) fn of(text: Option<&'a str>) -> Self {
        // Agents take a heading that is indented, so none may hide from us that way.
        let file = |line: &'a str| {
            HEADINGS
                .iter()
                .find_map(|&(start, verb)| Some((verb, line.trim().strip_prefix(start)?)))
        };
        Self { text, files: text.unwrap_or_default().lines().filter_map(file).collect() }
    }

    pub(super) fn phrase(&self) -> Phrase {
        match self.files[..] {
            [] => Phrase::about_file(Verb::Edit, None),
            [(verb, path)] => Phrase::about_file(verb, Some(path)),
            [(_, first), ..] => {
                let paths = Vec::from_iter(self.files.iter().map(|(_, path)| *path));
                let object = format!("{} files: {}", paths.len(), paths.join(", "));
                Phrase::new(Verb::Edit, &object).with_target(Some(first))
            }
        }
    }

    /// Only a single path is looked up. Of several, any that could lead out of the project is flagged.
    pub(super) fn dialog(&self) -> Dialog {
        let mut dialog = Dialog { detail: self.text.map(Into::into), ..Dialog::default() };
        let may_lead_out =
            |path: &str| path.starts_with(['/', '~']) || path.split('/').any(|it| it == "..");
        match self.files[..] {
            [(_, path)] => dialog.target = Some(Target::Path(path.into())),
            _ if self.files.iter().any(|(_, path)| may_lead_out(path)) => {
                dialog.risks.push(Risk::MayLeaveProject)
            }
            _ => {}
        }
        dialog
    }
}
