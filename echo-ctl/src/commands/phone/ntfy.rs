//! The requests that Echo makes of an ntfy server.

use std::fmt::Display;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use echo_common::phone::{Settings, Topic};
use serde::Deserialize;
use serde_json::json;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{Method, Request, Response, Uri};
use ureq::tls::RootCerts;
use ureq::{Agent, Body};

use super::failure::{CHECK_ADDRESS, Failure, FailureKind};
use super::message::{self, Message};
use crate::http;

pub(super) const PUBLIC_SERVER: &str = "https://ntfy.sh";

/// A server makes a file of a text of 4,096 bytes.
const CAPACITY: usize = 4000;
/// The public server's messages also go through Firebase, which takes 4,000 bytes. It packs each
/// twice, and cuts the text to fit while it keeps the buttons.
const PUBLIC_CAPACITY: usize = 1350;

const TIMEOUT: Duration = Duration::from_secs(10);
/// A subscription has a keep-alive line every 45 s, unless the server is set up otherwise.
const LONGEST_SILENCE: Duration = Duration::from_secs(100);
const MAX_REPLY_BYTES: u64 = 64 << 10;
const MAX_POLLED_BYTES: u64 = 8 << 20;

#[derive(Clone)]
pub(super) struct Ntfy {
    agent: Agent,
    topic: Topic,
    token_file: Option<PathBuf>,
}

/// Who may use the two topics without a token.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum StrangersMay {
    Reply,
    OnlyRead,
    DoNeither,
}

/// What the server says of a message.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Answer {
    sequence_id: String,
    message: String,
    actions: Vec<StoredAction>,
    attachment: Option<serde::de::IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct StoredAction {
    body: String,
}

impl Ntfy {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let roots = match &settings.ca_file {
            Some(path) => {
                RootCerts::new_with_certs(&http::certificates(path).with_context(|| {
                    format!("cannot use {}; set ca_file to a PEM file's path", path.display())
                })?)
            }
            None => RootCerts::WebPki,
        };
        let agent = http::agent(http::tls(roots, None))
            .timeout_resolve(Some(TIMEOUT))
            .timeout_connect(Some(TIMEOUT))
            .timeout_recv_response(Some(TIMEOUT))
            // An idle connection may be dead, and then nobody knows whether a message arrived.
            .max_idle_connections(0);
        let Settings { topic, token_file, .. } = settings.clone();
        let ntfy = Self { agent: agent.build().into(), topic, token_file };
        ntfy.authorization()?;
        Ok(ntfy)
    }

    pub(super) fn topic(&self) -> &Topic {
        &self.topic
    }

    /// How much a message may hold, by [`message::size`].
    pub(super) fn capacity(&self) -> usize {
        capacity_of(&self.topic.server)
    }

    pub(super) fn publish(&self, message: &Message) -> Result<(), Failure> {
        let mut json = json!(message);
        json["topic"] = json!(self.topic.name);
        let url = format!("{}/", self.topic.server);
        let mut response = self.ask(Method::POST, &url, json.to_string())?;
        let (cause, next_step) = match response.body().mime_type() == Some("text/html") {
            true => ("it answered with a web page", CHECK_ADDRESS),
            false if has_attachment(&mut response) => {
                ("it made a file of the text", "raise its message-size-limit")
            }
            false => return Ok(()),
        };
        Err(Failure::new(&self.topic, FailureKind::Refused, cause, next_step))
    }

    pub(super) fn withdraw(&self, sequence_id: &str) -> Result<(), Failure> {
        self.ask(Method::DELETE, &format!("{}/{sequence_id}", self.topic.url()), String::new())
            .map(drop)
    }

    /// The fingerprint of the last message of a sequence, if it is no older than `age`.
    pub(super) fn latest(
        &self,
        sequence_id: &str,
        age: Duration,
    ) -> Result<Option<String>, Failure> {
        let url = format!("{}/json?poll=1&since={}s", self.topic.url(), age.as_secs());
        let body = self.ask(Method::GET, &url, String::new())?.into_body().into_reader();
        Ok(latest_in(body, sequence_id))
    }

    /// Lines of JSON: the replies after the one with this id, or all if that is gone, and then new ones.
    pub(super) fn follow_replies(
        &self,
        after: Option<&str>,
    ) -> Result<impl BufRead + use<>, Failure> {
        self.subscribe(after, LONGEST_SILENCE)
    }

    pub(super) fn check_replies(&self) -> Result<(), Failure> {
        self.subscribe(None, TIMEOUT).map(drop)
    }

    fn subscribe(
        &self,
        after: Option<&str>,
        silence: Duration,
    ) -> Result<impl BufRead + use<>, Failure> {
        let url =
            format!("{}/json?since={}", self.topic.for_replies().url(), after.unwrap_or("all"));
        let request = self.request(Method::GET, &url, self.authorization()?, String::new())?;
        let request = self.agent.configure_request(request).timeout_per_read(Some(silence));
        let mut stream = BufReader::new(self.run(request.build())?.into_body().into_reader());
        // ntfy's first line comes at once.
        match stream.fill_buf() {
            Ok([b'{', ..]) => Ok(stream),
            _ => Err(Failure::new(
                &self.topic,
                FailureKind::Refused,
                "it sent no stream of messages",
                CHECK_ADDRESS,
            )),
        }
    }

    pub(super) fn check_health(&self) -> Result<(), Failure> {
        self.ask(Method::GET, &format!("{}/v1/health", self.topic.server), String::new()).map(drop)
    }

    pub(super) fn ask_about_strangers(&self) -> Result<StrangersMay, Failure> {
        let ask = |method, url: &str| match self.send(method, url, None, String::new()) {
            Err(Failure { kind: FailureKind::Denied, .. }) => Ok(false),
            Err(Failure { kind: FailureKind::Refused, .. }) => Ok(true),
            answer => answer.map(|_| true),
        };
        // ntfy 2.21 can take a stranger for a user whose request comes from the same address at the
        // same instant. So a yes counts only if it is given twice.
        let is_allowed =
            |method: Method, url: String| Ok(ask(method.clone(), &url)? && ask(method, &url)?);
        // The server checks access first, and then refuses this priority. So nothing is published.
        let replies = self.topic.for_replies().url();
        if is_allowed(Method::POST, format!("{replies}?priority=none"))? {
            return Ok(StrangersMay::Reply);
        }
        let may_read = is_allowed(Method::GET, format!("{}/auth", self.topic.url()))?;
        Ok(if may_read { StrangersMay::OnlyRead } else { StrangersMay::DoNeither })
    }

    /// The header's value. The file is read each time, so that the token can be changed.
    pub(super) fn authorization(&self) -> Result<Option<String>, Failure> {
        let Some(path) = &self.token_file else { return Ok(None) };
        let unusable = |why: &dyn Display| Failure {
            kind: FailureKind::Denied,
            // The path is left out: it may be the token itself.
            text: format!(
                "cannot use token_file ({why}); it must name a file with only an access token in it"
            ),
        };
        let text = fs::read_to_string(path).map_err(|error| unusable(&error))?;
        let token = text.trim_start_matches('\u{feff}').trim();
        if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
            return Err(unusable(&"it does not hold one word"));
        }
        Ok(Some(format!("Bearer {token}")))
    }

    fn ask(&self, method: Method, url: &str, body: String) -> Result<Response<Body>, Failure> {
        self.send(method, url, self.authorization()?, body)
    }

    fn send(
        &self,
        method: Method,
        url: &str,
        authorization: Option<String>,
        body: String,
    ) -> Result<Response<Body>, Failure> {
        let request = self.request(method, url, authorization, body)?;
        let request = self
            .agent
            .configure_request(request)
            .timeout_send_body(Some(TIMEOUT))
            .timeout_recv_body(Some(TIMEOUT));
        self.run(request.build())
    }

    fn request(
        &self,
        method: Method,
        url: &str,
        authorization: Option<String>,
        body: String,
    ) -> Result<Request<String>, Failure> {
        let request = Request::builder().method(method).uri(url);
        let request =
            authorization.into_iter().fold(request, |it, value| it.header(AUTHORIZATION, value));
        request.body(body).map_err(|error| {
            Failure::new(&self.topic, FailureKind::Unreachable, error, CHECK_ADDRESS)
        })
    }

    fn run(&self, request: Request<String>) -> Result<Response<Body>, Failure> {
        let response =
            self.agent.run(request).map_err(|error| Failure::of_error(&self.topic, &error))?;
        match response.status().is_success() {
            true => Ok(response),
            false => Err(Failure::of_refusal(&self.topic, &response)),
        }
    }
}

fn capacity_of(server: &str) -> usize {
    let host =
        |url: &str| Some(url.parse::<Uri>().ok()?.host()?.trim_end_matches('.').to_lowercase());
    if host(server) == host(PUBLIC_SERVER) { PUBLIC_CAPACITY } else { CAPACITY }
}

pub(super) fn latest_in(messages: impl Read, sequence_id: &str) -> Option<String> {
    let lines = BufReader::new(messages.take(MAX_POLLED_BYTES)).lines().map_while(Result::ok);
    let stored = lines.filter_map(|line| serde_json::from_str::<Answer>(&line).ok());
    let latest = stored.filter(|it| it.sequence_id == sequence_id).last()?;
    Some(message::fingerprint(&latest.message, latest.actions.iter().map(|it| &*it.body)))
}

fn has_attachment(response: &mut Response<Body>) -> bool {
    let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
    serde_json::from_slice(&body.unwrap_or_default())
        .is_ok_and(|it: Answer| it.attachment.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_public_server_takes_less_however_it_is_spelled() {
        for server in ["https://ntfy.sh", "http://NTFY.sh.", "https://ntfy.sh:443"] {
            assert_eq!(capacity_of(server), PUBLIC_CAPACITY);
        }
        assert_eq!(capacity_of("https://ntfy.sh.example"), CAPACITY);
    }
}
