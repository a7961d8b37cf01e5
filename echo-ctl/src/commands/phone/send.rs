//! Takes one step of the plan, so that the phone gets its message once.
//!
//! A step is recorded as taken before its request is sent, and stays in doubt until the server has
//! answered. After a crash or a lost answer, the topic itself tells whether it arrived.

use std::iter;
use std::time::Duration;

use anyhow::Result;
use echo_common::Time;

use super::compose;
use super::failure::{Failure, FailureKind};
use super::message::{Message, fingerprint};
use super::plan::Step;
use super::relay::Relay;
use super::state::{InDoubt, Push};

/// For the server's whole seconds, and for the time that a message took to reach it.
const LOOK_BACK: Duration = Duration::from_mins(1);

pub(super) enum Progress {
    Done,
    /// Nothing has reached the phone, and nothing stands in the way of the next try.
    TryAgain,
}

impl Relay {
    /// A [`Failure`] of the server is worth another try. Any other error is not.
    pub(super) fn take(&mut self, step: Step, id: &str) -> Result<Progress> {
        let mut push = self.state.pushes.get(id).cloned().unwrap_or_else(|| Push::new(Time::now()));
        let subject = self.subjects.get(id).cloned().filter(|_| step != Step::ShowOutcome);
        let is_fallback = self.retry.wants_fallback(id);
        let message = match subject {
            Some(subject) => match self.compose(id, &subject, step, is_fallback, &mut push)? {
                Some(message) => Some(message),
                None => return Ok(Progress::TryAgain),
            },
            // If it cannot be withdrawn, it can be replaced.
            None if step == Step::Withdraw && !is_fallback => None,
            None => Some(compose::ending(id, &mut push, is_fallback, self.ntfy.capacity())),
        };
        let is_last = matches!(step, Step::Withdraw | Step::ShowOutcome);
        push.has_ended |= is_last;
        // A block's buttons stay known, so that a late tap gets an answer.
        let after = Some(push).filter(|push| !is_last || !push.buttons.is_empty());
        self.send_once(id, message.as_ref(), after)?;
        Ok(Progress::Done)
    }

    /// Finds out whether what is in doubt arrived.
    pub(super) fn settle_doubt(&mut self, doubt: &InDoubt) -> Result<Progress, Failure> {
        let age = Time::now().since(doubt.sent_at) + LOOK_BACK;
        let latest = match self.ntfy.latest(&doubt.sequence_id, age) {
            // A token may be good for writing alone. A second message only replaces the first.
            Err(Failure { kind: FailureKind::Denied | FailureKind::Refused, .. }) => None,
            latest => latest?,
        };
        if latest.as_ref() != Some(&doubt.fingerprint) {
            self.state.roll_back();
            return Ok(Progress::TryAgain);
        }
        self.state.in_doubt = None;
        Ok(Progress::Done)
    }

    /// Sends a message, or with none a withdrawal. The phone then has what `after` records.
    fn send_once(
        &mut self,
        id: &str,
        message: Option<&Message>,
        after: Option<Push>,
    ) -> Result<(), Failure> {
        self.state.in_doubt = Some(InDoubt {
            sequence_id: id.into(),
            fingerprint: message
                .map_or_else(|| fingerprint("", iter::empty()), Message::fingerprint),
            sent_at: Time::now(),
            before: self.state.set(id, after),
        });
        self.save();
        let outcome = match message {
            Some(message) => self.ntfy.publish(message),
            None => self.ntfy.withdraw(id),
        };
        match &outcome {
            Ok(()) => self.state.in_doubt = None,
            Err(Failure { kind: FailureKind::NoAnswer, .. }) => {}
            Err(_) => self.state.roll_back(),
        }
        outcome
    }
}
