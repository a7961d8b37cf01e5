//! The agent's last message, for the body of a finished turn's alert.

use echo_proto::{Event, EventType, StopReason};

use crate::model::wording;

/// Of a longer message, so many characters of each end. A warning or a question tends to come last.
const HEAD_CHARS: usize = 100;
const TAIL_CHARS: usize = 200;

/// `None` unless the event is the end of a turn in which something was said.
pub(super) fn of(event: &Event) -> Option<String> {
    let message = event.message.as_deref().filter(|_| event.kind == EventType::AgentStopped)?;
    let lead = wording::turn_ended(event.stop_reason.unwrap_or(StopReason::EndTurn), 0);
    let line = Vec::from_iter(wording::words(message)).join(" ");
    (!line.is_empty()).then(|| format!("{lead}: {}", shortened(&line)))
}

fn shortened(line: &str) -> String {
    let head_end = line.char_indices().nth(HEAD_CHARS).map_or(line.len(), |(at, _)| at);
    let tail_start = line.char_indices().nth_back(TAIL_CHARS - 1).map_or(0, |(at, _)| at);
    if tail_start <= head_end {
        return line.into();
    }
    // Cut between words, unless a script without spaces would lose much by that.
    let is_short = |part: &str| part.chars().count() < HEAD_CHARS / 4;
    let head = &line[..head_end];
    let head = head.rsplit_once(' ').filter(|(_, cut)| is_short(cut)).map_or(head, |it| it.0);
    let tail = &line[tail_start..];
    let tail = tail.split_once(' ').filter(|(cut, _)| is_short(cut)).map_or(tail, |it| it.1);
    format!("{head} … {tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_keeps_both_its_ends() {
        let fits = "é".repeat(HEAD_CHARS + TAIL_CHARS);
        assert_eq!(shortened(&fits), fits);
        let ends = format!("{} … {}", "é".repeat(HEAD_CHARS), "é".repeat(TAIL_CHARS));
        assert_eq!(shortened(&format!("{fits}é")), ends);

        let words = shortened(&format!("Begun. {}Shall I merge?", "Tested it. ".repeat(99)));
        assert!(words.starts_with("Begun. Tested") && words.ends_with("it. Shall I merge?"));
        assert!(words.contains("Tested it. … it. Tested"), "{words}");
    }
}
