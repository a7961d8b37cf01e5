//! Explains a search that found nothing because its `--project`, `--agent` or `--host` is misspelt.
//!
//! It is no error: the first session of that name may be yet to come.

use echo_common::host::LOCAL;
use echo_proto::{Client, Filter};

use crate::queries::query;
use crate::render::note;

const MOST_NAMES: usize = 8;

pub(super) fn explain(client: &Client, filter: &Filter) {
    if filter.project.is_none() && filter.agent.is_none() && filter.host.is_none() {
        return;
    }
    let Ok(status) = client.query(query(None, true)) else { return };
    if let Some(wanted) = &filter.project {
        let known = status.sessions.iter().flat_map(|it| it.repo.iter().chain(&it.project));
        note_if_unknown("project", wanted, known);
    }
    if let Some(wanted) = &filter.host {
        let local = LOCAL.to_owned();
        note_if_unknown("host", wanted, status.hosts.iter().map(|it| &it.name).chain([&local]));
    }
    if let Some(wanted) = &filter.agent {
        note_if_unknown("agent", wanted, status.sessions.iter().map(|it| &it.agent));
    }
}

fn note_if_unknown<'a>(kind: &str, wanted: &str, known: impl Iterator<Item = &'a String>) {
    let mut known: Vec<&str> = known.map(String::as_str).collect();
    if known.is_empty() || known.contains(&wanted) {
        return;
    }
    known.sort_unstable();
    known.dedup();
    known.sort_by_cached_key(|name| strsim::levenshtein(name, wanted));
    known.truncate(MOST_NAMES);
    note(format!("no session has the {kind} {wanted:?} so far; try one of {known:?}"));
}
