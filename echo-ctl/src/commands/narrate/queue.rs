//! What waits to be said, and which comes next. It is handed the clock.
//!
//! Blocks come first, then errors, then the rest in order. Speech that has fallen behind is cut
//! off, skips progress, and folds everything else into a list of names.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::model;
use crate::narration::{Report, Topic};

/// Speech has fallen behind for what is this old. It leaves 2 s of the 10 that are promised.
const LATE: Duration = Duration::from_secs(8);
/// A block or an error is heard for this long before lesser news may cut it off.
const SHORTEST_TURN: Duration = Duration::from_secs(4);
/// After a silence this long, the listener has forgotten who "it" is.
const NAME_AGAIN_AFTER: Duration = Duration::from_mins(1);

#[derive(Debug, Clone)]
pub(super) struct Item {
    /// The session's key.
    pub(super) session: String,
    pub(super) name: String,
    pub(super) report: Report,
    /// When it happened. `None` for a stored event, which is never late.
    pub(super) at: Option<Instant>,
    pub(super) block_id: Option<String>,
}

#[derive(Debug)]
pub(super) struct Utterance {
    pub(super) text: String,
    /// It was cut off before, and so has been printed.
    pub(super) is_repeat: bool,
    /// It is only a list of names.
    is_folded: bool,
    began_at: Instant,
    entries: Vec<Entry>,
    /// Of all that had been queued when it began.
    last_id: u64,
}

#[derive(Debug)]
struct Entry {
    id: u64,
    item: Item,
    was_begun: bool,
    was_offered: bool,
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    /// Print never falls behind, and so skips nothing.
    pub(super) is_spoken: bool,
    blocks: VecDeque<Entry>,
    errors: VecDeque<Entry>,
    rest: VecDeque<Entry>,
    /// Until when the first of `rest` waits for the model.
    held_until: Option<Instant>,
    /// The session that was last named, and when it was last spoken of.
    subject: Option<(String, Instant)>,
    last_id: u64,
}

impl Queue {
    pub(super) fn push(&mut self, item: Item) {
        self.last_id += 1;
        let lane = item.lane();
        let entry = Entry { id: self.last_id, item, was_begun: false, was_offered: false };
        self.lanes()[lane].push_back(entry);
    }

    pub(super) fn retain_blocks(&mut self, is_open: impl Fn(&Item) -> bool) {
        self.blocks.retain(|entry| is_open(&entry.item));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.blocks.is_empty() && self.errors.is_empty() && self.rest.is_empty()
    }

    /// How long it is until something in it can be said.
    pub(super) fn time_to_wait(&self, now: Instant) -> Duration {
        let held_until =
            self.held_until.filter(|_| self.blocks.is_empty() && self.errors.is_empty());
        held_until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now))
    }

    /// Offers the next message to the model, if there is time. It is held back if `ask` takes it.
    pub(super) fn offer(&mut self, now: Instant, ask: impl FnOnce(u64, String) -> bool) {
        let Some(entry) = self.rest.front_mut().filter(|entry| !entry.was_offered) else { return };
        entry.was_offered = true;
        let text = entry.item.report.message.as_ref().and_then(|message| message.for_a_model());
        let has_time = entry.age(now) + model::DEADLINE < LATE;
        if text.filter(|_| has_time).is_some_and(|text| ask(entry.id, text)) {
            self.held_until = Some(now + model::DEADLINE);
        }
    }

    /// Takes the model's reply to an offer.
    pub(super) fn release(&mut self, id: u64, summary: Option<String>) {
        if let Some(entry) = self.rest.front_mut().filter(|entry| entry.id == id)
            && let Some(message) = &mut entry.item.report.message
        {
            message.summary = summary;
            self.held_until = None;
        }
    }

    /// `None` if nothing can be said yet, or if the next was skipped.
    pub(super) fn next(&mut self, now: Instant) -> Option<Utterance> {
        self.held_until = self.held_until.filter(|&until| now < until);
        let is_spoken = self.is_spoken;
        let is_late = |entry: &Entry| is_spoken && entry.age(now) >= LATE;
        let open_lanes = if self.held_until.is_some() { 2 } else { 3 };
        // A new block goes first, then what is late, and only then what those have cut off.
        let is_pressing =
            |it: &Entry| it.is_unheard() && (it.topic() == Topic::Block || is_late(it));
        let lanes = self.lanes().into_iter().take(open_lanes).filter(|lane| !lane.is_empty());
        let lane = lanes.min_by_key(|lane| !lane.iter().any(is_pressing))?;
        let first = lane.remove(lane.iter().position(is_pressing).unwrap_or(0))?;
        let (topic, is_behind) = (first.topic(), is_late(&first));
        if is_behind && topic == Topic::Progress {
            return None;
        }
        let is_alike = |entry: &Entry| entry.topic() == topic && entry.item.at.is_some();
        let is_more_waiting =
            lane.iter().any(|it| it.topic() != Topic::Progress && it.item.at.is_some());
        let folds = is_behind && (topic == Topic::Finished || is_more_waiting);
        let mut entries = vec![first];
        let text = if folds {
            let (alike, others): (VecDeque<_>, _) = lane.drain(..).partition(is_alike);
            *lane = others;
            entries.extend(alike);
            self.subject = None;
            topic.folded(entries.iter().map(|entry| entry.item.name.as_str()))
        } else {
            let Item { session, name, report, .. } = &entries[0].item;
            let last = self.subject.replace((session.clone(), now));
            let is_known =
                last.is_some_and(|(it, at)| it == *session && now < at + NAME_AGAIN_AFTER);
            report.told_of(if is_known { "It" } else { name })
        };
        let is_repeat = entries.iter().all(|entry| entry.was_begun);
        Some(Utterance {
            text,
            is_repeat,
            is_folded: folds,
            began_at: now,
            entries,
            last_id: self.last_id,
        })
    }

    /// Whether to stop saying `current`: for a new block, for what would be late, or because
    /// the block that it tells of has ended.
    pub(super) fn interrupts(
        &self,
        current: &Utterance,
        now: Instant,
        is_open: impl Fn(&Item) -> bool,
    ) -> bool {
        let first = &current.entries[0];
        let has_ended =
            first.topic() == Topic::Block && !current.entries.iter().any(|it| is_open(&it.item));
        let has_new_block = self.blocks.back().is_some_and(|entry| entry.id > current.last_id);
        let has_had_its_turn = now >= current.began_at + SHORTEST_TURN;
        let lanes = [&self.blocks, &self.errors, &self.rest];
        let may_cut_in = |entry: &Entry| has_had_its_turn || entry.item.lane() <= first.item.lane();
        let is_overdue =
            |entry: &Entry| entry.is_unheard() && entry.age(now) >= LATE && may_cut_in(entry);
        has_ended
            || has_new_block
            || !current.is_folded && lanes.into_iter().flatten().any(is_overdue)
    }

    /// Takes back what was cut off, to say it again unless it was only progress.
    pub(super) fn put_back(&mut self, utterance: Utterance) {
        self.subject = None;
        let entries = utterance.entries.into_iter().rev();
        for entry in entries.filter(|entry| entry.topic() != Topic::Progress) {
            let lane = entry.item.lane();
            self.lanes()[lane].push_front(Entry { was_begun: true, was_offered: true, ..entry });
        }
    }

    fn lanes(&mut self) -> [&mut VecDeque<Entry>; 3] {
        [&mut self.blocks, &mut self.errors, &mut self.rest]
    }
}

impl Item {
    /// A stored error keeps its place in the story.
    fn lane(&self) -> usize {
        match self.report.topic {
            Topic::Block => 0,
            Topic::Error if self.at.is_some() => 1,
            _ => 2,
        }
    }
}

impl Entry {
    fn topic(&self) -> Topic {
        self.item.report.topic
    }

    /// Nothing has been said of it, and it must not be skipped.
    fn is_unheard(&self) -> bool {
        !self.was_begun && self.topic() != Topic::Progress && self.item.at.is_some()
    }

    fn age(&self, now: Instant) -> Duration {
        self.item.at.map_or(Duration::ZERO, |at| now.saturating_duration_since(at))
    }
}
