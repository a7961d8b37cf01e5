//! The requests that Echo makes of an ntfy server.

use std::fmt::{self, Display};
use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use echo_common::Time;
use echo_common::phone::{Settings, Topic};
use serde::Deserialize;
use serde_json::json;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{Method, Request, Response, StatusCode};
use ureq::tls::RootCerts;
use ureq::{Agent, Body, Timeout};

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
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Such a try costs the server nothing.
const LONGEST_PAUSE_IF_UNREACHABLE: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: u64 = 64 << 10;
const MAX_POLLED_BYTES: u64 = 8 << 20;

/// ntfy's codes for a text that is too long, and for one that it would have made a file of.
const TOO_LARGE: [u32; 3] = [40014, 41301, 41303];

#[derive(Clone)]
pub(super) struct Ntfy {
    agent: Agent,
    topic: Topic,
    token_file: Option<PathBuf>,
}

/// Its text has the cause and the next step, and never the topic or a token.
#[derive(Debug, Clone)]
pub(super) struct Failure {
    pub(super) kind: FailureKind,
    text: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum FailureKind {
    /// The request did not arrive.
    Unreachable,
    /// It may have been carried out.
    NoAnswer,
    /// The server is busy, and may have said for how long.
    Busy(Duration),
    /// A shorter message might be taken.
    TooLarge,
    Refused(StatusCode),
}

/// The pauses between tries. Each is twice the last.
#[derive(Debug, Default)]
pub(super) struct Pauses {
    last: Duration,
}

/// Who may use the two topics without a token.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum StrangersMay {
    Reply,
    OnlyRead,
    DoNeither,
}

/// What the server says of a message, or of why it refused one.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Answer {
    sequence_id: String,
    message: String,
    actions: Vec<StoredAction>,
    attachment: Option<serde::de::IgnoredAny>,
    code: u32,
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
        let host = self.topic.server.split(['/', ':']).nth(3).unwrap_or_default();
        if PUBLIC_SERVER.ends_with(&format!("/{}", host.to_lowercase())) {
            PUBLIC_CAPACITY
        } else {
            CAPACITY
        }
    }

    pub(super) fn publish(&self, message: &Message) -> Result<(), Failure> {
        let mut json = json!(message);
        json["topic"] = json!(self.topic.name);
        let url = format!("{}/", self.topic.server);
        let mut response = self.ask(Method::POST, &url, json.to_string())?;
        if response.body().mime_type() == Some("text/html") {
            let kind = FailureKind::Refused(response.status());
            return Err(self.failure(kind, "it answered with a web page", CHECK_ADDRESS));
        }
        match answer_in(&mut response).attachment {
            Some(_) => {
                Err(self.failure(FailureKind::TooLarge, "it made a file of the text", RAISE_LIMIT))
            }
            None => Ok(()),
        }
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
        let lines = BufReader::new(body.take(MAX_POLLED_BYTES)).lines().map_while(Result::ok);
        let stored = lines.filter_map(|line| serde_json::from_str::<Answer>(&line).ok());
        let latest = stored.filter(|it| it.sequence_id == sequence_id).last();
        Ok(latest
            .map(|it| message::fingerprint(&it.message, it.actions.iter().map(|it| &*it.body))))
    }

    /// Lines of JSON: the replies after the one with this id, or all if that is gone, and then new ones.
    pub(super) fn follow_replies(
        &self,
        after: Option<&str>,
    ) -> Result<impl BufRead + use<>, Failure> {
        let url =
            format!("{}/json?since={}", self.topic.for_replies().url(), after.unwrap_or("all"));
        let request = self.request(Method::GET, &url, self.authorization()?, String::new())?;
        let request = self.agent.configure_request(request).timeout_per_read(Some(LONGEST_SILENCE));
        let response = self.agent.run(request.build()).map_err(|error| self.lost(&error))?;
        Ok(BufReader::new(self.check(response)?.into_body().into_reader()))
    }

    pub(super) fn check_health(&self) -> Result<(), Failure> {
        self.ask(Method::GET, &format!("{}/v1/health", self.topic.server), String::new()).map(drop)
    }

    pub(super) fn ask_about_strangers(&self) -> Result<StrangersMay, Failure> {
        let ask = |method, url: &str| match self.send(method, url, None, String::new()) {
            Err(Failure { kind: FailureKind::Refused(status), .. }) => Ok(!is_denial(status)),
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
            kind: FailureKind::Refused(StatusCode::UNAUTHORIZED),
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
        self.check(self.agent.run(request.build()).map_err(|error| self.lost(&error))?)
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
        request
            .body(body)
            .map_err(|error| self.failure(FailureKind::Unreachable, error, CHECK_ADDRESS))
    }

    fn check(&self, mut response: Response<Body>) -> Result<Response<Body>, Failure> {
        let status = response.status();
        let pause = http::retry_after(response.headers(), Time::now()).unwrap_or_default();
        let (kind, next_step) = match status.as_u16() {
            200..=299 => return Ok(response),
            429 => (
                FailureKind::Busy(pause),
                "its limit is reached, so wait, or use an account or your own server",
            ),
            503 => (FailureKind::Busy(pause), CHECK_SERVER),
            // That is what ntfy 2.21 says to a text that it would have made a file of.
            500 => (FailureKind::TooLarge, CHECK_SERVER),
            501..=599 => (FailureKind::NoAnswer, CHECK_SERVER),
            _ if is_denial(status) => (
                FailureKind::Refused(status),
                "set token_file to a token that may read and write the topics",
            ),
            413 => (FailureKind::TooLarge, RAISE_LIMIT),
            _ if TOO_LARGE.contains(&answer_in(&mut response).code) => {
                (FailureKind::TooLarge, RAISE_LIMIT)
            }
            300..=399 => (
                FailureKind::Refused(status),
                "redirects are not followed, so give the address that it leads to",
            ),
            _ => (FailureKind::Refused(status), CHECK_ADDRESS),
        };
        Err(self.failure(kind, format_args!("HTTP {status}"), next_step))
    }

    fn lost(&self, error: &ureq::Error) -> Failure {
        if http::is_untrusted_certificate(error) {
            let next_step = "check its certificate, or name its authority in ca_file";
            return self.failure(FailureKind::Unreachable, http::cause(error), next_step);
        }
        let is_unsent = match error {
            ureq::Error::Io(error) => matches!(
                error.kind(),
                ErrorKind::ConnectionRefused
                    | ErrorKind::HostUnreachable
                    | ErrorKind::NetworkUnreachable
            ),
            ureq::Error::HostNotFound
            | ureq::Error::Timeout(Timeout::Resolve | Timeout::Connect) => true,
            _ => false,
        };
        let kind = if is_unsent { FailureKind::Unreachable } else { FailureKind::NoAnswer };
        self.failure(kind, http::cause(error), CHECK_SERVER)
    }

    fn failure(&self, kind: FailureKind, cause: impl Display, next_step: &str) -> Failure {
        let cause = cause.to_string().replace(&self.topic.name, "TOPIC");
        Failure { kind, text: format!("cannot use {} ({cause}); {next_step}", self.topic.server) }
    }
}

impl Pauses {
    pub(super) fn after(&mut self, failure: Option<&Failure>) -> Duration {
        let (longest, asked) = match failure.map(|failure| failure.kind) {
            Some(FailureKind::Busy(asked)) => (LONGEST_PAUSE, asked),
            Some(FailureKind::Unreachable) => (LONGEST_PAUSE_IF_UNREACHABLE, Duration::ZERO),
            _ => (LONGEST_PAUSE, Duration::ZERO),
        };
        self.last = (self.last * 2).clamp(FIRST_PAUSE, longest);
        self.last.max(asked)
    }
}

const CHECK_SERVER: &str = "check the network and the server";
const CHECK_ADDRESS: &str = "check that this is the address of ntfy 2.16 or later";
const RAISE_LIMIT: &str = "raise its message-size-limit";

fn is_denial(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

fn answer_in(response: &mut Response<Body>) -> Answer {
    let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
    serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default()
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Failure {}
