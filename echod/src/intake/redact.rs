//! Finds secrets by their shape or by what they are assigned to.
//!
//! Nothing is judged by how random it looks: that would take commit hashes and UUIDs too.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::{Marks, command, cut};
use crate::adapters::COMMAND_FIELDS;

pub(super) const PLACEHOLDER: &str = "[REDACTED]";

/// How far past a cut to look, so that a secret which straddles it is still recognized.
const LOOKAHEAD_BYTES: usize = 64 << 10;

/// No built-in rule matches anything shorter.
const SHORTEST_MATCH: usize = 7;

/// Keys and tokens that their issuers mark with a prefix, JWTs, and private key blocks.
const TOKEN: &str = r"
      (?: \b | \\[nrt] | \x1b\[[0-9;]*[A-Za-z] ) (?<token> sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}
           | sk-[A-Za-z0-9]{20,}[\w-]*
           | [sr]k_(?:live|test)_\w{16,} | whsec_\w{24,}
           | gh[pousr]_\w{20,} | github_pat_\w{20,} | gl(?:pat|rt|dt|ptt)-[\w-]{20,}
           | xox[abeoprs]-[\w-]{10,} | xapp-\d-[\w-]{10,}
           | (?:AKIA|ASIA)[A-Z0-9]{16}\b
           | AIza[\w-]{30,} | ya29\.[\w-]{20,} | GOCSPX-[\w-]{20,}
           | (?:npm|hf|gsk|r8)_[A-Za-z0-9]{30,} | (?:xai|pplx)-[A-Za-z0-9]{40,}
           | pypi-AgE[\w-]{20,} | dop_v1_[a-f0-9]{40,} | shpat_[a-f0-9]{32} | dckr_pat_[\w-]{20,}
           | SG\.[\w-]{16,}\.[\w-]{16,} | AGE-SECRET-KEY-1[A-Z0-9]{40,}
           | eyJ[\w-]{8,}\.[\w-]{3,}\.[\w-]* )
    | -----BEGIN[A-Z0-9\x20]*PRIVATE\x20KEY[A-Z\x20]*----- (?s:.*?) (?:-----END[A-Z0-9\x20]*-----|\z)";

/// Secrets known by what stands before them. The one group that matches is the secret.
const IN_CONTEXT: &str = r#"
      ://[^\s:/@"']*: ([^\s/"']+) @
    | hooks\.slack\.com/services/ ([\w/]{20,})
    | (?i:authorization) \\?["']? \]? \x20* [:=,] \x20* \\?["']? (?i:bearer|basic|token|digest|negotiate|bot|apikey) \x20+ ([\w.~+/=:-]{4,})
    | (?i:authorization) : \x20* ([\w.~+/=-]*\d[\w.~+/=-]{7,} | [\w.~+/=-]{20,})
    | \b Bearer \x20+ ([\w.~+/=-]{20,})
    | \b curl \x20 (?:[^\n|;]*\x20)? (?:-u|--user) \x20+ ["']? [^\s:"']+ : ([^\s"'$]+)"#;

/// How the name of something secret ends.
const SECRET_NAME: &str = r"(?i: passw(?:or)?d | passphrase | [_-]pass | _pwd | secret | token | credentials?
    | (?:api|access|secret|private|signing|encryption|master|auth|account)[_-]?key | secret_key_base )";

/// The same, where the name is an environment variable's.
const SECRET_VARIABLE: &str = r"[A-Z0-9]_KEY | \b PASS";

/// What follows the name in an assignment, with the value in one of three groups.
const ASSIGNED: &str = r#"\\?["']? (?<operator> \x20*(?::=|=>|[:=])\x20* | \x20 )
    (?: \\?" (?<double>(?:[^"\\\n]|\\[^"\n])+) \\?" | ' (?<single>[^'\n]+) ' | ["']? (?<bare>[^\s"'`;&\\]+) )"#;

/// The beginning of something that may yet turn out to be a secret.
const UNFINISHED: &str = r"(?: \b (?: sk[-_] | rk_ | whsec_ | gh[pousr]_ | github_pat_ | gl\w{2,3}- | xox | xapp- | A[KS]IA
    | AIza | ya29 | GOCSPX | (?:npm|hf|gsk|r8)_ | (?:xai|pplx|pypi)- | dop_v1 | shpat_ | dckr_ | SG\. | AGE- | eyJ )
    | :// | (?i:bearer|basic|authorization:)\x20 | (?i:passw(?:or)?d|secret|token|key) [\x22']? \x20?[:=] \x20? ) \S* \z";

struct BuiltIn {
    token: Regex,
    in_context: Regex,
    assignment: Regex,
    secret_key: Regex,
}

static BUILT_IN: LazyLock<BuiltIn> = LazyLock::new(|| BuiltIn {
    token: ascii_regex(TOKEN),
    in_context: ascii_regex(IN_CONTEXT),
    assignment: ascii_regex(&format!("(?: {SECRET_NAME} | {SECRET_VARIABLE} ) {ASSIGNED}")),
    secret_key: ascii_regex(&format!(r"(?: {SECRET_NAME} | (?i:authorization|cookie) ) \z")),
});

static UNFINISHED_SECRET: LazyLock<Regex> = LazyLock::new(|| ascii_regex(UNFINISHED));

pub(super) fn ascii_regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?x-u){pattern}")).expect("built-in patterns are valid")
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Redactor {
    enabled: bool,
    user_patterns: Vec<regex::Regex>,
}

impl Redactor {
    /// Leaves everything as it is.
    pub(crate) const OFF: Self = Self { enabled: false, user_patterns: Vec::new() };

    pub(crate) fn new(user_patterns: Vec<regex::Regex>) -> Self {
        // Now, rather than while the first hook waits.
        LazyLock::force(&BUILT_IN);
        Self { enabled: true, user_patterns }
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
            && !line.contains("-----END")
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
        let hides_code = secrets.iter().any(|at| command::has_syntax(&seen.as_bytes()[at.clone()]));
        let (scrubbed, redacted) = replace(text, part, secrets);
        (scrubbed, Marks { truncated: false, redacted, hides_code })
    }

    /// How much of a text that is still being written can be judged already.
    pub(crate) fn settled_length(&self, text: &str) -> usize {
        let unfinished = match (self.enabled, self.user_patterns.is_empty()) {
            (false, _) => None,
            (true, true) => UNFINISHED_SECRET.find(text.as_bytes()).map(|found| found.start()),
            // There is no telling how a user's pattern begins, so any last word may be one.
            (true, false) => Some(text.trim_end_matches(|c: char| !c.is_whitespace()).len()),
        };
        unfinished.unwrap_or(text.len())
    }

    fn is_secret_field(&self, key: &str, text: &str) -> bool {
        self.enabled && BUILT_IN.secret_key.is_match(key.as_bytes()) && is_literal(text.as_bytes())
    }

    fn built_in_secrets(&self, text: &str, is_command: bool) -> Vec<Range<usize>> {
        let (bytes, mut found) = (text.as_bytes(), Vec::new());
        if self.enabled && text.len() >= SHORTEST_MATCH {
            found.extend(
                matches(&BUILT_IN.token, bytes)
                    .map(|found| found.name("token").unwrap_or(found.get_match()).range()),
            );
            found.extend(matches(&BUILT_IN.in_context, bytes).filter_map(|found| {
                let secret = found.iter().skip(1).flatten().next()?;
                is_literal(secret.as_bytes()).then(|| secret.range())
            }));
            found.extend(assigned_secrets(bytes, is_command));
        }
        found
    }

    fn users_secrets(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let found = self.user_patterns.iter().flat_map(move |pattern| pattern.find_iter(text));
        found.filter(|secret| !secret.is_empty()).map(|secret| secret.range())
    }
}

/// `text[part]` with a placeholder for each of the secrets, which may overlap; and whether it had any.
fn replace(text: &str, part: Range<usize>, mut secrets: Vec<Range<usize>>) -> (String, bool) {
    secrets.sort_unstable_by_key(|secret| secret.start);
    let (mut scrubbed, mut done) = (String::with_capacity(part.len()), part.start);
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

fn matches<'a>(rule: &'a Regex, text: &'a [u8]) -> impl Iterator<Item = Captures<'a>> {
    // Looking for groups allocates, and most texts have no match at all.
    rule.is_match(text).then(|| rule.captures_iter(text)).into_iter().flatten()
}

fn assigned_secrets(text: &[u8], is_command: bool) -> Vec<Range<usize>> {
    let (rule, mut secrets, mut from) = (&BUILT_IN.assignment, Vec::new(), 0);
    while rule.is_match_at(text, from)
        && let Some(found) = rule.captures_at(text, from)
    {
        let quoted = found.name("double").or(found.name("single"));
        if let Some(code) =
            quoted.filter(|it| is_command && command::is_between_strings(text, it.range()))
        {
            from = code.start();
            continue;
        }
        let secret = assigned_secret(text, &found);
        // In `secret password=…`, what looked like the first word's value is the real assignment.
        let space = found
            .name("operator")
            .filter(|operator| operator.as_bytes() == b" " && secret.is_none());
        from = space.unwrap_or(found.get_match()).end();
        secrets.extend(secret);
    }
    secrets
}

/// The value, if this assigns a secret rather than being code or prose about one.
fn assigned_secret(text: &[u8], found: &Captures) -> Option<Range<usize>> {
    let operator = found.name("operator")?;
    let before = &text[..operator.start()];
    let is_name_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let name = &before[before.len() - before.iter().rev().take_while(is_name_part).count()..];
    let is_flag = name.starts_with(b"--");
    let operator = operator.as_bytes();
    if operator == b" " && !is_flag {
        return None;
    }
    // Most constants named `…_KEY` name a key in a map.
    let is_constant = name.ends_with(b"_KEY") && !BUILT_IN.secret_key.is_match(name);
    let value = found.iter().flatten().last()?.as_bytes();
    if is_constant && !(operator == b"=" && looks_generated(value)) {
        return None;
    }
    if let Some(quoted) = found.name("double").or(found.name("single")) {
        return is_literal(quoted.as_bytes()).then(|| quoted.range());
    }
    let bare = found.name("bare")?;
    let has = |test: fn(&u8) -> bool| value.iter().any(test);
    let shouts = !name.iter().any(u8::is_ascii_lowercase);
    let is_expression = has(|byte| b"([{<".contains(byte)) || b"=:>-".contains(&value[0]);
    let is_expression = is_expression && !(shouts && operator == b"=" && looks_generated(value));
    // What ends in one of these is an argument, or the last word inside brackets.
    let punctuation = value.iter().rev().take_while(|byte| b",)".contains(byte)).count();
    let value = &value[..value.len() - punctuation];
    let is_generated = looks_generated(value);
    let is_secret = match operator {
        _ if is_expression => false,
        b"=" if punctuation > 0 => is_generated && !is_variable(value),
        b"=" | b" " => shouts || is_generated || !is_variable(value),
        _ => is_generated && punctuation == 0 && !has(|byte| *byte == b'.'),
    };
    (is_secret && is_literal(value)).then(|| bare.start()..bare.end() - punctuation)
}

fn looks_generated(value: &[u8]) -> bool {
    value.len() >= 6
        && value.iter().any(u8::is_ascii_digit)
        && value.iter().any(u8::is_ascii_alphabetic)
}

/// As in `token=token` or `password=self.password`.
fn is_variable(value: &[u8]) -> bool {
    value.contains(&b'.') || value.len() > 4 && BUILT_IN.secret_key.is_match(value)
}

/// Whether a value could be the secret itself, and not a reference to one, or its absence.
fn is_literal(value: &[u8]) -> bool {
    const EMPTY: [&[u8]; 7] = [b"", b"null", b"none", b"nil", b"true", b"false", b"undefined"];
    let is_reference = match value {
        [b'$', b'{' | b'(', ..] | [b'{', b'{', ..] | [b'{', .., b'}'] | [b'<', .., b'>'] => true,
        [b'$', name @ ..] => name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_'),
        _ => false,
    };
    !is_reference
        && !value.starts_with(PLACEHOLDER.as_bytes())
        && !EMPTY.iter().any(|word| value.eq_ignore_ascii_case(word))
}
