//! `config.toml`. Every key is optional, and a mistake is reported with file, line and key.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;
use echo_proto::BlockReason;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::host::{Host, MAX_HOSTS};
use crate::parse_duration;
use crate::phone::Phone;
use crate::prices::Prices;

/// An empty journal takes most of this.
const SMALLEST_JOURNAL: ByteSize = ByteSize::kib(64);

const OLLAMA: &str = "http://localhost:11434/v1";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub alerts: Alerts,
    pub retention: Retention,
    pub redaction: Redaction,
    pub prices: Prices,
    #[serde(deserialize_with = "hosts")]
    pub hosts: Vec<Host>,
    pub phone: Phone,
    pub export: Export,
    pub narrate: Narrate,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    pub on: Vec<Occasion>,
    #[serde(deserialize_with = "duration")]
    pub after: Duration,
    /// Zero for no reminders.
    #[serde(deserialize_with = "duration")]
    pub remind: Duration,
    /// The shortest turn that raises "finished".
    #[serde(deserialize_with = "duration")]
    pub finished_after: Duration,
    /// Whether to alert for the pane that an active tmux client is looking at.
    pub when_watching: bool,
    pub desktop: bool,
    pub tmux: bool,
    pub speak: bool,
    pub command: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    PermissionPrompt,
    Question,
    PlanApproval,
    IdlePrompt,
    Error,
    Finished,
    /// The same, for a turn that a script or a schedule began.
    FinishedAutomated,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[serde(deserialize_with = "age")]
    pub max_age: Duration,
    #[serde(deserialize_with = "size")]
    /// In bytes.
    pub max_size: u64,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Redaction {
    pub enabled: bool,
    pub patterns: Vec<Pattern>,
}

/// The daemon hands it to the exporter as JSON.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Export {
    /// The back end's address. Empty for no export.
    #[serde(deserialize_with = "back_end")]
    pub otlp: String,
    /// Whether prompts, commands and output are sent too.
    pub content: bool,
    /// For each request, such as the back end's key.
    pub headers: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Narrate {
    /// Of a server with OpenAI's chat API.
    #[serde(deserialize_with = "model_server")]
    pub url: String,
    /// Empty for templates only.
    pub model: String,
    /// A Piper voice. Empty for the system's speech.
    pub voice: String,
}

#[derive(Debug, Clone)]
pub struct Pattern(pub regex::Regex);

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let text = String::from_utf8(bytes)
            .map_err(|_| anyhow!("{} is not UTF-8; save it as that", path.display()))?;
        Self::parse(&text)
            .map_err(|mistake| anyhow!("{}:{mistake}; correct it or remove it", path.display()))
    }

    /// The error begins with a line number.
    pub fn parse(text: &str) -> Result<Self, String> {
        let report = |error: &toml::de::Error, key: Option<String>| {
            let before =
                &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
            let number = before.matches('\n').count();
            // A line that does not parse has no key yet, but it shows what was meant.
            let meant = || {
                text.lines()
                    .nth(number)
                    .and_then(|line| line.split('=').next())
                    .unwrap_or_default()
                    .trim()
                    .to_owned()
            };
            // An address in the wrong place would be quoted, and the phone's is a secret.
            let key = key.unwrap_or_else(meant);
            let key = if key.contains("://") { "an address" } else { &key };
            let message = match error.message().rsplit_once(", expected ") {
                Some((found, expected)) if found.contains("://") => format!("expected {expected}"),
                _ => error.message().into(),
            };
            format!("{}: {key}: {message}", number + 1)
        };
        let document = toml::Deserializer::parse(text).map_err(|error| report(&error, None))?;
        serde_path_to_error::deserialize(document)
            .map_err(|error| report(error.inner(), Some(error.path().to_string())))
    }
}

impl Occasion {
    pub fn of_block(reason: Option<BlockReason>) -> Self {
        match reason {
            Some(BlockReason::Question) => Self::Question,
            Some(BlockReason::PlanApproval) => Self::PlanApproval,
            Some(BlockReason::IdlePrompt) => Self::IdlePrompt,
            _ => Self::PermissionPrompt,
        }
    }
}

impl Default for Alerts {
    fn default() -> Self {
        use Occasion::*;
        Self {
            on: vec![PermissionPrompt, Question, PlanApproval, Error, Finished],
            after: Duration::from_secs(3),
            remind: Duration::from_mins(5),
            finished_after: Duration::from_secs(30),
            when_watching: false,
            desktop: true,
            tmux: true,
            speak: false,
            command: Vec::new(),
        }
    }
}

impl Default for Narrate {
    fn default() -> Self {
        Self { url: OLLAMA.into(), model: String::new(), voice: String::new() }
    }
}

impl Default for Retention {
    fn default() -> Self {
        Self { max_age: Duration::from_hours(30 * 24), max_size: ByteSize::gib(1).as_u64() }
    }
}

impl Default for Redaction {
    fn default() -> Self {
        Self { enabled: true, patterns: Vec::new() }
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        regex::Regex::new(&String::deserialize(value)?).map(Self).map_err(|error| {
            let why = error.to_string();
            let why = why.lines().last().unwrap_or_default().trim_start_matches("error: ");
            D::Error::custom(format!("not a regular expression: {why}"))
        })
    }
}

pub(crate) fn duration<'de, D: Deserializer<'de>>(value: D) -> Result<Duration, D::Error> {
    const CENTURY: Duration = Duration::from_hours(100 * 365 * 24);
    let parsed = String::deserialize(value).ok().and_then(|text| parse_duration(&text));
    let expected = || D::Error::custom(r#"expected a duration such as "3s", "5m" or "30d""#);
    parsed.map(|duration| duration.min(CENTURY)).ok_or_else(expected)
}

fn hosts<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<Host>, D::Error> {
    let hosts = Vec::<Host>::deserialize(value)?;
    if hosts.len() > MAX_HOSTS {
        return Err(D::Error::custom(format!("Echo follows at most {MAX_HOSTS} hosts")));
    }
    let mut names = BTreeSet::new();
    match hosts.iter().find(|host| !names.insert(&host.name)) {
        Some(host) => Err(D::Error::custom(format!("two hosts are called {}", host.name))),
        None => Ok(hosts),
    }
}

fn back_end<'de, D: Deserializer<'de>>(value: D) -> Result<String, D::Error> {
    web_address(value, "http://collector:4318")
}

fn model_server<'de, D: Deserializer<'de>>(value: D) -> Result<String, D::Error> {
    web_address(value, OLLAMA)
}

fn web_address<'de, D: Deserializer<'de>>(value: D, example: &str) -> Result<String, D::Error> {
    let address = String::deserialize(value)?.trim().to_owned();
    let scheme = address.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
    let is_valid = address.is_empty() || matches!(scheme.as_deref(), Some("http" | "https"));
    let expected = || D::Error::custom(format!("expected an address such as {example:?}"));
    is_valid.then_some(address).ok_or_else(expected)
}

fn age<'de, D: Deserializer<'de>>(value: D) -> Result<Duration, D::Error> {
    let too_short = || D::Error::custom("that would keep nothing; expected at least \"1s\"");
    Some(duration(value)?).filter(|age| age.as_secs() > 0).ok_or_else(too_short)
}

fn size<'de, D: Deserializer<'de>>(value: D) -> Result<u64, D::Error> {
    let parsed = String::deserialize(value).ok().and_then(|text| text.parse::<ByteSize>().ok());
    let expected = || {
        D::Error::custom(format!(
            r#"expected a size such as "500MB" or "1GiB", and at least {SMALLEST_JOURNAL}"#
        ))
    };
    parsed.filter(|size| *size >= SMALLEST_JOURNAL).map(|size| size.as_u64()).ok_or_else(expected)
}
