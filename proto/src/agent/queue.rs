//! What has yet to be acknowledged, and what the daemon's replies mean for it. No I/O.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::Answer;
use super::session::unique_id;
use crate::live_protocol::{Envelope, Message, MessageType, Reply};

/// Past this much that is unacknowledged, new messages are dropped and counted.
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// What the protocol lets a sender assume until the first `flow_control`.
const FIRST_CREDIT: u64 = 10;

/// Whether a message may be sent again when a connection breaks before its acknowledgement.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Resend {
    /// The daemon stores it once.
    Safely,
    /// The daemon could not distinguish it from a new one.
    Never,
}

#[derive(Debug)]
struct Entry {
    number: u64,
    line: String,
    resend: Resend,
    /// It only asks for an acknowledgement.
    is_sync: bool,
}

#[derive(Debug)]
struct Confirmation {
    call_id: String,
    answer: Option<Answer>,
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    session_id: String,
    /// Begins every correlation id, by which the daemon knows a resend.
    prefix: String,
    last_number: u64,
    entries: VecDeque<Entry>,
    /// How many of the entries have been sent on this connection.
    sent: usize,
    bytes: usize,
    credit: u64,
    pub(super) dropped: u64,
    dropped_and_reported: u64,
    /// The confirmations that callers wait on, by number.
    confirmations: HashMap<u64, Confirmation>,
}

impl Queue {
    pub(super) fn new(session_id: String) -> Self {
        Self { session_id, prefix: unique_id() + "-", credit: FIRST_CREDIT, ..Self::default() }
    }

    /// Returns the message's number, unless it was dropped.
    pub(super) fn push(&mut self, message: Message, resend: Resend) -> Option<u64> {
        if self.bytes >= MAX_QUEUED_BYTES && message.kind() != MessageType::SessionEnd {
            self.dropped += 1;
            return None;
        }
        self.report_losses();
        self.append(message, resend)
    }

    /// Returns a number that is acknowledged once everything so far is stored.
    pub(super) fn sync(&mut self) -> u64 {
        self.report_losses();
        match self.entries.back() {
            Some(last) if last.is_sync => last.number,
            _ => self.append(Message::sync(), Resend::Safely).unwrap_or(self.last_number),
        }
    }

    pub(super) fn is_acknowledged(&self, number: u64) -> bool {
        self.entries.front().is_none_or(|oldest| oldest.number > number)
    }

    pub(super) fn unacknowledged(&self) -> u64 {
        self.entries.iter().filter(|entry| !entry.is_sync).count() as u64
    }

    pub(super) fn ask(&mut self, call_id: &str, confirmation: Message) -> Option<u64> {
        let number = self.push(confirmation, Resend::Safely)?;
        self.confirmations
            .insert(number, Confirmation { call_id: call_id.to_owned(), answer: None });
        Some(number)
    }

    pub(super) fn is_answered(&self, number: u64) -> bool {
        self.confirmations.get(&number).is_none_or(|asked| asked.answer.is_some())
    }

    /// Ends the wait. An unsent confirmation is dropped, and one that is still open is withdrawn.
    pub(super) fn take_answer(&mut self, number: u64) -> Answer {
        let Some(Confirmation { call_id, answer }) = self.confirmations.remove(&number) else {
            return Answer::Unanswered;
        };
        match self.remove_entry(number) {
            Some(index) if index >= self.sent => {}
            removed => {
                self.sent -= usize::from(removed.is_some());
                if answer.is_none() {
                    self.append(Message::confirmation_closed(&call_id), Resend::Safely);
                }
            }
        }
        answer.unwrap_or(Answer::Unanswered)
    }

    pub(super) fn has_lines_to_send(&self) -> bool {
        self.entries.get(self.sent).is_some_and(|next| next.is_sync || self.credit > 0)
    }

    /// As many lines as the credit allows.
    pub(super) fn lines_to_send(&mut self) -> String {
        let mut lines = String::new();
        while self.has_lines_to_send() {
            let entry = &self.entries[self.sent];
            lines += &entry.line;
            self.credit -= u64::from(!entry.is_sync);
            self.sent += 1;
        }
        lines
    }

    pub(super) fn handle_reply(&mut self, reply: &Value) {
        let id = reply["correlation_id"].as_str().and_then(|id| id.strip_prefix(&self.prefix));
        let number = id.and_then(|number| number.parse().ok());
        match (Reply::read(reply), number) {
            (Some(Reply::FlowControl { available_capacity }), _) => {
                self.credit = available_capacity
            }
            (Some(Reply::Ack), Some(number)) => self.acknowledge(number),
            (Some(Reply::Error), Some(number)) => {
                self.dropped += 1;
                // The daemon has counted it, and might refuse our report of it too.
                self.dropped_and_reported += 1;
                self.acknowledge(number);
                self.answer(number, Answer::Unanswered);
            }
            (Some(Reply::Decision { confirmed, message }), Some(number)) => {
                self.answer(
                    number,
                    if confirmed { Answer::Approved } else { Answer::Denied(message) },
                );
            }
            (Some(Reply::ConfirmationClosed), Some(number)) => {
                self.answer(number, Answer::Unanswered);
            }
            _ => {}
        }
    }

    /// The connection broke, or could not be made.
    pub(super) fn reset_connection(&mut self) {
        let unsent = self.entries.split_off(std::mem::take(&mut self.sent));
        let unacknowledged = self.entries.len();
        self.entries.retain(|entry| entry.resend == Resend::Safely);
        self.dropped += (unacknowledged - self.entries.len()) as u64;
        self.entries.extend(unsent);
        self.bytes = self.entries.iter().map(|entry| entry.line.len()).sum();
        self.credit = FIRST_CREDIT;
        for number in Vec::from_iter(self.confirmations.keys().copied()) {
            self.answer(number, Answer::Unanswered);
            self.remove_entry(number);
        }
    }

    fn append(&mut self, message: Message, resend: Resend) -> Option<u64> {
        self.last_number += 1;
        let number = self.last_number;
        let is_sync = message.kind() == MessageType::Sync;
        let correlation_id = format!("{}{number}", self.prefix);
        let mut envelope = Envelope::new(&self.session_id, jiff::Timestamp::now());
        if resend == Resend::Safely {
            envelope.correlation_id = Some(&correlation_id);
            envelope.ack_required = true;
        }
        let line = format!("{}\n", envelope.wrap(message));
        // The daemon would skip it, and could not say which message it had skipped.
        if line.len() > crate::wire::MAX_INPUT_BYTES {
            self.dropped += 1;
            return None;
        }
        self.bytes += line.len();
        self.entries.push_back(Entry { number, line, resend, is_sync });
        Some(number)
    }

    fn report_losses(&mut self) {
        let lost = self.dropped - std::mem::replace(&mut self.dropped_and_reported, self.dropped);
        if lost > 0 {
            self.append(Message::messages_dropped(lost, None), Resend::Safely);
        }
    }

    /// An acknowledgement covers everything before it.
    fn acknowledge(&mut self, number: u64) {
        let count = self.entries.partition_point(|entry| entry.number <= number).min(self.sent);
        self.bytes -= self.entries.drain(..count).map(|entry| entry.line.len()).sum::<usize>();
        self.sent -= count;
    }

    fn answer(&mut self, number: u64, answer: Answer) {
        if let Some(asked) = self.confirmations.get_mut(&number) {
            asked.answer.get_or_insert(answer);
        }
    }

    /// Removes an entry, and returns where it was.
    fn remove_entry(&mut self, number: u64) -> Option<usize> {
        let index = self.entries.binary_search_by_key(&number, |entry| entry.number).ok()?;
        self.bytes -= self.entries.remove(index)?.line.len();
        Some(index)
    }
}
