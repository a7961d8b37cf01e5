//! Which events a reader wants.

use std::collections::HashSet;
use std::sync::Arc;

use echo_common::host::{LOCAL, prefixed};
use echo_common::label::LabelParts;
use echo_common::{Time, event_word};
use echo_proto::wire::Refusal;
use echo_proto::{Event, EventType, Filter};
use memchr::memmem::Finder;

use super::grep::Grep;
use super::{StoredEvent, parse_json};
use crate::model::wording;

#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    /// The journal has an index for this.
    pub(crate) session_id: Option<String>,
    /// A name, or [`LOCAL`].
    pub(crate) host: Option<String>,
    pub(crate) types: Vec<EventType>,
    pub(crate) since: Option<Time>,
    pub(crate) until: Option<Time>,
    pub(crate) namesakes: Option<Arc<Namesakes>>,
    /// Not shared: threads that use one regex contend for its cache at every event.
    pub(crate) search: Option<Box<Search>>,
}

/// All the sessions of one name.
#[derive(Debug)]
pub(crate) struct Namesakes {
    pub(crate) name: String,
    /// Those that had it at the event `as_of`. Later ones are known by their events.
    pub(crate) ids: HashSet<String>,
    pub(crate) as_of: u64,
}

/// What only an event's JSON can tell.
#[derive(Debug, Clone)]
pub(crate) struct Search {
    grep: Option<Grep>,
    project: Option<Wanted>,
    agent: Option<Wanted>,
    words: Vec<&'static str>,
    /// With `words`: the types that pass whatever their word.
    whole_types: Vec<EventType>,
}

/// A field's value, and a quick look for it in JSON.
#[derive(Debug, Clone)]
struct Wanted {
    value: String,
    quoted: Finder<'static>,
}

impl Selection {
    /// All of `filter` but its session.
    pub(crate) fn of(filter: &Filter) -> Result<Self, Refusal> {
        let bad = |what: &str, text: &str, why: &str| {
            Refusal::new("bad_filter", format!("the {what} \"{}\" is {why}", wording::quote(text)))
        };
        let grep = |pattern: &str| Grep::new(pattern).map_err(|why| bad("pattern", pattern, &why));
        let mut types = filter.types.clone();
        let mut words = Vec::new();
        for typed in &filter.words {
            let found = event_word::find(typed);
            let (word, its_types) =
                found.ok_or_else(|| bad("word", typed, "none that tail prints"))?;
            words.push(word);
            types.extend(its_types);
        }
        let search = Search {
            grep: filter.grep.as_deref().map(grep).transpose()?,
            project: filter.project.as_deref().map(Wanted::new),
            agent: filter.agent.as_deref().map(Wanted::new),
            words,
            whole_types: filter.types.clone(),
        };
        Ok(Self {
            host: filter.host.clone(),
            types,
            since: filter.since.map(Time::from_unix),
            until: filter.until.map(Time::from_unix),
            search: Some(search).filter(Search::is_needed).map(Box::new),
            ..Self::default()
        })
    }

    pub(crate) fn takes_everything(&self) -> bool {
        let Self { session_id, host, types, since, until, namesakes, search } = self;
        let is_narrowed = session_id.is_some() || namesakes.is_some() || search.is_some();
        !is_narrowed && host.is_none() && types.is_empty() && since.or(*until).is_none()
    }

    /// Whether it needs what the first release would ignore in a filter.
    pub(crate) fn is_search(&self) -> bool {
        self.search.is_some() || self.until.is_some() || self.host.is_some()
    }

    /// A quick look, which is true of every event that it takes.
    pub(super) fn may_take(&self, json: &[u8]) -> bool {
        self.search.as_ref().is_none_or(|search| search.may_find(json))
    }

    /// An event that cannot be parsed is taken, so that its damage comes to light.
    pub(super) fn takes(&self, event: &StoredEvent) -> bool {
        (self.types.is_empty() || self.types.contains(&event.kind))
            && self.since.is_none_or(|since| event.timestamp >= since)
            && self.until.is_none_or(|until| event.timestamp < until)
            && self.session_id.as_deref().is_none_or(|id| event.session_id == Some(id))
            && self.host.as_deref().is_none_or(|host| event.host().unwrap_or(LOCAL) == host)
            && self.namesakes.as_ref().is_none_or(|namesakes| namesakes.include(event))
            && self.search.as_ref().is_none_or(|search| search.finds(event.json))
    }
}

impl Namesakes {
    fn include(&self, stored: &StoredEvent) -> bool {
        let has_name = |event: Event| {
            let mut places = [&event.project, &event.repo].into_iter().flatten();
            places.any(|name| prefixed(event.host.as_deref(), name) == self.name)
                || LabelParts::from(&event).base() == self.name
        };
        stored.session_id.is_some_and(|id| {
            self.ids.contains(id)
                || stored.seq > self.as_of && parse_json(stored.json).is_ok_and(has_name)
        })
    }
}

impl Search {
    fn is_needed(&self) -> bool {
        self.grep.is_some()
            || self.project.is_some()
            || self.agent.is_some()
            || !self.words.is_empty()
    }

    fn may_find(&self, json: &[u8]) -> bool {
        let mut values = self.project.iter().chain(&self.agent);
        values.all(|wanted| wanted.quoted.find(json).is_some())
            && self.grep.as_ref().is_none_or(|grep| grep.may_match(json))
    }

    fn finds(&self, json: &[u8]) -> bool {
        parse_json(json).ok().is_none_or(|event| self.matches(&event))
    }

    fn matches(&self, event: &Event) -> bool {
        let is_project = |wanted: &Wanted| {
            [&event.project, &event.repo].into_iter().flatten().any(|name| *name == wanted.value)
        };
        let has_word = self.words.is_empty()
            || self.whole_types.contains(&event.kind)
            || self.words.contains(&event_word::of(event));
        has_word
            && self.project.as_ref().is_none_or(is_project)
            && self.agent.as_ref().is_none_or(|agent| agent.value == event.agent)
            && self.grep.as_ref().is_none_or(|grep| grep.matches(event))
    }
}

impl Wanted {
    fn new(value: &str) -> Self {
        let quoted = Finder::new(&format!(":{}", serde_json::Value::from(value))).into_owned();
        Self { value: value.into(), quoted }
    }
}
