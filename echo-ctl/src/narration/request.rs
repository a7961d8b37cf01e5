//! What a blocked agent wants, in words. No model has a part in this.

use echo_proto::{Action, BlockReason, Event};

use super::words::{count, list, phrase, plain, sentence, shortened, site};
use super::{command, pattern};

const LONGEST_TEXT: usize = 160;
const MAX_OPTIONS: usize = 5;

/// What follows the session's name, as in "wants to run npm publish."
pub(super) fn of(block: &Event) -> String {
    let message = block.message.as_deref().unwrap_or(&block.summary);
    match block.block_reason {
        Some(BlockReason::IdlePrompt) => "is waiting for a prompt.".into(),
        // Nothing more is known of a block that is only guessed at.
        _ if block.summary == message
            && let Some(awaited) = message.strip_prefix("Waiting for ") =>
        {
            sentence(&format!("is waiting for {}", quoted(awaited)))
        }
        Some(BlockReason::Question) => question(block, message),
        Some(BlockReason::PlanApproval) => {
            let title = block.summary.split_once(": ").unwrap_or_default().1;
            sentence(&format!("wants its plan approved: {}", phrase(title)))
        }
        _ => permission(block)
            .unwrap_or_else(|| sentence(&format!("needs permission: {}", quoted(message)))),
    }
}

fn question(block: &Event, text: &str) -> String {
    let mut parts = vec![sentence(&format!("asks: {}", quoted(text)))];
    let mut options = Vec::from_iter(block.options.iter().take(MAX_OPTIONS).map(|it| phrase(it)));
    let unsaid = block.options.len() - options.len();
    options.extend((unsaid > 0).then(|| count(unsaid, "other")));
    parts.extend((!options.is_empty()).then(|| format!("{}?", list(&options, "or"))));
    let more = block.questions.len().saturating_sub(1);
    parts.extend((more > 0).then(|| format!("It has {}.", count(more, "more question"))));
    parts.join(" ")
}

/// The summary has what only the daemon knows: a link, an overwrite, the sandbox. It reads
/// `Wants to VERB (RISKS): OBJECT`, unless the block is only guessed at.
fn permission(block: &Event) -> Option<String> {
    let parts =
        pattern!(r"(?s)^Wants to ([a-z]+)(?: \((.*?)\):|:)? (.*)").captures(&block.summary)?;
    let cwd = block.cwd.as_deref();
    let paths_in = |text: &str| {
        let word = |word: &str| match word.contains('/') && !word.contains("://") {
            true => command::path(word, cwd) + if word.ends_with(',') { "," } else { "" },
            false => word.to_owned(),
        };
        quoted(&Vec::from_iter(text.split_whitespace().map(word)).join(" "))
    };
    let (verb, object) = (&parts[1], parts[3].trim_end_matches(" with …"));
    let (object, caution) = match block.action {
        Some(Action::Run) | None if verb == "run" => {
            let line =
                block.detail.as_ref().or(block.target.as_ref()).map_or(object, String::as_str);
            (command::in_full(line, cwd), command::caution(line, cwd))
        }
        // Its summary has no scheme, and would read as a path.
        Some(Action::Fetch) => (phrase(site(block.target.as_deref().unwrap_or(object))), None),
        // Any other tool may be given a command too.
        Some(Action::Other) => {
            let line = block.tool_input.as_ref().and_then(|input| input["command"].as_str());
            (paths_in(object), command::caution(line.unwrap_or(object), cwd))
        }
        _ => (paths_in(object), None),
    };
    let risks = parts.get(2).map(|risks| format!(", {},", paths_in(risks.as_str())));
    let request = sentence(&format!("wants to {verb}{} {object}", risks.unwrap_or_default()));
    let words = Vec::from_iter(request.split_whitespace().chain(caution.as_deref()));
    Some(words.join(" "))
}

pub(super) fn quoted(text: &str) -> String {
    shortened(&plain(text), LONGEST_TEXT)
}
