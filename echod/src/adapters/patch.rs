//! The `*** Begin Patch` format, in which some models write their edits.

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
            [(first, _), ..] => {
                let (verbs, paths): (Vec<_>, Vec<_>) = self.files.iter().copied().unzip();
                let are_alike = verbs.iter().all(|&verb| verb == first);
                Phrase::about_files(if are_alike { first } else { Verb::Edit }, &paths)
            }
        }
    }

    pub(super) fn dialog(&self) -> Dialog {
        let owned = |&(verb, path): &(Verb, &str)| (verb, path.to_owned());
        let target = match self.files[..] {
            [] => None,
            [(_, path)] => Some(Target::Path(path.into())),
            _ => Some(Target::Paths(self.files.iter().map(owned).collect())),
        };
        Dialog { detail: self.text.map(Into::into), target, ..Dialog::default() }
    }
}
