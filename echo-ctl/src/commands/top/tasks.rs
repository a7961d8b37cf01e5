//! The work that the dashboard asks for. Each task runs on a thread of its own.

use echo_common::Time;
use echo_proto::wire::Verdict;
use echo_proto::{Client, Event, EventType, Filter, SessionStatus};

use super::app::Input;
use crate::commands::{jump, mute, send};
use crate::queries;
use crate::render::{Line, block, style};

const RECENT_EVENTS: u64 = 40;
/// A call's start and a message's pieces would only repeat what follows them, and `usage` shows
/// in the session's totals.
const RECENT_TYPES: [EventType; 14] = {
    use EventType::*;
    [
        SessionStart,
        PromptSubmitted,
        ToolExecuted,
        AgentBlocked,
        BlockUpdated,
        AgentUnblocked,
        AgentMessage,
        AgentStopped,
        AgentError,
        SubagentStart,
        SubagentStop,
        ContextCompacted,
        SessionEnd,
        Gap,
    ]
};

#[derive(Debug, PartialEq)]
pub(super) enum Task {
    /// `diff` is what an approval was shown. If the file has changed since, nothing is sent.
    Decide {
        verdict: Verdict,
        diff: Option<String>,
    },
    Jump {
        session: Box<SessionStatus>,
        label: String,
    },
    Reply {
        session_key: String,
        text: String,
    },
    /// With no time, it unmutes.
    Mute {
        session_key: String,
        until: Option<Time>,
    },
    /// `head` is that of the status on the screen.
    MarkSeen {
        session_key: String,
        head: Option<u64>,
    },
    /// The recap too, if its turn is over.
    FetchRecent {
        session_key: String,
        with_recap: bool,
    },
    FetchReview(String),
}

impl Task {
    pub(super) fn perform(self, client: &Client) -> Option<Input> {
        let outcome = match self {
            Self::Decide { verdict, diff } => {
                match diff.as_ref().map(|_| client.review(&verdict.block_id)) {
                    Some(Ok(review)) if review.block.detail != diff => {
                        return Some(Input::Outdated(review.into()));
                    }
                    Some(Err(error)) => return Some(Input::Notice(failure(&error.into()))),
                    _ => {}
                }
                let report = |decided| {
                    let headline = block::headline(&decided, &queries::labels(client));
                    Line::join(block::effects(&decided).into_iter().chain([headline]), " ")
                };
                client.decide(verdict).map(report).map_err(Into::into)
            }
            Self::Jump { session, label } => {
                jump::go_to(client, &session, &label, None).map(|(report, _)| Line::plain(report))
            }
            Self::Reply { session_key, text } => {
                let prompt = send::Prompt::new(&text);
                match prompt.and_then(|prompt| send::send(client, &session_key, &prompt, false)) {
                    Ok(sent) => Ok(Line::plain(sent.describe())),
                    Err(error) => {
                        return Some(Input::NotSent { session_key, text, why: failure(&error) });
                    }
                }
            }
            Self::Mute { session_key, until } => {
                mute::set(client, Some(session_key), until).map(Line::plain)
            }
            Self::MarkSeen { session_key, head } => {
                Err(queries::mark_seen(client, &session_key, head).err()?.into())
            }
            Self::FetchReview(id) => {
                return Some(Input::Review(client.review(&id).ok().map(Box::new)));
            }
            Self::FetchRecent { session_key, with_recap } => {
                let recap =
                    with_recap.then(|| queries::recap(client, Some(session_key.clone()), None));
                let recap = recap.and_then(|recap| recap.ok()?.sessions.pop()).map(Box::new);
                let events = recent(client, session_key).unwrap_or_default();
                return Some(Input::Recent { events, recap });
            }
        };
        Some(outcome.map_or_else(|error| Input::Notice(failure(&error)), Input::Done))
    }
}

fn failure(error: &anyhow::Error) -> Line {
    Line::new(style::BAD, format_args!("{error:#}"))
}

fn recent(client: &Client, session_key: String) -> Result<Vec<Event>, echo_proto::Error> {
    let mut filter = Filter::new().session(session_key).types(RECENT_TYPES).no_follow();
    filter.last = Some(RECENT_EVENTS);
    client.subscribe(filter)?.collect()
}
