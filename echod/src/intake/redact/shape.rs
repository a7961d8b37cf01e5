//! What a value looks like. That alone never makes it a secret, or hashes and UUIDs would be.

use super::PLACEHOLDER;
use super::cursor::is_listed;

/// What settings and schemas say in a secret's place.
const KEYWORDS: &str = "null none nil true false undefined yes no on off empty unset string str \
    text bytes bool boolean int integer number any unknown object required nullable optional hidden masked \
    redacted placeholder todo tbd n/a include omit same-origin inherit read write await new";

/// Words of prose and names of variables, which nobody would take for a password here.
const COMMON_WORDS: &str = "a an the and or not to of in into is are was be been it its if as at by \
    for from with without when that this then than via will can cannot must may should has have \
    does you your my our their here there only instead again also but use used using enter \
    please invalid incorrect wrong missing expired failed changed set reset change provided given \
    option options flag argument arg args parameter param field input value val data result name \
    file path prompt default current other old user username login self auth authentication \
    password passwd pass pwd pw secret token key credentials hash hashed plain plaintext raw config";

/// Words that make a sentence of their neighbours.
const GRAMMAR: &str = "is are must should cannot required invalid missing expired";

/// Terms whose digits are no sign of a password.
const TERMS: &str =
    "oauth1 oauth2 auth0 auth2 s3 ec2 v1 v2 v3 v4 md5 sha1 sha3 argon2 pbkdf2 pkcs1 pkcs12";
const SIZES: &str = "8 16 32 64 128 256 384 512 509 25519";

const FILE_TYPES: &str = "txt json yml yaml toml env pem key crt p12 jks py js ts rs go html md";

/// For each letter from `a` to `z`, those that often follow it in English.
#[rustfmt::skip]
const FOLLOWERS: [&str; 26] = [
    "bcdgiklmnprstuvy", "aeilorsuy", "acehiklortu", "abdeiorsu", "acdefglmnpqrstvwxy", "aefilortu",
    "aehilnorsu", "aeiotu", "abcdefglmnoprstvz", "esw", "eis", "adeilostuy", "abeimopsu",
    "acdefginostuv", "bcdfgklmnoprstuvw", "aehiloprstu", "u", "acdegikmnorstuvy", "acehilopstuwy",
    "aehiorstuy", "abcdeilmnprst", "aei", "adehior", "eipt", "nps", "ae",
];

/// In rising order of how much a value looks like a secret.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Shape {
    /// A reference such as `$TOKEN`, a placeholder, a keyword, a path, a version or a bit mask.
    Absent,
    /// `swordfish`, `self.token`, `Uint8Array`
    Words,
    /// `hunter2`, `p@ssword`
    Generated,
    /// Long, and not made of words.
    Random,
}

impl Shape {
    pub(super) fn of(value: &str) -> Self {
        // Enough to judge by, however long the value is.
        let value = &value[..value.floor_char_boundary(256)];
        if is_absent(value) {
            Self::Absent
        } else if value.len() < 6 || value.contains(' ') || is_number(value) {
            Self::Words
        } else if value.len() >= 16 && is_random(value) {
            Self::Random
        } else if has_odd_digits(value) || has_symbol(value) || is_random_word(value) {
            Self::Generated
        } else {
            Self::Words
        }
    }
}

fn is_absent(value: &str) -> bool {
    !value.bytes().any(|byte| byte.is_ascii_alphanumeric())
        || is_reference(value)
        || is_placeholder(value)
        || value.split('|').next().is_some_and(|first| is_listed(KEYWORDS, first))
        || is_path(value)
        || is_version(value)
        || value.len() <= 10 && value.starts_with("0x")
}

fn is_reference(value: &str) -> bool {
    let is_name = |name: &str| {
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.:->/".contains(&byte))
            && (!has_both_cases(name) || !has_odd_digits(name) && !is_random(name))
    };
    let starts = [
        "${",
        "$(",
        "{{",
        "#{",
        "%(",
        "%s",
        "%env(",
        ".*",
        ".+",
        r"\w",
        r"\S",
        "[^",
        "%{",
        "<%",
        "<?",
        r"\(",
        "ENC[",
        PLACEHOLDER,
    ];
    let value = value.strip_prefix(r"\$").map_or(value, |_| &value[1..]);
    match value.as_bytes() {
        _ if starts.iter().any(|start| value.starts_with(start)) => true,
        [b'{', .., b'}'] | [b'<', .., b'>'] | [b'%', _] | [b'_', b'_', .., b'_', b'_'] => true,
        [b'[', .., b']'] | [b'%', .., b'%'] | [b'@', .., b'@'] => {
            is_name(&value[1..value.len() - 1])
        }
        [b'$', ..] => is_name(&value[1..]),
        _ => false,
    }
}

/// What documentation writes in a secret's place, and what other tools leave of one.
pub(super) fn is_placeholder(value: &str) -> bool {
    let is_filler = |word: &str| word.len() >= 3 && word.bytes().all(|byte| byte | 32 == b'x');
    let is_hint = |word| is_filler(word) || is_listed("your here placeholder redacted", word);
    let filler = || words(value).filter(|word| is_filler(word)).map(str::len).sum::<usize>();
    value.ends_with("...")
        || value.contains('…')
        || value.contains("****")
        || words(value).any(is_hint)
            && (2 * filler() > value.len() || !has_odd_digits(value) && !is_random(value))
}

fn is_path(value: &str) -> bool {
    let starts = ["/", "./", "../", "~/", r"C:\", "file:", "env:", "arn:"];
    let has_file_type = value.rsplit_once('.').is_some_and(|(_, end)| is_listed(FILE_TYPES, end));
    // One in 64 values in base64 begins with a slash.
    has_file_type
        || value.contains("://")
        || starts.iter().any(|start| value.starts_with(start))
            && !(value.starts_with('/') && is_random(value))
}

fn is_version(value: &str) -> bool {
    let mut parts = value.trim_start_matches(['^', '~', '>', '=', 'v']).split('.');
    parts.next().is_some_and(|major| major.len() < 4 && is_number(major))
        && parts.next().is_some_and(is_number)
}

pub(super) fn is_number(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn has_both_cases(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_uppercase())
        && value.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// Short names are often abbreviated, as `jwtCfg` and `ssl_ctx.pwd` are.
fn is_random_word(value: &str) -> bool {
    value.len() >= 8 && !value.contains(['_', '.']) && is_random(value)
}

fn has_symbol(value: &str) -> bool {
    let inner = value.trim_start_matches(['&', '*', '!', '@']).trim_end_matches('!');
    inner.contains(['!', '@', '#', '$', '%', '^', '&', '*'])
        && !value.contains('{')
        && !value.contains(".#")
}

/// Digits other than those of `Sha256`, `password2` or `user1.token`.
fn has_odd_digits(value: &str) -> bool {
    let is_compound = value.contains(['.', '_']);
    let mut previous = "";
    words(value).any(|word| {
        let stem = std::mem::replace(&mut previous, word);
        let is_counter = || word.len() == 1 && (is_compound && stem.len() >= 3 || is_common(stem));
        is_number(word)
            && !is_counter()
            && !is_listed(SIZES, word)
            && !is_listed(TERMS, &format!("{stem}{word}"))
    })
}

/// Whether many of its neighbouring characters would not be neighbours in a word.
pub(super) fn is_random(value: &str) -> bool {
    let mut odd = 0;
    let mut all = 0;
    for (&first, &second) in value.as_bytes().iter().zip(value.as_bytes().iter().skip(1)) {
        let is_usual = match (first, second) {
            (b'0'..=b'9', b'0'..=b'9') => continue,
            _ if !first.is_ascii_alphanumeric() || !second.is_ascii_alphanumeric() => continue,
            (b'0'..=b'9', _) | (b'a'..=b'z', b'A'..=b'Z') => false,
            _ => FOLLOWERS[usize::from(first.to_ascii_lowercase() - b'a')]
                .as_bytes()
                .contains(&second.to_ascii_lowercase()),
        };
        odd += usize::from(!is_usual);
        all += 1;
    }
    // About two in three are odd in random letters, and one in five in a name.
    odd >= 4 && 5 * odd > 2 * all
}

pub(super) fn is_common(word: &str) -> bool {
    is_listed(COMMON_WORDS, word)
}

/// A label or a message, such as `Password is required`, rather than a passphrase.
pub(super) fn is_sentence(value: &str) -> bool {
    let is_capitalized = value.starts_with(char::is_uppercase);
    let is_telling = |word| is_listed(GRAMMAR, word) || is_capitalized && is_common(word);
    value.contains(' ')
        && !value.contains("$(")
        && !has_odd_digits(value)
        && words(value).any(is_telling)
}

/// The runs of letters and of digits, split where `camelCase` splits them.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
        let bytes = rest.as_bytes();
        let run = |from: usize, test: fn(&u8) -> bool| {
            from + bytes[from..].iter().take_while(|byte| test(byte)).count()
        };
        let length = match run(0, u8::is_ascii_uppercase) {
            _ if bytes.first()?.is_ascii_digit() => run(0, u8::is_ascii_digit),
            capitals @ (0 | 1) => run(capitals, u8::is_ascii_lowercase),
            capitals => capitals - usize::from(run(capitals, u8::is_ascii_lowercase) > capitals),
        };
        let (word, after) = rest.split_at(length);
        rest = after;
        Some(word)
    })
}
