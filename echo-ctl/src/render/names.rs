//! What to call a session: its project, with the start of its id where that is not enough.

use std::collections::{BTreeSet, HashMap};

use echo_proto::SessionStatus;

use super::{Line, style};

/// Enough of an id to work as a selector, even among thousands of ended sessions.
const SHORT_ID_CHARS: usize = 8;

/// The session ids of each project.
#[derive(Debug, Default)]
pub(crate) struct Names(HashMap<String, BTreeSet<String>>);

impl Names {
    pub(crate) fn among<'a>(sessions: impl IntoIterator<Item = &'a SessionStatus>) -> Self {
        let mut names = Self::default();
        for session in sessions {
            names.add(session.project.as_deref(), &session.session_id);
        }
        names
    }

    pub(crate) fn add(&mut self, project: Option<&str>, id: &str) {
        self.0.entry(project.unwrap_or_default().to_owned()).or_default().insert(id.to_owned());
    }

    pub(crate) fn remove(&mut self, id: &str) {
        self.0.retain(|_, ids| {
            ids.remove(id);
            !ids.is_empty()
        });
    }

    pub(crate) fn of(&self, session: &SessionStatus, width: usize) -> Line {
        self.name(session.project.as_deref(), &session.session_id, width)
    }

    pub(crate) fn name(&self, project: Option<&str>, id: &str, width: usize) -> Line {
        let project = project.unwrap_or_default();
        let namesakes = self.0.get(project).into_iter().flatten().filter(|other| *other != id);
        let shared = namesakes.map(|other| common_chars(id, other)).max();
        let length = SHORT_ID_CHARS.max(shared.map_or(0, |shared| shared + 1));
        let short_id: String = id.chars().take(length).collect();
        if project.is_empty() {
            return Line::new(style::NAME, short_id).cut_middle(width);
        }
        let suffix = shared.map(|_| Line::new(style::FAINT, format!(" {short_id}")));
        let suffix = suffix.unwrap_or_default().cut_middle(width - width / 3);
        Line::new(style::NAME, project).cut_middle(width - suffix.width()).append(suffix)
    }
}

fn common_chars(one: &str, other: &str) -> usize {
    one.chars().zip(other.chars()).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_shows_only_while_it_is_needed_and_is_long_enough_to_differ() {
        let mut names = Names::default();
        let name = |names: &Names| names.name(Some("api"), "session-0001-a", 40).to_string();
        names.add(Some("api"), "session-0001-a");
        assert_eq!(name(&names), "api");
        names.add(Some("api"), "session-0002-b");
        assert_eq!(name(&names), "api session-0001");
        names.remove("session-0002-b");
        assert_eq!(name(&names), "api");
    }
}
