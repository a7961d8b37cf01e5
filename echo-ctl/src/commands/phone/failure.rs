//! Why a request to the server failed, and what to do about it.

use std::fmt::{self, Display};
use std::io::ErrorKind;
use std::time::Duration;

use echo_common::phone::Topic;
use echo_common::{Time, server_of};
use ureq::http::Response;
use ureq::{Body, Timeout};

use crate::http;

const CHECK_SERVER: &str = "check the network and the server";
pub(super) const CHECK_ADDRESS: &str = "check that this is the address of a recent ntfy";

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
    /// For want of a token that allows it.
    Denied,
    /// The same request would be refused again.
    Refused,
}

impl Failure {
    pub(super) fn new(
        topic: &Topic,
        kind: FailureKind,
        cause: impl Display,
        next_step: &str,
    ) -> Self {
        Self {
            kind,
            text: format!("cannot use {} ({cause}); {next_step}", server_of(&topic.server)),
        }
    }

    pub(super) fn of_refusal(topic: &Topic, response: &Response<Body>) -> Self {
        let status = response.status();
        let busy = FailureKind::Busy(
            http::retry_after(response.headers(), Time::now()).unwrap_or_default(),
        );
        let (kind, next_step) = match status.as_u16() {
            300..=399 => (
                FailureKind::Refused,
                "redirects are not followed, so give the address that it leads to",
            ),
            401 | 403 => (
                FailureKind::Denied,
                "set token_file to a token that may read and write the topics",
            ),
            429 => (busy, "its limit is reached, so wait, or use an account or your own server"),
            503 => (busy, CHECK_SERVER),
            408 | 500 | 502.. => (FailureKind::NoAnswer, CHECK_SERVER),
            _ => (FailureKind::Refused, CHECK_ADDRESS),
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
