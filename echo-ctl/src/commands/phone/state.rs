//! What is on the phone, and how far reading has come. It outlasts a restart, so that nothing is
//! pushed twice and buttons go on working. It holds no token, only their digests.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use echo_common::Time;
use echo_common::phone::Settings;
use echo_proto::Cursor;
use serde::{Deserialize, Serialize};

use super::digest;
use super::news::News;

/// How long after its last push a block's buttons are still known, so that a tap gets an answer.
const KEPT_FOR: Duration = Duration::from_hours(24);
const MAX_ENDED: usize = 256;

/// It is stored as JSON: add fields, and keep the stored names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    /// A digest of the topic that all this is about.
    topic: String,
    pub(super) cursor: Option<Cursor>,
    pub(super) news: News,
    /// By sequence id.
    pub(super) pushes: BTreeMap<String, Push>,
    pub(super) in_doubt: Option<InDoubt>,
    /// The server's ids for the latest replies, oldest first.
    pub(super) replies: VecDeque<String>,
}

/// One notification on the phone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Push {
    /// Of its subject, as last pushed.
    pub(super) version: String,
    pub(super) first_at: Time,
    /// When it last made a sound.
    pub(super) reminded_at: Time,
    pub(super) block_id: String,
    /// Of its block.
    pub(super) seq: u64,
    pub(super) label: String,
    pub(super) summary: String,
    pub(super) was_answerable: bool,
    /// The subject's `route`, if the whole request could not be fetched by it.
    pub(super) failed_route: Option<String>,
    /// Also those of the messages that it has replaced, which a thumb may have been on.
    pub(super) buttons: Vec<Button>,
    /// What became of a tap, until the phone has been told.
    pub(super) outcome: Option<Outcome>,
    /// Its block has ended, and it needs no withdrawal: it has had one, or gets an outcome.
    pub(super) has_ended: bool,
    /// The status has been without it since.
    pub(super) has_left: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Button {
    pub(super) token_digest: String,
    pub(super) choice: Choice,
    /// Of the request, as it stood above the button.
    pub(super) shown_digest: String,
    pub(super) is_used: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Choice {
    Approve,
    Deny,
    /// Counted from 1.
    Option(usize),
}

/// Each with its words for the phone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Decided(String),
    Refused(String),
}

/// A message or a withdrawal that is recorded as sent, but that the server has not confirmed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct InDoubt {
    pub(super) sequence_id: String,
    pub(super) fingerprint: String,
    pub(super) sent_at: Time,
    /// The record to go back to if it never arrived.
    pub(super) before: Option<Push>,
}

impl State {
    /// With nothing usable stored, open blocks are pushed again, in place of what the phone has.
    pub(super) fn resume(stored: Option<&[u8]>, settings: &Settings) -> Self {
        let topic = digest([&*settings.topic.url()]);
        let stored = stored.and_then(|bytes| serde_json::from_slice::<Self>(bytes).ok());
        let mut state =
            stored.filter(|it| it.topic == topic).unwrap_or(Self { topic, ..Self::default() });
        if !settings.answers {
            let before = state.in_doubt.iter_mut().filter_map(|doubt| doubt.before.as_mut());
            state.pushes.values_mut().chain(before).for_each(Push::lose_buttons);
        }
        state
    }

    /// Returns the record that it had.
    pub(super) fn set(&mut self, sequence_id: &str, push: Option<Push>) -> Option<Push> {
        match push {
            Some(push) => self.pushes.insert(sequence_id.into(), push),
            None => self.pushes.remove(sequence_id),
        }
    }

    /// The message in doubt never arrived.
    pub(super) fn roll_back(&mut self) {
        if let Some(InDoubt { sequence_id, before, .. }) = self.in_doubt.take() {
            self.set(&sequence_id, before);
        }
    }

    /// `is_open` says whether the status still has the subject with this sequence id.
    pub(super) fn forget_old(&mut self, is_open: impl Fn(&str) -> bool, now: Time) {
        // A block comes back when its host is removed and added again, and is then a new one.
        self.pushes.retain(|id, push| {
            push.has_left |= push.has_ended && !is_open(id);
            !(push.has_left && is_open(id))
        });
        let is_done = |push: &Push| push.has_left && push.outcome.is_none();
        let done = self.pushes.values().filter(|push| is_done(push));
        let mut times = Vec::from_iter(done.map(|push| push.reminded_at));
        times.sort();
        let oldest = times.into_iter().nth_back(MAX_ENDED).unwrap_or_default().max(now - KEPT_FOR);
        self.pushes.retain(|_, push| !is_done(push) || push.reminded_at > oldest);
        for push in self.pushes.values_mut() {
            // The clock may have been set back.
            push.reminded_at = push.reminded_at.min(now);
        }
    }
}

impl Push {
    pub(super) fn new(now: Time) -> Self {
        Self { first_at: now, reminded_at: now, ..Self::default() }
    }

    /// It is then redrawn without them.
    fn lose_buttons(&mut self) {
        if !self.buttons.is_empty() {
            self.buttons.clear();
            self.version.clear();
        }
    }
}
