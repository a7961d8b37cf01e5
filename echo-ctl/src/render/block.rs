//! The parts of a block that several views share, and the confirmation of a decision on it.

use anstyle::Style;
use echo_common::label::Labels;
use echo_proto::wire::Decided;
use echo_proto::{Action, BlockReason, Decision, Event, Question, SessionStatus, Source};
use serde_json::Value;

use super::sessions::Row;
use super::style::{BAD, CAUTION, FAINT, GOOD, PLAIN, STRONG};
use super::{Line, diff, name};

pub(crate) const STALE: &str =
    "This may have ended. `echo-ctl host list` shows how its host stands.";

pub(super) const INDENT: &str = "  ";
const TAB: &str = "    ";

/// A block's id, and the subagent that asks.
pub(crate) fn label(block: &Event) -> Line {
    let Some(id) = &block.block_id else { return Line::default() };
    match block.agent_type.as_ref().or(block.agent_id.as_ref()) {
        Some(subagent) => Line::new(FAINT, format_args!("[{id}, subagent {subagent}]")),
        None => Line::new(FAINT, format_args!("[{id}]")),
    }
}

/// The stored command, diff, plan or questions; or nothing, if the summary quotes all of it.
fn content(block: &Event) -> Vec<Line> {
    let questions = questions(block);
    if !questions.is_empty() {
        let each: Vec<_> = questions.iter().map(|asked| question(asked, usize::MAX)).collect();
        return each.join(&Line::default());
    }
    let input = || block.tool_input.as_ref().map(|input| format!("{input:#}"));
    let text = block.detail.clone().or_else(input).or_else(|| block.message.clone());
    let text =
        text.filter(|text| !block.summary.ends_with(&format!(" {text}"))).unwrap_or_default();
    if may_be_diff(block) { diff::lines(&text) } else { paragraph(&text, PLAIN) }
}

fn may_be_diff(block: &Event) -> bool {
    match block.action {
        Some(Action::Edit) => true,
        Some(Action::Run) => false,
        // A write may come with a diff or with its content, and the first release stored no action.
        // A command or a file's content is a copy of an argument, which a diff is not.
        _ => {
            block.block_reason == Some(BlockReason::PermissionPrompt)
                && !detail_is_an_argument(block)
        }
    }
}

fn detail_is_an_argument(block: &Event) -> bool {
    let Some(Value::Object(arguments)) = &block.tool_input else { return false };
    arguments.values().filter_map(Value::as_str).any(|text| Some(text) == block.detail.as_deref())
}

/// What a block asks, also where it only has a message and options.
pub(crate) fn questions(block: &Event) -> Vec<Question> {
    if block.block_reason != Some(BlockReason::Question) || !block.questions.is_empty() {
        return block.questions.clone();
    }
    let mut only = Question::default();
    only.text = block.message.clone().unwrap_or_else(|| block.summary.clone());
    only.options.clone_from(&block.options);
    vec![only]
}

pub(crate) fn question(question: &Question, width: usize) -> Vec<Line> {
    let text = paragraph(&question.text, STRONG);
    let mut lines: Vec<_> = text.iter().flat_map(|line| line.wrap(width)).collect();
    let margin = Line::plain(INDENT);
    let deeper = Line::plain("     ");
    for (index, option) in options(question).enumerate() {
        lines.extend(option.wrap_after(&margin, width));
        let description = question.descriptions.get(index).map_or("", String::as_str);
        lines.extend(
            paragraph(description, FAINT).iter().flat_map(|line| line.wrap_after(&deeper, width)),
        );
    }
    lines.extend(
        question.multi_select.then(|| indented(Line::new(FAINT, "Several may be chosen."))),
    );
    lines
}

/// Numbered as `answer` takes them.
pub(crate) fn options(question: &Question) -> impl Iterator<Item = Line> {
    let numbered = (1..).zip(&question.options);
    numbered.map(|(number, label)| Line::new(FAINT, format_args!("{number}. ")).then(PLAIN, label))
}

/// The ways in which what Echo shows differs from what the agent asked.
pub(crate) fn caveats(block: &Event) -> Vec<Line> {
    let caveats = [
        (block.truncated, "Truncated: the request is longer than what is shown here."),
        (block.redacted, "Redacted: a secret in the request is hidden here."),
    ];
    caveats
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, text)| Line::new(CAUTION, text))
        .collect()
}

/// A decision in one line.
pub(crate) fn headline(Decided { blocked, unblocked, .. }: &Decided, labels: &Labels) -> Line {
    let verb = match unblocked.decision {
        Some(Decision::Approve) => Line::new(GOOD.bold(), "Approved"),
        Some(Decision::Deny) => Line::new(BAD.bold(), "Denied"),
        _ => Line::new(GOOD.bold(), "Answered"),
    };
    let name = name(labels.of(blocked), usize::MAX);
    verb.then(PLAIN, " in ").append(name).then(PLAIN, ": ").then(PLAIN, &blocked.summary)
}

/// What an approval has changed besides.
pub(crate) fn effects(Decided { blocked, unblocked, .. }: &Decided) -> Vec<Line> {
    let is_approved_plan = blocked.block_reason == Some(BlockReason::PlanApproval)
        && blocked.source != Source::Protocol
        && unblocked.decision == Some(Decision::Approve);
    let mode = is_approved_plan.then(|| match &unblocked.mode {
        Some(mode) => format!("The session goes on in {mode} mode."),
        None => "The session goes back to the mode it had before planning: manual, if it began in plan mode. --mode chooses another.".to_owned(),
    });
    let granted = unblocked.granted.iter().map(|grant| format!("Added: {grant}."));
    granted.chain(mode).map(|effect| Line::new(CAUTION, effect)).collect()
}

/// A decision, with all that it was about.
pub(crate) fn confirmation(decided: &Decided, labels: &Labels) -> Vec<Line> {
    let Decided { blocked, unblocked, .. } = decided;
    let reply = |text| Line::new(GOOD, format_args!("→ {text}"));
    let mut body = match unblocked.answers.as_slice() {
        [] => content(blocked),
        answers => (questions(blocked).iter().zip(answers))
            .flat_map(|(asked, answer)| {
                question(asked, usize::MAX).into_iter().chain([reply(answer)])
            })
            .collect(),
    };
    body.extend(unblocked.message.as_ref().map(reply));
    let body = body.into_iter().map(indented);
    [headline(decided, labels)]
        .into_iter()
        .chain(body)
        .chain(caveats(blocked))
        .chain(effects(decided))
        .collect()
}

/// Blocks to choose from by id, a line each.
pub(crate) fn list(blocks: &[Row<'_>], sessions: &[SessionStatus]) -> Vec<Line> {
    let labels = Labels::among(sessions);
    let cells = |row: &Row<'_>| {
        let id = Line::plain(row.block_id().unwrap_or_default());
        [id, name(labels.of(row.session), usize::MAX), Line::plain(row.summary())]
    };
    let rows: Vec<_> = blocks.iter().map(cells).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let id_width = widest(0);
    let name_width = widest(1);
    let line = |[id, name, summary]: [Line; 3]| {
        Line::join([id.pad(id_width), name.pad(name_width), summary], INDENT)
    };
    rows.into_iter().map(line).collect()
}

/// Only a line feed starts a line, so that a carriage return shows instead of hiding text.
pub(super) fn paragraph(text: &str, style: Style) -> Vec<Line> {
    text.split_terminator('\n').map(|line| Line::new(style, expand_tabs(line))).collect()
}

pub(super) fn expand_tabs(text: &str) -> String {
    text.replace('\t', TAB)
}

fn indented(line: Line) -> Line {
    if line.is_empty() { line } else { Line::plain(INDENT).append(line) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::render::examples::{from_json, status, text};

    fn confirmation_for(blocked: &Event, mut unblocked: Value) -> String {
        let fields = unblocked.as_object_mut().unwrap();
        fields.extend(from_json::<serde_json::Map<_, _>>(json!(Event::default())));
        text(confirmation(
            &from_json(json!({"blocked": blocked, "unblocked": unblocked})),
            &Labels::default(),
        ))
    }

    #[test]
    fn a_confirmation_shows_everything_and_says_what_was_cut() {
        let mut edit = status().sessions[1].blocks[1].clone();
        edit.redacted = true;
        edit.detail = Some("+\tsafe\rhidden\r\n+done\n".into());
        let denial = json!({"decision": "deny", "message": "Keep it"});
        insta::assert_snapshot!(confirmation_for(&edit, denial), @r"
        Denied in 商店: Wants to edit cart.go
          +    safe\rhidden\r
          +done
          → Keep it
        Truncated: the request is longer than what is shown here.
        Redacted: a secret in the request is hidden here.
        ");
    }

    #[test]
    fn only_a_diff_is_coloured_as_one_with_or_without_an_action() {
        let is_coloured = |action, input| {
            let mut block = status().sessions[0].blocks[0].clone();
            block.detail = Some("- item".into());
            block.action = action;
            block.tool_input = Some(input);
            content(&block) == [Line::new(BAD, "- item")]
        };
        assert!(is_coloured(Some(Action::Edit), json!({"patch": "- item"})));
        assert!(!is_coloured(Some(Action::Run), json!({})));
        for action in [Some(Action::Write), None] {
            assert!(is_coloured(action, json!({"file": "list.md"})));
            assert!(!is_coloured(action, json!({"file": "list.md", "text": "- item"})));
        }
    }

    #[test]
    fn each_answer_follows_its_question() {
        let answers = json!({"decision": "answer", "answers": ["SQLite", "Cache, Audit"]});
        insta::assert_snapshot!(confirmation_for(&status().sessions[1].blocks[0], answers));
    }
}
