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
const CHANGED: &str = "the request no longer reads as it was shown";

/// Why a tap on a known button decided nothing.
enum Refusal {
    Ended,
    Old,
    Other(String),
}

impl Relay {
    /// Fails if the daemon has gone before it told what became of a tap. The next run reads that again.
    pub(super) fn handle(&mut self, Reply { id, token, age }: Reply) -> Result<(), Error> {
        if let Some(id) = id {
            let ids = &mut self.state.replies;
            if ids.contains(&id) {
                return Ok(());
            }
            ids.push_back(id);
            ids.drain(..ids.len().saturating_sub(KEPT_IDS));
        }
        let rejection = match self.button_of(token.trim()) {
            Ok((id, index)) => self.tap(id, index, age)?,
            Err(cause) => Some(cause),
        };
        if let Some(cause) = rejection {
            // First, so that a restart does not count it again.
            self.save();
            supervised::report(&Report::RejectedReply(cause.into()));
        }
        Ok(())
    }

    /// Its push's sequence id, and its place among that push's buttons. The error is for the log.
    fn button_of(&self, token: &str) -> Result<(String, usize), &'static str> {
        if token.len() != TOKEN_CHARS {
            return Err("it is not a token");
        }
        let token_digest = digest([token]);
        let found = self.state.pushes.iter().find_map(|(id, push)| {
            let index = push.buttons.iter().position(|it| it.token_digest == token_digest)?;
            Some((id, index, push.buttons[index].is_used))
        });
        match found.ok_or("its token is not known")? {
            (_, _, true) => Err("its token has been used, or another for the same request"),
            (id, index, false) => Ok((id.clone(), index)),
        }
    }

    /// Returns why it is rejected, if it is.
    fn tap(
        &mut self,
        id: String,
        index: usize,
        age: Duration,
    ) -> Result<Option<&'static str>, Error> {
        let mut push = self.state.pushes[&id].clone();
        let button = &push.buttons[index];
        let decided = match (push.has_ended, age > MAX_AGE) {
            (true, _) => Err(Refusal::Ended),
            (false, true) => Err(Refusal::Old),
            (false, false) => match self.decide(&push.block_id, button) {
                Ok(ending) => ending.ok_or_else(|| Refusal::Other(CHANGED.into())),
                // It may have taken the decision first.
                Err(error @ (Error::NotRunning(_) | Error::Disconnected)) => return Err(error),
                Err(error) if has_ended(&error) => Err(Refusal::Ended),
                Err(error) => Err(Refusal::Other(error.to_string())),
            },
        };
        let decided = match decided {
            Err(Refusal::Ended) => self.earlier_decision(&push, button)?.ok_or(Refusal::Ended),
            decided => decided,
        };
        push.buttons[index].is_used = true;
        push.has_ended = matches!(decided, Ok(_) | Err(Refusal::Ended));
        push.buttons.iter_mut().for_each(|button| button.is_used |= push.has_ended);
        push.outcome = Some(outcome(&decided));
        // Whatever that message was, the outcome takes its place.
        self.state.in_doubt.take_if(|doubt| doubt.sequence_id == id);
        self.state.pushes.insert(id, push);
        Ok(matches!(decided, Err(Refusal::Ended | Refusal::Old)).then_some("it came too late"))
    }

    /// Returns the block's end, or `None` if its request has changed.
    fn decide(&self, block_id: &str, button: &Button) -> Result<Option<Event>, Error> {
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
                return Ok(None);
            }
        }
        let mut verdict = decision.on(block_id, Via::Phone);
        verdict.strict = true;
        Ok(Some(self.client.decide(verdict)?.unblocked))
    }

    /// After a crash or a lost answer, a tap may find its block ended by that very choice.
    fn earlier_decision(&self, push: &Push, button: &Button) -> Result<Option<Event>, Error> {
        let filter = Filter::new().types([EventType::AgentUnblocked]).after(push.seq).no_follow();
        let Some(ending) = ending_of(&push.block_id, self.client.subscribe(filter)?)? else {
            return Ok(None);
        };
        // A host is not told where here a decision was made.
        let is_same = matches!(
            (button.choice, ending.decision),
            (Choice::Approve, Some(Decision::Approve)) | (Choice::Deny, Some(Decision::Deny))
        );
        let is_ours = ending.via == Some(Via::Phone) || ending.via == Some(Via::Host) && is_same;
        Ok(is_ours.then_some(ending))
    }
}

/// A search that was cut short must not pass for one that found nothing.
fn ending_of(
    block_id: &str,
    mut endings: impl Iterator<Item = Result<Event, Error>>,
) -> Result<Option<Event>, Error> {
    let ends_search = |found: &Result<Event, Error>| match found {
        Ok(event) => event.block_id.as_deref() == Some(block_id),
        // One that cannot be read would stop every later run at the same place.
        Err(Error::Io(_)) => false,
        Err(_) => true,
    };
    endings.find(ends_search).transpose()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_for_a_block_s_end_fails_with_the_daemon_but_not_with_one_event() {
        let ending = |id: &str| {
            let mut event = Event::default();
            event.block_id = Some(id.into());
            Ok(event)
        };
        let search = |middle| ending_of("b", [ending("a"), middle, ending("b")].into_iter());
        assert!(matches!(search(Err(Error::Disconnected)), Err(Error::Disconnected)));
        let found = search(Err(Error::Io(std::io::Error::other("not JSON"))));
        assert_eq!(found.unwrap(), ending("b").ok());
        assert_eq!(ending_of("b", [ending("a")].into_iter()).unwrap(), None);
    }
}
