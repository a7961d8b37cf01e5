//! Text, paths, labels and amounts as words that are fit to say.

use std::time::Duration;

use echo_platform::acts_on_display;

use super::pattern;

/// A longer word is no word, unless its script has no spaces.
const MAX_WORD_BYTES: usize = 60;
const MAX_NAME_CHARS: usize = 60;

/// Those that mean something. Any other symbol is left out. A longer one comes before its start.
const SYMBOLS: [(&str, &str); 27] = [
    ("->", " to "),
    ("=>", " to "),
    ("→", " to "),
    ("!=", " is not "),
    ("<=", " at most "),
    ("≤", " at most "),
    (">=", " at least "),
    ("≥", " at least "),
    ("==", " equals "),
    ("=", " equals "),
    ("&&", " and "),
    ("&", " and "),
    ("+", " plus "),
    ("@", " at "),
    ("::", " "),
    ("—", ", "),
    ("–", "-"),
    ("’", "'"),
    ("⚠", " Warning: "),
    ("✅", " OK "),
    ("❌", " Failed: "),
    ("✗", " Failed: "),
    ("✘", " Failed: "),
    ("🔴", " Failed: "),
    ("✓", " OK "),
    ("✔", " OK "),
    ("🟢", " OK "),
];

/// Any text, as words on one line.
pub(crate) fn plain(text: &str) -> String {
    let text = pattern!(r"\x1b\[[0-9;?]*[@-~]|\x1b\][^\x07\x1b]*\x07").replace_all(text, "");
    let pieces = text.split(|c: char| c.is_whitespace() || acts_on_display(c));
    let spoken = Vec::from_iter(pieces.map(word)).join(" ");
    let mut line = String::new();
    for word in spoken.split_whitespace() {
        if word.contains(char::is_alphanumeric) {
            line.push_str(if line.is_empty() { "" } else { " " });
            line.push_str(word.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '$'));
        } else if line.ends_with(char::is_alphanumeric) {
            line.extend(word.chars().find(|c| ".,:;?!".contains(*c)));
        }
    }
    line
}

fn word(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_alphabetic()) && text.len() <= MAX_WORD_BYTES {
        return text.into();
    }
    let core = text.trim_end_matches(|c| ".,:;?!)]}\"'`*".contains(c));
    let ending = &text[core.len()..];
    let core = core.trim_start_matches(|c| "([{\"'`*".contains(c));
    let core = match core {
        _ if core.contains("://") => site(core),
        _ if is_path(core) => file_name(core),
        _ => core,
    };
    if is_id(core) {
        return format!("an ID{}", without_symbols(ending));
    }
    let mut core = core.to_owned();
    for (pattern, words) in [
        (pattern!(r"^([-~<>]?)\.([0-9])"), "${1}0.$2"),
        (pattern!(r"^!([A-Za-z_])"), "not $1"),
        (pattern!(r"^([A-Z])#$"), "$1 sharp"),
        (pattern!(r"^€([0-9].*)"), "$1 euros"),
        (pattern!(r"^£([0-9].*)"), "$1 pounds"),
        (pattern!(r"^-([0-9])"), "minus $1"),
        (pattern!(r"^~([0-9])"), "about $1"),
        (pattern!(r"^#([0-9])"), "number $1"),
        (pattern!(r"^<([0-9]|$)"), "under $1"),
        (pattern!(r"^>([0-9]|$)"), "over $1"),
        (pattern!(r"^([0-9]+)/([0-9]+)$"), "$1 of $2"),
        (pattern!(r"(\.[a-z]+):([0-9]+)[-:0-9]*$"), "$1 line $2"),
        (pattern!(r"^\.([A-Za-z])"), "dot $1"),
        (pattern!(r"\$([^0-9]|$)"), " $1"),
    ] {
        core = pattern.replace_all(&core, words).into_owned();
    }
    without_symbols(&(core + ending))
}

fn without_symbols(text: &str) -> String {
    let text = SYMBOLS.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
    let unspoken = pattern!(r"[^\w .,:;?!'%$。、，？！؟।-]|[_\x{fe0f}\x{200d}]|-{2,}|\.{2,}");
    unspoken.replace_all(&text, " ").into_owned()
}

/// Of a URL, with or without its scheme.
pub(super) fn site(url: &str) -> &str {
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    let authority = address.split(['/', '?', '#']).next().unwrap_or_default();
    match authority.rsplit('@').next().unwrap_or_default() {
        "" => file_name(address),
        host => host.trim_start_matches("www."),
    }
}

/// Unlike `and/or`, `3/4` and a date.
fn is_path(text: &str) -> bool {
    let Some((folder, name)) = text.rsplit_once('/') else { return false };
    let has_marks = text.starts_with(['/', '~', '.']) || folder.contains('/') || name.contains('.');
    has_marks && text.contains(char::is_alphabetic)
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(path)
}

/// A hash, a UUID or a key.
fn is_id(text: &str) -> bool {
    let is_hex = text.len() >= 7 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let is_mixed = text.contains(char::is_numeric) && text.contains(char::is_alphabetic);
    is_hex && is_mixed || text.is_ascii() && text.len() > MAX_WORD_BYTES
}

/// The start and the end of a text that is longer than `most` characters.
pub(super) fn shortened(text: &str, most: usize) -> String {
    const CUT: &str = ", and so on, ";
    if text.chars().nth(most + CUT.len()).is_none() {
        return text.into();
    }
    let head_end = text.char_indices().nth(most * 2 / 3).map_or(0, |(at, _)| at);
    let tail_start = text.char_indices().nth_back(most / 3).map_or(0, |(at, _)| at);
    let (head, tail) = (&text[..head_end], &text[tail_start..]);
    let head = head.rsplit_once(' ').map_or(head, |(words, _)| words);
    let tail = tail.split_once(' ').map_or(tail, |(_, words)| words);
    format!("{}{CUT}{tail}", head.trim_end_matches([',', ';', ':']))
}

/// A few words that go inside a sentence.
pub(super) fn phrase(text: &str) -> String {
    shortened(plain(text).trim_end_matches(['.', ',', ':', ';']), MAX_NAME_CHARS)
}

/// A session's label. `build:shop@fix` is "build's shop on fix", and `shop@main` is just "shop".
pub(crate) fn name(label: &str, host: Option<&str>) -> String {
    if let Some((host, own)) = label.split_once(':').filter(|(prefix, _)| Some(*prefix) == host) {
        return format!("{}'s {}", phrase(host), name(own, None));
    }
    // Two sessions of one name are told apart by the starts of their ids.
    if let Some(parts) = pattern!(r"^(.+) \(([0-9a-f]{4,})\)$").captures(label) {
        return format!("{} {}", name(&parts[1], None), &parts[2]);
    }
    let label = pattern!(r"@(main|master)( |$)").replace(label, " ");
    // A session with no other name goes by the start of its id, which must not become "an ID".
    if pattern!("^[0-9a-f]{8}$").is_match(&label) {
        return label.into();
    }
    match phrase(&label.replace('@', " on ").replace('/', " ")) {
        name if name.is_empty() => "an agent".into(),
        name => name,
    }
}

/// Of plain text. Unicode's own rule would not let one begin in lower case, as names in code do.
pub(super) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let sentence = pattern!(r"(?:\b(?:e\.g|i\.e|vs|cf)\.|.)+?(?:[.?!]'?(?: |$)|[。？！؟।]|$)");
    sentence.find_iter(text).map(|found| found.as_str().trim())
}

/// Ends it with a full stop, unless it has an end.
pub(crate) fn sentence(text: &str) -> String {
    let text = text.trim_end_matches([',', ':', ';', ' ']);
    let stop =
        if text.ends_with(['.', '?', '!', '。', '？', '！', '؟', '।']) { "" } else { "." };
    format!("{text}{stop}")
}

/// As in "a, b and c".
pub(crate) fn list(items: &[String], conjunction: &str) -> String {
    match items {
        [rest @ .., last] if !rest.is_empty() => {
            format!("{} {conjunction} {last}", rest.join(", "))
        }
        _ => items.concat(),
    }
}

/// As in "one file" and "12 files".
pub(super) fn count(number: usize, thing: &str) -> String {
    let small = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
    let amount = small.get(number).map_or_else(|| number.to_string(), |word| (*word).into());
    format!("{amount} {thing}{}", if number == 1 { "" } else { "s" })
}

pub(super) fn duration(duration: Duration) -> String {
    match duration.as_secs() as usize {
        seconds @ ..90 => count(seconds.max(1), "second"),
        seconds @ ..5400 => count((seconds + 30) / 60, "minute"),
        seconds => count((seconds + 1800) / 3600, "hour"),
    }
}
