//! One alert when a host goes out of reach in the middle of its agents' work.

use std::collections::BTreeSet;

use echo_common::Time;
use echo_common::state::{SHORTEST_OUTAGE, is_cut_off};
use echo_proto::{Event, EventType, HostStatus, SessionStatus, Source};

use crate::alerts::notification::{Action, Notification};
use crate::alerts::subject::Subject;
use crate::model::{digest, wording};

#[derive(Default)]
pub(in crate::alerts) struct LostHosts {
    /// The names of those whose present outage has had its alert. They are stored.
    reported: BTreeSet<String>,
    due: Option<Time>,
}

impl LostHosts {
    pub(in crate::alerts) fn new(reported: BTreeSet<String>) -> Self {
        Self { reported, due: None }
    }

    pub(in crate::alerts) fn reported(&self) -> &BTreeSet<String> {
        &self.reported
    }

    /// When to plan again if nothing happens.
    pub(in crate::alerts) fn next_due(&self) -> Option<Time> {
        self.due
    }

    pub(in crate::alerts) fn plan(
        &mut self,
        hosts: &[HostStatus],
        sessions: &[SessionStatus],
        now: Time,
    ) -> Vec<Notification> {
        self.reported
            .retain(|host| sessions.iter().any(|it| it.stale && it.host.as_ref() == Some(host)));
        self.due = None;
        let mut notifications = Vec::new();
        for host in
            hosts.iter().filter(|host| !self.reported.contains(&host.name)).collect::<Vec<_>>()
        {
            let at_work = sessions.iter().filter(|session| is_cut_off(session, host));
            let count = at_work.filter(|session| session.muted_until.is_none()).count();
            let Some(why) = host.error.as_ref().filter(|_| count > 0) else { continue };
            let since = Time::from_unix(host.since);
            // The clock may have been set back.
            if (since..since + SHORTEST_OUTAGE).contains(&now) {
                self.due = self.due.into_iter().chain([since + SHORTEST_OUTAGE]).min();
            } else {
                self.reported.insert(host.name.clone());
                notifications.push(alert(host, why, count));
            }
        }
        notifications
    }
}

fn alert(host: &HostStatus, why: &str, sessions: usize) -> Notification {
    let whose = if sessions == 1 { "1 agent".into() } else { format!("{sessions} agents") };
    let mut event = Event::default();
    event.host = Some(host.name.clone());
    event.kind = EventType::AgentError;
    event.timestamp = host.since;
    event.agent = "echo".into();
    event.source = Source::Daemon;
    event.summary = wording::introduce(&format!("Cannot be reached, with {whose} at work"), why);
    event.message = Some(why.into());
    event.error_code = Some("host_unreachable".into());
    // It has no `seq` to go by. This is larger than any, and exact in every reader of JSON.
    let id = 1 << 52 | digest::of([host.name.as_bytes(), &host.since.to_be_bytes()]) >> 12;
    let subject = Subject { label: host.name.clone(), ..Subject::new(event) };
    Notification::about(Action::Raise, id, vec![subject])
}
