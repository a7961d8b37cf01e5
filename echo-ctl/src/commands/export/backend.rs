//! OTLP over HTTP: sends a request until the back end accepts it, or refuses it for good.

use std::io::Write;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use echo_common::Time;
use flate2::Compression;
use flate2::write::GzEncoder;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use prost::Message;
use ureq::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use ureq::http::{HeaderMap, HeaderValue, Response, StatusCode};
use ureq::{Agent, Body};

use super::settings::{Connection, Endpoint};
use crate::http;
use crate::render::Line;
use crate::render::units::counted;
use crate::supervised::Health;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const TRIES_WITHOUT_FOLLOWING: u32 = 4;
/// The rest of a longer reply is not read.
const MAX_REPLY_BYTES: u64 = 64 << 10;
const MAX_REASON_WIDTH: usize = 200;

const CHECK_BACK_END: &str = "check the back end";
const CHECK_ADDRESS: &str = "check that this is its address for OTLP over HTTP";

pub(super) struct Backend {
    agent: Agent,
    endpoint: Endpoint,
    headers: HeaderMap,
    gzip: bool,
    keeps_trying: bool,
}

struct Failure {
    cause: String,
    next_step: &'static str,
    /// The least time to wait before trying again. Absent if that would not help.
    retry_after: Option<Duration>,
}

impl Backend {
    pub(super) fn new(connection: Connection, keeps_trying: bool) -> Self {
        let Connection { endpoint, mut headers, timeout, gzip, tls } = connection;
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf"));
        if gzip {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let agent = http::agent(tls).timeout_global(timeout).build().into();
        Self { agent, endpoint, headers, gzip, keeps_trying }
    }

    pub(super) fn deliver(
        &self,
        request: &ExportTraceServiceRequest,
        health: &mut Health,
    ) -> Result<()> {
        let body = self.encode(request)?;
        let mut pause = FIRST_PAUSE;
        let mut tries_left = TRIES_WITHOUT_FOLLOWING;
        let reply = loop {
            let Failure { cause, next_step, retry_after } = match self.post(&body) {
                Ok(reply) => break reply,
                Err(failure) => failure,
            };
            let trouble = format!("cannot send to {} ({cause}); {next_step}", self.endpoint);
            tries_left = tries_left.saturating_sub(1);
            let Some(retry_after) = retry_after else { bail!(trouble) };
            ensure!(tries_left > 0 || self.keeps_trying, "{trouble}, then run this again");
            health.trouble(&format!("{trouble}, and the spans will follow"));
            // Jitter, so that a team's machines do not all come back at once.
            let spread = pause.mul_f64(0.75 + fastrand::f64() / 2.0);
            thread::sleep(spread.max(retry_after));
            pause = LONGEST_PAUSE.min(pause * 2);
        };
        match reply.partial_success.filter(|partial| partial.rejected_spans > 0) {
            Some(partial) => health.trouble(&self.describe_rejection(&partial)),
            None => health.well(),
        }
        Ok(())
    }

    fn encode(&self, request: &ExportTraceServiceRequest) -> Result<Vec<u8>> {
        let bytes = request.encode_to_vec();
        if !self.gzip {
            return Ok(bytes);
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&bytes)?;
        Ok(encoder.finish()?)
    }

    fn post(&self, body: &[u8]) -> Result<ExportTraceServiceResponse, Failure> {
        let mut request = self.agent.post(self.endpoint.uri());
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        read_reply(request.send(body)?)
    }

    fn describe_rejection(&self, partial: &ExportTracePartialSuccess) -> String {
        let spans = counted(partial.rejected_spans.unsigned_abs(), "span");
        let reason = match partial.error_message.trim() {
            "" => "it gave no reason",
            reason => reason,
        };
        let reason = Line::plain(reason).cut(MAX_REASON_WIDTH);
        format!("{} rejected {spans} for good ({reason}); see its log", self.endpoint)
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        let next_step = match http::is_untrusted_certificate(&error) {
            true => {
                "check its certificate, or name its authority in OTEL_EXPORTER_OTLP_CERTIFICATE"
            }
            false => CHECK_BACK_END,
        };
        Self { cause: http::cause(&error), next_step, retry_after: Some(Duration::ZERO) }
    }
}

fn read_reply(mut response: Response<Body>) -> Result<ExportTraceServiceResponse, Failure> {
    check(response.status(), response.headers())?;
    if response.body().mime_type() == Some("text/html") {
        let cause = "it answered with a web page".into();
        return Err(Failure { cause, next_step: CHECK_ADDRESS, retry_after: None });
    }
    // The status has said that the spans are accepted, and some back ends add no more.
    let reply = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
    Ok(Message::decode(reply.unwrap_or_default().as_slice()).unwrap_or_default())
}

fn check(status: StatusCode, headers: &HeaderMap) -> Result<(), Failure> {
    let cause = format!("HTTP {status}");
    let next_step = match status.as_u16() {
        200..=299 => return Ok(()),
        429 | 502 | 503 | 504 => {
            let pause = http::retry_after(headers, Time::now()).unwrap_or_default();
            return Err(Failure { cause, next_step: CHECK_BACK_END, retry_after: Some(pause) });
        }
        300..=399 => "redirects are not followed, so give the address that it leads to",
        401 | 403 => "check the key in OTEL_EXPORTER_OTLP_HEADERS or [export] headers",
        404 | 405 | 415 => CHECK_ADDRESS,
        413 => "have it take requests of 1 MiB",
        _ => "see its log for why",
    };
    Err(Failure { cause, next_step, retry_after: None })
}

#[cfg(feature = "fuzzing")]
pub(super) fn fuzz(response: Response<Body>) {
    let _ = read_reply(response);
}
