//! Takes one step of the plan, so that the phone gets its message once.
//!
//! A step is recorded as taken before its request is sent, and stays in doubt until the server has
//! answered. After a crash or a lost answer, the topic itself tells whether it arrived.

use std::iter;
use std::time::Duration;

use anyhow::Result;
use echo_common::{Time, both_ends};
use echo_proto::{Error, Event};
use ureq::http::StatusCode;

use super::failure::{Failure, FailureKind};
use super::message::{Header, Message, Priority, fingerprint, shown};
use super::ntfy::{Ntfy, StrangersMay};
use super::plan::{Due, Step};
use super::relay::{Part, Relay};
use super::request::{Offer, Request};
use super::state::{InDoubt, Outcome, Push};
use super::subject::{About, Subject};
use crate::render::units::duration;

/// Of a block's earlier messages, the last eight or so keep working.
const MAX_KEPT_BUTTONS: usize = 24;
/// A server that takes less than this is not worth shortening a message for.
const MIN_CAPACITY: usize = 500;
/// For the server's whole seconds, and for the time that a message took to reach it.
const LOOK_BACK: Duration = Duration::from_mins(1);

const NO_SAFE_BUTTONS: &str = "there are no buttons, since they would show token_file's token to \
    everyone; deny everyone reading the topic, or let everyone write to TOPIC-replies";

pub(super) enum Progress {
    Done,
    /// Nothing has reached the phone, and nothing stands in the way of the next try.
    TryAgain,
}

impl Relay {
    /// A [`Failure`] of the server is worth another try. Any other error is not.
    pub(super) fn take(&mut self, Due { step, sequence_id: id, .. }: Due) -> Result<Progress> {
        let mut push = self.state.pushes.get(&id).cloned().unwrap_or_default();
        let message = match (step, self.subjects.get(&id).cloned()) {
            (Step::ShowOutcome, _) => self.outcome_message(&id, &mut push),
            (_, None) => return Ok(self.withdraw(&id)?),
            (_, Some(subject)) => match self.message(&id, &subject, step, &mut push) {
                // The status will say so in a moment.
                Err(error) if error.downcast_ref().is_some_and(has_ended) => {
                    self.drop_block(&push.block_id);
                    return Ok(Progress::TryAgain);
                }
                message => message?,
            },
        };
        Ok(self.publish(&message, push)?)
    }

    /// Finds out whether the message in doubt arrived.
    pub(super) fn settle_doubt(&mut self, doubt: &InDoubt) -> Result<Progress, Failure> {
        let age = Time::now().since(doubt.sent_at) + LOOK_BACK;
        let latest = match self.ntfy.latest(&doubt.sequence_id, age) {
            // A token may be good for writing alone. A second message only replaces the first.
            Err(Failure { kind: FailureKind::Refused(_), .. }) => None,
            latest => latest?,
        };
        if latest.as_ref() != Some(&doubt.fingerprint) {
            self.state.roll_back();
            return Ok(Progress::TryAgain);
        }
        self.state.in_doubt = None;
        Ok(Progress::Done)
    }

    fn publish(&mut self, message: &Message, push: Push) -> Result<Progress, Failure> {
        let outcome = self.once(&message.sequence_id, message.fingerprint(), Some(push), |ntfy| {
            ntfy.publish(message)
        });
        let is_too_large =
            outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::TooLarge);
        if is_too_large && message.size() > MIN_CAPACITY {
            self.capacity = MIN_CAPACITY.max(message.size() / 2);
            return Ok(Progress::TryAgain);
        }
        self.capacity = self.ntfy.capacity();
        outcome.map(|()| Progress::Done)
    }

    fn withdraw(&mut self, id: &str) -> Result<Progress, Failure> {
        // Its buttons stay known, so that a late tap gets an answer.
        let push = self.state.pushes.get(id).filter(|push| !push.buttons.is_empty());
        let ended = push.map(|push| Push { has_ended: true, ..push.clone() });
        let outcome =
            self.once(id, fingerprint("", iter::empty()), ended.clone(), |ntfy| ntfy.withdraw(id));
        // An old server cannot, however often it is asked.
        if let Err(Failure { kind: FailureKind::Refused(StatusCode::NOT_FOUND), .. }) = outcome {
            self.state.set(id, ended);
        }
        outcome.map(|()| Progress::Done)
    }

    /// Makes a request, after which the phone has what `after` records.
    fn once(
        &mut self,
        id: &str,
        fingerprint: String,
        after: Option<Push>,
        request: impl FnOnce(&Ntfy) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let before = self.state.set(id, after);
        self.state.in_doubt =
            Some(InDoubt { sequence_id: id.into(), fingerprint, sent_at: Time::now(), before });
        self.save();
        let outcome = request(&self.ntfy);
        match &outcome {
            Ok(()) => self.state.in_doubt = None,
            Err(Failure { kind: FailureKind::NoAnswer, .. }) => {}
            Err(_) => self.state.roll_back(),
        }
        outcome
    }

    /// Also brings `push` up to date with it.
    fn message(
        &mut self,
        id: &str,
        subject: &Subject,
        step: Step,
        push: &mut Push,
    ) -> Result<Message> {
        let now = Time::now();
        push.version.clone_from(&subject.version);
        push.label.clone_from(&subject.label);
        if !self.state.pushes.contains_key(id) {
            push.first_at = now;
        }
        if step != Step::Redraw {
            push.reminded_at = now;
        }
        let (words, priority, text) = match &subject.about {
            About::Block { block, is_answerable } => {
                push.was_answerable = *is_answerable;
                return self.block_message(id, block, now.since(subject.since), step, push);
            }
            About::Finished { message, is_short: true } => {
                ("has finished", Priority::SILENT, both_ends(message))
            }
            About::Finished { message, .. } => {
                ("has finished", Priority::NORMAL, both_ends(message))
            }
            About::Error(message) => ("has failed", Priority::HIGH, both_ends(message)),
            About::LostHost => (
                "cannot be reached",
                Priority::HIGH,
                "Its agents were at work, and may be waiting.".into(),
            ),
        };
        let mut message = Message::new(id, Header::about(&subject.label, words), priority);
        message.add(&shown(&text), self.capacity);
        Ok(message)
    }

    fn block_message(
        &mut self,
        id: &str,
        block: &Event,
        waited: Duration,
        step: Step,
        push: &mut Push,
    ) -> Result<Message> {
        push.block_id = block.block_id.clone().unwrap_or_default();
        push.summary.clone_from(&block.summary);
        let request = match Request::fetch(&self.client, &push.block_id) {
            Err(error) if has_ended(&error) => return Err(error.into()),
            // Whatever is wrong with it, the user must hear that it waits.
            fetched => fetched.unwrap_or_else(|_| Request::of_summary(block, push.was_answerable)),
        };
        // Just after a start, a review waits for the hook to reconnect, and a status does not.
        push.was_answerable |= self.settings.answers && request.is_answerable();

        let still = push.reminded_at > push.first_at;
        let title =
            Header::about(&push.label, if still { "is still waiting" } else { "is waiting" });
        let priority = if step == Step::Redraw { Priority::SILENT } else { Priority::HIGH };
        let mut message = Message::new(id, title, priority);
        let lead = match push.outcome.take() {
            Some(Outcome::Refused(why) | Outcome::Decided(why)) => shown(&why),
            None if step == Step::Remind => format!("Waiting for {}.", duration(waited)),
            None => String::new(),
        };
        message.add(&lead, self.capacity / 3);
        let offer = self.offer(request.is_answerable())?;
        push.buttons.extend(request.fill(&mut message, &offer, self.capacity)?);
        push.buttons.drain(..push.buttons.len().saturating_sub(MAX_KEPT_BUTTONS));
        Ok(message)
    }

    fn outcome_message(&self, id: &str, push: &mut Push) -> Message {
        push.has_ended = true;
        let (words, priority, text) = match push.outcome.take() {
            Some(Outcome::Refused(why)) => ("is no longer waiting", Priority::NORMAL, why),
            Some(Outcome::Decided(what)) => ("has your answer", Priority::SILENT, what),
            None => ("is no longer waiting", Priority::SILENT, String::new()),
        };
        let mut message = Message::new(id, Header::about(&push.label, words), priority);
        message.add(&shown(&format!("{text}\n{}", push.summary)), self.capacity);
        message
    }

    /// The phone sends a button's request as it stands, without the user's own login. So a button
    /// carries our token, but only if it needs one and strangers cannot read it.
    fn offer(&mut self, is_answerable: bool) -> Result<Offer, Failure> {
        match (self.settings.answers, is_answerable) {
            (false, _) => return Ok(Offer::Nothing),
            (true, false) => return Ok(Offer::TerminalOnly),
            (true, true) => {}
        }
        let token = self.ntfy.authorization()?;
        let strangers = token.as_ref().map(|_| self.ntfy.ask_about_strangers()).transpose()?;
        let is_unsafe = strangers == Some(StrangersMay::OnlyRead);
        self.set_trouble(Part::Buttons, is_unsafe.then(|| NO_SAFE_BUTTONS.into()));
        if is_unsafe {
            return Ok(Offer::TerminalOnly);
        }
        let authorization = token.filter(|_| strangers == Some(StrangersMay::DoNeither));
        Ok(Offer::Buttons { url: self.ntfy.topic().for_replies().url(), authorization })
    }
}

pub(super) fn has_ended(error: &Error) -> bool {
    matches!(error, Error::Refused(refusal) if refusal.code == "no_such_block")
}
