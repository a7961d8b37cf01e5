//! A request in full, for a person to read before deciding.
//!
//! Whatever of the agent's can span lines is indented, so that it cannot pass for Echo's own words.

use echo_proto::{BlockReason, DetailKind, Event, Review};
use serde_json::Value;

use super::block::{self, INDENT, paragraph};
use super::escape::reveal;
use super::style::{CAUTION, FAINT, PLAIN, STRONG, WAITING};
use super::{Line, diff};

/// For a daemon that gives no review: the block as it is stored.
pub(crate) fn of_stored(block: &Event, answerable: bool) -> Review {
    let mut review = Review::default();
    review.block = block.clone();
    review.answerable = answerable;
    review.whole = !block.truncated && !block.redacted;
    review.warnings = block::caveats(block).iter().map(Line::to_string).collect();
    if let Some(Value::Object(arguments)) = &block.tool_input
        && block::questions(block).is_empty()
    {
        review.other_arguments.clone_from(arguments);
        review.other_arguments.retain(|_, value| value.as_str() != block.detail.as_deref());
    }
    review
}

pub(crate) fn warnings(review: &Review, width: usize) -> Vec<Line> {
    let warn = |warning| Line::new(WAITING, warning).wrap_after(&Line::new(WAITING, "! "), width);
    review.warnings.iter().flat_map(warn).collect()
}

/// Warnings come first, so that no length of request can push them off a screen.
pub(crate) fn request(review: &Review, width: usize) -> Vec<Line> {
    let block = &review.block;
    let mut lines = warnings(review, width);
    let questions = block::questions(block);
    if questions.is_empty() {
        lines.extend(Line::new(STRONG, lead(review)).wrap(width));
        let path = review.path.iter().map(|path| Line::new(FAINT, reveal(path)));
        lines.extend(indented(path.chain(detail(review)), width));
    } else {
        let each: Vec<_> = questions.iter().map(|asked| block::question(asked, width)).collect();
        lines.extend(each.join(&Line::default()));
    }
    for (name, value) in &review.other_arguments {
        let text = value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
        lines.extend(labelled(
            Line::plain(INDENT).then(FAINT, reveal(name)),
            &reveal(&text),
            width,
        ));
    }
    let is_plan = block.block_reason == Some(BlockReason::PlanApproval);
    let title = review.title.as_ref().filter(|title| !is_plan && **title != block.summary);
    for (label, text) in [("Title", title), ("Reason", review.stated_reason.as_ref())] {
        lines.extend(
            text.into_iter().flat_map(|text| labelled(Line::new(FAINT, label), text, width)),
        );
    }
    lines
}

/// What an approval would add to the agent's permissions.
pub(crate) fn grants(grants: &[String], width: usize) -> Vec<Line> {
    indented(grants.iter().map(|grant| Line::new(CAUTION, reveal(grant))), width)
}

/// The summary, unless it would only repeat the start of what follows it.
fn lead(review: &Review) -> String {
    let block = &review.block;
    let is_only_arguments =
        review.path.is_none() && block.detail.is_none() && !review.other_arguments.is_empty();
    match &block.tool_name {
        _ if review.detail_kind == DetailKind::Command => "Wants to run:".to_owned(),
        Some(tool) if is_only_arguments => format!("Wants to use {tool}:"),
        _ => block.summary.clone(),
    }
}

fn detail(review: &Review) -> Vec<Line> {
    let Event { detail, message, summary, .. } = &review.block;
    let message = message.as_ref().filter(|&it| it != summary && Some(it) != review.title.as_ref());
    match (detail, review.detail_kind) {
        (Some(detail), DetailKind::Diff) if detail.is_empty() => {
            vec![Line::new(FAINT, "No line changes.")]
        }
        (Some(detail), DetailKind::Diff) => diff::lines(&reveal(detail)),
        (Some(detail), DetailKind::Command) => paragraph(&reveal(detail), PLAIN),
        (Some(detail), _) => paragraph(detail, PLAIN),
        (None, _) => message.map_or_else(Vec::new, |message| paragraph(message, PLAIN)),
    }
}

/// `label: text`, or the text below its label if it has several lines.
fn labelled(label: Line, text: &str, width: usize) -> Vec<Line> {
    let label = label.then(FAINT, ": ");
    let margin = Line::plain(INDENT.repeat(2));
    match paragraph(text, PLAIN).as_slice() {
        [only] if label.width() <= width / 2 => only.wrap_after(&label, width),
        several => {
            let below = several.iter().flat_map(|line| line.wrap_after(&margin, width));
            label.wrap(width).into_iter().chain(below).collect()
        }
    }
}

fn indented(lines: impl Iterator<Item = Line>, width: usize) -> Vec<Line> {
    let margin = Line::plain(INDENT);
    lines.flat_map(|line| line.wrap_after(&margin, width)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::render::examples::{review_of, status, text};

    fn shown(fields: Value, width: usize) -> String {
        text(request(&review_of(&status().sessions[0].blocks[0], fields), width))
    }

    #[test]
    fn a_command_is_given_once_and_cannot_pass_for_anything_else() {
        let command = json!({
            "detail_kind": "command", "detail": "make release && make publish\nReason: none\r#",
            "stated_reason": "Ship it", "other_arguments": {"timeout": 5, "env": {"CI": "1"}},
            "warnings": ["This runs outside the sandbox."],
        });
        insta::assert_snapshot!(shown(command, 28).replace(" \n", "\n"), @r#"
        ! This runs outside the
          sandbox.
        Wants to run:
          make release && make
          publish
          Reason: none\r#
          env:
            {
              "CI": "1"
            }
          timeout: 5
        Reason: Ship it
        "#);
    }

    #[test]
    fn what_differs_only_to_a_machine_is_spelled_out() {
        let command = json!({"detail_kind": "command", "detail": "b\u{a0}#c\u{200b}; rm d"});
        assert_eq!(shown(command, 80), "Wants to run:\n  b\\u00a0#c\\u200b; rm d\n");
        let diff = |detail| shown(json!({"detail_kind": "diff", "detail": detail}), 80);
        assert!(diff("-\tcc\n+    cc\n").ends_with("  -\\tcc\n  +    cc\n"));
        assert!(diff("-\tcc\n+\tld\n").ends_with("  -    cc\n  +    ld\n"));
    }

    #[test]
    fn any_other_tool_is_named_with_all_its_arguments() {
        let call = json!({"tool_name": "mcp__db__query", "detail": null,
            "other_arguments": {"sql": "DROP TABLE users"}});
        assert_eq!(shown(call, 80), "Wants to use mcp__db__query:\n  sql: DROP TABLE users\n");
    }

    #[test]
    fn a_stored_block_shows_the_arguments_that_its_detail_leaves_out() {
        let mut block = status().sessions[0].blocks[0].clone();
        block.tool_input =
            Some(json!({"command": block.detail, "dangerouslyDisableSandbox": true}));
        block.redacted = true;
        let review = of_stored(&block, true);
        assert!(!review.whole);
        insta::assert_snapshot!(text(request(&review, 80)), @r"
        ! Redacted: a secret in the request is hidden here.
        Wants to run: npm publish
          npm run build &&
            npm publish --access public
          dangerouslyDisableSandbox: true
        ");
    }
}
