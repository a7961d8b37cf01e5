//! What a reply does. Only a token that is known, unused and in time decides anything.

use std::time::Duration;

use echo_common::supervised::Report;
use echo_proto::{Decision, Error, Event, EventType, Filter, Via};

use super::digest;
use super::relay::Relay;
use super::replies::{MAX_AGE, Reply};
use super::request::{Request, has_ended};
use super::state::{Button, Choice, Outcome, Push};
use crate::decision::UserDecision;
use crate::supervised;

/// The server can send a reply twice, but only among the latest.
const KEPT_IDS: usize = 64;
const TOKEN_CHARS: usize = 32;

/// Why a tap on a known button decided nothing.
enum Refusal {
    Ended,
    Old,
    Other(String),
}

impl Relay {
    pub(super) fn handle(&mut self, Reply { id, token, age }: Reply) {
        if let Some(id) = id {
            let ids = &mut self.state.replies;
            if ids.contains(&id) {
                return;
            }
            ids.push_back(id);
            ids.drain(..ids.len().saturating_sub(KEPT_IDS));
        }
        if let Err(cause) = self.tap(token.trim(), age) {
            // First, so that a restart does not count it again.
            self.save();
            supervised::report(&Report::RejectedReply(cause.into()));
        }
    }

    /// The error is for the log.
    fn tap(&mut self, token: &str, age: Duration) -> Result<(), &'static str> {
        if token.len() != TOKEN_CHARS {
            return Err("it is not a token");
        }
        let token_digest = digest([token]);
        let found = self.state.pushes.iter().find_map(|(id, push)| {
            let index = push.buttons.iter().position(|it| it.token_digest == token_digest)?;
            Some((id.clone(), push.clone(), index))
        });
        let (id, mut push, index) = found.ok_or("its token is not known")?;
        let button = push.buttons[index].clone();
        if button.is_used {
            return Err("its token has been used, or another for the same request");
        }

        let decided = match (push.has_ended, age > MAX_AGE) {
            (true, _) => Err(Refusal::Ended),
            (false, true) => Err(Refusal::Old),
            (false, false) => self.decide(&push.block_id, &button),
        };
        let decided = decided
            .or_else(|refusal| self.earlier_decision(&push, &button, &refusal).ok_or(refusal));
        push.buttons[index].is_used = true;
        push.has_ended = matches!(decided, Ok(_) | Err(Refusal::Ended));
        push.buttons.iter_mut().for_each(|button| button.is_used |= push.has_ended);
        push.outcome = Some(outcome(&decided));
        // Whatever that message was, the outcome takes its place.
        self.state.in_doubt.take_if(|doubt| doubt.sequence_id == id);
        self.state.pushes.insert(id, push);
        match decided {
            Err(Refusal::Ended | Refusal::Old) => Err("it came too late"),
            _ => Ok(()),
        }
    }

    /// Returns the block's end.
    fn decide(&self, block_id: &str, button: &Button) -> Result<Event, Refusal> {
        let decision = match button.choice {
            Choice::Approve => UserDecision::Approve,
            Choice::Deny => UserDecision::Deny(None),
            // The zero keeps it from being another option's label.
            Choice::Option(number) => UserDecision::Answer(vec![format!("0{number}.")]),
        };
        // A block is one request, but what it would do can change: a file may have appeared.
        if button.choice != Choice::Deny {
            let request = Request::fetch(&self.client, block_id)?;
            if request.digest_if_whole().as_ref() != Some(&button.shown_digest) {
                return Err(Refusal::Other("the request no longer reads as it was shown".into()));
            }
        }
        let mut verdict = decision.on(block_id, Via::Phone);
        verdict.strict = true;
        Ok(self.client.decide(verdict)?.unblocked)
    }

    /// After a crash or a lost answer, a tap may find its block ended by that very choice.
    fn earlier_decision(&self, push: &Push, button: &Button, refusal: &Refusal) -> Option<Event> {
        let Refusal::Ended = refusal else { return None };
        let filter = Filter::new().types([EventType::AgentUnblocked]).after(push.seq).no_follow();
        let mut endings = self.client.subscribe(filter).ok()?.map_while(Result::ok);
        let ending = endings.find(|it| it.block_id.as_ref() == Some(&push.block_id))?;
        // A host is not told where here a decision was made.
        let is_same = matches!(
            (button.choice, ending.decision),
            (Choice::Approve, Some(Decision::Approve)) | (Choice::Deny, Some(Decision::Deny))
        );
        (ending.via == Some(Via::Phone) || ending.via == Some(Via::Host) && is_same)
            .then_some(ending)
    }
}

fn outcome(decided: &Result<Event, Refusal>) -> Outcome {
    let why = match decided {
        Ok(ending) => {
            return Outcome::Decided(match ending.decision {
                Some(Decision::Approve) => "Approved.".into(),
                Some(Decision::Deny) => "Denied.".into(),
                _ => format!("Answered: {}", ending.answers.join(", ")),
            });
        }
        Err(Refusal::Ended) => "the request had already ended",
        Err(Refusal::Old) => "it took too long to reach Echo",
        Err(Refusal::Other(why)) => why,
    };
    Outcome::Refused(format!("Your tap failed: {why}."))
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        if has_ended(&error) { Self::Ended } else { Self::Other(error.to_string()) }
    }
}
