//! What the exporter reads, for `crate::fuzz`.

use echo_common::Time;
use echo_common::config::Export;
use echo_proto::Event;
use ureq::Body;
use ureq::http::Response;

use super::requests::{self, Resource};
use super::settings::Settings;
use super::traces::Traces;

pub(crate) fn reply(response: Response<Body>) {
    super::backend::fuzz(response);
}

/// Lines of `NAME=VALUE`. Those that name a file are left out.
pub(crate) fn variables(text: &str) {
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    let pairs = pairs.filter(|(name, _)| !name.contains("CERTIFICATE") && !name.contains("KEY"));
    let variables = pairs.map(|(name, value)| (name.into(), value.into())).collect();
    if let Ok(settings) = Settings::new(None, &Export::default(), &variables) {
        settings.connection.endpoint.digest();
    }
}

/// What is stored after these events can be read again.
pub(crate) fn events(stored: &str, events: &[Event], now: Time) {
    let mut traces: Traces = serde_json::from_str(stored).unwrap_or_default();
    let mut spans = Vec::from_iter(events.iter().flat_map(|it| traces.apply("j", it, true, now)));
    let mut traces: Traces = serde_json::from_slice(&serde_json::to_vec(&traces).unwrap()).unwrap();
    spans.extend(traces.release(now));
    spans.extend(traces.release_all());
    requests::pack(spans, &Resource::new(), true).for_each(drop);
}
