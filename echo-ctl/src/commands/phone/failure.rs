//! Why a request to the server failed, what to do about it, and when to try again.

use std::fmt::{self, Display};
use std::io::ErrorKind;
use std::time::Duration;

use echo_common::Time;
use echo_common::phone::Topic;
use ureq::http::{Response, StatusCode};
use ureq::{Body, Timeout};

use crate::http;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Such a try costs the server nothing.
const LONGEST_PAUSE_IF_UNREACHABLE: Duration = Duration::from_secs(5);

/// ntfy's code for a text that it would have made a file of, if it kept files.
const NO_ATTACHMENTS: u32 = 40014;

const CHECK_SERVER: &str = "check the network and the server";
pub(super) const CHECK_ADDRESS: &str = "check that this is the address of a recent ntfy";
pub(super) const RAISE_LIMIT: &str = "raise its message-size-limit";

#[derive(Debug, Clone)]
pub(super) struct Failure {
    pub(super) kind: FailureKind,
    /// The cause and the next step, and never the topic or a token.
    pub(super) text: String,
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

impl Failure {
    pub(super) fn new(
        topic: &Topic,
        kind: FailureKind,
        cause: impl Display,
        next_step: &str,
    ) -> Self {
        Self { kind, text: format!("cannot use {} ({cause}); {next_step}", topic.server) }
    }

    /// `code` is ntfy's own, from the body.
    pub(super) fn of_refusal(topic: &Topic, response: &Response<Body>, code: u32) -> Self {
        let status = response.status();
        let busy = FailureKind::Busy(
            http::retry_after(response.headers(), Time::now()).unwrap_or_default(),
        );
        let refused = FailureKind::Refused(status);
        let (kind, next_step) = match status.as_u16() {
            _ if is_denial(status) => {
                (refused, "set token_file to a token that may read and write the topics")
            }
            300..=399 => {
                (refused, "redirects are not followed, so give the address that it leads to")
            }
            400 if code == NO_ATTACHMENTS => (FailureKind::TooLarge, RAISE_LIMIT),
            413 => (FailureKind::TooLarge, RAISE_LIMIT),
            429 => (busy, "its limit is reached, so wait, or use an account or your own server"),
            // That is what ntfy 2.21 says to a text that it would have made a file of.
            500 => (FailureKind::TooLarge, CHECK_SERVER),
            503 => (busy, CHECK_SERVER),
            501..=599 => (FailureKind::NoAnswer, CHECK_SERVER),
            _ => (refused, CHECK_ADDRESS),
        };
        Self::new(topic, kind, format_args!("HTTP {status}"), next_step)
    }

    pub(super) fn of_error(topic: &Topic, error: &ureq::Error) -> Self {
        let (kind, next_step) = match error {
            _ if http::is_untrusted_certificate(error) => (
                FailureKind::Unreachable,
                "check its certificate, or name its authority in ca_file",
            ),
            // Its text would quote the address.
            ureq::Error::BadUri(_) => {
                return Self::new(topic, FailureKind::Unreachable, "a bad address", CHECK_ADDRESS);
            }
            _ if is_before_sending(error) => (FailureKind::Unreachable, CHECK_SERVER),
            _ => (FailureKind::NoAnswer, CHECK_SERVER),
        };
        Self::new(topic, kind, http::cause(error), next_step)
    }
}

pub(super) fn is_denial(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

fn is_before_sending(error: &ureq::Error) -> bool {
    use ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable};
    match error {
        ureq::Error::Io(error) => {
            matches!(error.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable)
        }
        ureq::Error::HostNotFound | ureq::Error::Timeout(Timeout::Resolve | Timeout::Connect) => {
            true
        }
        _ => false,
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Failure {}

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
