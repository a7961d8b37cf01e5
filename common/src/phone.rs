//! `[phone]` in the configuration, and what the daemon hands to the child that pushes.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use echo_proto::Home;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::config::{self, Config, Occasion};

/// ntfy's limit.
const MAX_TOPIC_CHARS: usize = 64;
/// The addresses that subscribe to a topic end in these.
const STREAM_FORMATS: [&str; 4] = ["json", "raw", "sse", "ws"];
const REPLIES_SUFFIX: &str = "-replies";

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Phone {
    #[serde(deserialize_with = "topic")]
    pub url: Option<Topic>,
    /// Holds an access token for the server. Empty for none.
    pub token_file: String,
    /// Holds the authority of the server's certificate. Empty for the public ones.
    pub ca_file: String,
    #[serde(deserialize_with = "config::duration")]
    pub after: Duration,
    pub answers: bool,
}

/// A topic of an ntfy server. Its name is a secret, so that no message may have it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topic {
    /// With no `/` at its end.
    pub server: String,
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settings {
    pub topic: Topic,
    pub token_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub after: Duration,
    pub answers: bool,
    /// These three are as under `[alerts]`.
    pub on: Vec<Occasion>,
    pub remind: Duration,
    pub finished_after: Duration,
}

impl Default for Phone {
    fn default() -> Self {
        Self {
            url: None,
            token_file: String::new(),
            ca_file: String::new(),
            after: Duration::from_mins(2),
            answers: false,
        }
    }
}

impl Topic {
    /// The error never quotes the address.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let expected = r#"expected an address such as "https://ntfy.sh/TOPIC", as `echo-ctl phone setup` writes"#;
        let (scheme, rest) = url.trim().split_once("://").ok_or(expected)?;
        if rest.contains(['@', '?']) {
            return Err("the address takes no user, password or query; use token_file");
        }
        let (server, name) = rest.trim_end_matches('/').rsplit_once('/').ok_or(expected)?;
        let scheme = scheme.to_lowercase();
        let is_made_of = |text: &str, signs: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
        };
        if !matches!(&*scheme, "http" | "https") || !is_made_of(server, "-_.:[]/~%") {
            return Err(expected);
        }
        if server.contains('/') && STREAM_FORMATS.contains(&name) {
            return Err("end the address with the topic, and not with a format such as /json");
        }
        if !is_made_of(name, "-_") || name.len() > MAX_TOPIC_CHARS {
            return Err("a topic is at most 64 of A to Z, a to z, digits, - and _");
        }
        Ok(Self {
            server: format!("{scheme}://{}", server.trim_end_matches('/')),
            name: name.into(),
        })
    }

    pub fn url(&self) -> String {
        format!("{}/{}", self.server, self.name)
    }

    /// The one that buttons publish to.
    pub fn for_replies(&self) -> Self {
        let kept = self.name.floor_char_boundary(MAX_TOPIC_CHARS - REPLIES_SUFFIX.len());
        Self {
            server: self.server.clone(),
            name: format!("{}{REPLIES_SUFFIX}", &self.name[..kept]),
        }
    }
}

impl Settings {
    /// Absent if no phone is set up.
    pub fn of(Config { phone, alerts, .. }: &Config, home: &Home) -> Option<Self> {
        Some(Self {
            topic: phone.url.clone()?,
            token_file: path(&phone.token_file, home),
            ca_file: path(&phone.ca_file, home),
            after: phone.after,
            answers: phone.answers,
            on: alerts.on.clone(),
            remind: alerts.remind,
            finished_after: alerts.finished_after,
        })
    }
}

/// A relative one is beside `config.toml`.
fn path(text: &str, home: &Home) -> Option<PathBuf> {
    let path = Path::new(Some(text.trim()).filter(|text| !text.is_empty())?);
    let in_users_home = path.strip_prefix("~").ok().zip(env::home_dir());
    Some(in_users_home.map_or_else(|| home.dir().join(path), |(rest, folder)| folder.join(rest)))
}

fn topic<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Topic>, D::Error> {
    let url = String::deserialize(value)?;
    (!url.trim().is_empty()).then(|| Topic::parse(&url).map_err(D::Error::custom)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_be_spelled_as_people_paste_it() {
        for url in
            ["https://n.example:8/T_1", " HTTPS://n.example:8/T_1/ ", "https://n.example:8//T_1"]
        {
            assert_eq!(Topic::parse(url).unwrap().url(), "https://n.example:8/T_1");
        }
        let long = Topic::parse(&format!("http://[::1]/ntfy/{}", "a".repeat(64))).unwrap();
        assert_eq!((&*long.server, long.for_replies().name.len()), ("http://[::1]/ntfy", 64));
    }

    #[test]
    fn a_wrong_address_is_refused_and_not_repeated() {
        let long = format!("https://n/SECRET{}", "a".repeat(64));
        for url in [
            "SECRET",
            "https://SECRET",
            "https://SECRET/",
            "https:///SECRET",
            "ftp://n/SECRET",
            "https://me:SECRET@n/t",
            "https://n/t?auth=SECRET",
            "https://n/SECRET,other",
            "https://n n/SECRET",
            "https://n/SECRET/json",
            &long,
        ] {
            let mistake = Config::parse(&format!("[phone]\nurl = '{url}'")).unwrap_err();
            assert!(
                mistake.starts_with("2: phone.url: ") && !mistake.contains("SECRET"),
                "{mistake}"
            );
        }
    }

    #[test]
    fn an_address_in_the_wrong_place_is_not_repeated() {
        for line in [
            "phone = 'URL'",
            "[phone]\nURL",
            "[phone]\nurl = URL",
            "phone.answers = 'URL'",
            "phone.url = ['URL']",
            "phone.'URL' = 1",
            "alerts.on = ['URL']",
        ] {
            let mistake = Config::parse(&line.replace("URL", "https://n/SECRET")).unwrap_err();
            assert!(!mistake.contains("SECRET"), "{mistake}");
        }
    }
}
