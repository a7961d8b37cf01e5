//! Replaces secrets, which are known by a prefix, a label or a place, and never by looks alone.
//!
//! [`scan`] runs the built-in rules. `tests/` has examples of what they take and what they leave.

mod assignments;
mod calls;
mod command;
mod cursor;
mod headers;
mod labels;
mod name;
mod operators;
mod patterns;
mod private_keys;
mod programs;
mod scan;
mod shape;
#[cfg(test)]
pub(crate) mod tests;
mod tokens;
mod unquoted;
mod urls;
mod values;

use std::ops::Range;

use echo_common::config;

use self::labels::Label;
use self::patterns::Pattern;
use crate::intake::COMMAND_FIELDS;
use crate::model::Marks;
use crate::model::limits::cut;

pub(super) const PLACEHOLDER: &str = "[REDACTED]";

/// How far past a cut to look, so that a secret which straddles it is still recognized.
const LOOKAHEAD_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Default)]
pub(crate) struct Redactor {
    enabled: bool,
    user_patterns: Vec<Pattern>,
}

impl From<&config::Redaction> for Redactor {
    fn from(config: &config::Redaction) -> Self {
        let patterns = config.patterns.iter().map(|pattern| pattern.0.clone());
        if config.enabled { Self::new(patterns.collect()) } else { Self::OFF }
    }
}

impl Redactor {
    /// Leaves everything as it is.
    pub(crate) const OFF: Self = Self { enabled: false, user_patterns: Vec::new() };

    pub(crate) fn new(user_patterns: Vec<regex::Regex>) -> Self {
        // Now, rather than while the first hook waits.
        scan::prepare();
        Self { enabled: true, user_patterns: user_patterns.into_iter().map(Pattern::new).collect() }
    }

    /// The first `limit` bytes of the value of a JSON field, without secrets.
    ///
    /// An id must stay distinct whatever the user's patterns match, so only built-in rules apply.
    pub(super) fn scrub_field(
        &self,
        key: &str,
        is_id: bool,
        text: &str,
        limit: usize,
    ) -> (String, Marks) {
        let end = text.floor_char_boundary(limit);
        let (scrubbed, redacted) = if is_id {
            Self { enabled: self.enabled, user_patterns: Vec::new() }.scrub(text, 0..end)
        } else if self.is_secret_field(key, text) {
            (PLACEHOLDER.to_owned(), true)
        } else if COMMAND_FIELDS.contains(&key) {
            let (scrubbed, marks) = self.scrub_command(text, 0..end);
            return (scrubbed, Marks { truncated: end < text.len(), ..marks });
        } else {
            self.scrub(text, 0..end)
        };
        (scrubbed, Marks { truncated: end < text.len(), redacted, hides_code: false })
    }

    /// A command without secrets, in `limit` bytes. If it is longer, its middle is left out.
    pub(crate) fn scrub_ends(&self, command: &str, limit: usize) -> (String, Marks) {
        const GAP: &str = " … ";
        let tail_bytes = limit / 4;
        let tail_start =
            |text: &str| text.ceil_char_boundary(text.len().saturating_sub(tail_bytes));
        let (mut head, marks) = self.scrub_command(command, 0..command.floor_char_boundary(limit));
        if command.len() <= limit && head.len() <= limit {
            return (head, marks);
        }
        let (tail, tail_marks) = self.scrub_command(command, tail_start(command)..command.len());
        cut(&mut head, limit - tail_bytes - GAP.len());
        // A placeholder can be longer than its secret.
        (head + GAP + &tail[tail_start(&tail)..], marks | tail_marks)
    }

    /// Whether the line after this one is inside a private key, given whether this one is.
    /// Diffs come as one string for each line.
    pub(super) fn key_continues(&self, line: &str, is_inside: bool) -> bool {
        self.enabled
            && (is_inside || line.ends_with("PRIVATE KEY-----"))
            && !line.contains(private_keys::FOOTER)
    }

    /// `text[part]` without secrets, judged in the light of all of `text`, and whether it had any.
    pub(crate) fn scrub(&self, text: &str, part: Range<usize>) -> (String, bool) {
        let seen = &text[..text.floor_char_boundary(part.end + LOOKAHEAD_BYTES)];
        let mut secrets = self.built_in_secrets(seen, false);
        secrets.extend(self.users_secrets(seen));
        replace(text, part, secrets)
    }

    /// The same, but leaving in sight what a shell would run.
    fn scrub_command(&self, text: &str, part: Range<usize>) -> (String, Marks) {
        let seen = &text[..text.floor_char_boundary(part.end + LOOKAHEAD_BYTES)];
        let mut secrets = command::secrets(seen, |text| self.built_in_secrets(text, true));
        secrets.extend(self.users_secrets(seen));
        let hides_code = secrets.iter().any(|at| command::may_be_code(seen, at.clone()));
        let (scrubbed, redacted) = replace(text, part, secrets);
        (scrubbed, Marks { truncated: false, redacted, hides_code })
    }

    /// How much of a text that is still being written is redacted the same whatever follows.
    pub(crate) fn settled_length(&self, text: &str) -> usize {
        let built_in = if self.enabled { scan::settled_length(text) } else { text.len() };
        self.user_patterns
            .iter()
            .map(|pattern| pattern.settled_length(text))
            .fold(built_in, usize::min)
    }

    /// Whether all of `text` is a secret, for being the value of something named `name`.
    pub(super) fn is_secret_field(&self, name: &str, text: &str) -> bool {
        self.label(name).is_some_and(|label| match label {
            Label::Authorization | Label::Cookie => {
                let header =
                    format!("{name}: {}", &text[..text.floor_char_boundary(LOOKAHEAD_BYTES)]);
                !scan::secrets(&header, false).is_empty()
            }
            // Too weak a sign: an API's thinking blocks have a `signature`, for one.
            Label::Key if !labels::is_upper_case(name) => false,
            _ => label.accepts(name, text),
        })
    }

    /// Whether a number is a password, for being the value of something named `name`.
    pub(super) fn is_secret_number(&self, name: &str, number: u64) -> bool {
        number >= 1000 && self.label(name) == Some(Label::Password)
    }

    /// `item` without the secret that it holds in the light of the one before it in a list, if any.
    /// A command's arguments come as such a list, and so do the lines of a diff.
    pub(super) fn scrub_item(&self, previous: &str, item: &str) -> Option<String> {
        const MAX_BYTES: usize = 1 << 10;
        let is_option = previous.starts_with("--") && !previous.contains(' ');
        let may_continue =
            is_option || previous.ends_with([':', '|', '=']) || item.contains("value");
        let is_short = previous.len().max(item.len()) <= MAX_BYTES;
        if !(self.enabled && is_short && may_continue && scan::has_keyword(previous)) {
            return None;
        }
        let pair = format!("{previous}{}{item}", if is_option { ' ' } else { '\n' });
        let (scrubbed, redacted) =
            replace(&pair, previous.len() + 1..pair.len(), scan::secrets(&pair, false));
        redacted.then_some(scrubbed)
    }

    fn label(&self, name: &str) -> Option<Label> {
        // Answers are keyed by their questions, such as "Which auth?".
        let is_name = !name.ends_with('?');
        (self.enabled && is_name && scan::has_keyword(name)).then(|| Label::of(name))?
    }

    fn built_in_secrets(&self, text: &str, is_command: bool) -> Vec<Range<usize>> {
        if self.enabled { scan::secrets(text, is_command) } else { Vec::new() }
    }

    fn users_secrets(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        self.user_patterns.iter().flat_map(move |pattern| pattern.secrets(text))
    }
}

/// `text[part]` with a placeholder for each of the secrets, which may overlap; and whether it had any.
pub(super) fn replace(
    text: &str,
    part: Range<usize>,
    mut secrets: Vec<Range<usize>>,
) -> (String, bool) {
    secrets.sort_unstable_by_key(|secret| secret.start);
    let mut scrubbed = String::with_capacity(part.len());
    let mut done = part.start;
    for secret in secrets {
        if secret.end > done && secret.start < part.end {
            if secret.start >= done {
                scrubbed += &text[done..text.floor_char_boundary(secret.start)];
                scrubbed += PLACEHOLDER;
            }
            done = text.ceil_char_boundary(secret.end);
        }
    }
    scrubbed += &text[done.min(part.end)..part.end];
    (scrubbed, done > part.start)
}
