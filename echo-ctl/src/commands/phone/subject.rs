//! What could be on the phone now: open blocks, news, and hosts that are lost.
//!
//! Blocks are taken from the present state rather than from events, so one that has ended is never
//! pushed and one that is open is never missed, whatever was read before.

use std::collections::{BTreeMap, HashMap};

use echo_common::config::Occasion;
use echo_common::label::Labels;
use echo_common::phone::Settings;
use echo_common::state::is_cut_off;
use echo_common::{Time, closing_question};
use echo_proto::{Event, HostStatus, SessionState, SessionStatus, Source, Status};

use super::digest;
use super::news::{Item, News};

/// By sequence id.
pub(super) type Subjects = BTreeMap<String, Subject>;

#[derive(Debug, Clone)]
pub(super) struct Subject {
    pub(super) about: About,
    pub(super) label: String,
    /// Changes when what the phone has of it is outdated.
    pub(super) version: String,
    pub(super) since: Time,
    /// It is not to be pushed now, but stays on the phone if it is there.
    pub(super) is_held: bool,
}

#[derive(Debug, Clone)]
pub(super) enum About {
    /// It is answerable if the phone could resolve it.
    Block {
        block: Box<Event>,
        is_answerable: bool,
        /// Changes when the daemon, or its link to the block's host, is a new one.
        route: String,
    },
    Finished {
        message: String,
        is_quiet: bool,
    },
    Error(String),
    LostHost,
}

/// `earlier` are the subjects as they last were.
pub(super) fn all(
    status: &Status,
    news: &News,
    earlier: &Subjects,
    settings: &Settings,
    now: Time,
) -> Subjects {
    let labels = Labels::among(&status.sessions);
    let live = HashMap::<_, _>::from_iter(status.sessions.iter().map(|it| (it.key(), it)));
    // Several machines may share a topic.
    let id = |kind, name: &str| {
        digest([status.daemon.journal.as_deref().unwrap_or_default(), kind, name])
    };
    let mut subjects = Subjects::new();
    for session in &status.sessions {
        for block in &session.blocks {
            let id = id("block", block.block_id.as_deref().unwrap_or_default());
            let mut subject = of_block(block, session, status, &labels, settings);
            let first_seen = earlier.get(&id).map_or(now, |it| it.since.min(now));
            // A protocol agent's clock may be wrong, and ours may have been set back.
            subject.since = match block.source {
                Source::Protocol => first_seen,
                _ => subject.since.min(first_seen),
            };
            subjects.insert(id, subject);
        }
    }
    for (key, item) in &news.items {
        let mut subject = of_news(item, live.get(&**key).copied(), &labels);
        // The status may not yet have the session as the event left it.
        subject.is_held |= status.daemon.head < Some(item.event.seq);
        subjects.insert(id("news", key), subject);
    }
    for host in status.hosts.iter().filter(|_| settings.on.contains(&Occasion::Error)) {
        subjects.extend(of_host(host, status).map(|subject| (id("host", &host.name), subject)));
    }
    subjects
}

fn of_block(
    block: &Event,
    session: &SessionStatus,
    status: &Status,
    labels: &Labels,
    settings: &Settings,
) -> Subject {
    let is_answerable = block.block_id.as_ref().is_some_and(|id| session.answerable.contains(id));
    let is_wanted = settings.on.contains(&Occasion::of_block(block.block_reason));
    let request = [&block.detail, &block.message].map(|text| text.as_deref().unwrap_or_default());
    let host = status.hosts.iter().find(|it| Some(&it.name) == session.host.as_ref());
    Subject {
        about: About::Block {
            block: block.clone().into(),
            is_answerable: is_answerable && settings.answers,
            route: format!(
                "{} {}",
                status.daemon.pid.unwrap_or(0),
                host.map_or(0.0, |it| it.since)
            ),
        },
        label: labels.of(session).to_string(),
        version: digest(request.into_iter().chain([&*block.summary])),
        since: Time::from_unix(block.timestamp),
        // A stale block may have ended.
        is_held: !is_wanted || session.muted_until.is_some() || session.stale,
    }
}

fn of_news(item: &Item, session: Option<&SessionStatus>, labels: &Labels) -> Subject {
    let Item { event, at, is_error, is_short } = item;
    // Not every agent repeats its last message when it stops.
    let last_message = session.filter(|_| !is_error).and_then(|it| it.last_message.as_ref());
    let message = last_message.or(event.message.as_ref()).unwrap_or(&event.summary).clone();
    let asks = closing_question(&message).is_some();
    // A question does not wait for the subagents to finish.
    let is_done =
        |it: &SessionStatus| it.unseen && (it.state == SessionState::Idle || it.stopped && asks);
    // Some agents only ever end by exiting, so its user may well have quit it.
    let has_exited = session.is_none() && event.source != Source::Protocol && !event.automated;
    let is_retrying =
        |it: &SessionStatus| event.retriable == Some(true) && it.state == SessionState::Working;
    Subject {
        about: match is_error {
            true => About::Error(message),
            false => About::Finished { message, is_quiet: has_exited || *is_short && !asks },
        },
        label: session.map_or_else(|| labels.of(event), |it| labels.of(it)).to_string(),
        version: event.seq.to_string(),
        since: *at,
        is_held: session
            .is_some_and(|it| if *is_error { is_retrying(it) } else { it.stale || !is_done(it) }),
    }
}

/// Its agents may be waiting, and nothing else would tell.
fn of_host(host: &HostStatus, status: &Status) -> Option<Subject> {
    let at_work = Vec::from_iter(status.sessions.iter().filter(|it| is_cut_off(it, host)));
    (!host.connected && !at_work.is_empty()).then(|| Subject {
        about: About::LostHost,
        label: host.name.clone(),
        version: String::new(),
        since: Time::from_unix(host.since),
        is_held: host.error.is_none() || at_work.iter().all(|it| it.muted_until.is_some()),
    })
}
