//! A choice between ways of approving, each spelled out before a key picks it.

use echo_proto::wire::{Scope, Verdict};
use echo_proto::{Review, Via};

use crate::decision::UserDecision;
use crate::render::style::{PLAIN, STRONG};
use crate::render::{Line, review};

#[derive(Debug)]
pub(super) struct Menu {
    pub(super) block_id: String,
    question: &'static str,
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    key: char,
    text: String,
    grants: Vec<String>,
    verdict: Verdict,
}

impl Menu {
    /// `None` if the agent suggests nothing to add.
    pub(super) fn always(review: &Review) -> Option<Self> {
        let mut scopes = vec![
            ('y', "for this session", Scope::Session, &review.always_session),
            ('p', "for this project", Scope::Project, &review.always_project),
        ];
        scopes.dedup_by_key(|(.., grants)| *grants);
        let offered = scopes.into_iter().filter(|(.., grants)| !grants.is_empty());
        let entries = offered.map(|(key, text, scope, grants)| {
            let mut entry = Entry { grants: grants.clone(), ..Entry::new(key, text, review) };
            entry.verdict.always = Some(scope);
            entry
        });
        Self::new(review, "Approve, and add these permissions?", entries)
    }

    /// `None` if it is no plan.
    pub(super) fn modes(review: &Review) -> Option<Self> {
        let entries = ('1'..='9').zip(&review.modes).map(|(key, mode)| {
            let mut entry = Entry::new(key, mode, review);
            entry.verdict.mode = Some(mode.clone());
            entry
        });
        Self::new(review, "Approve the plan, and go on in which mode?", entries)
    }

    /// `None` if all of the request can be shown.
    pub(super) fn if_incomplete(review: &Review) -> Option<Self> {
        let entry = (!review.whole).then(|| Entry::new('y', "approve it all the same", review));
        Self::new(review, "Part of this request cannot be shown.", entry.into_iter())
    }

    fn new(
        review: &Review,
        question: &'static str,
        entries: impl Iterator<Item = Entry>,
    ) -> Option<Self> {
        let menu =
            Self { block_id: review.block.block_id.clone()?, question, entries: entries.collect() };
        (!menu.entries.is_empty()).then_some(menu)
    }

    pub(super) fn lines(&self, width: usize) -> Vec<Line> {
        let mut lines = Line::new(STRONG, self.question).wrap(width);
        for Entry { key, text, grants, .. } in &self.entries {
            lines.extend(Line::new(STRONG, key).then(PLAIN, format_args!(" {text}")).wrap(width));
            lines.extend(review::grants(grants, width));
        }
        lines
    }

    pub(super) fn keys(&self) -> String {
        Vec::from_iter(self.entries.iter().map(|entry| entry.key.to_string())).join(" ")
    }

    pub(super) fn pick(&self, key: char) -> Option<Verdict> {
        Some(self.entries.iter().find(|entry| entry.key == key)?.verdict.clone())
    }

    /// What enter picks: the choice that grants least.
    pub(super) fn first_key(&self) -> char {
        self.entries[0].key
    }
}

impl Entry {
    fn new(key: char, text: &str, review: &Review) -> Self {
        let id = review.block.block_id.as_deref().unwrap_or_default();
        Self {
            key,
            text: text.to_owned(),
            grants: Vec::new(),
            verdict: UserDecision::Approve.on(id, Via::Top),
        }
    }
}
