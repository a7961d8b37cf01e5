//! What a name says about the value that it is given.

use super::cursor::is_listed;
use super::shape::{self, Shape};

/// Every name that has a label holds one of these.
pub(super) const KEYWORDS: &str =
    "pass pw psk secret token key cred auth bearer cookie sess sig salt identified _pat";

/// These can follow the word that matters, as in `SECRET_KEY_BASE` or `DB_PASSWORD_PROD`.
const SUFFIXES: &str = "base value data string str b hex plain plaintext raw old new prod \
    production live staging dev test confirmation";

/// Names that end in these hold a fact about a secret.
const PROPERTIES: &str =
    "id name path file dir url uri arn address hash sha fingerprint chars regex";

/// Names that begin with these are about a secret, and do not hold one.
const PREFIXES: &str = "is has use show hide forgot need needs no num max min ask skip existing";

const SECRET_KEYS: &str = "api access secret private priv signing encryption master auth account \
    license subscription shared preshared hmac jwt";
const PLAIN_KEYS: &str = "public pub publishable cache primary foreign sort partition idempotency \
    object routing storage row gpg host";
const SECRET_TOKENS: &str = "api access auth refresh bearer bot private secret security oauth";
const PLAIN_TOKENS: &str =
    "page next continuation cancel cancellation sync eos bos pad unk sep cls mask start end";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Label {
    /// `password`, `DB_PASS`
    Password,
    /// `client_secret`, `apiKey`, `GITHUB_TOKEN`
    Secret,
    /// `token`, `credentials`, `auth`: as often a lexer's token, or a setting.
    Token,
    /// `key`, `signature`: nearly always something else.
    Key,
    Authorization,
    Cookie,
}

impl Label {
    pub(super) fn of(name: &str) -> Option<Self> {
        let mut words: Vec<_> = shape::words(name).collect();
        while words.pop_if(|word| shape::is_number(word) || is_listed(SUFFIXES, word)).is_some() {}
        let last = words.pop()?.to_ascii_lowercase();
        let previous = words.last().copied().unwrap_or_default();
        // What comes before `noun`, be it in the same word, as in `apikey`.
        let before = |noun| {
            Some(last.strip_suffix(noun)?).map(|it| if it.is_empty() { previous } else { it })
        };
        let is_variable = is_upper_case(name);
        let label = if ["password", "passwd", "passphrase"].iter().any(|it| last.ends_with(it)) {
            Self::Password
        } else if let Some(kind) = before("token") {
            match kind {
                _ if is_listed(PLAIN_TOKENS, kind) => return None,
                _ if is_variable || is_listed(SECRET_TOKENS, kind) => Self::Secret,
                _ => Self::Token,
            }
        } else if let Some(kind) = before("key") {
            match kind {
                _ if is_listed(SECRET_KEYS, kind) => Self::Secret,
                _ if is_listed(PLAIN_KEYS, kind) || last != "key" && last != "appkey" => {
                    return None;
                }
                _ => Self::Key,
            }
        } else {
            match &*last {
                "pass" | "pwd" | "pw" if is_variable && !previous.is_empty() => Self::Password,
                "pass" | "pwd" if is_listed("db user admin root auth smtp mail ftp", previous) => {
                    Self::Password
                }
                "requirepass" | "masterauth" | "storepass" | "keypass" | "srcstorepass"
                | "deststorepass" | "sshpass" | "dbpass" | "rootpw" | "bindpw" | "passcode"
                | "psk" | "identified" => Self::Password,
                "pass" | "pwd" | "pw" | "passin" | "passout" | "credential" | "credentials"
                | "creds" | "auth" | "bearer" | "phpsessid" | "jsessionid" => Self::Token,
                "pat" if is_variable => Self::Key,
                "sig" | "signature" | "salt" | "session" | "sessionid" => Self::Key,
                "authorization" => Self::Authorization,
                "cookie" | "cookies" => Self::Cookie,
                _ if last.ends_with("secret") => Self::Secret,
                // As in `API_KEY_OPENAI`.
                _ if is_variable
                    && !is_listed(PROPERTIES, &last)
                    && words.iter().any(|word| is_listed("password secret token key", word)) =>
                {
                    Self::Key
                }
                _ => return None,
            }
        };
        (!words.first().is_some_and(|first| is_listed(PREFIXES, first))).then_some(label)
    }

    /// The least that a literal value must look like to be a secret.
    pub(super) fn threshold(self) -> Shape {
        match self {
            Self::Password | Self::Secret => Shape::Words,
            Self::Token | Self::Authorization | Self::Cookie => Shape::Generated,
            Self::Key => Shape::Random,
        }
    }

    /// Whether a literal string that is given to `name` is a secret.
    pub(super) fn accepts(self, name: &str, value: &str) -> bool {
        let shape = Shape::of(value);
        let is_pattern = || value.contains(['\\', '[', '(', '|']);
        let is_harmless = match shape {
            Shape::Words if self == Self::Secret && value.len() < 3 => true,
            Shape::Words => shape::is_sentence(value) || repeats(name, value) || is_constant(value),
            // A lexer's token is often a regular expression.
            _ if matches!(self, Self::Token | Self::Key) && is_pattern() => true,
            // With letters of only one case, it is more likely a hash or a UUID.
            _ => self == Self::Key && !is_upper_case(name) && !shape::has_both_cases(value),
        };
        shape >= self.threshold() && !is_harmless
    }
}

/// As environment variables and constants are.
pub(super) fn is_upper_case(name: &str) -> bool {
    let last_part = name.rsplit('.').next().unwrap_or(name);
    !last_part.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// As in `ACCESS_TOKEN = "access_token"` or `api_key = "X-Api-Key"`.
fn repeats(name: &str, value: &str) -> bool {
    let letters = |text| shape::words(text).collect::<String>().to_ascii_lowercase();
    let name = letters(name);
    let value = letters(value);
    value.len() > 2 && name.ends_with(value.strip_prefix('x').unwrap_or(&value))
}

/// As in `api_key = "OPENAI_API_KEY"`.
fn is_constant(value: &str) -> bool {
    value.contains('_') && is_upper_case(value) && Label::of(value).is_some()
}
