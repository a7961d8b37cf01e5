//! Events as a log: time, session, kind and summary.

use std::time::Duration;

use anstyle::Style;
use echo_common::label::Labels;
use echo_common::{Time, event_word};
use echo_proto::{BlockReason, Event, EventType, Outcome, SessionStatus, StopReason};
use jiff::civil::Date;
use regex::Regex;

use super::style::{BAD, BLOCKED, CAUTION, FAINT, GOOD, PLAIN, STRONG, USER, WAITING};
use super::units::{Clock, duration};
use super::{Line, block, event_text, name};

const KIND_WIDTH: usize = 8;
const MIN_NAME_WIDTH: usize = 10;
/// Longer names push their own line to the right, rather than every line.
const MAX_NAME_WIDTH: usize = 32;

/// What the log shows of an event beyond its summary.
#[derive(Debug)]
pub(crate) enum Detail {
    Nothing,
    /// Beside it: where this pattern matches.
    Match(Regex),
    /// Below it.
    Whole,
}

/// Lays out one event after another. The column of names widens as needed and never narrows.
#[derive(Debug)]
pub(crate) struct Log {
    labels: Labels,
    detail: Detail,
    name_width: usize,
    day: Option<Date>,
}

impl Log {
    /// Knowing the live `sessions` keeps the first lines in step with later ones.
    pub(crate) fn new(sessions: &[SessionStatus], detail: Detail) -> Self {
        let labels = Labels::among(sessions);
        let widths =
            sessions.iter().map(|session| name(labels.of(session), MAX_NAME_WIDTH).width());
        let name_width = widths.fold(MIN_NAME_WIDTH, usize::max);
        Self { labels, detail, name_width, day: None }
    }

    /// On a terminal a heading marks each change of day. Elsewhere every line has its date.
    pub(crate) fn entry(
        &mut self,
        event: &Event,
        clock: &Clock,
        width: Option<usize>,
    ) -> Vec<Line> {
        let name = self.name(event, width.map_or(usize::MAX, |width| width / 4));
        let lead = |time| Line::join([Line::new(FAINT, time), name, kind(event)], "  ");
        let mut text = Line::join([summary(event), block::label(event)], "  ");
        if let Detail::Match(pattern) = &self.detail
            && let Some(excerpt) = event_text::excerpt(event, pattern)
        {
            let room =
                width.filter(|_| event.block_id.is_none()).map_or(usize::MAX, |width| width / 4);
            text = Line::join([text.cut(room), excerpt], "  ");
        }
        let is_full = matches!(self.detail, Detail::Whole);
        let time = Time::from_unix(event.timestamp);
        let at = clock.local(time);
        let below = is_full.then(|| event_text::whole(event, width.unwrap_or(usize::MAX)));
        let below = below.into_iter().flatten();
        let Some(width) = width else {
            let entry = lead(at.strftime("%F %T").to_string()).append(text);
            return [entry].into_iter().chain(below).collect();
        };
        let previous = self.day.replace(at.date()).unwrap_or(clock.local(clock.now).date());
        let heading = (previous != at.date()).then(|| Line::new(STRONG, at.strftime("%A %F")));
        let lead = lead(clock.time_of_day(time));
        // The end of a request may be the part that matters.
        let entry = match event.block_id.is_some() || is_full {
            true => text.wrap_beside(lead, width),
            false => vec![lead.append(text)],
        };
        heading.into_iter().chain(entry).chain(below).map(|line| line.cut(width)).collect()
    }

    fn name(&mut self, event: &Event, room: usize) -> Line {
        self.labels.add(event);
        let name = name(self.labels.of(event), room);
        if let (EventType::SessionEnd, Some(key)) = (event.kind, event.session_key()) {
            self.labels.remove(&key);
        }
        self.name_width = self.name_width.max(name.width().min(MAX_NAME_WIDTH));
        name.pad(self.name_width.min(room))
    }
}

/// Whether this is a block that holds an agent up, which a wait for the next prompt does not.
pub(crate) fn needs_a_person(event: &Event) -> bool {
    event.kind == EventType::AgentBlocked && event.block_reason != Some(BlockReason::IdlePrompt)
}

/// A word for an event, padded to the width of its column.
pub(crate) fn kind(event: &Event) -> Line {
    let line = Line::new(styles(event).0, event_word::of(event)).pad(KIND_WIDTH + 1);
    line.then(FAINT, if event.agent_id.is_some() { "↳ " } else { "" })
}

pub(crate) fn summary(event: &Event) -> Line {
    let line = Line::new(styles(event).1, &event.summary);
    if event.kind == EventType::Usage
        && let Some(model) = &event.model
    {
        return line.then(FAINT, format_args!(" ({model})"));
    }
    match event.duration_ms {
        Some(ms @ 1000..) => {
            line.then(FAINT, format_args!(" ({})", duration(Duration::from_millis(ms))))
        }
        _ => line,
    }
}

/// The style of the event's word, and its summary's.
fn styles(event: &Event) -> (Style, Style) {
    match event.kind {
        EventType::PromptSubmitted => (USER, STRONG),
        EventType::ToolExecuted => match event.outcome {
            Some(Outcome::Failed) => (BAD, PLAIN),
            Some(Outcome::Denied) => (BAD, PLAIN),
            Some(Outcome::Interrupted) => (CAUTION, PLAIN),
            _ => (GOOD, PLAIN),
        },
        EventType::AgentBlocked if needs_a_person(event) => (BLOCKED, WAITING),
        EventType::BlockUpdated => (CAUTION, WAITING),
        EventType::AgentUnblocked => (CAUTION, PLAIN),
        EventType::AgentMessage => (FAINT, PLAIN),
        EventType::AgentStopped => match event.stop_reason {
            Some(StopReason::Interrupted) => (CAUTION, PLAIN),
            Some(StopReason::Error) => (BAD, PLAIN),
            _ => (GOOD.bold(), PLAIN),
        },
        EventType::AgentError => (BAD.bold(), BAD),
        EventType::SubagentStart | EventType::SubagentStop => (FAINT, PLAIN),
        EventType::Usage => (FAINT, PLAIN),
        EventType::Gap => (BAD.bold().invert(), BAD),
        _ => (FAINT, FAINT),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::examples::{clock, events, status, text, usage};

    fn log(width: Option<usize>) -> String {
        let mut log = Log::new(&status().sessions, Detail::Nothing);
        text(events().iter().flat_map(|event| log.entry(event, &clock(), width)))
    }

    #[test]
    fn fitted_to_a_terminal() {
        insta::assert_snapshot!(log(Some(72)));
    }

    #[test]
    fn usage_names_its_model() {
        let entry = text(Log::new(&[], Detail::Nothing).entry(&usage(), &clock(), Some(80)));
        assert_eq!(entry, "14:30:00  api         usage    Used 1,200 tokens (claude-opus-4-5)\n");
    }

    #[test]
    fn whole_in_a_pipe() {
        insta::assert_snapshot!(log(None));
    }
}
