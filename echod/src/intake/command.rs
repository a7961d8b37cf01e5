//! Secrets in a shell command. Elsewhere, hiding too much is the safe mistake; here it can make
//! a command look harmless, so what would run is left in sight.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Match, Regex};

use super::redact::ascii_regex;

/// A substitution, or what a secret holds of one.
static SUBSTITUTION: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(r"\$\( [^()]* (?: \( [^()]* \) [^()]* )* (?: \) | \z ) | `[^`]+`")
});

/// What can be told to be part of a private key, with other text around it.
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
    let (mut narrowed, last_parenthesis) = (Vec::new(), command.rfind(')'));
    for secret in find(command) {
        let (before, text) =
            (&command.as_bytes()[..secret.start], &command.as_bytes()[secret.clone()]);
        let mut parts = Vec::new();
        if text.starts_with(b"-----BEGIN") && !is_only_a_key(text) {
            let found = KEY_PART.captures_iter(text);
            let of_key =
                found.filter(|part| part.name("run").is_none_or(|run| is_base64(run.as_bytes())));
            parts.extend(of_key.map(|part| part.get_match().range()));
            // The search for tokens took the header's match for one, and went no further.
            let rest = command.get(secret.start + 1..secret.end).unwrap_or_default();
            let others = find(rest)
                .into_iter()
                .filter(|at| !rest.as_bytes()[at.clone()].starts_with(b"-----"));
            parts.extend(others.map(|other| shifted(other, 1)));
        } else if before.ends_with(b"'") {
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

/// Whether what looks like a quoted value is the code between two strings, as it is in
/// `grep "password=" . && echo "done"`.
pub(super) fn is_between_strings(command: &[u8], value: Range<usize>) -> bool {
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| ascii_regex(r"\A [\s;|&<>)] | \s [|&]+ \s | ; \s"));
    let (before, quote) = (&command[..value.start], command[value.start - 1]);
    let quotes = memchr::memchr_iter(quote, before).filter(|&at| !before[..at].ends_with(b"\\"));
    CODE.is_match(&command[value]) && !before.ends_with(b"\\\"") && quotes.count() % 2 == 0
}

/// Rather than a path, which has few capitals.
fn is_base64(run: &[u8]) -> bool {
    6 * run.iter().filter(|byte| byte.is_ascii_uppercase()).count() >= run.len()
}

/// Whether a shell could read this as more than part of one word.
pub(super) fn has_syntax(text: &[u8]) -> bool {
    text.iter().any(|byte| b"\n;|&<>(`'\"".contains(byte))
}

fn is_only_a_key(text: &[u8]) -> bool {
    let has_footer = memchr::memmem::find(text, b"-----END").is_some();
    has_footer && !text.split(|&byte| byte == b'\n').any(has_syntax)
}

fn shifted(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}
