//! A request in one sentence, for listings and alerts.
//!
//! Its risks come first, where no narrow screen can cut them off. Whatever it leaves out is marked
//! with `…`, and is neither the end of a command, a path outside the project, a deletion nor an
//! overwrite.

use std::collections::HashSet;
use std::ops::Range;

use echo_proto::BlockReason;
use serde_json::Value;

use super::{Risk, Workspace};
use crate::model::{Call, Target, Verb, wording};

/// All in characters.
const HEAD: usize = 60;
const TAIL: usize = 70;
const RISKY_WORD: usize = 60;
/// More than this are counted instead.
const MAX_RISKY_WORDS: usize = 3;

pub(crate) fn summary(call: &Call, workspace: Workspace) -> String {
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
    let place = workspace.place_of(dialog);
    let several = workspace.several_files(dialog);
    let arguments =
        call.input.as_ref().filter(|input| input.as_object().is_none_or(|all| !all.is_empty()));
    let object = match (&dialog.target, &place, phrase.verb()) {
        (_, Some(place), Verb::Search) => {
            format!("{} in {}", phrase.object(), shorten(&place.name, workspace))
        }
        (_, Some(place), _) => shorten(&place.name, workspace),
        (Some(Target::Command), ..) => {
            shorten(dialog.detail.as_deref().unwrap_or_default(), workspace)
        }
        (Some(Target::Paths(paths)), ..) => {
            format!("{} files: {}", paths.len(), shorten(&several.all.join(", "), workspace))
        }
        (Some(Target::Url(url)), ..) => shorten(url, workspace),
        (.., Verb::Use) => match arguments {
            Some(arguments) => {
                format!("{} with {}", phrase.object(), hint_at(arguments, workspace))
            }
            None => phrase.object().to_owned(),
        },
        _ => phrase.object().to_owned(),
    };
    let overwrites =
        phrase.verb() == Verb::Write && place.as_ref().is_some_and(|at| at.facts.exists);
    let verb = if overwrites { "overwrite" } else { phrase.verb().base_form() };
    let mut risks = dialog.all_risks(place.as_ref(), call.marks.hides_code);
    risks.extend((!several.outside.is_empty()).then_some(Risk::OutsideProject));
    let folder = workspace.folder_outside(dialog);
    risks.retain(|&risk| risk != Risk::OutsideProject || folder.is_none());
    let mut notes = Vec::from_iter(risks.into_iter().map(|risk| risk.note().to_owned()));
    notes.extend(folder.map(|it| format!("outside the project, in {}", shorten(&it, workspace))));
    let deleted = if phrase.verb() == Verb::Delete { &[][..] } else { &several.deleted };
    for (doing, names) in [("deleting", deleted), ("overwriting", &several.overwritten)] {
        match names {
            [] => {}
            [only] => notes.push(format!("{doing} {}", shorten(only, workspace))),
            all => notes.push(format!("{doing} {} files", all.len())),
        }
    }
    match phrase.verb() {
        _ if !notes.is_empty() => format!("Wants to {verb} ({}): {object}", notes.join("; ")),
        Verb::Run | Verb::Delegate => format!("Wants to {verb}: {object}"),
        _ => format!("Wants to {verb} {object}"),
    }
}

/// Of any other tool's arguments, only a command and outside paths: the rest may be a password
/// that it is about to type.
fn hint_at(arguments: &Value, workspace: Workspace) -> String {
    match arguments["command"].as_str() {
        Some(command) => format!("… {} …", shorten(command, workspace)),
        None => {
            let text = arguments.to_string();
            let mut paths = risky_words(&text, 0..text.len(), workspace);
            paths.retain(|word| !word.starts_with('>'));
            format!("…{}", listed(paths))
        }
    }
}

/// `text` on one line: both of its ends, and the risky words between them.
fn shorten(text: &str, workspace: Workspace) -> String {
    // A line break separates commands, and ends a comment.
    let lines = text.split('\n').map(|line| wording::words(line).collect::<Vec<_>>().join(" "));
    let line = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ↵ ");
    let Some((head, tail)) = ends(&line, HEAD, TAIL) else { return line };
    let middle = listed(risky_words(&line, head.len()..line.len() - tail.len(), workspace));
    format!("{} …{middle} {}", head.trim_end(), tail.trim_start())
}

/// The first few, each followed by a mark.
fn listed(risky: Vec<String>) -> String {
    let more = risky.len().saturating_sub(MAX_RISKY_WORDS);
    let shown = risky.into_iter().take(MAX_RISKY_WORDS).map(|word| {
        match ends(&word, RISKY_WORD / 2, RISKY_WORD / 2) {
            Some((head, tail)) => format!("{head}…{tail}"),
            None => word,
        }
    });
    let counted = (more > 0).then(|| format!("({more} more paths)"));
    shown.chain(counted).map(|word| format!(" {word} …")).collect()
}

/// The first and last characters. `None` if that would leave out too few to be worth it.
fn ends(text: &str, head: usize, tail: usize) -> Option<(&str, &str)> {
    let head_end = text.char_indices().nth(head)?.0;
    let tail_start = text.char_indices().nth_back(tail - 1)?.0;
    (tail_start > head_end + 10).then(|| (&text[..head_end], &text[tail_start..]))
}

/// The paths outside the project, and the files that `>` or `tee` overwrites, that are at least
/// partly in `part`; each once, in order.
fn risky_words(line: &str, part: Range<usize>, workspace: Workspace) -> Vec<String> {
    const SEPARATORS: [char; 14] =
        [' ', '"', '\'', '`', '=', ',', ';', '|', '&', '(', ')', '<', '>', '@'];
    let mut seen = HashSet::new();
    let mut risky = Vec::new();
    let mut start = 0;
    for word in line.split(SEPARATORS) {
        let before = &line[..start];
        let end = start + word.len();
        let is_in_part = start < part.end && end > part.start;
        start = end + 1;
        if !is_in_part || matches!(word, "" | "/dev/null") {
            continue;
        }
        let before = before.trim_end_matches([' ', '"', '\'', '|']);
        let is_redirected =
            before.strip_suffix('>').is_some_and(|rest| !rest.ends_with(['>', '-', '=']));
        let is_teed = before.strip_suffix("tee").is_some_and(|rest| rest.ends_with([' ', '|']));
        let overwrites = is_redirected || is_teed && !word.starts_with('-');
        if (overwrites || leads_outside(word, workspace)) && seen.insert((word, overwrites)) {
            risky.push(if overwrites { format!("> {word}") } else { word.to_owned() });
        }
    }
    risky
}

fn leads_outside(word: &str, workspace: Workspace) -> bool {
    // As in `-C/etc`.
    let flag = word.strip_prefix('-').map(|flag| flag.trim_start_matches(char::is_alphabetic));
    let here = ["$PWD/", "${PWD}/"].iter().find_map(|here| word.strip_prefix(here));
    let path = flag.or(here).unwrap_or(word);
    let is_absolute = path.starts_with('/') && path != "//";
    ["~", "$HOME", "${HOME}"].iter().any(|home| path.starts_with(home))
        || is_absolute && workspace.project.is_none()
        || (is_absolute || path.contains("..")) && workspace.is_outside(path)
}
