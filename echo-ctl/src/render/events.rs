//! Events as a log: time, session, kind and summary.

use std::time::Duration;

use anstyle::Style;
use echo_common::Time;
use echo_proto::{BlockReason, Event, EventType, Outcome, SessionState, SessionStatus, StopReason};
use jiff::civil::Date;

use super::style::{BAD, BLOCKED, CAUTION, FAINT, GOOD, PLAIN, STRONG, USER, WAITING};
use super::units::{Clock, duration};
use super::{Line, Names, block};

const KIND_WIDTH: usize = 8;
const MIN_NAME_WIDTH: usize = 10;
/// Longer names push their own line to the right, rather than every line.
const MAX_NAME_WIDTH: usize = 32;

/// Lays out one event after another. The column of names widens as needed and never narrows.
#[derive(Debug)]
pub(crate) struct Log {
    names: Names,
    name_width: usize,
    day: Option<Date>,
}

impl Log {
    /// Knowing `sessions` beforehand keeps the first lines in step with later ones.
    pub(crate) fn new(sessions: &[SessionStatus]) -> Self {
        let names = Names::among(sessions.iter().filter(|one| one.state != SessionState::Ended));
        let widths = sessions.iter().map(|session| names.of(session, MAX_NAME_WIDTH).width());
        let name_width = widths.fold(MIN_NAME_WIDTH, usize::max);
        Self { names, name_width, day: None }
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
        let text = Line::join([summary(event), block::label(event)], "  ");
        let time = Time::from_unix(event.timestamp);
        let at = clock.local(time);
        let Some(width) = width else {
            return vec![lead(at.strftime("%F %T").to_string()).append(text)];
        };
        let previous = self.day.replace(at.date()).unwrap_or(clock.local(clock.now).date());
        let heading = (previous != at.date()).then(|| Line::new(STRONG, at.strftime("%A %F")));
        let lead = lead(clock.time_of_day(time));
        // The end of a request may be the part that matters.
        let entry = match event.block_id {
            Some(_) => text.wrap_beside(lead, width),
            None => vec![lead.append(text)],
        };
        heading.into_iter().chain(entry).map(|line| line.cut(width)).collect()
    }

    fn name(&mut self, event: &Event, room: usize) -> Line {
        let project = event.project.as_deref();
        let id = event.session_id.as_deref();
        let id = id.unwrap_or(&event.agent);
        self.names.add(project, id);
        let name = self.names.name(project, id, room);
        if event.kind == EventType::SessionEnd {
            self.names.remove(id);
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
    let (word, style, _) = appearance(event);
    let line = Line::new(style, word).pad(KIND_WIDTH + 1);
    line.then(FAINT, if event.agent_id.is_some() { "↳ " } else { "" })
}

pub(crate) fn summary(event: &Event) -> Line {
    let line = Line::new(appearance(event).2, &event.summary);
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

/// A word for the event, that word's style, and the summary's.
fn appearance(event: &Event) -> (&'static str, Style, Style) {
    match event.kind {
        EventType::SessionStart | EventType::SessionEnd => ("session", FAINT, FAINT),
        EventType::PromptSubmitted => ("you", USER, STRONG),
        EventType::ToolStarted => ("tool", FAINT, FAINT),
        EventType::ToolExecuted => match event.outcome {
            Some(Outcome::Failed) => ("failed", BAD, PLAIN),
            Some(Outcome::Denied) => ("denied", BAD, PLAIN),
            Some(Outcome::Interrupted) => ("stopped", CAUTION, PLAIN),
            _ => ("ok", GOOD, PLAIN),
        },
        EventType::AgentBlocked if needs_a_person(event) => ("BLOCKED", BLOCKED, WAITING),
        EventType::AgentBlocked => ("idle", FAINT, FAINT),
        EventType::BlockUpdated => ("updated", CAUTION, WAITING),
        EventType::AgentUnblocked => ("resolved", CAUTION, PLAIN),
        EventType::AgentMessage => ("says", FAINT, PLAIN),
        EventType::MessageDelta => ("writes", FAINT, FAINT),
        EventType::AgentStopped => match event.stop_reason {
            Some(StopReason::Interrupted) => ("stopped", CAUTION, PLAIN),
            Some(StopReason::Error) => ("stopped", BAD, PLAIN),
            _ => ("finished", GOOD.bold(), PLAIN),
        },
        EventType::AgentError => ("ERROR", BAD.bold(), BAD),
        EventType::SubagentStart | EventType::SubagentStop => ("subagent", FAINT, PLAIN),
        EventType::ContextCompacted => ("context", FAINT, FAINT),
        EventType::Usage => ("usage", FAINT, PLAIN),
        EventType::Gap => ("GAP", BAD.bold().invert(), BAD),
        _ => ("other", FAINT, FAINT),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::examples::{clock, events, status, text, usage};

    fn log(width: Option<usize>) -> String {
        let mut log = Log::new(&status().sessions);
        text(events().iter().flat_map(|event| log.entry(event, &clock(), width)))
    }

    #[test]
    fn fitted_to_a_terminal() {
        insta::assert_snapshot!(log(Some(72)));
    }

    #[test]
    fn usage_names_its_model() {
        let entry = text(Log::new(&[]).entry(&usage(), &clock(), Some(80)));
        assert_eq!(entry, "14:30:00  api         usage    Used 1,200 tokens (claude-opus-4-5)\n");
    }

    #[test]
    fn whole_in_a_pipe() {
        insta::assert_snapshot!(log(None));
    }
}
