//! Secrets in a shell command. Elsewhere, hiding too much is the safe mistake; here it can make
//! a command look harmless, so what would run is left in sight.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Match, Regex};

use super::private_keys::is_base64;
use super::shape::Shape;

/// A substitution, or what a secret holds of one.
static SUBSTITUTION: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(r"\$\( [^()]* (?: \( [^()]* \) [^()]* )* (?: \) | \z ) | `[^`]+`")
});

/// What is recognizably part of a private key, with other text around it.
static KEY_PART: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(
        r#"-----BEGIN[A-Z0-9\x20]*----- (?: (?: \r?\n | \\n ) [A-Za-z0-9+/=]{16,} )*
         | (?: (?: \n | \\n | ["'] ) [A-Za-z0-9+/=]+ (?: \r?\n | \\n | ["'] \s+ ["'] ) )? -----END[A-Z0-9\x20]*-----
         | (?<run> [A-Za-z0-9+/]{40,} =* ) | ["'] [A-Za-z0-9+/]+ =+ ["']"#,
    )
});

/// The secrets that `find` sees in a command, narrowed to leave its code out.
pub(super) fn secrets(
    command: &str,
    find: impl Fn(&str) -> Vec<Range<usize>>,
) -> Vec<Range<usize>> {
    let mut narrowed = Vec::new();
    let last_parenthesis = command.rfind(')');
    for secret in find(command) {
        let before = &command.as_bytes()[..secret.start];
        let text = &command.as_bytes()[secret.clone()];
        let mut parts = Vec::new();
        if text.starts_with(b"-----BEGIN") && !is_only_a_key(text) {
            let found = KEY_PART.captures_iter(text);
            let of_key = found.filter(|part| {
                part.name("run")
                    .is_none_or(|run| str::from_utf8(run.as_bytes()).is_ok_and(is_base64))
            });
            parts.extend(of_key.map(|part| part.get_match().range()));
        } else if before.ends_with(b"'") || !text.contains(&b'(') && !text.contains(&b'`') {
            parts.push(0..text.len());
        } else {
            let mut done = 0;
            let can_run = |code: &Match| {
                code.as_bytes()[0] == b'`' || Some(secret.start + code.start()) < last_parenthesis
            };
            for code in SUBSTITUTION.find_iter(text).filter(can_run) {
                parts.push(done..code.start());
                let inner = str::from_utf8(code.as_bytes()).map(&find).unwrap_or_default();
                parts.extend(inner.into_iter().map(|inner| shifted(inner, code.start())));
                done = code.end();
            }
            parts.push(done..text.len());
        }
        parts.retain(|part| !part.is_empty());
        narrowed.extend(parts.into_iter().map(|part| shifted(part, secret.start)));
    }
    narrowed
}

/// Whether a shell could run any of this secret.
///
/// Rules can be misled, as by `X=login time -p reboot`. So a secret that stands as a word of its own
/// counts too, unless it looks like no program's name.
pub(super) fn may_be_code(command: &str, secret: Range<usize>) -> bool {
    let before = command[..secret.start].trim_end_matches(['"', '\'']);
    let text = &command[secret];
    let previous = before.trim_end_matches([' ', '\t']);
    let begins_line = previous.ends_with('\n');
    let is_own_word = previous.len() < before.len() && !previous.ends_with([':', '=']);
    let may_be_program = match Shape::of(text) {
        Shape::Absent | Shape::Words => begins_line || is_own_word,
        Shape::Generated => begins_line || is_own_word && text.contains(['/', '.', '$']),
        Shape::Random => is_own_word && text.contains('$'),
    };
    may_be_program || has_syntax(text.as_bytes())
}

/// Whether a shell could read this as more than part of one word.
fn has_syntax(text: &[u8]) -> bool {
    text.iter().any(|byte| b"\n;|&<>(`'\"".contains(byte))
}

fn is_only_a_key(text: &[u8]) -> bool {
    let has_footer = memchr::memmem::find(text, b"-----END").is_some();
    has_footer && !text.split(|&byte| byte == b'\n').any(has_syntax)
}

fn shifted(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

fn ascii_regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?x-u){pattern}")).expect("built-in patterns are valid")
}
