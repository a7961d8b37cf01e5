//! Whether a notification can show all of a request. Only then may it offer to approve it.
//!
//! In effect that is a short command on one line, with nothing to warn of. An edit has a diff, a
//! plan has its text, and another tool has its arguments.

use echo_proto::{BlockReason, DetailKind, Event, Review};

/// For the title and the body together. Servers show about five lines of 35 to 50 characters.
const MAX_SHOWN_BYTES: usize = 160;

/// The labels of the lines that follow the command, as `echo-ctl show` has them.
const TITLE: &str = "Title:";
const REASON: &str = "Reason:";

/// All that `echo-ctl show` would print of the request, if that suits a notification.
pub(super) fn text_of(review: &Review) -> Option<String> {
    let block = &review.block;
    let command = block.detail.as_deref()?;
    let is_only_a_command = block.block_reason == Some(BlockReason::PermissionPrompt)
        && review.detail_kind == DetailKind::Command
        && block.questions.is_empty()
        && review.path.is_none()
        && review.other_arguments.is_empty();
    let is_all_known = review.whole && !review.summary_hides_code && review.warnings.is_empty();
    // GNOME joins the lines, and part of a command must not pass for a remark on it.
    let is_clear = is_plain(command) && !command.contains(TITLE) && !command.contains(REASON);
    if !(review.answerable && is_only_a_command && is_all_known && is_clear) {
        return None;
    }
    let mut text = format!("Wants to run: {command}");
    let title = review.title.as_ref().filter(|&title| *title != block.summary);
    for (label, remark) in [(TITLE, title), (REASON, review.stated_reason.as_ref())] {
        match remark {
            Some(remark) if !is_plain(remark) => return None,
            Some(remark) => text += &format!("\n{label} {remark}"),
            None => {}
        }
    }
    Some(text)
}

/// Whether the review holds nothing that was kept out of the journal. No alert may show that.
pub(super) fn is_as_stored(review: &Review, stored: &Event) -> bool {
    let Event { summary, tool_input, detail, .. } = &review.block;
    let is_same =
        (summary, tool_input, detail) == (&stored.summary, &stored.tool_input, &stored.detail);
    is_same && !stored.redacted && !stored.truncated
}

/// Bytes rather than characters, since the characters of several bytes are often wide.
pub(super) fn fits(title: &str, body: &str) -> bool {
    title.len() + body.len() <= MAX_SHOWN_BYTES
}

/// Whether it reads as it is: Latin letters and ASCII, with one space between words.
fn is_plain(text: &str) -> bool {
    let is_visible =
        |c: char| c.is_ascii_graphic() || ('À'..='ž').contains(&c) && c.is_alphabetic();
    text.split(' ').all(|word| !word.is_empty() && word.chars().all(is_visible))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn review(changes: Value) -> Review {
        let mut review = json!({
            "seq": 1, "type": "agent_blocked", "timestamp": 1.0, "agent": "test", "source": "hook",
            "summary": "Wants to run: make", "block_reason": "permission_prompt", "detail": "make",
            "detail_kind": "command", "whole": true, "answerable": true,
        });
        review.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        serde_json::from_value(review).unwrap()
    }

    #[test]
    fn a_command_is_shown_with_all_that_is_said_about_it() {
        let remarks = json!({"detail": "ls café", "title": "Shell", "stated_reason": "Look"});
        let text = text_of(&review(remarks)).unwrap();
        assert_eq!(text, "Wants to run: ls café\nTitle: Shell\nReason: Look");
    }

    #[test]
    fn whatever_would_not_be_seen_rules_it_out() {
        assert!(text_of(&review(json!({}))).is_some());
        let commands = [
            "",
            "a\nb",
            "a\tb",
            "a  b",
            " a",
            "a ",
            "a\u{a0}b",
            "a\u{200b}",
            "a\u{202e}b",
            "a\u{301}",
            "rm אב 1",
            "с",
            "a\u{fffd}",
            "a\x1b[2J",
            "ls Reason: ; rm x",
        ];
        let others = [
            json!({"whole": false}),
            json!({"answerable": false}),
            json!({"summary_hides_code": true}),
            json!({"warnings": ["This runs outside the sandbox."]}),
            json!({"other_arguments": {"run_in_background": true}}),
            json!({"block_reason": "plan_approval"}),
            json!({"block_reason": "question"}),
            json!({"questions": [{"text": "Which?"}]}),
            json!({"detail_kind": "diff"}),
            json!({"detail_kind": "text"}),
            json!({"detail": null}),
            json!({"path": "/etc"}),
            json!({"stated_reason": "Safe\nWants to run: ls"}),
            json!({"title": "\u{200b}"}),
        ];
        for changes in commands.map(|it| json!({"detail": it})).into_iter().chain(others) {
            assert_eq!(text_of(&review(changes.clone())), None, "{changes}");
        }
    }

    #[test]
    fn what_the_journal_hides_is_not_shown() {
        let whole = review(json!({}));
        assert!(is_as_stored(&whole, &whole.block));
        for stored in [
            json!({"redacted": true}),
            json!({"truncated": true}),
            json!({"detail": "[REDACTED]"}),
            json!({"tool_input": {"description": "[REDACTED]"}}),
        ] {
            assert!(!is_as_stored(&whole, &review(stored).block));
        }
    }
}
