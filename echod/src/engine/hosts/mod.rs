//! What the engine knows of other machines. Their own daemons decide their sessions' states, so
//! nothing here passes through the tracker.

mod attention;
mod store;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use echo_common::Time;
use echo_common::host::link::SILENCE;
use echo_proto::wire::Refusal;
use echo_proto::{Event, HostStatus, SessionStatus};

pub(crate) use self::store::{Arrival, FarBatch};
use super::{Engine, no_such_block};
use crate::journal::{SessionTable, parse_json};
use crate::locked;
use crate::model::FarSession;

#[derive(Default)]
pub(super) struct Hosts {
    /// By name.
    links: BTreeMap<String, Link>,
    /// By host, and then by key. Ended ones are in the journal alone.
    live: HashMap<String, HashMap<String, FarSession>>,
}

struct Link {
    status: HostStatus,
    takes_answers: bool,
    /// The uptime until which its sessions are current. Unlike a timer, that runs on in a suspend.
    current_until: Duration,
}

impl Hosts {
    /// A row that cannot be read is passed over, since the host sends it again.
    pub(super) fn load_sessions(&mut self, table: SessionTable) -> Result<()> {
        self.live.clear();
        for key in table.live_ids(false)? {
            load(table, &key)?.into_iter().for_each(|session| self.put(session));
        }
        Ok(())
    }

    pub(super) fn statuses(&self) -> Vec<HostStatus> {
        self.links.values().map(|link| link.status.clone()).collect()
    }

    /// Each live session, or the one with this key, and the end of its own mute.
    pub(super) fn describe(&self, only: Option<&str>) -> Vec<(SessionStatus, Option<Time>)> {
        let mut described = Vec::new();
        for (host, sessions) in &self.live {
            let link = self.links.get(host).filter(|it| echo_platform::uptime() < it.current_until);
            for (_, session) in sessions.iter().filter(|(key, _)| only.is_none_or(|it| it == *key))
            {
                let mut status = session.to_status();
                status.stale = link.is_none();
                status.answerable.retain(|_| link.is_some_and(|link| link.takes_answers));
                described.push((status, session.attention.muted_until));
            }
        }
        described
    }

    fn get(&self, key: &str) -> Option<&FarSession> {
        self.live.get(key.split_once(':')?.0)?.get(key)
    }

    fn put(&mut self, session: FarSession) {
        let sessions =
            self.live.entry(session.status.host.clone().unwrap_or_default()).or_default();
        let key = session.status.key().into_owned();
        match session.is_live() {
            true => sessions.insert(key, session),
            false => sessions.remove(&key),
        };
    }

    /// Live or ended.
    pub(super) fn find(&self, table: SessionTable, key: &str) -> Result<Option<FarSession>> {
        self.get(key).map_or_else(|| load(table, key), |live| Ok(Some(live.clone())))
    }
}

/// `None` if it has no row, or one that cannot be read.
pub(super) fn load(table: SessionTable, key: &str) -> Result<Option<FarSession>> {
    let session = table.far_row(key)?.and_then(|row| parse_json::<FarSession>(&row).ok());
    Ok(session.filter(|session| session.status.key() == key))
}

impl Engine {
    /// Forgets the live sessions of every other host. Their events stay.
    pub(crate) fn set_hosts(&self, names: &[&str]) -> Result<()> {
        let mut state = locked(&self.state);
        let Hosts { links, live } = &mut state.hosts;
        links.retain(|name, _| names.contains(&name.as_str()));
        for &name in names {
            links.entry(name.into()).or_insert_with(|| Link::new(name));
        }
        let removed = Vec::from_iter(live.keys().filter(|it| !links.contains_key(*it)).cloned());
        drop(state);
        self.note_link_changed();
        removed.iter().try_for_each(|host| self.transact(|it| it.forget_host(host)))
    }

    pub(super) fn host_names(&self) -> Vec<String> {
        locked(&self.state).hosts.links.keys().cloned().collect()
    }

    pub(crate) fn failed_hosts(&self) -> Vec<String> {
        let hosts = locked(&self.state).hosts.statuses().into_iter();
        hosts.filter(|host| host.error.is_some()).map(|host| host.name).collect()
    }

    /// By key: about how much memory each of a host's live sessions takes.
    pub(crate) fn far_session_sizes(&self, host: &str) -> HashMap<String, usize> {
        let state = locked(&self.state);
        let sessions = state.hosts.live.get(host).into_iter().flatten();
        sessions.map(|(key, session)| (key.clone(), session.bytes)).collect()
    }

    pub(crate) fn note_host_instance(&self, host: &str, instance: Option<String>) {
        if let Some(link) = locked(&self.state).hosts.links.get_mut(host) {
            link.status.instance = instance;
        }
    }

    /// A host has sent something good. `is_caught_up` once that includes its sessions.
    pub(crate) fn note_host_heard(&self, host: &str, is_caught_up: bool, takes_answers: bool) {
        let mut state = locked(&self.state);
        let Some(link) = state.hosts.links.get_mut(host) else { return };
        let now = echo_platform::uptime();
        let has_changed = !link.status.connected || is_caught_up != (now < link.current_until);
        link.set_error(None);
        link.takes_answers = takes_answers;
        link.current_until = if is_caught_up { now + SILENCE } else { Duration::ZERO };
        drop(state);
        if has_changed {
            self.note_link_changed();
        }
    }

    pub(crate) fn note_host_lost(&self, host: &str, why: String) {
        if let Some(link) = locked(&self.state).hosts.links.get_mut(host) {
            link.current_until = Duration::ZERO;
            link.set_error(Some(why));
        }
        self.note_link_changed();
    }

    /// Nothing is known of its new link yet.
    pub(crate) fn note_host_restarted(&self, host: &str) {
        locked(&self.state).hosts.links.insert(host.into(), Link::new(host));
    }

    fn note_link_changed(&self) {
        self.alerts_outdated.notify_one();
        self.changed.send_replace(());
    }

    /// An open block of another machine, and whether it can be decided. `None` for this machine's.
    pub(crate) fn far_block(&self, id: &str) -> Option<Result<(Event, bool), Refusal>> {
        let (host, _) = id.split_once(':')?;
        let state = locked(&self.state);
        let mut sessions = state.hosts.live.get(host).into_iter().flat_map(HashMap::values);
        let found = sessions.find_map(|FarSession { status, .. }| {
            let block = status.blocks.iter().find(|it| it.block_id.as_deref() == Some(id))?;
            let link = state.hosts.links.get(host).filter(|it| it.status.connected);
            let is_answerable = status.answerable.iter().any(|it| it == id);
            Some((block.clone(), is_answerable && link.is_some_and(|it| it.takes_answers)))
        });
        Some(found.ok_or_else(|| no_such_block(id)))
    }

    /// Live or ended. `None` for a session of this machine.
    pub(crate) fn far_session(&self, key: &str) -> Result<Option<FarSession>> {
        let state = locked(&self.state);
        state.hosts.find(state.journal.sessions(), key)
    }
}

impl Link {
    fn new(name: &str) -> Self {
        let mut status = HostStatus::default();
        status.name = name.into();
        status.since = Time::now().unix();
        Self { status, takes_answers: false, current_until: Duration::ZERO }
    }

    fn set_error(&mut self, error: Option<String>) {
        if self.status.connected != error.is_none() {
            self.status.since = Time::now().unix();
        }
        self.status.connected = error.is_none();
        self.status.error = error;
    }
}
