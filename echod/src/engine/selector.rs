//! Which session a name means. These functions block: see [`Engine::off_thread`].

use std::collections::HashSet;

use anyhow::Result;
use echo_common::host::prefixed;
use echo_common::label::{Label, LabelParts, Labels};
use echo_common::state::State;
use echo_proto::SessionStatus;
use echo_proto::wire::Refusal;

use super::Engine;
use crate::journal::Match;
use crate::model::wording;

/// More than anybody wants listed.
const MAX_LISTED: usize = 20;
/// Of the ended sessions with one label, only the latest so many are tried against a qualifier.
const MAX_QUALIFIED: usize = 1000;

const LIVE: bool = true;
const ENDED: bool = false;

impl Engine {
    /// The key of the one session that `name` means.
    pub(crate) fn session_named(&self, name: &str) -> Result<Result<String, Refusal>> {
        let mut ids = self.candidates(name)?;
        // Only now, so that no other machine can take a name away from this one.
        if ids.is_empty() && !name.is_empty() {
            for host in self.host_names() {
                ids = union(ids, self.candidates(&prefixed(Some(&host), name))?);
            }
        }
        let name = wording::quote(name);
        Ok(match ids.len() {
            1 => Ok(ids.remove(0)),
            0 => Err(Refusal::new(
                "no_such_session",
                format!("no session is called \"{name}\"; `echo-ctl status --all` lists them"),
            )),
            count => {
                let listed = self.stored_sessions(&ids[..count.min(MAX_LISTED)])?;
                Err(ambiguous(&name, &listed, count))
            }
        })
    }

    /// Every session, live or ended, that has `name` as its whole label, its project or the
    /// repository in its label. Empty if it is an id, which means one session whatever others are called.
    pub(crate) fn sessions_sharing(&self, name: &str) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        if self.with_id(name)?.is_empty() {
            for are_live in [LIVE, ENDED] {
                ids = union(ids, self.either([Match::Label, Match::Project], name, are_live)?);
                ids = union(ids, self.of_repository(name, are_live)?);
            }
        }
        Ok(ids)
    }

    /// The first of these ways that finds any. A whole name comes before the start of one, and among
    /// each, live sessions hide ended ones.
    fn candidates(&self, name: &str) -> Result<Vec<String>> {
        let ways: [&dyn Fn() -> Result<Vec<String>>; 8] = [
            &|| self.with_id(name),
            &|| self.live_with_label_or_project(name),
            &|| self.with_qualified_label(name, LIVE),
            &|| self.of_repository(name, LIVE),
            &|| self.either([Match::Label, Match::Project], name, ENDED),
            &|| self.with_qualified_label(name, ENDED),
            &|| self.either([Match::IdPrefix, Match::LabelPrefix], name, LIVE),
            &|| self.either([Match::IdPrefix, Match::LabelPrefix], name, ENDED),
        ];
        let mut found = ways.into_iter().filter(|_| !name.is_empty()).map(|way| way());
        found.find(|ids| !ids.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))
    }

    fn with_id(&self, id: &str) -> Result<Vec<String>> {
        Ok(union(
            self.either([Match::Id, Match::IdOfEvents], id, ENDED)?,
            self.matching(Match::Id, id, LIVE)?,
        ))
    }

    /// A label wins, since it is what the user sees. But a name that means one session as a project,
    /// and another as a label, is ambiguous: a script may rely on the first.
    fn live_with_label_or_project(&self, name: &str) -> Result<Vec<String>> {
        let labelled = self.matching(Match::Label, name, LIVE)?;
        let in_project = self.matching(Match::Project, name, LIVE)?;
        let label_wins = !labelled.is_empty() && in_project.len() != 1;
        let found = if label_wins { labelled } else { union(labelled, in_project) };
        // If the user must choose anyway, it is among the repository's worktrees too.
        Ok(if found.len() > 1 { union(found, self.of_repository(name, LIVE)?) } else { found })
    }

    fn of_repository(&self, name: &str, are_live: bool) -> Result<Vec<String>> {
        self.matching(Match::LabelPrefix, &format!("{name}@"), are_live)
    }

    fn with_qualified_label(&self, name: &str, are_live: bool) -> Result<Vec<String>> {
        let Some(Label { base, qualifier: Some(qualifier), .. }) = Label::qualified(name) else {
            return Ok(Vec::new());
        };
        let mut ids = self.matching(Match::Label, &base, are_live)?;
        ids.truncate(MAX_QUALIFIED);
        let sessions = self.stored_sessions(&ids)?.into_iter();
        let fitting = sessions.filter(|it| LabelParts::from(it).fits_qualifier(&qualifier));
        Ok(fitting.map(|session| session.key().into_owned()).collect())
    }

    fn either(&self, [one, other]: [Match; 2], name: &str, are_live: bool) -> Result<Vec<String>> {
        Ok(union(self.matching(one, name, are_live)?, self.matching(other, name, are_live)?))
    }

    fn matching(&self, way: Match, name: &str, are_live: bool) -> Result<Vec<String>> {
        self.feed.read_sessions(|table| table.matching(way, name, are_live))
    }
}

/// Keeps the order.
fn union(mut first: Vec<String>, mut second: Vec<String>) -> Vec<String> {
    let known = HashSet::<_>::from_iter(&first);
    second.retain(|id| !known.contains(id));
    first.append(&mut second);
    first
}

fn ambiguous(name: &str, listed: &[SessionStatus], count: usize) -> Refusal {
    let labels = Labels::among(listed);
    let mut message = format!("\"{name}\" could mean several sessions; give one's label or id:");
    for session in listed {
        let SessionStatus { cwd, branch, .. } = session;
        let state = State::of(session).word();
        let place = cwd.iter().map(|cwd| format!("in {cwd}"));
        let place = Vec::from_iter(place.chain(branch.iter().map(|it| format!("on {it}"))));
        let entry =
            format!("{}  {state}  {}  {}", labels.of(session), place.join(" "), session.key());
        // A line break in an agent's text must not pass for another candidate.
        message += &format!("\n  {}", entry.replace('\n', r"\n"));
    }
    if let more @ 1.. = count - listed.len() {
        message += &format!("\n  and {more} more");
    }
    Refusal::new("ambiguous_session", message)
}
