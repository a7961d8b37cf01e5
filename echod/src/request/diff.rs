//! Changes to a file, as unified diffs.

use std::time::Duration;

use similar::TextDiff;

use super::Replacement;

/// Past this the diff is still right, but no longer the smallest.
const PATIENCE: Duration = Duration::from_millis(50);
const CONTEXT_LINES: usize = 3;
/// An edit that would make a file larger than this is not tried on it.
const MAX_EDITED_BYTES: usize = 32 << 20;

/// From one content of a file to another, with line numbers.
pub(crate) fn of_files(old: &str, new: &str) -> String {
    let hunks = hunks(old, new).into_iter();
    hunks.map(|(header, lines)| format!("{header}\n{lines}")).collect()
}

/// The replacements by themselves, for where the file is not at hand.
pub(crate) fn of_replacements(replacements: &[Replacement]) -> String {
    let each = replacements.iter().map(|Replacement { old, new, everywhere }| {
        // They are pieces of a file, so a missing line end is not the end of it.
        let ended = |text: &str| if text.is_empty() { String::new() } else { format!("{text}\n") };
        let are_whole_lines = [old, new].iter().all(|text| text.is_empty() || text.ends_with('\n'));
        let hunks = match are_whole_lines {
            true => hunks(old, new),
            false => hunks(&ended(old), &ended(new)),
        };
        let header = if *everywhere { "@@ every occurrence @@" } else { "@@" };
        hunks.into_iter().map(|(_, lines)| format!("{header}\n{lines}")).collect::<String>()
    });
    each.collect()
}

/// The file after the replacements. `None` if it is not certain where one of them applies.
pub(crate) fn apply(file: &str, replacements: &[Replacement]) -> Option<String> {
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
fn hunks(old: &str, new: &str) -> Vec<(String, String)> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new);
    let line = |change: similar::Change<&str>| match change.value() {
        ended if ended.ends_with('\n') => format!("{}{ended}", change.tag()),
        last => format!("{}{last}\n\\ No newline at end of file\n", change.tag()),
    };
    let mut unified = diff.unified_diff();
    let hunks = unified.context_radius(CONTEXT_LINES).iter_hunks();
    hunks.map(|hunk| (hunk.header().to_string(), hunk.iter_changes().map(line).collect())).collect()
}
