//! Changes to a file, as unified diffs.

use std::time::{Duration, Instant};

use similar::TextDiff;

use super::{Change, Replacement};

/// Past this the diff is still right, but no longer the smallest.
const TIME_LIMIT: Duration = Duration::from_millis(50);
/// The same for an edit by itself, which is compared on every hook that reports one.
const HOOK_TIME_LIMIT: Duration = Duration::from_millis(1);
const BYTE_ORDER_MARK: char = '\u{feff}';
const CONTEXT_LINES: usize = 3;
/// An edit that would make a file larger than this is not tried on it.
const MAX_EDITED_BYTES: usize = 32 << 20;

/// What a change would replace.
pub(crate) enum FileContent {
    Text(String),
    Absent,
    /// Something is there, but this keeps it from being shown.
    Unreadable(String),
    Unknown,
}

/// The change as a diff of the file, or by itself where the file's text is not at hand.
pub(crate) fn of_change(change: &Change, file: &FileContent, warnings: &mut Vec<String>) -> String {
    match (change, file) {
        (Change::Write(new), FileContent::Text(old)) => of_overwrite(old, new, warnings),
        (Change::Write(new), file) => {
            warnings.extend(match file {
                FileContent::Unreadable(why) => {
                    Some(format!("This overwrites what is there, which cannot be shown: {why}."))
                }
                FileContent::Unknown => {
                    Some("This may overwrite an existing file: Echo cannot look from here.".into())
                }
                _ => None,
            });
            of_files("", new)
        }
        (Change::Edit(replacements), FileContent::Text(old)) => {
            let edited = |old: &str| Some(of_files(old, &apply(old, replacements)?));
            // The agent quotes a file's lines as they read, not as they are saved.
            let in_file = edited(&normalized(old)).or_else(|| edited(old));
            in_file.unwrap_or_else(|| of_replacements(replacements))
        }
        (Change::Edit(replacements), _) => of_replacements(replacements),
    }
}

/// A change of line endings is put in words: in the diff it would drown every other.
fn of_overwrite(old: &str, new: &str, warnings: &mut Vec<String>) -> String {
    let diff = of_files(&normalized(old), &normalized(new));
    let loss = match diff.lines().filter(|line| line.starts_with('-')).count() {
        0 => "None of its lines is lost".into(),
        1 => "The 1 line marked - is lost".into(),
        lost => format!("The {lost} lines marked - are lost"),
    };
    warnings.push(format!("This overwrites an existing file. {loss}."));
    let form = |text: &str| {
        let mark = if text.starts_with(BYTE_ORDER_MARK) { " with a byte order mark" } else { "" };
        format!("{}{mark}", if text.contains("\r\n") { "CRLF" } else { "LF" })
    };
    if form(old) != form(new) {
        warnings.push(format!("It was saved as {}, and will be {}.", form(old), form(new)));
    }
    diff
}

/// Without a byte order mark, and with CRLF as LF unless the text mixes the two.
fn normalized(text: &str) -> String {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    let is_crlf = text.matches("\r\n").count() == text.matches('\n').count();
    if is_crlf { text.replace("\r\n", "\n") } else { text.to_owned() }
}

/// From one content of a file to another, with line numbers.
fn of_files(old: &str, new: &str) -> String {
    let hunks = hunks(old, new, Instant::now() + TIME_LIMIT).into_iter();
    hunks.map(|(header, lines)| format!("{header}\n{lines}")).collect()
}

/// The replacements by themselves, for where the file is not at hand.
pub(crate) fn of_replacements(replacements: &[Replacement]) -> String {
    let deadline = Instant::now() + HOOK_TIME_LIMIT;
    let each = replacements.iter().map(|Replacement { old, new, everywhere }| {
        // They are pieces of a file, so a missing line end is not the end of it.
        let ended = |text: &str| if text.is_empty() { String::new() } else { format!("{text}\n") };
        let are_whole_lines = [old, new].iter().all(|text| text.is_empty() || text.ends_with('\n'));
        let hunks = match are_whole_lines {
            true => hunks(old, new, deadline),
            false => hunks(&ended(old), &ended(new), deadline),
        };
        let header = if *everywhere { "@@ every occurrence @@" } else { "@@" };
        hunks.into_iter().map(|(_, lines)| format!("{header}\n{lines}")).collect::<String>()
    });
    each.collect()
}

/// The file after the replacements. `None` if it is not certain where one of them applies.
fn apply(file: &str, replacements: &[Replacement]) -> Option<String> {
    replacements.iter().try_fold(file.to_owned(), |file, Replacement { old, new, everywhere }| {
        if old.is_empty() {
            return file.is_empty().then(|| new.clone());
        }
        let count = file.matches(old).count();
        let fits = file.len() + count.saturating_mul(new.len()) <= MAX_EDITED_BYTES;
        (fits && (count == 1 || count > 1 && *everywhere)).then(|| file.replace(old, new))
    })
}

/// Each hunk's header, and its lines. Only a line feed ends a line, as in the views.
fn hunks(old: &str, new: &str, deadline: Instant) -> Vec<(String, String)> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().deadline(deadline).diff_slices(&old, &new);
    let line = |change: similar::Change<&str>| match change.value() {
        ended if ended.ends_with('\n') => format!("{}{ended}", change.tag()),
        last => format!("{}{last}\n\\ No newline at end of file\n", change.tag()),
    };
    let mut unified = diff.unified_diff();
    let hunks = unified.context_radius(CONTEXT_LINES).iter_hunks();
    hunks.map(|hunk| (hunk.header().to_string(), hunk.iter_changes().map(line).collect())).collect()
}
