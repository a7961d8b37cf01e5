//! Spans as OTLP's own messages, in requests of a size that back ends take.

use std::collections::BTreeMap;
use std::iter;

use echo_common::Time;
use jiff::Timestamp;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1 as resource;
use opentelemetry_proto::tonic::trace::v1 as trace;
use prost::Message;

use super::traces::{Id, Span, Value};

/// A request is full at this many spans, or once they take this many bytes.
pub(super) const MAX_SPANS: usize = 512;
const FULL_BYTES: usize = 512 << 10;

/// The attributes that say where this machine's spans come from.
pub(super) type Resource = BTreeMap<String, String>;

pub(super) fn pack(
    spans: Vec<Span>,
    resource: &Resource,
    content: bool,
) -> impl Iterator<Item = ExportTraceServiceRequest> {
    let mut spans = spans.into_iter();
    iter::from_fn(move || {
        let mut by_host = BTreeMap::<_, Vec<_>>::new();
        let mut bytes = 0;
        for mut span in spans.by_ref().take(MAX_SPANS) {
            let of_host = by_host.entry(span.host.take()).or_default();
            let span = message(span, content);
            bytes += span.encoded_len();
            of_host.push(span);
            if bytes >= FULL_BYTES {
                break;
            }
        }
        let groups = by_host.into_iter().map(|(host, spans)| group(resource, host, spans));
        (bytes > 0).then(|| ExportTraceServiceRequest { resource_spans: groups.collect() })
    })
}

fn group(
    resource: &Resource,
    host: Option<String>,
    spans: Vec<trace::Span>,
) -> trace::ResourceSpans {
    let mut resource = resource.clone();
    resource.extend(host.map(|name| ("host.name".into(), name)));
    let attributes = resource.into_iter().map(|(key, text)| attribute(key, Value::Text(text)));
    let scope = InstrumentationScope {
        name: env!("CARGO_PKG_NAME").into(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..Default::default()
    };
    trace::ResourceSpans {
        resource: Some(resource::Resource {
            attributes: attributes.collect(),
            ..Default::default()
        }),
        scope_spans: vec![trace::ScopeSpans { scope: Some(scope), spans, ..Default::default() }],
        ..Default::default()
    }
}

fn message(span: Span, content: bool) -> trace::Span {
    // A span may have been opened by a run that had content on.
    let texts = span.content.into_iter().filter(|_| content);
    let texts = texts.map(|(key, text)| (key, Value::Text(text)));
    let status = span.error.is_some().then(|| trace::Status {
        code: trace::status::StatusCode::Error.into(),
        ..Default::default()
    });
    let error = span.error.map(|kind| ("error.type".into(), Value::Text(kind)));
    let attributes = span.attributes.into_iter().chain(error).chain(texts);
    trace::Span {
        trace_id: span.place.trace.as_trace_id(),
        span_id: span.id.as_span_id(),
        parent_span_id: span.place.parent.map(Id::as_span_id).unwrap_or_default(),
        name: span.name,
        kind: trace::span::SpanKind::Internal.into(),
        start_time_unix_nano: nanoseconds(span.start),
        end_time_unix_nano: nanoseconds(span.end.max(span.start)),
        attributes: attributes.map(|(key, value)| attribute(key, value)).collect(),
        status,
        ..Default::default()
    }
}

fn attribute(key: String, value: Value) -> KeyValue {
    let value = match value {
        Value::Flag(flag) => any_value::Value::BoolValue(flag),
        Value::Integer(number) => any_value::Value::IntValue(number),
        Value::Fraction(number) => any_value::Value::DoubleValue(number),
        Value::Text(text) => any_value::Value::StringValue(text),
    };
    KeyValue { key, value: Some(AnyValue { value: Some(value) }), ..Default::default() }
}

fn nanoseconds(time: Time) -> u64 {
    Timestamp::from(time).as_nanosecond().try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machines_spans_have_its_name() {
        let resource = Resource::from([("host.name".into(), "here".into())]);
        let spans = [None, Some("build".into()), None].map(|host| Span { host, ..Span::default() });
        let request = pack(spans.into(), &resource, false).next().unwrap();
        let groups = request.resource_spans.into_iter();
        let groups =
            groups.map(|it| (it.resource.unwrap().attributes, it.scope_spans[0].spans.len()));
        let named = |host: &str| vec![attribute("host.name".into(), Value::Text(host.into()))];
        assert_eq!(Vec::from_iter(groups), [(named("here"), 2), (named("build"), 1)]);
    }
}
