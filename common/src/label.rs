//! What every view and alert calls a session.
//!
//! A label is the name that the user gave, else `repo@branch`, else the project, with `HOST:` in
//! front for another machine's. Where sessions share one, each gets a qualifier in brackets:
//! `api (work)`, `api (3f2a)`.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};
use std::ops::Bound::{Excluded, Unbounded};

use echo_proto::{Event, SessionStatus};

use crate::host::prefixed;

/// With nothing else to go by: enough of an id to differ among thousands of ended sessions.
const ID_AS_LABEL_CHARS: usize = 8;
/// Less would not read as an id.
const MIN_QUALIFIER_CHARS: usize = 4;
/// More sessions than this with one label go by their ids, which need no comparing in pairs.
const MAX_COMPARED: usize = 32;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Label {
    pub base: String,
    pub qualifier: Option<String>,
    /// How many characters `base` begins with that another label does too.
    pub shared_chars: usize,
}

/// What a session's label is made of.
#[derive(Debug, Clone, Copy, Default)]
pub struct LabelParts<'a> {
    pub host: Option<&'a str>,
    pub id: &'a str,
    pub name: Option<&'a str>,
    pub repo: Option<&'a str>,
    pub branch: Option<&'a str>,
    pub project: Option<&'a str>,
    pub cwd: Option<&'a str>,
    pub agent: &'a str,
}

/// The labels of sessions that are shown together.
#[derive(Debug, Default)]
pub struct Labels {
    /// By label, and then by id: the words that could qualify each session.
    groups: BTreeMap<String, BTreeMap<String, Vec<String>>>,
    /// By key: the label and the id.
    bases: HashMap<String, (String, String)>,
}

impl<'a> LabelParts<'a> {
    /// The label with no qualifier. With no branch checked out, the repository stands alone.
    pub fn base(self) -> String {
        let own = match (self.name, self.repo, self.branch) {
            (Some(name), ..) => name.into(),
            (None, Some(repo), Some(branch)) => format!("{repo}@{branch}"),
            (None, repo, _) => match repo.or(self.project) {
                Some(place) => place.into(),
                None => self.id.chars().take(ID_AS_LABEL_CHARS).collect(),
            },
        };
        if self.host.is_some() { prefixed(self.host, &own) } else { own }
    }

    pub fn fits_qualifier(self, qualifier: &str) -> bool {
        self.id.starts_with(qualifier) || self.words().any(|word| word == qualifier)
    }

    /// From the most telling: its branch, its folders from the innermost, its agent.
    fn words(self) -> impl Iterator<Item = &'a str> {
        let folders = self.cwd.unwrap_or_default().rsplit('/');
        self.branch.into_iter().chain(folders).chain([self.agent]).filter(|word| !word.is_empty())
    }
}

impl Labels {
    pub fn among<'a, T: Into<LabelParts<'a>>>(sessions: impl IntoIterator<Item = T>) -> Self {
        let mut labels = Self::default();
        sessions.into_iter().for_each(|session| labels.add(session));
        labels
    }

    /// A session that is known already keeps its place, unless its label has changed.
    pub fn add<'a>(&mut self, session: impl Into<LabelParts<'a>>) {
        let parts = session.into();
        let base = parts.base();
        let key = prefixed(parts.host, parts.id);
        if self.bases.get(&key).is_none_or(|(known, _)| *known != base) {
            self.remove(&key);
            let words = parts.words().map(Into::into).collect();
            self.groups.entry(base.clone()).or_default().insert(parts.id.into(), words);
            self.bases.insert(key, (base, parts.id.into()));
        }
    }

    /// As [`Self::among`], but quick if little has changed.
    pub fn update(&mut self, sessions: &[SessionStatus]) {
        sessions.iter().for_each(|session| self.add(session));
        if self.bases.len() > sessions.len() {
            *self = Self::among(sessions);
        }
    }

    pub fn remove(&mut self, key: &str) {
        let Some((base, id)) = self.bases.remove(key) else { return };
        let Some(group) = self.groups.get_mut(&base) else { return };
        group.remove(&id);
        if group.is_empty() {
            self.groups.remove(&base);
        }
    }

    /// The session need not have been added. It is told apart from those that have.
    pub fn of<'a>(&self, session: impl Into<LabelParts<'a>>) -> Label {
        let parts = session.into();
        let base = parts.base();
        let qualifier = self.groups.get(&base).and_then(|group| qualifier(parts, group));
        Label { shared_chars: shared_chars(&base, &self.groups).unwrap_or(0), base, qualifier }
    }
}

/// `None` if no other session has its label.
fn qualifier(parts: LabelParts<'_>, group: &BTreeMap<String, Vec<String>>) -> Option<String> {
    let id = parts.id;
    let shared = shared_chars(id, group)?;

    let is_its_own = |word: &&String| {
        let mut others = group.iter().filter(|(other, _)| *other != id);
        others.all(|(other, words)| !words.contains(word) && !other.starts_with(*word))
    };
    let words = match group.get(id) {
        _ if group.len() > MAX_COMPARED => &Vec::new(),
        Some(words) => words,
        None => &parts.words().map(Into::into).collect(),
    };
    let short_id = || id.chars().take(MIN_QUALIFIER_CHARS.max(shared + 1)).collect();
    Some(words.iter().find(is_its_own).cloned().unwrap_or_else(short_id))
}

/// The longest start that `text` has in common with any other key. `None` if there is no other.
fn shared_chars<T>(text: &str, others: &BTreeMap<String, T>) -> Option<usize> {
    let before = others.range::<str, _>((Unbounded, Excluded(text))).next_back();
    let after = others.range::<str, _>((Excluded(text), Unbounded)).next();
    let common = |other: &str| text.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    before.into_iter().chain(after).map(|(other, _)| common(other)).max()
}

impl Label {
    /// Reads `api (work)`, and `api work`, which a shell lets pass with less quoting.
    pub fn qualified(text: &str) -> Option<Self> {
        let bracketed = text.strip_suffix(')').and_then(|text| text.rsplit_once(" ("));
        let (base, qualifier) = bracketed.or_else(|| text.rsplit_once(' '))?;
        (!qualifier.is_empty()).then(|| Self {
            base: base.into(),
            qualifier: Some(qualifier.into()),
            shared_chars: 0,
        })
    }
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.qualifier {
            Some(qualifier) => write!(f, "{} ({qualifier})", self.base),
            None => f.write_str(&self.base),
        }
    }
}

impl<'a> From<&'a SessionStatus> for LabelParts<'a> {
    fn from(session: &'a SessionStatus) -> Self {
        Self {
            host: session.host.as_deref(),
            id: &session.session_id,
            name: session.session_name.as_deref(),
            repo: session.repo.as_deref(),
            branch: session.branch.as_deref(),
            project: session.project.as_deref(),
            cwd: session.cwd.as_deref(),
            agent: &session.agent,
        }
    }
}

/// An event of no session goes by its agent.
impl<'a> From<&'a Event> for LabelParts<'a> {
    fn from(event: &'a Event) -> Self {
        Self {
            host: event.host.as_deref(),
            id: event.session_id.as_deref().unwrap_or(&event.agent),
            name: event.session_name.as_deref(),
            repo: event.repo.as_deref(),
            branch: event.branch.as_deref(),
            project: event.project.as_deref(),
            cwd: event.cwd.as_deref(),
            agent: &event.agent,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at<'a>(id: &'a str, cwd: &'a str) -> LabelParts<'a> {
        let project = cwd.rsplit('/').next();
        LabelParts { id, project, cwd: Some(cwd), agent: "one", ..LabelParts::default() }
    }

    fn labels<const N: usize>(sessions: [LabelParts<'_>; N]) -> [String; N] {
        let labels = Labels::among(sessions);
        let all = sessions.map(|session| labels.of(session));
        for label in &all {
            let Some(qualifier) = &label.qualifier else { continue };
            let fits = |it: &&LabelParts| it.base() == label.base && it.fits_qualifier(qualifier);
            assert_eq!(sessions.iter().filter(fits).count(), 1, "{label}");
            assert_eq!(Label::qualified(&label.to_string()).unwrap().qualifier, label.qualifier);
        }
        all.map(|label| label.to_string())
    }

    #[test]
    fn a_name_comes_before_the_branch_and_that_before_the_folder() {
        let folder = at("3f2a9c1e-5b7d", "/code/spike");
        let detached = LabelParts { repo: Some("shop"), ..folder };
        let branch = LabelParts { branch: Some("fix"), ..detached };
        let named = LabelParts { name: Some("invoices"), ..branch };
        let nowhere = LabelParts { project: None, ..folder };
        let bases = [named, branch, detached, folder, nowhere].map(LabelParts::base);
        assert_eq!(bases, ["invoices", "shop@fix", "shop", "spike", "3f2a9c1e"]);
    }

    #[test]
    fn sessions_with_one_label_get_the_least_that_differs() {
        let [one, other] = [at("e13661f2", "/work/api"), at("2b6002b3", "/work/api")];
        assert_eq!(labels([one, other, at("c", "/web")]), ["api (e136)", "api (2b60)", "web"]);
        assert_eq!(labels([one, at("2b60", "/oss/api")]), ["api (work)", "api (oss)"]);
        assert_eq!(labels([one, LabelParts { agent: "two", ..other }]), ["api (one)", "api (two)"]);
        let on = |branch, parts| LabelParts { name: Some("fix"), branch: Some(branch), ..parts };
        assert_eq!(labels([on("v1", one), on("v2", other)]), ["fix (v1)", "fix (v2)"]);
        let alike = [one, at("e13662aa", "/work/api"), at("ffff0000", "/oss/api")];
        assert_eq!(labels(alike), ["api (e13661)", "api (e13662)", "api (oss)"]);
    }

    #[test]
    fn equal_sessions_on_two_machines_differ_by_their_host() {
        let here = at("e13661f2", "/api");
        let there = LabelParts { host: Some("build"), ..here };
        let beside = LabelParts { id: "2b6002b3", ..there };
        assert_eq!(labels([here, there, beside]), ["api", "build:api (e136)", "build:api (2b60)"]);
    }

    #[test]
    fn a_qualifier_goes_when_it_is_no_longer_needed() {
        let [one, other] = [at("e13661f2", "/api"), at("2b6002b3", "/api")];
        let mut labels = Labels::among([one, other]);
        labels.add(LabelParts { name: Some("renamed"), ..other });
        assert_eq!(labels.of(one).to_string(), "api");
        labels.add(other);
        assert_eq!(labels.of(one).to_string(), "api (e136)");
        labels.remove(other.id);
        assert_eq!(labels.of(one).to_string(), "api");
    }
}
