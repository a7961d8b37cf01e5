//! A block in full: what a person should read before deciding, and what they decided.

use anstyle::Style;
use echo_proto::wire::Decided;
use echo_proto::{BlockReason, Decision, Event, Question, SessionStatus};

use super::sessions::Row;
use super::style::{BAD, CAUTION, FAINT, GOOD, PLAIN, STRONG};
use super::{Line, Names};

const INDENT: &str = "  ";
const TAB: &str = "    ";

/// The whole command, diff, plan or questions; or nothing, if the summary quotes all of it.
pub(crate) fn content(block: &Event) -> Vec<Line> {
    let questions = questions(block);
    if !questions.is_empty() {
        let each: Vec<_> = questions.iter().map(question).collect();
        return each.join(&Line::default());
    }
    let input = || block.tool_input.as_ref().map(|input| format!("{input:#}"));
    let text = block.detail.clone().or_else(input).or_else(|| block.message.clone());
    let text = text.filter(|text| !block.summary.ends_with(&format!(" {text}")));
    let is_command = block.tool_input.as_ref().is_some_and(|input| input.get("command").is_some());
    let may_be_diff = block.block_reason == Some(BlockReason::PermissionPrompt) && !is_command;
    paragraph(&text.unwrap_or_default(), |line| match line.chars().next() {
        Some('+') if may_be_diff => GOOD,
        Some('-') if may_be_diff => BAD,
        _ => PLAIN,
    })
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

pub(crate) fn question(question: &Question) -> Vec<Line> {
    let mut lines = paragraph(&question.text, |_| STRONG);
    lines.extend(options(question).map(indented));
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
pub(crate) fn headline(Decided { blocked, unblocked, .. }: &Decided) -> Line {
    let verb = match unblocked.decision {
        Some(Decision::Approve) => Line::new(GOOD.bold(), "Approved"),
        Some(Decision::Deny) => Line::new(BAD.bold(), "Denied"),
        _ => Line::new(GOOD.bold(), "Answered"),
    };
    let id = blocked.session_id.as_deref().unwrap_or_default();
    let name = Names::default().name(blocked.project.as_deref(), id, usize::MAX);
    verb.then(PLAIN, " in ").append(name).then(PLAIN, ": ").then(PLAIN, &blocked.summary)
}

/// A decision, with all that it was about.
pub(crate) fn receipt(decided: &Decided) -> Vec<Line> {
    let Decided { blocked, unblocked, .. } = decided;
    let reply = |text| Line::new(GOOD, format_args!("→ {text}"));
    let mut body = match unblocked.answers.as_slice() {
        [] => content(blocked),
        answers => (questions(blocked).iter().zip(answers))
            .flat_map(|(asked, answer)| question(asked).into_iter().chain([reply(answer)]))
            .collect(),
    };
    body.extend(unblocked.message.as_ref().map(reply));
    let body = body.into_iter().map(indented);
    [headline(decided)].into_iter().chain(body).chain(caveats(blocked)).collect()
}

/// Blocks to choose from by id, each on a new line.
pub(crate) fn list(blocks: &[(&str, Row<'_>)], sessions: &[SessionStatus]) -> String {
    let names = Names::among(sessions);
    let cells = |&(id, row): &(&str, Row<'_>)| {
        [Line::plain(id), names.of(row.session, usize::MAX), Line::plain(row.summary())]
    };
    let rows: Vec<_> = blocks.iter().map(cells).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let (id_width, name_width) = (widest(0), widest(1));
    let line = |[id, name, summary]: [Line; 3]| {
        format!("\n{INDENT}{}  {}  {summary}", id.pad(id_width), name.pad(name_width))
    };
    rows.into_iter().map(line).collect()
}

/// Only a line feed starts a line, so that a carriage return shows instead of hiding text.
fn paragraph(text: &str, style: impl Fn(&str) -> Style) -> Vec<Line> {
    text.split_terminator('\n')
        .map(|line| Line::new(style(line), line.replace('\t', TAB)))
        .collect()
}

fn indented(line: Line) -> Line {
    if line.is_empty() { line } else { Line::plain(INDENT).append(line) }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::render::examples::{from_json, status, text};

    fn receipt_for(blocked: &Event, mut unblocked: Value) -> String {
        let fields = unblocked.as_object_mut().unwrap();
        fields.extend(from_json::<serde_json::Map<_, _>>(json!(Event::default())));
        text(receipt(&from_json(json!({"blocked": blocked, "unblocked": unblocked}))))
    }

    #[test]
    fn a_receipt_shows_everything_and_owns_up_to_cuts() {
        let mut edit = status().sessions[1].blocks[1].clone();
        edit.redacted = true;
        edit.detail = Some("+\tsafe\rhidden\r\n+done\n".into());
        let denial = json!({"decision": "deny", "message": "Keep it"});
        insta::assert_snapshot!(receipt_for(&edit, denial), @r"
        Denied in 商店: Wants to edit cart.go
          +    safe\rhidden\r
          +done
          → Keep it
        Truncated: the request is longer than what is shown here.
        Redacted: a secret in the request is hidden here.
        ");
    }

    #[test]
    fn each_answer_follows_its_question() {
        let answers = json!({"decision": "answer", "answers": ["SQLite", "Cache, Audit"]});
        insta::assert_snapshot!(receipt_for(&status().sessions[1].blocks[0], answers));
    }
}
