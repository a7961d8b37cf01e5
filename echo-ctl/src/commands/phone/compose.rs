//! The message for each step: its title, how loud it is, and whether it can have buttons.
//!
//! A fallback has no text of the agent's but the label.

use anyhow::Result;
use echo_common::{Time, both_ends};

use super::failure::Failure;
use super::message::{Header, Message, Priority, shown};
use super::ntfy::StrangersMay;
use super::plan::Step;
use super::relay::{Part, Relay};
use super::request::{Offer, Request, has_ended};
use super::state::{Outcome, Push};
use super::subject::{About, Subject};
use crate::render::units::duration;

/// Of a block's earlier messages, the last eight or so keep working.
const MAX_KEPT_BUTTONS: usize = 24;

const REFUSED_TEXT: &str = "The server did not take its text.";
const NO_SAFE_BUTTONS: &str = "there are no buttons, since they would show token_file's token to \
    everyone; deny everyone reading the topic, or let everyone write to TOPIC-replies";

impl Relay {
    /// Also brings `push` up to date with the message. `None` if its block has just ended.
    pub(super) fn compose(
        &mut self,
        id: &str,
        subject: &Subject,
        step: Step,
        is_fallback: bool,
        push: &mut Push,
    ) -> Result<Option<Message>> {
        let is_first = !self.state.pushes.contains_key(id);
        push.version.clone_from(&subject.version);
        push.label.clone_from(&subject.label);
        if step != Step::Redraw && !is_first {
            push.reminded_at = Time::now();
        }
        let (words, priority, text) = match &subject.about {
            About::Block { block, is_answerable, route } => {
                push.block_id = block.block_id.clone().unwrap_or_default();
                push.seq = block.seq;
                push.summary.clone_from(&block.summary);
                push.was_answerable = *is_answerable;
                return self.compose_block(id, subject.since, route, step, is_fallback, push);
            }
            About::Finished { message, is_quiet: true } => {
                ("has finished", Priority::SILENT, &**message)
            }
            About::Finished { message, .. } => ("has finished", Priority::NORMAL, &**message),
            About::Error(message) => ("met an error", Priority::HIGH, &**message),
            About::LostHost => (
                "cannot be reached",
                Priority::HIGH,
                "Its agents were at work, and may be waiting.",
            ),
        };
        let mut message = Message::new(id, Header::about(&subject.label, words), priority);
        message.add(
            &shown(&both_ends(if is_fallback { REFUSED_TEXT } else { text })),
            self.ntfy.capacity(),
        );
        Ok(Some(message))
    }

    fn compose_block(
        &mut self,
        id: &str,
        opened_at: Time,
        route: &str,
        step: Step,
        is_fallback: bool,
        push: &mut Push,
    ) -> Result<Option<Message>> {
        let request = match Request::fetch(&self.client, &push.block_id) {
            Err(error) if has_ended(&error) => {
                self.drop_block(&push.block_id);
                return Ok(None);
            }
            _ if is_fallback => Request::stand_in(REFUSED_TEXT, push.was_answerable),
            // Whatever is wrong with it, the user must hear that it waits.
            fetched => {
                fetched.unwrap_or_else(|_| Request::stand_in(&push.summary, push.was_answerable))
            }
        };
        push.failed_route = (request.is_out_of_reach() && !is_fallback).then(|| route.into());
        // Just after a start, a review waits for the hook to reconnect, and a status does not.
        push.was_answerable |= self.settings.answers && request.is_answerable();

        let words =
            if push.reminded_at > push.first_at { "is still waiting" } else { "is waiting" };
        let priority = if step == Step::Redraw { Priority::SILENT } else { Priority::HIGH };
        let mut message = Message::new(id, Header::about(&push.label, words), priority);
        let lead = match push.outcome.take() {
            Some(Outcome::Refused(why)) => shown(&why),
            _ if step == Step::Remind => {
                format!("Waiting for {}.", duration(Time::now().since(opened_at)))
            }
            _ => String::new(),
        };
        let capacity = self.ntfy.capacity();
        message.add(&lead, capacity / 3);
        let offer = self.offer(request.is_answerable())?;
        push.buttons.extend(request.fill(&mut message, &offer, capacity)?);
        push.buttons.drain(..push.buttons.len().saturating_sub(MAX_KEPT_BUTTONS));
        Ok(Some(message))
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
        let strangers = match token.as_ref().map(|_| self.ntfy.ask_about_strangers()) {
            Some(Ok(strangers)) => strangers,
            // The server may limit strangers, and take our push all the same.
            Some(Err(failure)) if !self.retry.is_persistent() => return Err(failure),
            _ => StrangersMay::Reply,
        };
        let is_unsafe = strangers == StrangersMay::OnlyRead;
        self.set_trouble(Part::Buttons, is_unsafe.then(|| NO_SAFE_BUTTONS.into()));
        if is_unsafe {
            return Ok(Offer::TerminalOnly);
        }
        let authorization = token.filter(|_| strangers == StrangersMay::DoNeither);
        Ok(Offer::Buttons { url: self.ntfy.topic().for_replies().url(), authorization })
    }
}

/// For what has ended: what became of a tap on it, if there was one.
pub(super) fn ending(id: &str, push: &mut Push, is_fallback: bool, capacity: usize) -> Message {
    let (words, priority, text) = match push.outcome.take() {
        Some(Outcome::Decided(what)) => ("has your answer", Priority::SILENT, what),
        Some(Outcome::Refused(why)) => ("is no longer waiting", Priority::NORMAL, why),
        None => ("is no longer waiting", Priority::SILENT, "This is over.".into()),
    };
    let mut message = Message::new(id, Header::about(&push.label, words), priority);
    message.add(&shown(&text), capacity);
    if !is_fallback {
        message.add(&shown(&push.summary), capacity);
    }
    message
}
