//! What a tool call does, in words and as the `action` and `target` of its events.

use echo_proto::{Action, Outcome};
use serde::{Deserialize, Serialize};

use super::limits;
use super::wording::{last_component, quote};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verb {
    Ask,
    Delegate,
    Delete,
    Edit,
    Fetch,
    List,
    Propose,
    Read,
    Run,
    Search,
    Update,
    #[default]
    Use,
    Write,
}

impl Verb {
    pub(crate) fn base_form(self) -> &'static str {
        self.forms()[0]
    }

    /// As in "to run", "running" and "ran".
    fn forms(self) -> [&'static str; 3] {
        match self {
            Self::Ask => ["ask", "asking", "asked"],
            Self::Delegate => ["delegate", "delegating", "delegated"],
            Self::Delete => ["delete", "deleting", "deleted"],
            Self::Edit => ["edit", "editing", "edited"],
            Self::Fetch => ["fetch", "fetching", "fetched"],
            Self::List => ["list", "listing", "listed"],
            Self::Propose => ["propose", "proposing", "proposed"],
            Self::Read => ["read", "reading", "read"],
            Self::Run => ["run", "running", "ran"],
            Self::Search => ["search", "searching", "searched"],
            Self::Update => ["update", "updating", "updated"],
            Self::Use => ["use", "using", "used"],
            Self::Write => ["write", "writing", "wrote"],
        }
    }
}

/// What a tool call does, ready for any tense.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Phrase {
    verb: Verb,
    object: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    targets: Vec<String>,
}

impl Phrase {
    pub(crate) fn new(verb: Verb, object: &str) -> Self {
        Self { verb, object: quote(object), ..Self::default() }
    }

    pub(crate) fn about_command(command: Option<&str>) -> Self {
        Self::new(Verb::Run, command.unwrap_or("a command")).with_target(command)
    }

    /// Names a file by its last component, which is what a person would say.
    pub(crate) fn about_file(verb: Verb, path: Option<&str>) -> Self {
        Self::new(verb, path.and_then(last_component).unwrap_or("a file")).with_target(path)
    }

    pub(crate) fn about_files(verb: Verb, paths: &[&str]) -> Self {
        let names = Vec::from_iter(paths.iter().filter_map(|path| last_component(path)));
        let phrase = Self::new(verb, &format!("{} files: {}", paths.len(), names.join(", ")));
        let mut targets = Vec::from_iter(paths.iter().map(|&path| path.to_owned()));
        targets.iter_mut().for_each(limits::cut_target);
        Self { targets, ..phrase.with_target(paths.first().copied()) }
    }

    pub(crate) fn about_url(url: Option<&str>) -> Self {
        Self::new(Verb::Fetch, url.map_or("a web page", page_name)).with_target(url)
    }

    /// Its target is the place that is searched, or else what is searched for.
    pub(crate) fn about_search(lead: &str, query: &str, place: Option<&str>) -> Self {
        Self::new(Verb::Search, &format!("{lead} {query}")).with_target(place.or(Some(query)))
    }

    /// Adds the command, path or URL that the call acts on.
    pub(crate) fn with_target(self, target: Option<&str>) -> Self {
        let mut target = target.map(str::to_owned);
        target.iter_mut().for_each(limits::cut_target);
        Self { target, ..self }
    }

    pub(crate) fn action(&self) -> Action {
        match self.verb {
            Verb::Run => Action::Run,
            Verb::Read | Verb::List => Action::Read,
            Verb::Edit | Verb::Delete => Action::Edit,
            Verb::Write => Action::Write,
            Verb::Search => Action::Search,
            Verb::Fetch => Action::Fetch,
            Verb::Delegate => Action::Delegate,
            Verb::Ask | Verb::Propose => Action::Ask,
            Verb::Update | Verb::Use => Action::Other,
        }
    }

    pub(crate) fn target(&self) -> Option<&str> {
        self.target.as_deref()
    }

    pub(crate) fn targets(&self) -> &[String] {
        &self.targets
    }

    pub(crate) fn started(&self) -> String {
        capitalized(format!("{} {}", self.verb.forms()[1], self.object))
    }

    pub(crate) fn verb(&self) -> Verb {
        self.verb
    }

    pub(crate) fn object(&self) -> &str {
        &self.object
    }

    pub(crate) fn finished(&self, outcome: Outcome, exit_code: Option<i64>) -> String {
        let [base, doing, done] = self.verb.forms();
        let object = &self.object;
        capitalized(match (outcome, exit_code) {
            (Outcome::Failed, Some(code)) => {
                format!("{done} {object}, which failed with exit code {code}")
            }
            (Outcome::Failed, None) => format!("failed to {base} {object}"),
            (Outcome::Denied, _) => format!("was not allowed to {base} {object}"),
            (Outcome::Interrupted, _) => format!("did not finish {doing} {object}"),
            _ => format!("{done} {object}"),
        })
    }
}

/// A URL as one would say it: no scheme, credentials or query.
fn page_name(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let page = rest.split(['?', '#']).next().unwrap_or(rest).trim_end_matches('/');
    let authority = page.split('/').next().unwrap_or(page);
    &page[authority.rfind('@').map_or(0, |at| at + 1)..]
}

fn capitalized(mut sentence: String) -> String {
    if let Some(first) = sentence.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    sentence
}
