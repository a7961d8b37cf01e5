//! A request in one sentence, for listings and alerts.
//!
//! Its risks come first, where no narrow screen can cut them off. Whatever it leaves out is marked
//! with `…`, and is neither the end of a command, a path outside the project, nor an overwrite.

use std::collections::HashSet;

use echo_proto::BlockReason;

use super::Setting;
use crate::observation::{Call, Target};
use crate::wording::{self, Verb};

/// All in characters.
const HEAD: usize = 60;
const TAIL: usize = 70;
const RISKY_WORD: usize = 60;
/// More than this are counted instead.
const MAX_RISKY_WORDS: usize = 3;

pub(crate) fn summary(call: &Call, setting: Setting) -> String {
    let Call { dialog, phrase, .. } = call;
    match (dialog.reason, dialog.questions.as_slice()) {
        (BlockReason::PermissionPrompt, []) => {}
        (_, [only]) => return wording::introduce("Asks", &only.text),
        (_, all @ [first, ..]) => {
            return wording::introduce(&format!("Asks (1 of {})", all.len()), &first.text);
        }
        (reason, []) => {
            let title = dialog.plan_title().unwrap_or_default();
            return wording::introduce(wording::waiting(reason), title);
        }
    }
    let place = setting.place_of(dialog);
    let arguments =
        call.input.as_ref().filter(|input| input.as_object().is_none_or(|all| !all.is_empty()));
    let arguments = arguments.map(ToString::to_string).unwrap_or_default();
    let object = match (&dialog.target, &place, phrase.verb()) {
        (_, Some(place), Verb::Search) => {
            format!("{} in {}", phrase.object(), shorten(&place.name, setting))
        }
        (_, Some(place), _) => shorten(&place.name, setting),
        (Some(Target::Command), ..) => {
            shorten(dialog.detail.as_deref().unwrap_or_default(), setting)
        }
        (Some(Target::Url(url)), ..) => shorten(url, setting),
        (.., Verb::Use) if !arguments.is_empty() => {
            format!("{} with {}", phrase.object(), shorten(&arguments, setting))
        }
        _ => phrase.object().to_owned(),
    };
    let overwrites =
        phrase.verb() == Verb::Write && place.as_ref().is_some_and(|at| at.facts.exists);
    let verb = if overwrites { "overwrite" } else { phrase.verb().base_form() };
    let risks = dialog.all_risks(place.as_ref(), call.marks.hides_code);
    let notes: Vec<_> = risks.into_iter().map(|risk| risk.note()).collect();
    match phrase.verb() {
        _ if !notes.is_empty() => format!("Wants to {verb} ({}): {object}", notes.join("; ")),
        Verb::Run | Verb::Delegate => format!("Wants to {verb}: {object}"),
        _ => format!("Wants to {verb} {object}"),
    }
}

/// `text` on one line: both of its ends, and the risky words between them.
fn shorten(text: &str, setting: Setting) -> String {
    // A line break separates commands, and ends a comment.
    let lines = text.split('\n').map(|line| wording::words(line).collect::<Vec<_>>().join(" "));
    let line = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ↵ ");
    let Some((head, tail)) = ends(&line, HEAD, TAIL) else { return line };
    let mut risky = risky_words(&line, setting);
    risky.retain(|word| !head.contains(word) && !tail.contains(word));
    let more = risky.len().saturating_sub(MAX_RISKY_WORDS);
    let shown = risky.into_iter().take(MAX_RISKY_WORDS).map(|word| {
        match ends(&word, RISKY_WORD / 2, RISKY_WORD / 2) {
            Some((head, tail)) => format!("{head}…{tail}"),
            None => word,
        }
    });
    let counted = (more > 0).then(|| format!("({more} more paths)"));
    let middle: String = shown.chain(counted).map(|word| format!(" {word} …")).collect();
    format!("{} …{middle} {}", head.trim_end(), tail.trim_start())
}

/// The first and last characters. `None` if that would leave out too few to be worth it.
fn ends(text: &str, head: usize, tail: usize) -> Option<(&str, &str)> {
    let head_end = text.char_indices().nth(head)?.0;
    let tail_start = text.char_indices().nth_back(tail - 1)?.0;
    (tail_start > head_end + 10).then(|| (&text[..head_end], &text[tail_start..]))
}

/// Paths outside the project, and the files that `>` overwrites; each once, in order.
fn risky_words(line: &str, setting: Setting) -> Vec<String> {
    const SEPARATORS: [char; 13] =
        [' ', '"', '\'', '`', '=', ',', ';', '|', '&', '(', ')', '<', '>'];
    let (mut seen, mut risky) = (HashSet::new(), Vec::new());
    let mut start = 0;
    for word in line.split(SEPARATORS) {
        let before = &line[..start];
        start += word.len() + 1;
        let is_harmless = matches!(word, "" | "/dev/null") || word.starts_with("//");
        if is_harmless {
            continue;
        }
        let operator = before.trim_end_matches([' ', '"', '\'', '|']).strip_suffix('>');
        let overwrites = operator.is_some_and(|rest| !rest.ends_with(['>', '-', '=']));
        let is_outside = word.starts_with('~')
            || ["$HOME", "${HOME}"].iter().any(|home| word.starts_with(home))
            || word.starts_with('/') && setting.project.is_none()
            || (word.starts_with('/') || word.contains("..")) && setting.is_outside(word);
        if (overwrites || is_outside) && seen.insert(word) {
            risky.push(if overwrites { format!("> {word}") } else { word.to_owned() });
        }
    }
    risky
}
