//! A block's message: the request as `echo-ctl show` prints it, and the buttons that go with that.
//!
//! Only a message that holds the whole request may offer to approve or answer it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use echo_proto::wire::{BlockQuery, Reply, Request as Query};
use echo_proto::{BlockReason, Client, Error, Review};

use super::message::{Action, Header, Message, cut, shown, size};
use super::state::{Button, Choice};
use super::{digest, random_secret};
use crate::render::{Line, block, review};

/// ntfy's limit.
const MAX_BUTTONS: usize = 3;
const MAX_LABEL_BYTES: usize = 30;
const DENY: &str = "Deny";

/// A notification may show no more than this until it is opened, and has its buttons all the same.
const GLANCE_LINES: usize = 8;
const GLANCE_BYTES: usize = 320;

const NOT_WHOLE: &str = "This is not the whole request. Look at a terminal for that.";
const NO_ROOM_FOR_OPTIONS: &str = "Buttons cannot answer this. Look at a terminal to do that.";
const NOT_ANSWERABLE: &str = "This cannot be answered from here. Look at its terminal.";

pub(super) struct Request {
    review: Review,
    text: String,
}

/// What a message can offer.
pub(super) enum Offer {
    /// Answers are off.
    Nothing,
    TerminalOnly,
    Buttons {
        url: String,
        authorization: Option<String>,
    },
}

impl Request {
    /// With no secret in it, and nothing of a file that the request itself does not hold.
    pub(super) fn fetch(client: &Client, block_id: &str) -> Result<Self, Error> {
        let mut query = BlockQuery::default();
        query.block_id = block_id.into();
        query.redacted = true;
        match client.request(Query::Show(query))? {
            Reply::Review(review) => Ok(Self::new(*review)),
            _ => Err(Error::Disconnected),
        }
    }

    /// `text` stands in for a request that cannot be fetched or sent.
    pub(super) fn stand_in(text: &str, is_answerable: bool) -> Self {
        let mut review = Review::default();
        review.block.summary = text.into();
        review.answerable = is_answerable;
        Self { text: shown(text), review }
    }

    fn new(review: Review) -> Self {
        let block = &review.block;
        let subagent = block.agent_type.as_ref().or(block.agent_id.as_ref());
        let asker = subagent.map(|name| Line::plain(format_args!("Subagent {name}:")));
        let lines = asker.into_iter().chain(review::request(&review, usize::MAX));
        Self { text: Vec::from_iter(lines.map(|line| line.to_string())).join("\n"), review }
    }

    pub(super) fn is_answerable(&self) -> bool {
        self.review.answerable
    }

    /// Whether it is incomplete although nothing of it is cut or redacted, as when its host is down.
    pub(super) fn is_out_of_reach(&self) -> bool {
        let Review { block, whole, .. } = &self.review;
        !(*whole || block.redacted || block.truncated)
    }

    /// Of what the phone is shown. Absent unless that is all of the request.
    pub(super) fn digest_if_whole(&self) -> Option<String> {
        let Review { block, whole, summary_hides_code, .. } = &self.review;
        // As when the agent gives only the name of the file that has its plan.
        let lacks_its_text = block.detail.is_none()
            && (block.block_reason == Some(BlockReason::PlanApproval)
                || block.action == Some(echo_proto::Action::Run));
        (*whole && !summary_hides_code && !lacks_its_text).then(|| digest([&*self.text]))
    }

    /// Adds the request to the message, and returns the buttons that it got.
    pub(super) fn fill(
        &self,
        message: &mut Message,
        offer: &Offer,
        capacity: usize,
    ) -> Result<Vec<Button>> {
        let choices = self.choices();
        let note = match offer {
            Offer::Nothing => None,
            Offer::TerminalOnly => Some(NOT_ANSWERABLE),
            Offer::Buttons { .. } => (choices == deny()).then_some(NO_ROOM_FOR_OPTIONS),
        };
        let lines = self.text.lines().count();
        let is_long = lines > GLANCE_LINES || self.text.len() > GLANCE_BYTES;
        let caution = (is_long && matches!(offer, Offer::Buttons { .. }) && note.is_none())
            .then_some("This is long: open it and read it all before you decide.");
        let whole = Vec::from_iter(caution.into_iter().chain([&*self.text]).chain(note)).join("\n");

        let buttons = self.give_buttons(message, choices, offer)?;
        let fits =
            |message: &Message, text: &str| size(text) + size("\n") <= message.room(capacity);
        if self.digest_if_whole().is_some() && fits(message, &whole) {
            message.add(&whole, capacity);
            return Ok(buttons);
        }

        let buttons = self.give_buttons(message, deny(), offer)?;
        let noted = format!("{}\n{NOT_WHOLE}", self.text);
        if fits(message, &noted) {
            message.add(&noted, capacity);
        } else {
            // The summary never leaves out the risky part, as the start of a request could.
            let reserved = size(NOT_WHOLE) + size("\n");
            message.add(&shown(&self.review.block.summary), capacity.saturating_sub(reserved));
            message.add(NOT_WHOLE, capacity);
            message.add(&format!("\n{}", self.text), capacity);
        }
        Ok(buttons)
    }

    /// The buttons for a message that holds all of the request.
    fn choices(&self) -> Vec<(Header, Choice)> {
        if self.review.block.block_reason != Some(BlockReason::Question) {
            return [(Header::new("Approve"), Choice::Approve)].into_iter().chain(deny()).collect();
        }
        let questions = block::questions(&self.review.block);
        let options = match &questions[..] {
            [only] if !only.multi_select && only.options.len() <= MAX_BUTTONS => &only.options[..],
            _ => &[],
        };
        let options = labels(options).into_iter().zip((1..).map(Choice::Option));
        options.chain(deny()).take(MAX_BUTTONS).collect()
    }

    /// In place of any that it had.
    fn give_buttons(
        &self,
        message: &mut Message,
        choices: Vec<(Header, Choice)>,
        offer: &Offer,
    ) -> Result<Vec<Button>> {
        let Offer::Buttons { url, authorization } = offer else { return Ok(Vec::new()) };
        let headers = BTreeMap::from_iter(authorization.clone().map(|it| ("Authorization", it)));
        message.actions.clear();
        let mut buttons = Vec::new();
        for (label, choice) in choices {
            let token = random_secret()?;
            let shown_digest = self.digest_if_whole().unwrap_or_default();
            buttons.push(Button {
                token_digest: digest([&*token]),
                choice,
                shown_digest,
                is_used: false,
            });
            message.actions.push(Action {
                label,
                url: url.clone(),
                method: "POST",
                headers: headers.clone(),
                body: token,
            });
        }
        Ok(buttons)
    }
}

pub(super) fn has_ended(error: &Error) -> bool {
    matches!(error, Error::Refused(refusal) if refusal.code == "no_such_block")
}

fn deny() -> Vec<(Header, Choice)> {
    vec![(Header::new(DENY), Choice::Deny)]
}

/// The options' own, if each is short and none can be taken for another. Otherwise they are
/// numbered, as in the text.
fn labels(options: &[String]) -> Vec<Header> {
    let is_short = |option: &String| option.len() <= MAX_LABEL_BYTES && !option.trim().is_empty();
    let words = options.iter().map(String::as_str).chain([DENY]);
    let distinct = BTreeSet::from_iter(words.map(|it| Header::new(&it.to_lowercase())));
    let are_clear = options.iter().all(is_short) && distinct.len() > options.len();
    let label = |(number, option): (usize, &String)| match are_clear {
        true => Header::new(option),
        false => Header::new(&cut(&format!("{number}. {option}"), MAX_LABEL_BYTES)),
    };
    (1..).zip(options).map(label).collect()
}
